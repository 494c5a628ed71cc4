"""Finds the linked pairs of a window, and keeps them up as it slides.

The pairs that begin with one item are counted together, in a cell for each other item. So memory goes by the
items and not by their square, and threads share nothing. A first pass counts only support, and screens out
nearly every pair. A second measures those that are left, again whenever a basket with their item moves.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bundles.chance import (
    LEAST_CUSTOMERS,
    LEAST_EVIDENCE,
    SLACK,
    evidence_for,
    evidence_needed,
    excess_of,
    expected_of_pair,
    may_diverge,
)
from mhui_stream.mining.bundles.counts import OUTSIDE, RECENT, Counts, basket_lines
from mhui_stream.mining.bundles.index import Index
from mhui_stream.mining.structured import Elements, Indexes, structured
from mhui_stream.mining.threads import run_all, split

Found = TypeVar("Found")

PAIR = structured(
    utility=np.int64,
    largest=np.int64,  # the utility in its best basket, or 0
    excess=np.float64,
    first=np.int32,
    second=np.int32,
    support=np.int32,
    recent=np.int32,  # the support in the window's recent part
    customers=np.int32,
    last_customer=np.uint32,
    is_linked=np.bool_,
)

_STEPS_PER_TEST = 40


class Pairs(NamedTuple):
    """The pairs that may be linked, by ascending first item."""

    firsts: Ints
    """Those that begin with item `i` are from `firsts[i]` up to `firsts[i + 1]`."""
    figures: Elements
    by_class: Codes
    """Each one's support in each size class."""


def screen_pairs(index: Index, least: Counts, most: Counts, room: int) -> Pairs | None:
    """The pairs that may be linked in any window that holds `least` and lies within `most`.

    None if there are more than `room`.
    """
    found = np.zeros(len(index.codes), np.int64)
    everything = np.arange(len(index.codes))
    seconds = np.concatenate(
        by_items(index, everything, lambda own: _screen(index, least, most, own, room, found))
    )
    if len(seconds) > room:
        return None
    figures = np.zeros(len(seconds), PAIR)
    figures["first"], figures["second"] = everything.repeat(found), seconds
    by_class = np.zeros((len(seconds), len(most.classes)), np.int32)
    return Pairs(np.concatenate(([0], found.cumsum())), figures, by_class)


def link_pairs(index: Index, counts: Counts, pairs: Pairs) -> None:
    """Bring the pairs' figures up to the window of `counts`, and say which are linked."""
    stale = np.flatnonzero(counts.is_stale)
    counts.is_stale[stale] = False
    by_items(index, stale, lambda own: _measure(index, counts, pairs, own))
    size = len(pairs.figures)
    run_all(lambda run: _test(counts, pairs.figures[run]), split(size, size * _STEPS_PER_TEST))


def by_items(index: Index, items: Ints, function: Callable[[Ints], Found]) -> list[Found]:
    """Share out some items among the threads, in runs that begin about as many pairs."""
    work = index.pairs[items].cumsum()
    total = int(work[-1]) if len(work) else 0
    runs = split(total, total)
    if len(runs) == 1:
        return [function(items)]
    return run_all(function, np.split(items, work.searchsorted([run.start for run in runs[1:]])))


@kernel
def _screen(index: Index, least: Counts, most: Counts, items: Ints, room: int, found: Ints) -> Codes:
    """The second items of the pairs that begin with `items`, and in `found` how many each has."""
    supports, touched = np.zeros(len(index.codes), np.uint32), np.empty(len(index.codes) + 1, np.uint32)
    seconds, size, lines = np.empty(len(index.codes), np.int32), 0, basket_lines(least)
    for item in items:
        if most.baskets[item] < LEAST_CUSTOMERS or size > room:
            continue
        if size + len(index.codes) > len(seconds):
            seconds = np.concatenate((seconds, seconds))
        found[item] = _screen_item(index, least, most, item, lines, supports, touched, seconds[size:])
        size += found[item]
    return seconds[:size]


