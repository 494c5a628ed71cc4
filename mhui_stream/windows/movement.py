"""How one ranking differs from the one before it."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel


class Listing(NamedTuple):
    """Itemsets in rank order, as item codes in name order."""

    starts: Ints
    items: Codes


NOTHING = Listing(np.zeros(1, np.int64), np.empty(0, np.int32))


def compare(before: Listing, now: Listing) -> tuple[Ints, Listing]:
    """Each itemset's rank before (from 1, or 0 if it is new), and the itemsets that have left."""
    if not len(before.items):
        return np.zeros(len(now.starts) - 1, np.int64), NOTHING
    ranks, starts, items = _compare(before, now)
    return ranks, Listing(starts, items)


@kernel
def _compare(before: Listing, now: Listing) -> tuple[Ints, Ints, Codes]:
    count = len(before.starts) - 1
    size = 2
    while size < 2 * count:
        size *= 2
    slots = np.zeros(size, np.int64)
    for old in range(count):
        slots[_find(slots, before, before, old)] = old + 1
    stays = np.zeros(count + 1, np.bool_)
    ranks = np.empty(len(now.starts) - 1, np.int64)
    for new in range(len(ranks)):
        ranks[new] = slots[_find(slots, before, now, new)]
        stays[ranks[new]] = True

    starts, items = np.empty_like(before.starts), np.empty_like(before.items)
    starts[0] = left = end = 0
    for old in range(count):
        if not stays[old + 1]:
            for at in range(before.starts[old], before.starts[old + 1]):
                items[end] = before.items[at]
                end += 1
            left += 1
            starts[left] = end
    return ranks, starts[: left + 1], items[:end]


@inline
def _find(slots: Ints, before: Listing, listing: Listing, index: int) -> int:
    """The slot that holds the earlier rank of one of `listing`'s itemsets, or else a free one."""
    start, length = listing.starts[index], listing.starts[index + 1] - listing.starts[index]
    mixed = 0
    for at in range(start, start + length):
        mixed = ((mixed + int(listing.items[at]) + 1) * 2_654_435_761) & 0x7FFFFFFF
        mixed ^= mixed >> 15
    slot = mixed & (len(slots) - 1)
    while slots[slot]:
        other = before.starts[slots[slot] - 1]
        same = before.starts[slots[slot]] - other == length
        for step in range(length):
            same = same and before.items[other + step] == listing.items[start + step]
        if same:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot
