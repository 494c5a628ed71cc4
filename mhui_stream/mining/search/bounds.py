"""Upper bounds on utility, and the lists of rows that each branch of a node works on.

A row's bound is never below what the row gives any itemset in question: it counts gains and leaves out
losses, and it is at least 0, as the itemset may miss the row. Merged baskets hold the same items, so they
always count together. For an average, a bound is on the average times the shortest length in question.

The local and the subtree utility are those of Zida and others, "EFIM" (2015). At the root, the first is the
transaction-weighted utilization of Two-Phase.
"""

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import prefetch, signed
from mhui_stream.mining.criteria import MAX_COUNT, Criteria
from mhui_stream.mining.search.workspace import Projection, Scratch
from mhui_stream.mining.structured import Element, Elements, Indexes

_AHEAD = 6
"""How many rows ahead to fetch: those of the root are scattered over memory."""


@inline
def room_after(criteria: Criteria, length: int) -> int:
    """How many more items a bound must allow for in itemsets that are longer than `length`."""
    return (max(length + 1, criteria.min_length) if criteria.average else criteria.max_length) - length


@inline
def _keep_largest(largest: Ints, count: int, room: int, gain: int) -> int:
    """Offer a gain to the `room` largest of `count` so far. Returns the one that is left out, or 0."""
    left_out = 0
    if count >= room:
        if room == 0 or gain <= largest[room - 1]:
            return gain
        left_out, count = largest[room - 1], room - 1
    while count > 0 and largest[count - 1] < gain:
        largest[count] = largest[count - 1]
        count -= 1
    largest[count] = gain
    return left_out


@inline
def _with_longer(bound: int, next_gain: int, shortest: int, unlimited: int) -> int:
    """Further items raise an average to `next_gain` at the most, since none gives more."""
    if float(next_gain) * shortest >= float(unlimited) * 1.001:  # also keeps the product from overflowing
        return unlimited
    return min(max(bound, next_gain * shortest), unlimited)


@lean_kernel
def _limited_bound(
    utilities: Ints,
    row: Element,
    free: int,
    place: int,
    criteria: Criteria,
    length: int,
    largest: Ints,
    unlimited: int,
) -> int:
    """A row's bound where it has more items than an itemset has room for: only the largest count.

    No `room` items of the row gain more than its `room` largest gains do.
    """
    room, next_gain = room_after(criteria, length), signed(0)
    bound = row.prefix + utilities[place]
    for count in range(free + row.stop - place - 1):
        gain = max(utilities[row.start + count if count < free else place + 1 + count - free], 0)
        left_out = _keep_largest(largest, count, room, gain)
        bound += gain - left_out
        next_gain = max(next_gain, left_out)
    return int(_with_longer(bound, next_gain, length + room, unlimited) if criteria.average else bound)