@lean_kernel
def _screen_item(
    index: Index,
    least: Counts,
    most: Counts,
    item: int,
    lines: int,
    supports: Indexes,
    touched: Indexes,
    seconds: Codes,
) -> int:
    count = size = 0
    for holder in index.holders[index.firsts[item] : index.firsts[item + 1]]:
        for line in range(holder.line + 1, holder.stop):
            touched[np.uint64(count)] = other = np.uint32(index.items[np.uint64(line)])
            count += int(supports[other] == 0)
            supports[other] += 1
    for other in touched[:count]:
        support, supports[other] = int(np.int64(supports[other])), 0
        if support >= LEAST_CUSTOMERS and _may_be_linked(least, most, lines, item, other, support):
            seconds[size] = other
            size += 1
    return size


@inline
def _may_be_linked(least: Counts, most: Counts, lines: int, item: int, other: int, support: int) -> bool:
    """Evidence rises with support and customers, and falls with trials and expected support.

    So it is at its greatest with each of them at its bound, and with every basket another customer's.
    """
    expected = expected_of_pair(least, most, item, other)
    if expected == 0:
        return True
    trials = max(support, min(least.baskets[item], least.baskets[other]))
    if not may_diverge(support, trials, expected, LEAST_EVIDENCE):
        return False
    needed = evidence_needed(lines, 2, float(most.baskets[item]) * most.baskets[other])
    return evidence_for(support, support, trials, expected) * SLACK >= needed


@kernel
def _measure(index: Index, counts: Counts, pairs: Pairs, items: Ints) -> None:
    rows = np.zeros(len(index.codes), np.uint32)
    for item in items:
        if pairs.firsts[item] < pairs.firsts[item + 1]:
            _measure_item(index, counts, pairs, item, rows)


@lean_kernel
def _measure_item(index: Index, counts: Counts, pairs: Pairs, item: int, rows: Indexes) -> None:
    """Meanwhile `rows` has, for each second item, its pair's row and 1 more; and 0 for the other items."""
    for row in range(pairs.firsts[item], pairs.firsts[item + 1]):
        pair = pairs.figures[row]
        pair.utility = pair.largest = pair.support = pair.recent = pair.customers = pair.last_customer = 0
        pairs.by_class[row] = 0
        rows[pair.second] = row + 1
    for holder in index.holders[index.firsts[item] : index.firsts[item + 1]]:
        part, size_class = counts.parts[holder.basket], counts.size_classes[holder.basket]
        if part == OUTSIDE:
            continue
        for line in range(holder.line + 1, holder.stop):
            row = int(np.int64(rows[np.uint32(index.items[np.uint64(line)])])) - 1
            if row >= 0:
                pair, amount = pairs.figures[row], index.amounts[holder.line] + index.amounts[line]
                pair.utility += amount
                pair.largest = max(pair.largest, amount)
                pair.support += 1
                pair.recent += int(part == RECENT)
                pair.customers += int(pair.last_customer != holder.customer)
                pair.last_customer = holder.customer
                pairs.by_class[row, size_class] += 1
    for pair in pairs.figures[pairs.firsts[item] : pairs.firsts[item + 1]]:
        rows[pair.second] = 0


@lean_kernel
def _test(counts: Counts, figures: Elements) -> None:
    lines = basket_lines(counts)
    for pair in figures:
        pair.is_linked = False
        if pair.customers >= LEAST_CUSTOMERS:
            ones, others = counts.baskets[pair.first], counts.baskets[pair.second]
            expected = expected_of_pair(counts, counts, pair.first, pair.second)
            evidence = evidence_for(pair.support, pair.customers, min(ones, others), expected)
            if evidence >= LEAST_EVIDENCE:
                pair.is_linked = evidence >= evidence_needed(lines, 2, float(ones) * others)
            pair.excess = excess_of(pair.utility, pair.largest, pair.support, expected)
