"""Turns a window into the search's first projection."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.criteria import least_utility
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.search.bounds import deliver
from mhui_stream.mining.search.pairs import bound_by_pairs
from mhui_stream.mining.search.workspace import BRANCH, ROW, Projection, Query, Root
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.sorting import find_places
from mhui_stream.mining.structured import Elements, Indexes, structured

_ITEM = structured(
    weight=np.int64,  # the gross utility of its baskets (TWU), which no itemset with it exceeds
    utility=np.int64,
    support=np.uint32,
    number=np.int32,  # its place in search order, or -1
)


class _Spare(NamedTuple):
    """Room for one basket's lines."""

    keys: Ints
    numbers: Ints
    places: Ints
    utilities: Ints
    gains: Ints


class Census:
    """Each item's totals in a window, from which roots for any query are built."""

    def __init__(self, baskets: Baskets, items: Items) -> None:
        self._baskets, self.items = baskets, items
        self.lines = int(baskets.starts[-1] - baskets.starts[0])
        self._slots = new_slots(self.lines, len(items.rank))
        self._totals = np.zeros(len(self._slots), _ITEM)
        self.longest = _count(baskets, self._slots, self._totals)

    def utility_of_best(self, count: int, min_support: int) -> int:
        """The utility of the `count`th best single item with that support; 0 if there are too few."""
        utilities = self._totals["utility"][self._totals["support"] >= min_support]
        return int(np.partition(utilities, -count)[-count]) if count <= len(utilities) else 0

    def heaviest(self) -> int:
        """A bound on every itemset's utility."""
        return int(self._totals["weight"].max())

    def root(self, query: Query) -> tuple[Root, Ints]:
        """The projection of the items that may be in an itemset, and the branches that may lead to one.

        Rare items come first, so that the branches with many items to add have few rows. Items of
        `include` come before those: then only their branches hold any of them.
        """
        items, criteria = self.items, query.criteria
        keys, chosen = np.empty((2, len(self._slots)), np.int64)
        count, lines = _choose(self._slots, self._totals, items.rank, items.wanted, query, keys, chosen)
        chosen = chosen[keys[:count].argsort()]
        rows = np.empty(len(self._baskets.starts) - 1, ROW)
        numbers, holders = np.empty((2, lines + 1), np.uint32)
        projection = Projection(
            rows, numbers, np.empty(lines + 1, np.int64), holders, np.zeros(count, BRANCH)
        )
        codes = self._slots[chosen]
        root = Root(
            projection, codes, np.empty(count, np.uint32), items.category[codes] if criteria.across else codes
        )
        spare, turns = _Spare(*np.empty((5, self.longest + 1), np.int64)), np.empty(count, np.int64)
        hopeful = _build(
            self._baskets, self._slots, self._totals, chosen, items.wanted, query, root, spare, turns
        )
        if criteria.max_length > 1 and not criteria.closed:
            bound_by_pairs(projection, query.threshold.whole, spare.gains)
        return root, turns[:hopeful]


@lean_kernel
def _count(baskets: Baskets, slots: Codes, totals: Elements) -> int:
    """Fill `slots` and `totals`. Returns the length of the longest basket."""
    longest = 0
    for basket in range(len(baskets.starts) - 1):
        first, stop, gross = baskets.starts[basket], baskets.starts[basket + 1], 0
        longest = max(longest, stop - first)
        for line in range(first, stop):
            gross += max(baskets.utilities[np.uint64(line)], 0)
        for line in range(first, stop):
            code = baskets.items[np.uint64(line)]
            slot = slot_of(slots, code)
            slots[slot], total = code, totals[slot]
            total.weight += gross
            total.utility += baskets.utilities[np.uint64(line)]
            total.support += 1
    return longest


@lean_kernel
def _choose(
    slots: Codes, totals: Elements, rank: Codes, wanted: Bools, query: Query, keys: Ints, chosen: Ints
) -> tuple[int, int]:
    """List the hopeful items' slots, with sort keys that no code affects. Returns their number and lines."""
    criteria = query.criteria
    least_weight = least_utility(query.threshold, criteria.average, criteria.min_length)
    count = lines = heaviest = shift = 0
    for slot in range(len(slots)):
        heaviest = max(heaviest, totals[slot].weight)
    while heaviest >> shift >= 2**31:
        shift += 1
    for slot in range(len(slots)):
        total, code = totals[slot], slots[slot]
        total.number = -1
        if code != VACANT and total.weight >= least_weight and total.support >= criteria.min_support:
            is_last = signed(criteria.needs_wanted and not wanted[code])
            coarse_weight = total.weight >> shift
            keys[count], chosen[count] = (is_last << 62) | (coarse_weight << 31) | rank[code], slot
            count += 1
            lines += signed(total.support)
    return count, lines


@lean_kernel
def _build(
    baskets: Baskets,
    slots: Codes,
    totals: Elements,
    chosen: Ints,
    wanted: Bools,
    query: Query,
    root: Root,
    spare: _Spare,
    turns: Ints,
) -> int:
    """Fill `root`. Lists in `turns` the branches that may lead to an itemset, and returns how many."""
    projection, criteria = root.projection, query.criteria
    end = 0
    for item, slot in enumerate(chosen):
        branch = projection.branches[item]
        totals[slot].number = branch.added = item
        branch.support, branch.first, branch.stop = totals[slot].support, end, end
        end += signed(branch.support)
    end = signed(0)
    for basket in range(len(projection.rows)):
        row = projection.rows[basket]
        row.prefix, row.start, row.later, row.weight = 0, end, end, 1
        end = row.stop = _write_row(
            baskets, basket, slots, totals, projection, end, spare, query.least_amount
        )
    trimming = not (criteria.bonded or query.witnesses)  # a bond needs all of an item's baskets
    deliver(
        projection,
        signed(0),
        len(projection.rows),
        signed(0),
        signed(0),
        criteria,
        trimming,
        projection.branches,
        spare.gains,
    )
    least_bound, hopeful = least_utility(query.threshold, criteria.average, criteria.min_length), 0
    for item in range(len(chosen)):
        branch = projection.branches[item]
        root.reach[item] = (
            _settled(projection.holders[branch.first : branch.stop], query) if criteria.bonded else 0
        )
        is_allowed = wanted[root.codes[item]] or not criteria.needs_wanted
        if is_allowed and max(branch.utility, branch.longer) >= least_bound:
            turns[hopeful] = item
            hopeful += 1
    return hopeful


@inline
def _write_row(
    baskets: Baskets,
    basket: int,
    slots: Codes,
    totals: Elements,
    projection: Projection,
    end: int,
    spare: _Spare,
    least_amount: int,
) -> int:
    """Append a basket's hopeful items in search order. Returns the new end."""
    count, (keys, numbers, places, utilities, _) = signed(0), spare
    for line in range(baskets.starts[basket], baskets.starts[basket + 1]):
        number = totals[slot_of(slots, baskets.items[np.uint64(line)])].number
        keys[np.uint64(count)] = numbers[np.uint64(count)] = number
        utilities[np.uint64(count)] = max(baskets.utilities[np.uint64(line)], least_amount)
        count += int(number >= 0)
    find_places(keys, count, places)
    for index in range(count):
        place = np.uint64(end + places[index])
        projection.items[place], projection.utilities[place] = numbers[index], utilities[index]
    return end + count


@inline
def _settled(holders: Indexes, query: Query) -> int:
    count = 0
    for basket in holders:
        count += int(query.settled_first <= basket < query.settled_stop)
    return count
