"""The sold lines of some transactions, by transaction and by item.

Items are numbered in name order, so a tie between names is a tie between numbers, whatever their codes.
Every transaction keeps its place, and `basket` is that place, even where it sold fewer than two items.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.interface import Baskets, Contents
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.structured import Elements, structured

HOLDER = structured(
    basket=np.uint32,
    line=np.uint32,  # the item's line there; those of later items follow it,
    stop=np.uint32,  # up to here
    customer=np.uint32,  # numbered from 1; a basket that names none has a number of its own
)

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
    cursors = np.zeros(len(slots), np.int64)
    _count_holders(starts, codes, sold, sizes, slots, cursors)
    used = np.flatnonzero(cursors)
    used = used[items.rank[slots[used]].argsort()]
    firsts = np.zeros(len(used) + 1, np.int64)
    cursors[used].cumsum(out=firsts[1:])
    cursors[used] = firsts[:-1]
    index = Index(
        slots[used],
        own_starts,
        np.empty(lines, np.int32),
        np.empty(lines, np.int64),
        firsts,
        np.empty(lines, HOLDER),
        customers != 0,
        positions,
        np.zeros(len(used), np.int64),
    )
    order = customers.argsort() if customers.any() else np.arange(len(sizes))
    amounts = np.empty(lines, np.int64)
    _list_holders(contents.baskets, sold, customers, order, slots, cursors, index, amounts)
    _write_lines(index, amounts, own_starts[:-1].copy())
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


@lean_kernel
def _list_holders(
    baskets: Baskets,
    sold: Bools,
    customers: Words,
    order: Ints,
    slots: Codes,
    cursors: Ints,
    index: Index,
    amounts: Ints,
) -> None:
    """Fill in the holders but for their `line`, and each one's amount."""
    starts, codes, utilities = baskets
    customer, last = 0, np.uint64(0)
    for basket in order:
        customer += int(customers[basket] == 0 or customers[basket] != last)
        last, stop = customers[basket], index.starts[basket + 1]
        for line in range(starts[basket], starts[basket + 1]):
            if sold[line] and stop > index.starts[basket]:
                slot = slot_of(slots, codes[line])
                holder = index.holders[cursors[slot]]
                holder.basket, holder.stop, holder.customer = basket, stop, customer
                amounts[cursors[slot]] = utilities[line]
                cursors[slot] += 1


@lean_kernel
def _write_lines(index: Index, amounts: Ints, cursors: Ints) -> None:
    """Going through the items in order sorts every transaction's lines without a comparison."""
    for item in range(len(index.codes)):
        pairs = 0
        for place in range(index.firsts[item], index.firsts[item + 1]):
            holder = index.holders[place]
            line = cursors[holder.basket]
            index.items[line], index.amounts[line] = item, amounts[place]
            holder.line, cursors[holder.basket] = line, line + 1
            pairs += holder.stop - line - 1
        index.pairs[item] = pairs
