"""The sold lines of some transactions, by transaction and by item.

Items are numbered in name order, so a tie between names is a tie between numbers, whatever their codes.
Every transaction keeps its place, and `basket` is that place, even where it sold fewer than two items.
Lines keep theirs too, so the amounts need no copy, and an index takes eight bytes a line.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import prefetch, unsigned
from mhui_stream.mining.interface import Contents
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.sorting import find, sort_pairs
from mhui_stream.mining.structured import Elements, Indexes, structured

AHEAD = 12
"""How many baskets ahead to fetch: an item's are scattered over memory."""

NO_ITEM = -1
"""Marks a line that was not sold. Itemsets are the rows of a matrix, ascending and filled up with this."""

_LIST = structured(end=np.int64, reach=np.int64)


class Index(NamedTuple):
    codes: Codes
    """Each item's code."""
    starts: Ints
    items: Codes
    amounts: Ints
    """The lines of each transaction."""
    firsts: Ints
    holders: Indexes
    """Item `i` was sold in `holders[firsts[i] : firsts[i + 1]]`, where one customer's are side by side."""
    reach: Ints
    """How many lines each item's holders have: the work of counting its pairs."""
    sizes: Codes
    customers: Words
    positions: Ints
    """Of each transaction: how many items it sold, its customer or 0, and its unit or ordinal."""
    is_sorted: bool = False


def sold_sizes(contents: Contents) -> Codes:
    """How many items each transaction sold."""
    starts = contents.baskets.starts
    unsold = np.flatnonzero(~contents.particulars.sold[starts[0] : starts[-1]]) + starts[0]
    sizes = np.diff(starts).astype(np.int32)
    np.subtract.at(sizes, starts.searchsorted(unsold, "right") - 1, np.int32(1))
    return sizes


def build_index(contents: Contents, sizes: Codes) -> Index:
    """`sizes` is `sold_sizes`, but 0 for any transaction that is to be left out."""
    (starts, codes, amounts), (sold, customers, positions), known, _ = contents
    lines, sold_lines = slice(starts[0], starts[-1]), int(sizes.sum())
    starts, sold = starts - starts[0] if starts[0] else starts, sold[lines]
    if np.count_nonzero(sold) > sold_lines:
        sold = sold & (sizes > 0).repeat(np.diff(starts))
    slots, items = new_slots(sold_lines, len(known.rank)), np.empty(len(sold), np.int32)
    held, numbers = np.zeros((2, len(slots)), np.int32)
    _find_slots(codes[lines], sold, slots, held, items)
    used = np.flatnonzero(held)
    used = used[known.rank[slots[used]].argsort()]
    numbers[used], firsts = np.arange(len(used)), np.zeros(len(used) + 1, np.int64)
    held[used].cumsum(out=firsts[1:])
    _renumber(items, numbers)

    # Where no customer is named, baskets of one size go together, so that the processor foresees each end.
    order = customers.argsort() if customers.any() else sizes.astype(np.uint8).argsort(kind="stable")
    lists, holders = np.zeros(len(used), _LIST), np.empty(sold_lines, np.uint32)
    lists["end"] = firsts[:-1]
    _list_holders(starts, items, order, lists, holders)
    reach = lists["reach"].copy()
    return Index(
        slots[used], starts, items, amounts[lines], firsts, holders, reach, sizes, customers, positions
    )


def with_lines_sorted(index: Index) -> Index:
    """The same, with each transaction's lines by ascending item."""
    index = index._replace(items=index.items.copy(), amounts=index.amounts.copy(), is_sorted=True)
    _sort_lines(index)
    return index


@inline
def line_of(index: Index, basket: int, item: int) -> int:
    """The item's line in the basket, or -1."""
    if index.is_sorted:
        return find(index.items, index.starts[basket], index.starts[basket + 1], item)
    found = -1
    for line in range(index.starts[basket], index.starts[basket + 1]):
        found = line if index.items[unsigned(line)] == item else found
    return found


@inline
def length_of(itemset: Codes) -> int:
    length = 0
    for item in itemset:
        length += int(item != NO_ITEM)
    return length


@lean_kernel
def _find_slots(codes: Codes, sold: Bools, slots: Codes, held: Codes, items: Codes) -> None:
    for line in range(len(codes)):
        items[line] = NO_ITEM
        if sold[line]:
            items[line] = slot = slot_of(slots, codes[line])
            if slots[slot] == VACANT:
                slots[slot] = codes[line]
            held[slot] += 1


@lean_kernel
def _renumber(items: Codes, numbers: Codes) -> None:
    for line in range(len(items)):
        if items[line] != NO_ITEM:
            items[line] = numbers[np.uint32(items[line])]


@lean_kernel
def _list_holders(starts: Ints, items: Codes, order: Ints, lists: Elements, holders: Indexes) -> None:
    for turn, basket in enumerate(order):
        if turn + 2 * AHEAD < len(order):
            prefetch(starts, order[turn + 2 * AHEAD])
            prefetch(items, starts[order[turn + AHEAD]])
        start, stop = starts[basket], starts[basket + 1]
        for line in range(unsigned(start), unsigned(stop)):
            if items[line] != NO_ITEM:
                own = lists[np.uint32(items[line])]
                holders[unsigned(own.end)] = basket
                prefetch(holders, own.end + 16)
                own.end += 1
                own.reach += stop - start


@lean_kernel
def _sort_lines(index: Index) -> None:
    for basket in range(len(index.sizes)):
        start, stop = index.starts[basket], index.starts[basket + 1]
        sort_pairs(index.items[start:stop], index.amounts[start:stop], stop - start)
