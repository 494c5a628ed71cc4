"""Mines a window of a few baskets in one kernel call. With a window for each key, most are that small.

There, setting up the full search costs far more than searching. This one walks the itemsets in name order,
with each item's baskets as one word, and gives up after about as long as that set-up would take.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.mining.bits import count_bits, lowest_bit
from mhui_stream.mining.figures import FIGURES
from mhui_stream.mining.interface import Baskets, Items, Ranking
from mhui_stream.mining.ordering import Candidates, compare_values
from mhui_stream.mining.ranking import describe
from mhui_stream.mining.records import Record, Records
from mhui_stream.mining.rules import Bar, Rules, least, least_utility
from mhui_stream.mining.search.sorting import sort_pairs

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


def mine_small(baskets: Baskets, items: Items, rules: Rules, bar: Bar, details: bool) -> Ranking | None:
    """The best `rules.keep` itemsets, or None if the window needs the full search after all."""
    figures = np.empty(MOST_ITEMSETS + 1, FIGURES)
    count, starts, codes, utility, support = _walk(baskets, items, rules, bar, figures)
    if count < 0:
        return None
    return describe(
        Candidates(starts, codes, utility, support), figures[:count] if details else None, rules.average
    )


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
    baskets: Baskets, items: Items, rules: Rules, bar: Bar, figures: Records
) -> tuple[int, Ints, Codes, Ints, Ints]:
    """Returns the number of itemsets, or -1, and their columns. `figures` is kept in the result's order."""
    columns = _by_item(baskets, items.rank)
    width, size = len(columns.codes), len(baskets.starts) - 1
    path, holding_all = np.zeros(width + 1, np.int64), np.zeros(width + 1, np.int64)
    holding_any, sums = np.zeros(width + 1, np.int64), np.zeros((width + 1, size), np.int64)
    kept = np.zeros((min(rules.keep, MOST_ITEMSETS) + 1, width + 2), np.int64)  # a length, then item numbers
    order = np.zeros(len(kept), np.int64)
    for place in range(len(order)):
        order[place] = place
    holding_all[0] = -1
    count = depth = item = steps = 0
    while (item < width or depth > 0) and count >= 0:
        if item == width or depth == rules.max_length:
            depth -= 1
            item = path[depth] + 1
            continue
        holding, length = holding_all[depth] & columns.holders[item], depth + 1
        path[depth], item, steps = item, item + 1, steps + 1
        if count_bits(holding) < rules.min_support:
            continue
        holding_all[length], holding_any[length] = holding, holding_any[depth] | columns.holders[item - 1]
        figure = figures[count]
        bound = _add(columns, item - 1, holding, sums[depth], sums[length], figure)
        figure.holding_any = count_bits(holding_any[length])
        steps += 8 + 2 * figure.support
        if steps > _MOST_STEPS or (count == MOST_ITEMSETS < rules.keep):
            count = -1
        elif _may_place(bound, length, rules, bar, figures, kept, order, count) and (
            not rules.bonded or figure.support >= least(rules.min_bond, figure.holding_any)
        ):
            depth = length
            is_placed = _may_place(figure.utility, length, rules, bar, figures, kept, order, count)
            if is_placed and _is_allowed(columns, path[:length], holding, items, rules):
                _insert(path[:length], rules.average, figures, kept, order, count)
                count, steps = min(count + 1, rules.keep), steps + count
    starts = np.zeros(max(count, 0) + 1, np.int64)
    utility, support = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1, np.int64)
    for row in range(count):
        starts[row + 1] = starts[row] + kept[order[row], 0]
        utility[row], support[row] = figures[row].utility, figures[row].support
    codes = np.zeros(starts[-1], np.int32)
    for row in range(count):
        for place in range(kept[order[row], 0]):
            codes[starts[row] + place] = columns.codes[kept[order[row], place + 1]]
    return count, starts, codes, utility, support


@inline
def _add(columns: _Columns, item: int, holding: int, before: Ints, after: Ints, figure: Record) -> int:
    """Work out the figures of an itemset with one more item. Returns a bound on it and its extensions."""
    figure.support, figure.utility, figure.positive, figure.largest = count_bits(holding), 0, 0, 0
    bound = 0
    while holding:
        basket, holding = lowest_bit(holding), holding & holding - 1
        after[basket] = amount = before[basket] + columns.amounts[item, basket]
        figure.utility += amount
        figure.positive += max(amount, 0)
        figure.largest = max(figure.largest, amount)
        bound += max(amount + columns.remaining[item, basket], 0)
    return bound


@inline
def _may_place(
    utility: int, length: int, rules: Rules, bar: Bar, figures: Records, kept: Ints, order: Ints, count: int
) -> bool:
    """Whether it passes the bar and the worst of a full list, which has earlier names and so wins a tie."""
    if utility < least_utility(bar, rules.average, length):
        return False
    return count < rules.keep or _beats(
        utility, length, figures[count - 1], kept[order[count - 1], 0], rules.average
    )


@inline
def _beats(utility: int, length: int, other: Record, other_length: int, average: bool) -> bool:
    lead = compare_values(utility, length, other.utility, other_length, average)
    return lead > 0 or (lead == 0 and length < other_length)


@inline
def _is_allowed(columns: _Columns, path: Ints, holding: int, items: Items, rules: Rules) -> bool:
    is_wanted, shared = not rules.needs_wanted, 0
    for item in path:
        is_wanted |= items.wanted[columns.codes[item]]
    for item in range(len(columns.codes) if rules.closed else 0):
        shared += int(columns.holders[item] & holding == holding)
    return bool(is_wanted and rules.min_length <= len(path) and shared <= len(path))


@inline
def _insert(path: Ints, average: bool, figures: Records, kept: Ints, order: Ints, count: int) -> None:
    """Move the itemset whose figures are at `count` to its place. The last row is always spare."""
    row, new = order[count], figures[count]
    values = new.utility, new.support, new.holding_any, new.positive, new.largest
    kept[row, 0], place = len(path), count
    for index in range(len(path)):
        kept[row, index + 1] = path[index]
    while place > 0 and _beats(values[0], len(path), figures[place - 1], kept[order[place - 1], 0], average):
        figures[place], order[place] = figures[place - 1], order[place - 1]
        place -= 1
    order[place], new = row, figures[place]
    new.utility, new.support, new.holding_any, new.positive, new.largest = values
