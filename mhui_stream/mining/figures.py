"""Measures given itemsets in a window, on bit vectors, sharing the work on common prefixes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import count_bits, lowest_bit
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.records import Records, record
from mhui_stream.mining.slots import VACANT, new_slots, slot_of

FIGURES = record(
    utility=np.int64,
    support=np.int64,
    holding_any=np.int64,  # baskets with any of the items: the bond's divisor
    positive=np.int64,  # the utility from the baskets where it is positive
    largest=np.int64,  # the utility from the best basket, or 0
)

_PREFIX = record(parent=np.int32, column=np.int32, depth=np.int32, size=np.int32, place=np.int32)
_STEP = record(column=np.uint32, depth=np.uint32)

_BLOCK_CELLS = 1 << 20
"""Baskets are read in blocks, so that their table of utilities has about this many cells."""

_MANY_BITS = 12
"""From this many baskets in a word on, it is quicker to work on all 64 at once."""


def measure(baskets: Baskets, starts: Ints, items: Codes, vocabulary: int) -> Records:
    """The `FIGURES` of each itemset, quickest if all list their items in one order."""
    slots = new_slots(len(items), vocabulary)
    columns = np.empty(len(slots), np.int32)
    steps, ends = np.empty(len(items), _STEP), np.empty(len(starts) - 1, np.int64)
    prefixes, table = np.empty(len(items) + 1, _PREFIX), np.zeros(2 << len(items).bit_length(), np.int32)
    count, width, depth = _plan(starts, items, slots, columns, prefixes, table, steps, ends)
    words = max(1, min((len(baskets.starts) + 62) // 64, _BLOCK_CELLS // 64 // (width + depth + 1), 64))
    figures = np.zeros(count, FIGURES)
    bits = np.empty((width + 2 * (depth + 1), words), np.int64)
    amounts = np.empty((width + depth + 1, words * 64), np.int64)
    _measure_blocks(baskets, slots, columns, width, steps[:count], bits, amounts, figures)
    return figures[ends]


@lean_kernel
def _plan(
    starts: Ints,
    items: Codes,
    slots: Codes,
    columns: Codes,
    prefixes: Records,
    table: Codes,
    steps: Records,
    ends: Ints,
) -> tuple[int, int, int]:
    """List the itemsets' distinct prefixes depth first as `steps`, with each itemset's own in `ends`.

    Gives each item a column. Returns the number of steps, of columns, and the greatest depth.
    """
    count = width = depth = 0
    for row in range(len(ends)):
        parent = 0
        for place in range(starts[row], starts[row + 1]):
            slot = slot_of(slots, items[place])
            if slots[slot] == VACANT:
                slots[slot], columns[slot] = items[place], width
                width += 1
            column = np.int64(columns[slot])
            probe = (parent * 0x2545F491 + column * 0x3C6EF372) >> 4 & len(table) - 1
            while table[probe] and (
                prefixes[table[probe]].parent != parent or prefixes[table[probe]].column != column
            ):
                probe = (probe + 1) & len(table) - 1
            if not table[probe]:
                count += 1
                table[probe] = count
                new = prefixes[count]
                new.parent, new.column, new.depth, new.size = parent, column, place - starts[row] + 1, 1
            parent = int(table[probe])
        ends[row] = parent
        depth = max(depth, starts[row + 1] - starts[row])
    prefixes[0].place = prefixes[0].size = 0
    for node in range(count, 0, -1):
        prefixes[prefixes[node].parent].size += prefixes[node].size
    for node in range(1, count + 1):  # `place` is where a prefix's next extension goes
        prefix, above = prefixes[node], prefixes[prefixes[node].parent]
        steps[above.place].column, steps[above.place].depth = prefix.column, prefix.depth
        prefix.place = above.place + 1
        above.place += prefix.size
    for row in range(len(ends)):
        ends[row] = prefixes[ends[row]].place - prefixes[ends[row]].size
    return count, width, depth


@lean_kernel
def _measure_blocks(
    baskets: Baskets,
    slots: Codes,
    columns: Codes,
    width: int,
    steps: Records,
    bits: Ints,
    amounts: Ints,
    figures: Records,
) -> None:
    """`bits` and `amounts` have a row for each column, and then rows for the prefix at each depth."""
    count, block = len(baskets.starts) - 1, amounts.shape[1]
    holding_all, holding_any, sums = bits[width : len(amounts)], bits[len(amounts) :], amounts[width:]
    for word in range(bits.shape[1]):
        holding_all[0, word], holding_any[0, word] = -1, 0
    for lane in range(block):
        sums[0, lane] = 0
    for first in range(0, count, block):
        for column in range(width):
            for word in range(bits.shape[1]):
                bits[column, word] = 0
        for lane in range(min(block, count - first)):
            for line in range(baskets.starts[first + lane], baskets.starts[first + lane + 1]):
                slot = slot_of(slots, baskets.items[line])
                if slots[slot] != VACANT:
                    bits[columns[slot], lane >> 6] |= np.int64(1) << (lane & 63)
                    amounts[columns[slot], lane] = baskets.utilities[line]
        for index in range(len(steps)):
            column, depth, figure = steps[index].column, steps[index].depth, figures[index]
            above = np.uint32(depth - 1)
            touched = shared = 0
            for word in range(bits.shape[1]):
                holding_any[depth, word] = holding_any[above, word] | bits[column, word]
                holding_all[depth, word] = holding_all[above, word] & bits[column, word]
                touched += count_bits(holding_any[depth, word])
                shared |= holding_all[depth, word]
            figure.holding_any += touched
            if shared:
                _add_item(holding_all[depth], sums[above], amounts[column], sums[depth], figure)


@inline
def _add_item(holding: Ints, before: Ints, item: Ints, after: NDArray[Any], figure: Any) -> None:
    """Extend a prefix's utility by an item's in the baskets that hold both, and count them."""
    utility = positive = largest = support = 0
    for word in range(len(holding)):
        held = holding[word]
        support += count_bits(held)
        if count_bits(held) >= _MANY_BITS:
            for bit in range(64):
                lane = np.uint64(word * 64 + bit)
                amount = (before[lane] + item[lane]) & -(held >> bit & 1)
                after[lane] = amount
                utility, positive, largest = utility + amount, positive + max(amount, 0), max(largest, amount)
        else:
            for _ in range(count_bits(held)):
                lane = np.uint64(word * 64 + lowest_bit(held))
                held &= held - 1
                after[lane] = amount = before[lane] + item[lane]
                utility, positive, largest = utility + amount, positive + max(amount, 0), max(largest, amount)
    figure.utility += utility
    figure.support += support
    figure.positive += positive
    figure.largest = max(figure.largest, largest)
