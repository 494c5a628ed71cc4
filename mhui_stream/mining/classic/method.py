"""What the classic methods share: a threshold for top-k, and the support that the conditions imply."""

from abc import abstractmethod
from fractions import Fraction

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import kernel, lean_kernel
from mhui_stream.job import Job
from mhui_stream.mining.base import Findings, WindowMiner
from mhui_stream.mining.classic.budget import Budget
from mhui_stream.mining.criteria import Threshold, least_utility
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.ordering import Candidates
from mhui_stream.mining.ranking import meeting

CANDIDATE_KINDS = ("items", "pairs", "longer")

_LOWERING = 0.8
_MARGIN = 0.95  # under the last window's k-th value, so that one round is usually enough


class ClassicMiner(WindowMiner):
    """A method that mines to a threshold."""

    def __init__(self, job: Job, details: bool) -> None:
        super().__init__(job, details)
        self._last_share = 1.0

    @abstractmethod
    def mine(self, threshold: Threshold, longest: int, items: Items, budget: Budget) -> Findings:
        """Find at least the itemsets of up to `longest` items that reach `threshold`."""

    def search(self, threshold: Threshold, items: Items) -> Findings:
        if not self.conditions.top_k:
            return self.mine_and_check(threshold, self.criteria.max_length, items, Budget(self.max_work))
        guessed = self._last_share < 1
        findings = self._search_downwards(threshold, items)
        if findings.exact_to_length and guessed:  # the last window may have misled it: start from the top
            return self._search_downwards(threshold, items)
        return findings

    def mine_and_check(self, threshold: Threshold, longest: int, items: Items, budget: Budget) -> Findings:
        """The itemsets that reach `threshold` and meet every other condition."""
        findings = self.mine(threshold, longest, items, budget)
        if findings.exact_to_length and budget.out_of_room:
            advice = (
                f"{self.conditions.algorithm} has no room for its candidates, so it stopped at itemsets of "
                f"length {findings.exact_to_length}. For a complete result, raise the threshold, set "
                'mine.max_length, mine.min_support or mine.min_bond, or set mine.algorithm = "auto".'
            )
            findings = findings._replace(advice=advice)
        found = meeting(findings.itemsets, self.window.baskets, items, self.criteria, threshold)
        return findings._replace(itemsets=found, checked=True)

    def minimum(self, threshold: Threshold, length: int) -> int:
        """The utility that an itemset of this length needs, and so the TWU that it and its subsets need."""
        return _least_utility(threshold, self.criteria.average, length)

    def needed_support(self, supports: Ints) -> Ints:
        """For each item, the support that `min_support` and `min_bond` ask of any itemset with it.

        A bond is at most the itemset's support over this item's. Like TWU, both only fall as items are added.
        """
        by_bond = np.ceil(supports * float(fraction(self.criteria.min_bond)) - 1e-6).astype(np.int64)
        return np.maximum(by_bond, self.criteria.min_support)

    def _search_downwards(self, lowest: Threshold, items: Items) -> Findings:
        """Lower a trial threshold until k itemsets reach it: whatever it hides is worse than they are."""
        gross, wanted, baskets = self.window.gross_utility, self.criteria.keep, self.window.baskets
        amounts = baskets.utilities[lines(baskets)] if self.criteria.average else gross_utilities(baskets)
        pointless = max(lowest.whole, amounts[amounts > 0].min(initial=gross))  # nothing is pruned under this
        trial, longest, cut = int(gross * self._last_share), self.criteria.max_length, None
        budget, advice = Budget(self.max_work), None
        while True:
            threshold = Threshold(trial) if trial > pointless and longest > 1 else lowest
            findings = self.mine_and_check(threshold, longest, items, budget)
            if findings.exact_to_length:
                longest = cut = findings.exact_to_length
                advice = findings.advice
            if len(findings.itemsets.utility) >= wanted or threshold is lowest:
                break
            if budget.steps[0] < 0:
                budget = Budget(budget.allowance // 2)
            trial = int(trial * _LOWERING)
        values = self._values(findings.itemsets)
        enough = len(values) >= wanted and not cut
        self._last_share = _MARGIN * float(np.sort(values)[-wanted]) / gross if enough else 1.0
        return findings._replace(exact_to_length=cut, advice=advice)

    def _values(self, found: Candidates) -> Ints:
        return found.utility // np.diff(found.starts) if self.criteria.average else found.utility


def fraction(threshold: Threshold) -> Fraction:
    return threshold.whole + Fraction(threshold.numerator, threshold.denominator)


def lines(baskets: Baskets) -> slice:
    """Where these baskets' items and utilities are."""
    return slice(baskets.starts[0], baskets.starts[-1])


@kernel
def gross_utilities(baskets: Baskets) -> Ints:
    """The transaction utility table. It leaves losses out, or TWU would not be a bound."""
    gross = np.zeros(len(baskets.starts) - 1, np.int64)
    for basket in range(len(gross)):
        for line in range(baskets.starts[basket], baskets.starts[basket + 1]):
            gross[basket] += max(baskets.utilities[line], 0)
    return gross


@lean_kernel
def _least_utility(threshold: Threshold, average: bool, length: int) -> int:
    return least_utility(threshold, average, length)
