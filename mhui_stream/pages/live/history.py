"""One source's recent windows, which may arrive in any order."""

import zlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from mhui_stream.pages.page_data import PageData
from mhui_stream.pages.snapshots import TOP, Question, Snapshot
from mhui_stream.pages.standings import Standings

MOST_WINDOWS = 100
_SOURCE_OVERHEAD, _WINDOW_OVERHEAD = 1500, 250  # bytes, besides names and snapshots


class Position(NamedTuple):
    """Where a result is on the output topic."""

    partition: int
    offset: int


class Kept(NamedTuple):
    """A window's latest result."""

    final: bool
    position: Position
    gross: float
    packed: bytes

    @classmethod
    def of(cls, shot: Snapshot, position: Position) -> "Kept":
        return cls(
            shot.final, position, shot.window.gross_utility, zlib.compress(msgspec.msgpack.encode(shot))
        )


@dataclass(slots=True)
class History:
    name: str
    run: int
    version: int = 0
    windows: dict[int, Kept] = field(default_factory=dict)
    """By their ends."""
    last_final: float = float("-inf")
    dropped_to: float = float("-inf")
    """The end of the newest window that was dropped to make room."""
    held: deque[int] = field(default_factory=lambda: deque(maxlen=4))
    """The windows that someone has stopped at, which are not dropped."""

    @property
    def latest(self) -> Kept:
        return self.windows[max(self.windows)]

    def size(self) -> int:
        packed = sum(_WINDOW_OVERHEAD + len(each.packed) for each in self.windows.values())
        return _SOURCE_OVERHEAD + 8 * len(self.name) + packed

    def lacks(self, end: int, final: bool, position: Position) -> bool:
        kept = self.windows.get(end)
        if kept is None:
            return end > self.dropped_to and (final or end > self.last_final)
        is_older = position.partition == kept.position.partition and position <= kept.position
        return not kept.final and (final or not is_older)

    def add(self, end: int, kept: Kept) -> None:
        self.windows[end] = kept
        if kept.final and end > self.last_final:
            self.last_final = end
            # With emit = "changes", no final may ever come to replace a provisional result.
            self.windows = {at: each for at, each in self.windows.items() if each.final or at > end}

    def trim(self, most_bytes: float) -> None:
        while len(self.windows) > MOST_WINDOWS or self.size() > most_bytes:
            spare = self.windows.keys() - {max(self.windows), *self.held}
            if not spare:
                break
            self.dropped_to = max(self.dropped_to, min(spare))
            del self.windows[min(spare)]


def series_data(windows: Iterable[Kept]) -> dict[str, Any]:
    """The windows for the page, with standings apart for each question that they answer."""
    data, shown = PageData(), []
    periods: dict[Question, Standings] = {}
    for kept in windows:
        shot = msgspec.msgpack.decode(zlib.decompress(kept.packed), type=Snapshot)
        periods.setdefault(shot.question, Standings()).add(shot)
        shown.append(data.window(shot, list(periods).index(shot.question)))
    return {
        "windows": shown,
        "periods": [data.period(*period, TOP * MOST_WINDOWS) for period in periods.items()],
        "items": data.items(),
    }
