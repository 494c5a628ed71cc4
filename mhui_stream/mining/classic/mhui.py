"""MHUI-TransSW and MHUI-TimeSW (thesis 3.2 and 3.3), which differ only in how far the window slides."""

from collections.abc import Iterator

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.job import Job
from mhui_stream.mining.classic.budget import MAX_CELLS, Budget, unlimited
from mhui_stream.mining.classic.item_information import ItemInformation
from mhui_stream.mining.classic.levels import scan_last
from mhui_stream.mining.classic.method import gross_utilities, lines
from mhui_stream.mining.classic.pairs import NO_KEYS, as_level
from mhui_stream.mining.classic.two_scans import TwoScanMiner
from mhui_stream.mining.criteria import UNREACHABLE, Threshold
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.vertical import tid_lists
from mhui_stream.mining.window import part


class PairTree:
    """The lexicographic tree: under each item, the high-TWU pairs that it heads.

    The thesis checks only the subtrees of items that came or went, which fails when the threshold moves.
    So the tree also keeps bounds that tell when a move concerns a node or a subtree.
    """

    def __init__(self) -> None:
        self.keys = NO_KEYS
        """The pairs, ascending."""
        self.least_twu = NO_KEYS
        """For each pair, at most its TWU."""
        self.settled = np.empty(0, np.int32)
        """The items that have not been inserted since the last update."""
        self.strongest_other = NO_KEYS
        """For each of those, at least the TWU of any pair that it heads and that is not in the tree."""
        self._largest_code = 0

    def note_deleted(self, codes: Codes) -> None:
        """These items' pairs may have lost TWU."""
        self.least_twu[np.isin(self.keys >> 32, codes)] = 0

    def note_inserted(self, codes: Codes) -> None:
        """These items' pairs may have gained TWU."""
        untouched = ~np.isin(self.settled, codes)
        self.settled, self.strongest_other = self.settled[untouched], self.strongest_other[untouched]

    def update(
        self,
        information: ItemInformation,
        twu: Ints,
        baskets: Baskets,
        gross: Ints,
        minimum: int,
        budget: Budget,
    ) -> None:
        """The window sliding phase (3.2.2.2). In a new tree every item is an inserted one (3.2.2.1)."""
        codes = information.codes
        width = max(codes.max(initial=0), self._largest_code) + 1
        item_twu, strongest = np.zeros(width, np.int64), np.full(width, UNREACHABLE)
        item_twu[codes], strongest[self.settled] = twu, self.strongest_other
        low = item_twu < minimum  # such an item heads no high-TWU pair
        strongest[low] = item_twu[low]

        # Inserted, whether or not deleted too: missing nodes may now belong, so the subtree is weighed anew.
        regrown = strongest >= minimum
        heads = np.flatnonzero(regrown[codes])
        new = information.pairs(heads, twu, baskets, gross, minimum, budget)
        strongest[codes[heads]] = new.strongest_other

        # Only deleted: nothing can join the subtree, but its nodes may no longer belong.
        stays = ~(low | regrown)[self.keys >> 32] & (item_twu[self.keys & 0xFFFFFFFF] > 0)
        keys, least = self.keys[stays], self.least_twu[stays]
        if (doubtful := least < minimum).any():
            least[doubtful] = information.weigh(as_level(keys[doubtful]), gross, budget)[0]
            pruned = least < minimum
            np.maximum.at(strongest, keys[pruned] >> 32, least[pruned])
            keys, least = keys[~pruned], least[~pruned]

        keys, least = np.concatenate((keys, new.keys)), np.concatenate((least, new.twu))
        budget.check(cells=2 * len(keys))
        order = np.argsort(keys)
        self.keys, self.least_twu = keys[order], least[order]
        self.settled, self.strongest_other = codes, strongest[codes]
        self._largest_code = codes.max(initial=0)


class Mhui(TwoScanMiner):
    """Keeps the item information and the tree from one window to the next."""

    def __init__(self, job: Job, details: bool, information: ItemInformation) -> None:
        super().__init__(job, details)
        self.information = information
        self.tree = PairTree()
        self._informed = range(0)
        """The numbers of the transactions that `information` describes."""

    def entered(self, baskets: Baskets, items: Items) -> None:
        self.tree.note_inserted(baskets.items[lines(baskets)])

    def left(self, baskets: Baskets, items: Items) -> None:
        self.tree.note_deleted(baskets.items[lines(baskets)])

    def first_scan(self, threshold: Threshold, width: int, budget: Budget) -> Iterator[Codes]:
        """The high-utility itemset generation phase (3.2.2.3), up to the second scan."""
        baskets, information, singles = self.window.baskets, self.information, self.window_items()
        cells = information.cells(len(singles), len(self.window))
        if cells > MAX_CELLS:
            yield self.high_twu(
                singles, threshold, lambda level: scan_last([level], baskets, width, unlimited())
            )
            budget.check(cells=cells)  # which raises: there is no room to go beyond single items
        self._slide_information()
        gross = gross_utilities(baskets)

        def weigh(level: Codes) -> tuple[Ints, Ints]:
            return information.weigh(level, gross, budget)

        twu, support = information.weigh(singles, gross, unlimited())
        yield self.high_twu(singles, threshold, lambda _: (twu, support))
        self.tree.update(information, twu, baskets, gross, self.minimum(threshold, 2), budget)
        pairs = self.well_supported(as_level(self.tree.keys), weigh)
        yield pairs
        yield from self.level_wise(pairs, threshold, weigh, budget)

    def _slide_information(self) -> None:
        before, now = self._informed, range(self.window.passed, self.window.passed + len(self.window))
        if before != now:
            kept = max(before.stop - now.start, 0)
            entering = tid_lists(part(self.window.baskets, kept, len(now)))
            self.information.slide(len(before) - kept, kept, entering, len(now))
            self._informed = now
