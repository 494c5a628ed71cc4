"""The frame of the TWU methods: a first scan for candidates, and a second for their utilities."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.mining.base import Findings
from mhui_stream.mining.classic.budget import Budget, ExhaustedError, as_deep_as_possible
from mhui_stream.mining.classic.levels import next_level, scan
from mhui_stream.mining.classic.method import CANDIDATE_KINDS, ClassicMiner, lines
from mhui_stream.mining.criteria import Threshold
from mhui_stream.mining.interface import Items
from mhui_stream.mining.ordering import Candidates

Weigh = Callable[[Codes], tuple[Ints, Ints]]
"""Gives the TWU and the support of each itemset of a level."""


class TwoScanMiner(ClassicMiner):
    """An itemset's TWU bounds its own utility and its supersets', so low-TWU itemsets are no candidates."""

    @abstractmethod
    def first_scan(self, threshold: Threshold, width: int, budget: Budget) -> Iterator[Codes]:
        """The candidates, a level at a time from length 1, which must cost nothing of `budget`."""

    def mine(self, threshold: Threshold, longest: int, items: Items, budget: Budget) -> Findings:
        width, cut = len(items.rank), None
        levels: list[Codes] = []
        try:
            for level in islice(self.first_scan(threshold, width, budget), longest):
                if levels and not len(level):
                    break
                if levels:
                    budget.check(cells=level.size + sum(held.size for held in levels))
                levels.append(level)
        except ExhaustedError:
            cut = len(levels)
        found, shorter = as_deep_as_possible(
            lambda length, steps: self._second_scan(levels[:length], width, steps), len(levels), budget
        )
        sizes = [*map(len, levels), 0]
        counts = dict(zip(CANDIDATE_KINDS, (sizes[0], sizes[1], sum(sizes[2:])), strict=True))
        return Findings(found, exact_to_length=shorter or cut, candidates=counts)

    def window_items(self) -> Codes:
        """Every item of the window, as a level."""
        return np.flatnonzero(self._supports()).astype(np.int32).reshape(-1, 1)

    def high_twu(self, level: Codes, threshold: Threshold, weigh: Weigh) -> Codes:
        """The itemsets whose TWU is high enough, and whose support is."""
        twu, support = weigh(level)
        return level[(twu >= self.minimum(threshold, level.shape[1])) & self._supported(level, support)]

    def well_supported(self, level: Codes, weigh: Weigh) -> Codes:
        """For a level that was found by TWU alone: the itemsets whose support the conditions allow."""
        return level[self._supported(level, weigh(level)[1])] if self._asks_for_support else level

    def level_wise(self, level: Codes, threshold: Threshold, weigh: Weigh, budget: Budget) -> Iterator[Codes]:
        """Generate and test the levels after `level`."""
        while True:
            level = self.high_twu(next_level(level, budget), threshold, weigh)
            yield level

    @property
    def _asks_for_support(self) -> bool:
        return self.criteria.min_support > 1 or self.criteria.bonded

    def _supported(self, level: Codes, support: Ints) -> Bools | bool:
        if not self._asks_for_support:
            return True
        enough: Bools = support >= self.needed_support(self._supports())[level].max(axis=1)
        return enough

    def _supports(self) -> Ints:
        baskets = self.window.baskets
        return np.bincount(baskets.items[lines(baskets)])

    def _second_scan(self, levels: list[Codes], width: int, budget: Budget) -> Candidates:
        totals = scan(levels, self.window.baskets, width, budget)
        lengths = np.repeat(np.arange(len(levels) + 1), [1, *map(len, levels)])
        items = np.concatenate([level.ravel() for level in levels])
        return Candidates(lengths.cumsum(), items, totals["utility"].copy(), totals["support"].copy())
