"""A job's conditions in the exact, integer form that kernels compare with."""

from fractions import Fraction
from functools import lru_cache
from math import lcm
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline
from mhui_stream.job.mine import Mining
from mhui_stream.job.values import exact
from mhui_stream.mining.structured import Elements, structured

MAX_WINDOW_AMOUNT = 2**62
"""The most that a window's absolute amounts may add up to. No sum or bound is larger."""

UNREACHABLE = MAX_WINDOW_AMOUNT + 1

MAX_COUNT = 2**31 - 1
"""No itemset has more items than this, and no window more baskets."""


class Threshold(NamedTuple):
    """What a quotient, such as an average or a bond, must reach: `whole + numerator / denominator`."""

    whole: int
    numerator: int = 0
    denominator: int = 1
    strict: int = 0
    """1 if the quotient must be larger, not just as large."""


_THRESHOLD = structured(**dict.fromkeys(Threshold._fields, np.int64))


def threshold_of(numerator: int, denominator: int) -> Threshold:
    """This fraction, or one that the same quotients pass, in numbers that cannot overflow."""
    whole, numerator = divmod(numerator, denominator)
    if whole >= UNREACHABLE or not numerator:
        return Threshold(min(whole, UNREACHABLE))
    if denominator <= MAX_COUNT:
        return Threshold(whole, numerator, denominator)
    # No quotient of a count lies between the fraction and its nearest neighbour with such a divisor.
    part = Fraction(numerator, denominator)
    nearest = part.limit_denominator(MAX_COUNT)
    return Threshold(whole, nearest.numerator, nearest.denominator, int(nearest < part))


@inline
def least(threshold: Threshold, divisor: int) -> int:
    """The least positive dividend that reaches `threshold` when it is divided by `divisor`."""
    if threshold.whole > MAX_COUNT and threshold.whole > UNREACHABLE // divisor:
        return UNREACHABLE
    dividend = threshold.whole * divisor
    if threshold.numerator == 0:
        return max(1, dividend + threshold.strict)
    return (
        dividend
        + (threshold.numerator * divisor + threshold.denominator - 1 + threshold.strict)
        // threshold.denominator
    )


class MovingThreshold:
    """The highest of a job's three thresholds, which moves with the window."""

    __slots__ = ("_average", "_denominator", "_fixed", "_per_basket", "_share")

    def __init__(self, conditions: Mining, decimals: int) -> None:
        terms = (
            exact(conditions.min_utility or 0) * 10**decimals,
            exact(conditions.min_per_transaction or 0) * 10**decimals,
            exact(conditions.min_share or 0),
        )
        self._denominator = lcm(*(term.denominator for term in terms))
        self._fixed, self._per_basket, self._share = (int(term * self._denominator) for term in terms)
        self._average = conditions.measure != "utility"

    def at(self, baskets: int, gross_utility: int) -> Threshold:
        """The threshold in such a window. For plain utility it is `whole` alone, which is at least 1."""
        numerator = self._numerator(baskets, gross_utility)
        if self._average:
            return threshold_of(numerator, self._denominator)
        return Threshold(min(-(-numerator // self._denominator) or 1, UNREACHABLE))

    def at_each(self, baskets: Ints, gross_utility: Ints) -> Elements:
        """The same for each of several windows."""
        if self._average or len(baskets) < 16 or not self._fits(int(baskets.max()), int(gross_utility.max())):
            return np.array(list(map(self.at, baskets.tolist(), gross_utility.tolist())), _THRESHOLD)
        numerators = np.maximum(self._per_basket * baskets, self._share * gross_utility).clip(self._fixed)
        thresholds = np.zeros(len(baskets), _THRESHOLD)
        thresholds["whole"], thresholds["denominator"] = (-(-numerators // self._denominator)).clip(1), 1
        return thresholds

    def _numerator(self, baskets: int, gross_utility: int) -> int:
        return max(self._fixed, self._per_basket * baskets, self._share * gross_utility)

    def _fits(self, baskets: int, gross_utility: int) -> bool:
        """Whether 64 bits are enough to work out the threshold of windows up to this size."""
        return max(self._numerator(baskets + 1, gross_utility + 1), self._denominator) < UNREACHABLE


class Criteria(NamedTuple):
    """The conditions that do not move with the window."""

    min_length: int
    max_length: int
    min_support: int
    min_bond: Threshold
    bonded: bool
    """Whether `min_bond` asks for anything."""
    closed: bool
    needs_wanted: bool
    across: bool
    """Whether an itemset's items must all have different categories."""
    average: bool
    """Whether an itemset's value is its utility over its length."""
    keep: int
    """How many of the best are worth finding: `top_k`, or one more than `max_itemsets`."""


@lru_cache(maxsize=32)
def criteria_of(conditions: Mining) -> Criteria:
    return Criteria(
        min_length=min(conditions.min_length or 1, MAX_COUNT),
        max_length=min(conditions.max_length or MAX_COUNT, MAX_COUNT),
        min_support=conditions.min_support or 1,
        min_bond=threshold_of(*exact(conditions.min_bond or 0).as_integer_ratio()),
        bonded=bool(conditions.min_bond),
        closed=conditions.closed,
        needs_wanted=bool(conditions.include),
        across=conditions.across and conditions.level == "item",
        average=conditions.measure != "utility",
        keep=min(conditions.top_k or MAX_COUNT, conditions.max_itemsets + 1, MAX_COUNT),
    )


@inline
def are_across(category: Codes, items: NDArray[np.integer]) -> bool:
    """Whether no two of these items have one category."""
    for place in range(len(items)):
        for earlier in range(place):
            if category[items[place]] == category[items[earlier]]:
                return False
    return True


@inline
def least_utility(threshold: Threshold, average: bool, length: int) -> int:
    """The least utility with which an itemset of this length reaches `threshold`."""
    return least(threshold, length) if average else threshold.whole
