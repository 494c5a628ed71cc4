"""Chooses the list: the linked itemsets with the greatest excess, without near-repeats."""

import heapq
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bundles.counts import Counts
from mhui_stream.mining.bundles.index import NO_ITEM, Index
from mhui_stream.mining.bundles.weighing import lines_of
from mhui_stream.mining.criteria import Criteria, least
from mhui_stream.mining.structured import Elements

POOL_PER_BUNDLE = 10


class Filters(NamedTuple):
    """The job's conditions, with what they need to know of each item of an index."""

    criteria: Criteria
    wanted: Bools
    category: Codes
    """Differs between any two items unless the job asks for itemsets across categories."""


class Pool(NamedTuple):
    itemsets: Codes
    excess: Floats


def allowed_links(counts: Counts, filters: Filters, pairs: Elements) -> Ints:
    """The rows of the linked pairs that meet every condition but length."""
    rows = np.empty(len(pairs), np.int64)
    return rows[: _list_allowed(counts, filters, pairs, rows)]


def as_itemsets(pairs: Elements, width: int) -> Codes:
    itemsets = np.full((len(pairs), width), NO_ITEM, np.int32)
    itemsets[:, 0], itemsets[:, 1] = pairs["first"], pairs["second"]
    return itemsets


def among_greatest(values: Floats, count: int) -> Ints:
    """Where the `count` greatest positive values are, with all that tie with the last of them."""
    least_value = np.partition(values, -count)[-count] if len(values) > count else 0
    return np.flatnonzero(values >= least_value if least_value > 0 else values > 0)


def best_of(pool: Pool, count: int) -> Pool:
    """By excess descending, then fewer items, then names."""
    order = (-pool.excess).argsort()
    excess = pool.excess[order]
    if (excess[1:] == excess[:-1]).any():
        lengths = (pool.itemsets != NO_ITEM).sum(axis=1)
        order = np.lexsort((*pool.itemsets.T[::-1], lengths, -pool.excess))
    return Pool(pool.itemsets.take(order[:count], axis=0), excess[:count])


@kernel
def pick(index: Index, counts: Counts, pool: Pool, count: int) -> Ints:
    """Rows of the pool, each time the one with the greatest excess on lines that no earlier pick has.

    A score only falls as lines are covered. So an old one is a bound, and only the best needs renewing.
    """
    is_covered, picked, size = np.zeros(len(index.items), np.bool_), np.empty(count, np.int64), 0
    queue = [(-excess, row) for row, excess in enumerate(pool.excess)]  # in order, and so a heap
    while queue and size < count:
        _, row = heapq.heappop(queue)
        lines, gains, uncovered = lines_of(index, counts, pool.itemsets[row]), 0, 0
        for line in lines:
            gains += max(index.amounts[line], 0)
            uncovered += 0 if is_covered[line] else max(index.amounts[line], 0)
        renewed = -pool.excess[row] * (uncovered / gains), row
        if uncovered and queue and renewed > queue[0]:
            heapq.heappush(queue, renewed)
        elif uncovered:
            for line in lines:
                is_covered[line] = True
            picked[size] = row
            size += 1
    return picked[:size]


@inline
def is_allowed_pair(counts: Counts, filters: Filters, item: int, other: int, support: int) -> bool:
    criteria = filters.criteria
    if support < criteria.min_support or filters.category[item] == filters.category[other]:
        return False
    if criteria.needs_wanted and not (filters.wanted[item] or filters.wanted[other]):
        return False
    if not criteria.bonded:
        return True
    single_sales = counts.by_class[item, 0] + counts.by_class[other, 0]
    holding_any = single_sales + counts.baskets[item] + counts.baskets[other] - support
    return support >= least(criteria.min_bond, holding_any)


@lean_kernel
def _list_allowed(counts: Counts, filters: Filters, pairs: Elements, rows: Ints) -> int:
    size = 0
    for row, pair in enumerate(pairs):
        if pair.is_linked and is_allowed_pair(counts, filters, pair.first, pair.second, pair.support):
            rows[size] = row
            size += 1
    return size
