"""The itemsets that are near enough to the result to be watched, with their exact totals."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.measuring import measure
from mhui_stream.mining.ordering import Candidates, best_first, take
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.structured import Elements, structured

WATCHED = structured(
    length=np.int64,
    hits=np.int64,  # how many of its items the basket in hand holds,
    amount=np.int64,  # and their utility there
    largest_at=np.int64,  # the number of a basket that gave the largest utility, if that is known
    is_stale=np.bool_,  # that basket has left, so the largest utility is only an upper bound
    is_reported=np.bool_,
)


class Watchlist(NamedTuple):
    """Itemsets in the order that breaks ties, and for each item the itemsets that hold it."""

    itemsets: Candidates
    """Only their items are kept up to date here; the rest is in `totals`."""
    totals: Elements
    watched: Elements
    order: Ints
    """The itemsets by value."""
    slots: Codes
    first: Ints
    """The item in slot `s` is in the itemsets from `holding[first[s]]` up to `holding[first[s + 1]]`."""
    holding: Codes
    hit: Codes
    """The itemsets that the basket in hand touches."""


def watch(found: Candidates, window: Baskets, rank: Codes, average: bool) -> Watchlist:
    """Start to watch these itemsets in this window."""
    found = take(found, best_first(found._replace(utility=np.ones_like(found.utility)), rank, False))
    totals = measure(window, found.starts, found.items, len(rank))
    watched = np.zeros(len(totals), WATCHED)
    watched["length"] = np.diff(found.starts)
    values = totals["utility"] / watched["length"] if average else totals["utility"]
    slots = new_slots(len(found.items), len(rank))
    first, holding = np.zeros(len(slots) + 1, np.int64), np.empty(len(found.items), np.int32)
    _index(found, slots, first, holding)
    order, hit = np.argsort(-values, kind="stable"), np.empty(len(totals) + 1, np.int32)
    return Watchlist(found, totals, watched, order, slots, first, holding, hit)


def unwatched(watchlist: Watchlist, found: Candidates) -> Candidates:
    is_new = np.ones(len(found.utility), np.bool_)
    _strike_out(watchlist, found, is_new)
    return take(found, np.flatnonzero(is_new))


@lean_kernel
def _index(found: Candidates, slots: Codes, first: Ints, holding: Codes) -> None:
    for code in found.items:
        slot = slot_of(slots, code)
        slots[slot] = code
        first[slot] += 1
    for slot in range(len(slots)):
        first[slot + 1] += first[slot]
    for row in range(len(found.utility)):
        for place in range(found.starts[row], found.starts[row + 1]):
            slot = slot_of(slots, found.items[place])
            first[slot] -= 1
            holding[first[slot]] = row


@inline
def match(watchlist: Watchlist, items: Codes, utilities: Ints, start: int, stop: int) -> tuple[int, int]:
    """List in `hit` the itemsets that share an item with these lines; the caller clears their `hits`.

    Returns their number, and the steps taken.
    """
    count = steps = 0
    for line in range(start, stop):
        slot = slot_of(watchlist.slots, items[line])
        if watchlist.slots[slot] == VACANT:
            continue
        for entry in range(watchlist.first[slot], watchlist.first[slot + 1]):
            watchlist.hit[np.uint64(count)] = row = watchlist.holding[np.uint64(entry)]
            watched = watchlist.watched[np.uint32(row)]
            count += int(watched.hits == 0)
            watched.hits += 1
            watched.amount += utilities[line] if len(utilities) else 0
            steps += 1
    return count, steps


@lean_kernel
def _strike_out(watchlist: Watchlist, found: Candidates, is_new: Bools) -> None:
    for row in range(len(is_new)):
        start, stop = found.starts[row], found.starts[row + 1]
        count, _ = match(watchlist, found.items, found.utility[:0], start, stop)
        for index in range(count):
            watched = watchlist.watched[watchlist.hit[index]]
            if watched.hits == watched.length == stop - start:
                is_new[row] = False
            watched.hits = 0
