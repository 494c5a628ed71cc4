"""From exact candidates, in any order, to a result's ranking."""

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import kernel, lean_kernel
from mhui_stream.mining.criteria import Criteria, Threshold, are_across, least, least_utility
from mhui_stream.mining.figures import shown_figures
from mhui_stream.mining.interface import Baskets, Items, Ranking
from mhui_stream.mining.measuring import measure, measure_found
from mhui_stream.mining.ordering import NO_CANDIDATES, Candidates, best_first, sort_items, take
from mhui_stream.mining.structured import Elements
from mhui_stream.mining.vertical import tid_lists
from mhui_stream.model import Figures


def meeting(
    found: Candidates, baskets: Baskets, items: Items, criteria: Criteria, threshold: Threshold
) -> Candidates:
    """The candidates that meet every condition, for methods that cannot check them as they search."""
    passes = np.empty(len(found.utility), np.bool_)
    _check(found, items, criteria, threshold, passes)
    found = take(found, np.flatnonzero(passes))
    sort_items(found.starts, found.items, items.rank)
    if criteria.bonded and len(found.utility):
        holding_any = measure(baskets, found.starts, found.items, len(items.rank))["holding_any"]
        _check_bonds(found.support, holding_any.copy(), criteria.min_bond, passes)
        found = take(found, np.flatnonzero(passes[: len(found.utility)]))
    if criteria.closed and len(found.utility):
        found = take(found, np.flatnonzero(_are_closed(found, baskets)))
    return found


def ranked(
    found: Candidates, baskets: Baskets, items: Items, average: bool, most: int, details: bool
) -> Ranking:
    """The best `most` of the candidates, whose items are in name order."""
    if not len(found.utility):
        return NO_RANKING
    order, totals = best_first(found, items.rank, average)[:most], None
    if details and len(order) == len(found.utility):  # in the search's order, neighbours share prefixes
        totals = measure_found(baskets, found, len(items.rank)).take(order)
    found = take(found, order)
    if details and totals is None:
        totals = measure_found(baskets, found, len(items.rank))
    return describe(found, totals, average)


def describe(found: Candidates, totals: Elements | None, average: bool) -> Ranking:
    """Work out what a result shows of itemsets that are in order."""
    value = found.utility
    if average:
        value = np.empty_like(value)
        _round_averages(found, value)
    if totals is not None:
        return Ranking(found.starts, found.items, value, shown_figures(totals))
    zeros = np.zeros(len(value))
    figures: Figures = {"support": found.support, "bond": zeros, "largest_share": zeros}
    return Ranking(found.starts, found.items, value, figures)


NO_RANKING = describe(NO_CANDIDATES, None, False)


@lean_kernel
def _round_averages(found: Candidates, value: Ints) -> None:
    for row in range(len(value)):
        length = found.starts[row + 1] - found.starts[row]
        whole, rest = divmod(found.utility[row], length)
        value[row] = whole + (2 * rest + (whole & 1) > length)


@lean_kernel
def _check(found: Candidates, items: Items, criteria: Criteria, threshold: Threshold, passes: Bools) -> None:
    for row in range(len(passes)):
        members = found.items[found.starts[row] : found.starts[row + 1]]
        length, included = len(members), not criteria.needs_wanted
        for item in members:
            included |= items.wanted[item]
        passes[row] = (
            included
            and criteria.min_length <= length <= criteria.max_length
            and (not criteria.across or are_across(items.category, members))
            and found.support[row] >= criteria.min_support
            and found.utility[row] >= least_utility(threshold, criteria.average, length)
        )


@lean_kernel
def _check_bonds(support: Ints, holding_any: Ints, min_bond: Threshold, passes: Bools) -> None:
    for row in range(len(support)):
        passes[row] = support[row] >= least(min_bond, holding_any[row])


def _are_closed(found: Candidates, baskets: Baskets) -> Bools:
    lists = tid_lists(baskets)
    closed = np.empty(len(found.utility), np.bool_)
    numbers = np.searchsorted(lists.codes, found.items)
    line_numbers = np.searchsorted(lists.codes, baskets.items[baskets.starts[0] : baskets.starts[-1]])
    starts = baskets.starts - baskets.starts[0]
    _check_closed(found, numbers, lists.starts, lists.baskets, starts, line_numbers, closed)
    return closed


@kernel
def _check_closed(
    found: Candidates,
    numbers: Ints,
    list_starts: Ints,
    holders: Codes,
    starts: Ints,
    line_numbers: Ints,
    closed: Bools,
) -> None:
    """Intersect the baskets that hold each itemset, until nothing but the itemset is left."""
    member_of, last_shared = np.zeros(len(list_starts), np.int64), np.zeros(len(list_starts), np.int64)
    turn = 0
    for row in range(len(closed)):
        members = numbers[found.starts[row] : found.starts[row + 1]]
        rarest = members[0]
        for item in members:
            member_of[item] = row + 1
            if list_starts[item + 1] - list_starts[item] < list_starts[rarest + 1] - list_starts[rarest]:
                rarest = item
        shared = 0
        for basket in holders[list_starts[rarest] : list_starts[rarest + 1]]:
            lines, held = line_numbers[starts[basket] : starts[basket + 1]], 0
            for item in lines:
                held += member_of[item] == row + 1
            if held == len(members):
                is_first, shared = shared == 0, 0
                turn += 1
                for item in lines:
                    if is_first or last_shared[item] == turn - 1:
                        last_shared[item] = turn
                        shared += 1
                if shared == len(members):
                    break
        closed[row] = shared == len(members)
