"""Mines a window of a few baskets in one kernel call. With a window for each key, most are that small.

There, setting up the full search costs far more than searching. This one walks the itemsets in name order,
with each item's baskets as one word, and gives up after about as long as that set-up would take.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.mining.bits import count_bits, lowest_bit
from mhui_stream.mining.criteria import Criteria, Threshold, least, least_utility
from mhui_stream.mining.figures import TOTALS, add_basket
from mhui_stream.mining.interface import Baskets, Items, Ranking
from mhui_stream.mining.ordering import Candidates, compare_values
from mhui_stream.mining.ranking import describe
from mhui_stream.mining.sorting import sort_pairs
from mhui_stream.mining.structured import Element, Elements

MOST_BASKETS = 32
MOST_LINES = 160
MOST_ITEMSETS = 128
_MOST_STEPS = 40_000


class _Columns(NamedTuple):
    """The window by item, in name order."""

    codes: Ints
    holders: Ints
    amounts: Ints
    remaining: Ints
    """For each item and basket, the gains of the later items: the most that they can add."""


class _Kept(NamedTuple):
    """The best itemsets so far, a row for each. The row after the last in `order` is spare."""

    order: Ints
    lengths: Ints
    items: Ints
    totals: Elements


def mine_small(
    baskets: Baskets, items: Items, criteria: Criteria, threshold: Threshold, details: bool
) -> Ranking | None:
    """The best `criteria.keep` itemsets, or None if the window needs the full search after all."""
    totals, ordered = np.empty(MOST_ITEMSETS + 1, TOTALS), np.empty(MOST_ITEMSETS, TOTALS)
    count, starts, codes, utility, support = _walk(baskets, items, criteria, threshold, totals, ordered)
    if count < 0:
        return None
    found = Candidates(starts, codes, utility, support)
    return describe(found, ordered[:count] if details else None, criteria.average)


@kernel
def _by_item(baskets: Baskets, rank: Codes) -> _Columns:
    first, size = baskets.starts[0], len(baskets.starts) - 1
    lines = baskets.starts[size] - first
    keys, places = np.zeros(lines, np.int64), np.zeros(lines, np.int64)
    for basket in range(size):
        for line in range(baskets.starts[basket], baskets.starts[basket + 1]):
            keys[line - first], places[line - first] = rank[baskets.items[line]], line * 64 + basket
    sort_pairs(keys, places, lines)
    codes, holders = np.zeros(lines, np.int64), np.zeros(lines, np.int64)
    amounts, remaining = np.zeros((lines + 1, size), np.int64), np.zeros((lines + 1, size), np.int64)
    count = 0
    for index in range(lines):
        line, basket = divmod(places[index], 64)
        count += int(index == 0 or keys[index] != keys[index - 1])
        codes[count - 1], amounts[count - 1, basket] = baskets.items[line], baskets.utilities[line]
        holders[count - 1] |= 1 << basket
    for item in range(count - 1, 0, -1):
        for basket in range(size):
            remaining[item - 1, basket] = remaining[item, basket] + max(amounts[item, basket], 0)
    return _Columns(codes[:count], holders[:count], amounts, remaining)


@kernel
def _walk(
    baskets: Baskets,
    items: Items,
    criteria: Criteria,
    threshold: Threshold,
    totals: Elements,
    ordered: Elements,
) -> tuple[int, Ints, Codes, Ints, Ints]:
    """Returns the number of itemsets, or -1, and their columns. Their totals go to `ordered`."""
    columns = _by_item(baskets, items.rank)
    width, size, room = len(columns.codes), len(baskets.starts) - 1, min(criteria.keep, MOST_ITEMSETS) + 1
    path, holding_all = np.zeros(width + 1, np.int64), np.zeros(width + 1, np.int64)
    holding_any, sums = np.zeros(width + 1, np.int64), np.zeros((width + 1, size), np.int64)
    kept = _Kept(np.arange(room), np.zeros(room, np.int64), np.zeros((room, width + 1), np.int64), totals)
    holding_all[0] = -1
    count = depth = item = steps = 0
    while (item < width or depth > 0) and count >= 0:
        if item == width or depth == criteria.max_length:
            depth -= 1
            item = path[depth] + 1
            continue
        holding, length = holding_all[depth] & columns.holders[item], depth + 1
        path[depth], item, steps = item, item + 1, steps + 1
        if count_bits(holding) < criteria.min_support:
            continue
        holding_all[length], holding_any[length] = holding, holding_any[depth] | columns.holders[item - 1]
        own = totals[kept.order[count]]
        bound = _add(columns, item - 1, holding, sums[depth], sums[length], own)
        own.holding_any = count_bits(holding_any[length])
        steps += 8 + 2 * own.support
        if steps > _MOST_STEPS or (count == MOST_ITEMSETS < criteria.keep):
            count = -1
        elif _may_place(bound, length, criteria, threshold, kept, count) and (
            not criteria.bonded or own.support >= least(criteria.min_bond, own.holding_any)
        ):
            depth = length
            is_placed = _may_place(own.utility, length, criteria, threshold, kept, count)
            if is_placed and _is_allowed(columns, path[:length], holding, items, criteria):
                _insert(path[:length], criteria.average, kept, count)
                count, steps = min(count + 1, criteria.keep), steps + count
    starts, codes = np.zeros(max(count, 0) + 1, np.int64), np.empty(max(count, 0) * width, np.int32)
    utility, support = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1, np.int64)
    for place in range(count):
        row = kept.order[place]
        starts[place + 1], ordered[place] = starts[place] + kept.lengths[row], totals[row]
        utility[place], support[place] = totals[row].utility, totals[row].support
        for member in range(kept.lengths[row]):
            codes[starts[place] + member] = columns.codes[kept.items[row, member]]
    return count, starts, codes[: starts[-1]].copy(), utility, support


@inline
def _add(columns: _Columns, item: int, holding: int, before: Ints, after: Ints, totals: Element) -> int:
    """Total an itemset with one more item. Returns a bound on it and its extensions.

    In each basket an extension gains at most what the later items gain, or else it is not there at all.
    """
    bound = totals.support = totals.utility = totals.positive = totals.largest = 0
    while holding:
        basket, holding = lowest_bit(holding), holding & holding - 1
        after[basket] = amount = before[basket] + columns.amounts[item, basket]
        add_basket(totals, amount)
        bound += max(amount + columns.remaining[item, basket], 0)
    return bound


@inline
def _may_place(
    utility: int, length: int, criteria: Criteria, threshold: Threshold, kept: _Kept, count: int
) -> bool:
    """Whether it passes the threshold and the worst of a full list, whose earlier names win a tie."""
    if utility < least_utility(threshold, criteria.average, length):
        return False
    return count < criteria.keep or _beats(utility, length, kept, kept.order[count - 1], criteria.average)


@inline
def _beats(utility: int, length: int, kept: _Kept, row: int, average: bool) -> bool:
    lead = compare_values(utility, length, kept.totals[row].utility, kept.lengths[row], average)
    return bool(lead > 0 or (lead == 0 and length < kept.lengths[row]))


@inline
def _is_allowed(columns: _Columns, path: Ints, holding: int, items: Items, criteria: Criteria) -> bool:
    is_wanted, shared = not criteria.needs_wanted, 0
    for item in path:
        is_wanted |= items.wanted[columns.codes[item]]
    for item in range(len(columns.codes) if criteria.closed else 0):
        shared += int(columns.holders[item] & holding == holding)
    return bool(is_wanted and criteria.min_length <= len(path) and shared <= len(path))


@inline
def _insert(path: Ints, average: bool, kept: _Kept, count: int) -> None:
    """Give the spare row, which has its totals already, its items and its place."""
    row, place = kept.order[count], count
    kept.lengths[row] = len(path)
    for index in range(len(path)):
        kept.items[row, index] = path[index]
    while place > 0 and _beats(kept.totals[row].utility, len(path), kept, kept.order[place - 1], average):
        kept.order[place] = kept.order[place - 1]
        place -= 1
    kept.order[place] = row
