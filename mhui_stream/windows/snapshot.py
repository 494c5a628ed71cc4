"""An engine's or a relay's state in plain values, which mean the same to every process."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import Batch
from mhui_stream.columns import Cells, renumbered, take_cells
from mhui_stream.job import Job
from mhui_stream.model import Source
from mhui_stream.texts import take_texts
from mhui_stream.windows.intake import Intake
from mhui_stream.windows.rows import BEFORE_ALL, DERIVED, SUPERSEDED, WITHDRAWN, Rows
from mhui_stream.windows.timekeeper import ClockSnapshot, LostSpan
from mhui_stream.windows.vocabulary import Vocabulary

Status = Literal["active", "idle", "ended"]


class Extract(NamedTuple):
    """Transactions or itemsets apart from any vocabulary: the column `items` indexes `names`."""

    names: Sequence[str]
    labels: Sequence[str]
    """As a batch has them."""
    columns: dict[str, Cells]
    """With `starts`."""

    @classmethod
    def of(cls, named: Vocabulary | Batch, columns: dict[str, Cells]) -> "Extract":
        used, items = renumbered(columns["items"], len(named.names))
        labels = named.labels and take_texts(named.labels, used)
        return cls(take_texts(named.names, used), labels, columns | {"items": items})

    def codes_in(self, vocabulary: Vocabulary) -> Codes:
        """Teach a vocabulary the names, and return `items` in its codes."""
        return vocabulary.codes(self.names, self.labels).take(self.columns["items"])


class SourceSnapshot(NamedTuple):
    """A source's key, and how far its `Series` has been published."""

    key: str | None
    first: int | None = None
    last: int | None = None
    showing: bool = False
    emptied: int | None = None
    gaps: tuple[LostSpan, ...] = ()
    previous: Extract | None = None


@dataclass(slots=True)
class LastHeard:
    """What the global engine has last heard from a partition."""

    stream_time: int = BEFORE_ALL
    status: Status = "active"
    excused_to: int = BEFORE_ALL
    """How far its idleness lets the others' time go on without it."""
    newest: int = BEFORE_ALL
    """The latest time that is worth a preview."""
    gaps: tuple[LostSpan, ...] = ()


class EngineSnapshot(NamedTuple):
    """All but the rows."""

    clock: ClockSnapshot
    sources: dict[int, SourceSnapshot | None]
    """By serial; None for one that has been dropped."""
    next_source: int
    standings: list[tuple[Source, LastHeard]]


class RowLog:
    """An intake's rows by their serials, for whoever stores them a few at a time."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self._ledger, self._kind = intake, intake.ledger, intake.kind

    @property
    def end(self) -> int:
        """The next row's serial."""
        return self._ledger.next_serial

    @property
    def held(self) -> int:
        return self._ledger.count

    def count_live(self) -> int:
        return len(self._intake.live_rows())

    def first_live(self, since: int) -> int:
        """The serial of the first row from `since` on that is still needed, or `end`."""
        found = self._intake.live_rows(self._ledger.row_of(since), most=1)
        return int(self._ledger.rows.serial[found[0]]) if len(found) else self.end

    def cells(self, since: int) -> int:
        """How many rows and lines there are from `since` on."""
        ledger, row = self._ledger, self._ledger.row_of(since)
        return ledger.count - row + ledger.lines - int(ledger.rows.starts[row])

    def extracts(self, since: int, cells: int) -> Iterator[tuple[int, Extract]]:
        """The live rows from `since` on, in runs of about that many cells, each with its first serial."""
        rows, live = self._ledger.rows, self._intake.live_rows(self._ledger.row_of(since))
        if len(live):
            run = np.cumsum(rows.starts[live + 1] - rows.starts[live] + 1) // cells
            for chosen in np.split(live, np.flatnonzero(np.diff(run)) + 1) if run[-1] else [live]:
                yield int(rows.serial[chosen[0]]), self._extract(chosen)

    def restore(self, saved: EngineSnapshot, extracts: Iterable[Extract]) -> None:
        """Fill a new intake."""
        keys = {serial: source.key for serial, source in sorted(saved.sources.items()) if source}
        self._ledger.add_sources(list(keys.values()), np.array(list(keys), np.int64))
        self._ledger.next_source_serial = saved.next_source
        for extract in extracts:
            self._append(extract.columns | {"items": extract.codes_in(self._ledger.vocabulary)})
        self._ledger.relink()
        self._intake.timekeeper.restore(saved.clock)

    def _extract(self, chosen: Ints) -> Extract:
        ledger, rows = self._ledger, self._ledger.rows
        stored = {name: getattr(rows, name) for name in ledger.held_columns if name not in DERIVED}
        columns = take_cells(Rows, rows.starts, stored, chosen)
        columns["source"] = ledger.sources.serial[columns["source"]]
        columns["flags"] &= ~np.uint8(SUPERSEDED)  # that comes later, and is found again on loading
        for name in ("position", "enters"):
            columns[name] = self._kind.to_stored(columns[name])
        return Extract.of(ledger.vocabulary, columns)

    def _append(self, columns: dict[str, Cells]) -> None:
        ledger = self._ledger
        starts = columns.pop("starts")
        if not (known := np.isin(columns["source"], ledger.sources.serial)).all():  # dead, of dropped sources
            columns = take_cells(Rows, starts, columns, np.flatnonzero(known))
            starts = columns.pop("starts")
        columns["source"] = ledger.sources.serial.searchsorted(columns["source"])
        position = columns["position"] = self._kind.from_stored(columns["position"])
        enters = columns["enters"] = self._kind.from_stored(columns["enters"])
        columns["leaves"] = np.where(columns["flags"] & WITHDRAWN, enters, position + ledger.span)
        ledger.reserve(len(position), int(starts[-1]), with_ids=False)
        ledger.append(starts, columns)


class Restorable(Protocol):
    """An engine or a relay, as its journal sees it."""

    job: Job
    rows: RowLog

    def snapshot(self, *, whole: bool) -> EngineSnapshot:
        """Unless it is `whole`, it has only the sources that have changed since the last one."""
        ...

    def restore(self, saved: EngineSnapshot, rows: Iterable[Extract]) -> None:
        """Go on from a whole snapshot and its rows, as `RowLog.restore` takes them, before any batch."""
        ...
