"""Pairs of items as sortable keys, and the TWU of all of an item's pairs in one walk of its TID list."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import kernel
from mhui_stream.mining.bits import unsigned
from mhui_stream.mining.classic.budget import MAX_CELLS, NO_ROOM, Budget
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.sorting import find
from mhui_stream.mining.vertical import TidLists

NO_KEYS = np.empty(0, np.int64)


class HeadedPairs(NamedTuple):
    """The pairs that some items head. A pair is headed by its item with the smaller code."""

    keys: Ints
    """The head's code in the upper half, and the other item's in the lower."""
    twu: Ints
    strongest_other: Ints
    """For each head, at least the TWU of any of its pairs that is not here."""


def as_level(keys: Ints) -> Codes:
    return np.column_stack((keys >> 32, keys & 0xFFFFFFFF)).astype(np.int32)


def walk_pairs(
    lists: TidLists,
    heads: Ints,
    baskets: Baskets,
    gross: Ints,
    minimum: int,
    budget: Budget,
    also: Ints = NO_KEYS,
) -> HeadedPairs:
    """The pairs of the item numbers `heads` whose TWU reaches `minimum`, or is positive and `also` has.

    This gives the sums that joining the head's list with each other list would, but skips the empty joins.
    """
    pairs = HeadedPairs(*_walk(lists, heads, baskets, gross, minimum, also, budget.steps))
    budget.check()
    return pairs


@kernel
def _walk(
    lists: TidLists, heads: Ints, baskets: Baskets, gross: Ints, minimum: int, also: Ints, steps: Ints
) -> tuple[Ints, Ints, Ints]:
    starts, items, _ = baskets
    sums = np.zeros(lists.codes[-1] + 1 if len(heads) else 0, np.int64)
    met = np.empty(len(lists.codes) + 1, np.int32)
    keys, twu, found = np.empty(len(met), np.int64), np.empty(len(met), np.int64), 0
    strongest_other = np.zeros(len(heads), np.int64)
    for index, number in enumerate(heads):
        head, count = np.int64(lists.codes[number]), 0
        for basket in lists.baskets[lists.starts[number] : lists.starts[number + 1]]:
            amount, first, stop = gross[basket], starts[basket], starts[basket + 1]
            steps[0] -= 2 * (stop - first)
            for line in range(first, stop if amount else first):
                met[unsigned(count)] = other = items[unsigned(line)]
                count += sums[np.uint32(other)] == 0
                sums[np.uint32(other)] += amount
        if found + count > len(keys):
            keys, twu = np.concatenate((keys, keys)), np.concatenate((twu, twu))
        for other in met[:count]:
            key, total, sums[other] = head << 32 | other, sums[other], 0
            if other <= head:
                continue
            if total >= minimum or find(also, 0, len(also), key) >= 0:
                keys[found], twu[found] = key, total
                found += 1
            else:
                strongest_other[index] = max(strongest_other[index], total)
        if 2 * found > MAX_CELLS:
            steps[0] = NO_ROOM
        if steps[0] < 0:
            break
    return keys[:found], twu[:found], strongest_other
