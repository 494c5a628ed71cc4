"""What the pages show of a result: its window and the top of its list, in a bounded size."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct, structs

from mhui_stream.model import Itemset, Result, Window
from mhui_stream.results.text import window_name

TOP = 20
_MOST_LEFT = 10
_MOST_ITEMS = 8
_LONGEST_NAME = 120


class Snapshot(Struct, array_like=True, gc=False):
    """Kept as MessagePack, where it takes about a kilobyte."""

    window: Window
    final: bool
    advice: str | None
    found: int
    entered: int
    left: int
    top: list[tuple[tuple[str, ...], float, int, float, float, int | None]]
    """The fields of the best itemsets."""
    top_left: list[tuple[str, ...]]


def snapshot(result: Result) -> Snapshot:
    found, left = len(result.itemsets), len(result.left)
    top: Iterable[Itemset] = result.itemsets if found <= TOP else result.itemsets[:TOP]
    ranks = getattr(result.itemsets, "figures", {}).get("previous_rank")
    stayed = sum(bool(row.previous_rank) for row in result.itemsets) if ranks is None else (ranks > 0).sum()
    return Snapshot(
        result.window,
        result.final,
        None if result.complete else result.advice or "A limit cut this result short.",
        found,
        found - int(stayed),
        left,
        [structs.astuple(row)[:6] for row in top],
        list(result.left[:_MOST_LEFT]) if left else [],
    )


class Bundles:
    """Numbers the bundles of a page's data, so that each one's names are sent once."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = labels
        self._numbers: dict[tuple[str, ...], int] = {}

    def number(self, items: tuple[str, ...]) -> int:
        return self._numbers.setdefault(items, len(self._numbers))

    def described(self) -> list[dict[str, Any]]:
        return [
            {
                "items": _clipped(items[:_MOST_ITEMS]),
                "names": _clipped([self._labels.get(item) or item for item in items[:_MOST_ITEMS]]),
                "size": len(items),
            }
            for items in self._numbers
        ]


def page_window(shot: Snapshot, bundles: Bundles, timezone: str) -> dict[str, Any]:
    """One window, as the pages' scripts read it."""
    window = shot.window
    return {
        "name": window_name(window, timezone),
        "end": window.end,
        "final": shot.final,
        "full": window.full,
        "advice": shot.advice,
        "transactions": window.transactions,
        "gross": window.gross_utility,
        "late": window.late,
        "found": shot.found,
        "left": shot.left,
        "top": [(bundles.number(items), *figures) for items, *figures in shot.top],
        "topLeft": list(map(bundles.number, shot.top_left)),
    }


def _clipped(names: Sequence[str]) -> list[str]:
    return [name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…" for name in names]
