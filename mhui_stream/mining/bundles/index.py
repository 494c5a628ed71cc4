"""The sold lines of some transactions, by transaction and by item.

Items are numbered in name order, so a tie between names is a tie between numbers, whatever their codes.
Every transaction keeps its place, and `basket` is that place, even where it sold fewer than two items.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bits import prefetch, signed
from mhui_stream.mining.interface import Baskets, Contents
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.sorting import find_places
from mhui_stream.mining.structured import Elements, structured

HOLDER = structured(
    basket=np.uint32,
    line=np.uint32,  # the item's line there; those of later items follow it,
    stop=np.uint32,  # up to here
    customer=np.uint32,  # numbered from 1; a basket that names none has a number of its own
)

_AHEAD = 8
"""How many baskets ahead to fetch: a customer's are scattered over memory."""

NO_ITEM = -1
"""Itemsets are the rows of a matrix of item numbers, ascending, and filled up with this."""


class Index(NamedTuple):
    codes: Codes
    """Each item's code."""
    starts: Ints
    items: Codes
    amounts: Ints
    """The lines of each transaction, by ascending item."""
    firsts: Ints
    holders: Elements
    """Item `i` was sold in `holders[firsts[i] : firsts[i + 1]]`, where one customer's are side by side."""
    is_named: Bools
    positions: Ints
    """Of each transaction: whether it names a customer, and its unit or ordinal."""
    pairs: Ints
    """How many pairs of lines begin with each item: the work of counting them."""


def sold_sizes(contents: Contents) -> Ints:
    """How many items each transaction sold."""
    sizes = np.empty(len(contents.baskets.starts) - 1, np.int64)
    _count_sold(contents.baskets.starts, contents.particulars.sold, sizes)
    return sizes


def build_index(contents: Contents, sizes: Ints) -> Index:
    """`sizes` is `sold_sizes`, but 0 for any transaction that is to be left out."""
    (starts, codes, _), (sold, customers, positions), items, _ = contents
    own_starts = np.zeros(len(sizes) + 1, np.int64)
    lines = int(sizes.cumsum(out=own_starts[1:])[-1]) if len(sizes) else 0
    slots = new_slots(lines, len(items.rank))
    counts, numbers = np.zeros(len(slots), np.int64), np.empty(len(slots), np.int32)
    _count_holders(starts, codes, sold, sizes, slots, counts)
    used = np.flatnonzero(counts)
    used = used[items.rank[slots[used]].argsort()]
    numbers[used], firsts = np.arange(len(used)), np.zeros(len(used) + 1, np.int64)
    counts[used].cumsum(out=firsts[1:])
    index = Index(
        codes=slots[used],
        starts=own_starts,
        items=np.empty(lines, np.int32),
        amounts=np.empty(lines, np.int64),
        firsts=firsts,
        holders=np.empty(lines, HOLDER),
        is_named=customers != 0,
        positions=positions,
        pairs=np.empty(len(used), np.int64),
    )
    _write_lines(contents.baskets, sold, slots, numbers, int(sizes.max(initial=0)), index)
    order = customers.argsort() if customers.any() else np.arange(len(sizes))
    _list_holders(customers, order, firsts[:-1].copy(), index)
    return index


@inline
def length_of(itemset: Codes) -> int:
    length = 0
    for item in itemset:
        length += int(item != NO_ITEM)
    return length


@lean_kernel
def _count_sold(starts: Ints, sold: Bools, sizes: Ints) -> None:
    for basket in range(len(sizes)):
        size = 0
        for line in range(starts[basket], starts[basket + 1]):
            size += sold[np.uint64(line)]
        sizes[basket] = size


@lean_kernel
def _count_holders(starts: Ints, codes: Codes, sold: Bools, sizes: Ints, slots: Codes, counts: Ints) -> None:
    for basket in range(len(sizes)):
        for line in range(starts[basket], starts[basket + 1]):
            if sold[line] and sizes[basket]:
                slot = slot_of(slots, codes[line])
                if slots[slot] == VACANT:
                    slots[slot] = codes[line]
                counts[slot] += 1


@kernel
def _write_lines(
    baskets: Baskets, sold: Bools, slots: Codes, numbers: Codes, longest: int, index: Index
) -> None:
    keys, places = np.zeros(longest + 1, np.int64), np.empty(longest + 1, np.int64)
    items, amounts = np.empty(longest, np.int32), np.empty(longest, np.int64)
    for basket in range(len(index.positions)):
        start, size = index.starts[basket], signed(0)
        if start == index.starts[basket + 1]:
            continue
        for line in range(baskets.starts[basket], baskets.starts[basket + 1]):
            if sold[line]:
                keys[size] = items[size] = numbers[slot_of(slots, baskets.items[line])]
                amounts[size] = baskets.utilities[line]
                size += 1
        find_places(keys, size, places)
        for line in range(size):
            index.items[start + places[line]], index.amounts[start + places[line]] = (
                items[line],
                amounts[line],
            )


@lean_kernel
def _list_holders(customers: Words, order: Ints, cursors: Ints, index: Index) -> None:
    customer, last = 0, np.uint64(0)
    for turn, basket in enumerate(order):
        if turn + 2 * _AHEAD < len(order):
            prefetch(index.starts, order[turn + 2 * _AHEAD])
            prefetch(customers, order[turn + 2 * _AHEAD])
            prefetch(index.items, index.starts[order[turn + _AHEAD]])
        customer += int(customers[basket] == 0 or customers[basket] != last)
        last, stop = customers[basket], index.starts[basket + 1]
        for line in range(index.starts[basket], stop):
            item = np.uint32(index.items[line])
            holder = index.holders[cursors[item]]
            holder.basket, holder.line, holder.stop, holder.customer = basket, line, stop, customer
            cursors[item] += 1
    for number in range(len(index.codes)):
        pairs = 0
        for holder in index.holders[index.firsts[number] : index.firsts[number + 1]]:
            pairs += signed(holder.stop) - signed(holder.line) - 1
        index.pairs[number] = pairs
