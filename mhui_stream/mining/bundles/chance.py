"""What it means to sell together more often than chance. docs/bundles.md states the same in formulas.

Sums run over the size classes in order, and treat a pair's two items alike, so the floats depend on nothing
but the window.
"""

import math

import numpy as np

from mhui_stream.arrays import Codes, Floats
from mhui_stream.compiled import inline
from mhui_stream.mining.bundles.counts import Counts

LEAST_CUSTOMERS = 3
LEAST_EVIDENCE = 3.0
"""Evidence is the negated logarithm of a probability, so this is about one chance in 20."""

SLACK = 1 + 1e-9
"""Keeps rounding from making a quick test stricter than the full one."""

_ALLOWANCE = 8.0
"""Divides the number of itemsets that one is tested among. It was chosen by measurement."""

_LOG_ERROR = 0.06
"""More than `_log_at_least` ever falls short by."""


@inline
def expected_of_pair(least: Counts, most: Counts, item: int, other: int) -> float:
    """The support that chance gives a pair in a window, which is both `least` and `most`.

    Large baskets put everything together, so each size class is reckoned apart. The second divisor allows for
    small baskets having few places. Given the counts of a part and of the whole of some windows, each term
    takes the side that makes it smaller, so the sum is a lower bound for all of those windows.
    """
    expected = 0.0
    for size_class in range(1, len(least.classes)):
        ones, others = float(least.by_class[item, size_class]), float(least.by_class[other, size_class])
        if ones * others:
            expected += ones * others / _places(least, most, size_class, ones + others)
    return expected


@inline
def least_chances(least: Counts, most: Counts, item: int, chances: Floats) -> None:
    """For each class, the least that a basket with another item adds to `expected_of_pair` with `item`."""
    for size_class in range(1, len(chances)):
        ones = float(least.by_class[item, size_class])
        chances[size_class] = ones / _places(least, most, size_class, ones) if ones else 0.0


@inline
def _places(least: Counts, most: Counts, size_class: int, taken: float) -> float:
    totals = most.classes[size_class]
    places: float = totals.lines * (totals.lines - taken) / least.classes[size_class].pairs
    return max(float(totals.baskets), places)


@inline
def expected_with_rest(counts: Counts, rest_by_class: Codes, item: int) -> float:
    """The support that chance gives a longer itemset, if `item` has nothing to do with the rest of it."""
    expected = 0.0
    for size_class in range(1, len(counts.classes)):
        both = float(rest_by_class[size_class]) * float(counts.by_class[item, size_class])
        if both:
            expected += both / counts.classes[size_class].baskets
    return expected


@inline
def divergence(seen: int, trials: int, expected: float) -> float:
    """Hoeffding's exponent: so far from `expected` has a probability of at most e to minus this."""
    total = seen * math.log(seen / expected) if seen else 0.0
    if seen < trials:
        total += (trials - seen) * math.log((trials - seen) / (trials - expected))
    return total


@inline
def may_diverge(seen: int, trials: int, expected: float, by: float) -> bool:
    """A test with no logarithm: the divergence is never above the chi-square statistic."""
    return (seen - expected) ** 2 * trials >= by * expected * (trials - expected)


@inline
def evidence_for(support: int, customers: int, trials: int, expected: float) -> float:
    """A customer who buys an itemset ten times is one witness, and not ten."""
    return customers / support * divergence(support, trials, expected) if support > expected else 0.0


@inline
def evidence_needed(lines: int, length: int, supports: float) -> float:
    """A Bonferroni correction, shared out by popularity. `supports` is the product of the items' own."""
    among = 1 / (_ALLOWANCE * supports)
    for count in range(1, length + 1):
        among *= lines / count
    return max(LEAST_EVIDENCE, math.log(among))


@inline
def has_evidence(support: int, customers: int, ones: int, others: int, expected: float, lines: int) -> bool:
    """Whether a pair's evidence is what it needs. Most that are asked have plenty, which takes no logarithm.

    The divergence is at least that of a Poisson count, which has only the first of its logarithms.
    """
    if support <= expected:
        return False
    supports = float(ones) * others
    at_least = customers * (_log_at_least(support / expected) - 1 + expected / support)
    at_most = _log_at_least(float(lines) * lines / (2 * _ALLOWANCE * supports)) + _LOG_ERROR
    if at_least >= max(LEAST_EVIDENCE, at_most) + _LOG_ERROR:
        return True
    return evidence_for(support, customers, min(ones, others), expected) >= evidence_needed(
        lines, 2, supports
    )


@inline
def _log_at_least(number: float) -> float:
    """A float's bits are its binary logarithm, drawn in straight lines between the powers of two."""
    return float(np.float64(number).view(np.int64) / 2**52 - 1023) * math.log(2)


@inline
def excess_of(utility: int, largest: int, support: int, expected: float) -> float:
    """The best basket is left out, so that one bulk order makes no bundle."""
    return (utility - largest) * (1 - expected / support)