@lean_kernel
def tally_items(
    projection: Projection,
    branch: Element,
    free: int,
    length: int,
    criteria: Criteria,
    witnessing: bool,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """Over a branch's rows, sum each item's support and a bound on the itemsets that it could be in.

    Such an itemset is only in rows that hold the item, and there it has at most the prefix and every gain
    that may still be added: EFIM's local utility.

    Returns how many items were touched, a bound on all longer itemsets, and how many lines were read.
    """
    is_plain = not (free or witnessing or criteria.average) and criteria.max_length == MAX_COUNT
    if is_plain:  # the same call, but with constants that the compiler can fold into a tighter loop
        return _tally(
            projection, branch, signed(0), length, criteria, np.bool_(False), np.bool_(False), scratch
        )
    return _tally(projection, branch, free, length, criteria, np.bool_(witnessing), np.bool_(True), scratch)


@inline
def _tally(
    projection: Projection,
    branch: Element,
    free: int,
    length: int,
    criteria: Criteria,
    witnessing: np.bool_,
    limiting: np.bool_,
    scratch: Scratch,
) -> tuple[int, int, int]:
    rows, items, utilities = projection.rows, projection.items, projection.utilities
    tallies, touched, holders = (
        scratch.tallies,
        scratch.touched,
        projection.holders[branch.first : branch.stop],
    )
    item, room, missing = branch.added, room_after(criteria, length), criteria.min_length - length
    far = len(holders) - 2 * _AHEAD if length == 1 else 0
    count = total = lines = signed(0)
    for holder in range(len(holders)):
        if holder < far:
            prefetch(rows, holders[holder + 2 * _AHEAD])
            end = signed(rows[holders[holder + _AHEAD]].stop)
            prefetch(items, end - 2)
            prefetch(utilities, end - 1)
            prefetch(utilities, end - 8)
        row = rows[holders[holder]]
        place, bound, weight = signed(row.stop) - 1, row.prefix, row.weight
        while items[np.uint64(place)] != item:
            bound += max(utilities[np.uint64(place)], 0)
            place -= 1
        scratch.places[holder] = place
        bound += utilities[np.uint64(place)]
        for line in range(row.start, row.start + free):
            bound += max(utilities[np.uint64(line)], 0)
        choices = free + signed(row.stop) - place - 1
        if limiting and choices > room:
            bound = _limited_bound(utilities, row, free, place, criteria, length, scratch.largest, bound)
        bound = max(bound, 0) if choices >= missing else 0
        total += bound
        lines += choices
        for line in range(place + 1, signed(row.stop)):
            count = _add(tallies, touched, count, items[np.uint64(line)], weight, bound)
        if witnessing:
            lines += place - row.start - free
            for line in range(row.start + free, place):
                if criteria.closed or utilities[np.uint64(line)] > 0:
                    count = _add(tallies, touched, count, items[np.uint64(line)], weight, bound)
    return count, total, lines + 4 * len(holders)


@inline
def _add(tallies: Elements, touched: Indexes, count: int, item: int, weight: int, bound: int) -> int:
    tally = tallies[item]
    touched[np.uint64(count)] = item
    count += int(tally.support == 0)
    tally.support += weight
    tally.bound += bound
    return count


@lean_kernel
def deliver(
    projection: Projection,
    first: int,
    stop: int,
    free: int,
    length: int,
    criteria: Criteria,
    trimming: bool,
    branches: Elements,
    largest: Ints,
) -> None:
    """In one pass over a node's rows, list each item's holders, and sum its branch's utility and bound.

    `branches` is by item. A branch's itemsets hold its item, and beyond that only later items and free ones,
    so in each row they have at most the prefix, the item and the gains of those: EFIM's subtree utility. With
    `trimming`, which needs there to be no free items, it covers only the rows where they can grow enough.
    """
    rows, items, utilities, holders = (
        projection.rows,
        projection.items,
        projection.utilities,
        projection.holders,
    )
    room = room_after(criteria, length) - 1
    missing = max(criteria.min_length - length - free, 2 if trimming else 0)
    least_listed = missing if trimming else 0
    for index in range(first, stop):
        row = rows[np.uint64(index)]
        prefix, start, later, end = row.prefix, signed(row.start), signed(row.later), signed(row.stop)
        is_limited = free + end - later - 1 > room
        gains = left_out = next_gain = signed(0)
        for line in range(start, start + free):
            gain = max(utilities[np.uint64(line)], 0)
            gains += gain
            if is_limited:
                gain = _keep_largest(largest, line - start, room, gain)
                left_out, next_gain = left_out + gain, max(next_gain, gain)
        for step in range(end - later):
            line = end - 1 - step
            branch, utility = branches[items[np.uint64(line)]], utilities[np.uint64(line)]
            holders[branch.stop] = index
            branch.stop += int(end - line >= least_listed)
            branch.utility += prefix + utility
            bound = prefix + utility + gains
            gains += max(utility, 0)
            if is_limited:
                if criteria.average:
                    bound = _with_longer(bound - left_out, next_gain, length + 1 + room, bound)
                else:
                    bound -= left_out
                gain = _keep_largest(largest, free + end - 1 - line, room, max(utility, 0))
                left_out, next_gain = left_out + gain, max(next_gain, gain)
            branch.longer += max(bound, 0) if end - line >= missing else 0
