"""How each bundle did over a whole period: totals over every window, whether or not a page shows it."""

import heapq
from itertools import chain, islice

from msgspec import Struct

from mhui_stream.pages.snapshots import Snapshot


class Standing(Struct, gc=False):
    """Its value is a bundle's excess, or a plain itemset's utility. Windows are named by their ends."""

    items: tuple[str, ...]
    first: int
    last: int
    best_window: int
    best: float
    best_rank: int
    total: float = 0
    windows: int = 0


class Standings:
    """Takes one source's windows under one question, in order."""

    def __init__(self) -> None:
        self.windows = 0
        self._standings: dict[tuple[str, ...], Standing] = {}

    def __len__(self) -> int:
        return len(self._standings)

    def add(self, shot: Snapshot) -> None:
        self.windows += 1
        end = shot.window.end
        for rank, row in enumerate(shot.itemsets, 1):
            value = row.utility if row.excess is None else row.excess
            standing = self._standings.get(row.items)
            if standing is None:
                standing = self._standings[row.items] = Standing(row.items, end, end, end, value, rank)
            elif value > standing.best:
                standing.best, standing.best_window = value, end
            standing.last, standing.best_rank = end, min(standing.best_rank, rank)
            standing.total += value
            standing.windows += 1

    def leading(self, most: int) -> list[Standing]:
        """Up to `most`, taken in turn from the top of each order that a page offers."""
        everything = self._standings.values()
        orders = (
            heapq.nlargest(most, everything, lambda each: each.total),
            heapq.nlargest(most, everything, lambda each: (each.windows, each.total)),
            heapq.nlargest(most, everything, lambda each: each.best),
        )
        distinct = {each.items: each for each in chain.from_iterable(zip(*orders, strict=True))}
        return list(islice(distinct.values(), most))
