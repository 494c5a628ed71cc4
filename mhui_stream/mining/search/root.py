"""Turns a window into the search's first table."""

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.records import Records, record
from mhui_stream.mining.rules import least_utility
from mhui_stream.mining.search.bounds import deliver
from mhui_stream.mining.search.pairs import bound_by_pairs
from mhui_stream.mining.search.sorting import find_places
from mhui_stream.mining.search.tables import BRANCH, ROW, TALLY, Indexes, Query, Root, Table
from mhui_stream.mining.slots import VACANT, new_slots, slot_of

_ITEM = record(
    weight=np.int64,  # the gross utility of its baskets (TWU), which no itemset with it exceeds
    utility=np.int64,
    support=np.uint32,
    number=np.int32,  # its place in search order, or -1
)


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
        """The table of the items that may be in an itemset, and the branches that may lead to one.

        Rare items come first, so that the branches with many items to add have few rows. Items of
        `include` come before those: then only their branches hold any of them.
        """
        keys, chosen = np.empty((2, len(self._slots)), np.int64)
        count, lines = _choose(
            self._slots, self._totals, self.items.rank, self.items.wanted, query, keys, chosen
        )
        chosen = chosen[keys[:count].argsort()]
        rows, (numbers, holders) = (
            np.empty(len(self._baskets.starts) - 1, ROW),
            np.empty((2, lines + 1), np.uint32),
        )
        table = Table(rows, numbers, np.empty(lines + 1, np.int64), holders, np.empty(count, BRANCH))
        root = Root(table, self._slots[chosen], np.empty(count, np.uint32))
        spare = np.empty((4, self.longest + 1), np.int64)
        tallies = np.zeros(count, TALLY)
        turns = _build(
            self._baskets, self._slots, self._totals, chosen, self.items.wanted, query, root, tallies, spare
        )
        if query.rules.max_length > 1 and not query.rules.closed:
            bound_by_pairs(table, query.bar.whole, spare[0])
        return root, chosen[:turns]


@lean_kernel
def _count(baskets: Baskets, slots: Codes, totals: Records) -> int:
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
    slots: Codes, totals: Records, rank: Codes, wanted: Bools, query: Query, keys: Ints, chosen: Ints
) -> tuple[int, int]:
    """List the hopeful items' slots, with sort keys that no code affects. Returns their number and lines."""
    rules = query.rules
    least_weight = least_utility(query.bar, rules.average, rules.min_length)
    count = lines = heaviest = shift = 0
    for slot in range(len(slots)):
        heaviest = max(heaviest, totals[slot].weight)
    while heaviest >> shift >> 31:
        shift += 1
    for slot in range(len(slots)):
        total, code = totals[slot], slots[slot]
        total.number = -1
        if code != VACANT and total.weight >= least_weight and total.support >= rules.min_support:
            is_last = signed(rules.needs_wanted and not wanted[code])
            keys[count], chosen[count] = is_last << 62 | total.weight >> shift << 31 | rank[code], slot
            count += 1
            lines += signed(total.support)
    return count, lines


@lean_kernel
def _build(
    baskets: Baskets,
    slots: Codes,
    totals: Records,
    chosen: Ints,
    wanted: Bools,
    query: Query,
    root: Root,
    tallies: Records,
    spare: Ints,
) -> int:
    """Fill `root`. Overwrites the start of `chosen` with the hopeful branches, and returns their number."""
    table, rules = root.table, query.rules
    end = 0
    for item, slot in enumerate(chosen):
        branch = table.branches[item]
        totals[slot].number = branch.added = item
        branch.support, branch.first, tallies[item].cursor = totals[slot].support, end, end
        end += signed(branch.support)
    end = signed(0)
    for basket in range(len(table.rows)):
        row = table.rows[basket]
        row.prefix, row.start, row.later, row.weight = 0, end, end, 1
        end = row.stop = _write_row(baskets, basket, slots, totals, table, end, spare, query.least_amount)
    trimming = not (rules.bonded or query.witnesses)  # a bond needs all of an item's baskets
    deliver(table, signed(0), len(table.rows), signed(0), signed(0), rules, trimming, tallies, spare[2])
    least_bound, turns = least_utility(query.bar, rules.average, rules.min_length), 0
    for item in range(len(chosen)):
        branch = table.branches[item]
        branch.utility, branch.stop = tallies[item].utility, tallies[item].cursor
        branch.longer = tallies[item].bound
        root.reach[item] = _settled(table.holders[branch.first : branch.stop], query) if rules.bonded else 0
        is_allowed = wanted[root.codes[item]] or not rules.needs_wanted
        if is_allowed and max(branch.utility, branch.longer) >= least_bound:
            chosen[turns] = item
            turns += 1
    return turns


@inline
def _write_row(
    baskets: Baskets,
    basket: int,
    slots: Codes,
    totals: Records,
    table: Table,
    end: int,
    spare: Ints,
    least_amount: int,
) -> int:
    """Append a basket's hopeful items in search order. Returns the new end."""
    count, keys, numbers, utilities = signed(0), spare[0], spare[1], spare[3]
    for line in range(baskets.starts[basket], baskets.starts[basket + 1]):
        number = totals[slot_of(slots, baskets.items[np.uint64(line)])].number
        keys[np.uint64(count)] = numbers[np.uint64(count)] = number
        utilities[np.uint64(count)] = max(baskets.utilities[np.uint64(line)], least_amount)
        count += int(number >= 0)
    places = spare[2]
    find_places(keys, count, places)
    for index in range(count):
        place = np.uint64(end + places[index])
        table.items[place], table.utilities[place] = numbers[index], utilities[index]
    return end + count


@inline
def _settled(holders: Indexes, query: Query) -> int:
    count = 0
    for basket in holders:
        count += int(query.settled_first <= basket < query.settled_stop)
    return count
