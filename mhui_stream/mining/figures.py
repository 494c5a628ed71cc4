"""An itemset's totals in a window, and the figures that follow from them.

`measure` takes them for given itemsets, on bit vectors, sharing the work on common prefixes.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats, Ints
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bits import count_bits, lowest_bit
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.structured import Element, Elements, structured
from mhui_stream.mining.threads import run_all, split
from mhui_stream.mining.window import part
from mhui_stream.model import Figures

TOTALS = structured(
    utility=np.int64,
    support=np.int64,
    holding_any=np.int64,  # baskets with any of the items: the bond's divisor
    positive=np.int64,  # the utility from the baskets where it is positive
    largest=np.int64,  # the utility from the best basket, or 0
)


@inline
def with_amount(utility: int, positive: int, largest: int, amount: int) -> tuple[int, int, int]:
    """Those three of the `TOTALS` after a basket in which the itemset has this utility."""
    return utility + amount, positive + max(amount, 0), max(largest, amount)


@inline
def add_basket(totals: Element, amount: int) -> None:
    totals.support += 1
    totals.utility, totals.positive, totals.largest = with_amount(
        totals.utility, totals.positive, totals.largest, amount
    )


def shown_figures(totals: Elements) -> Figures:
    """What a result shows of some `TOTALS`, apart from their utility."""
    support, bond, largest_share = _shown(totals)
    return {"support": support, "bond": bond, "largest_share": largest_share}


@kernel
def _shown(totals: Elements) -> tuple[Ints, Floats, Floats]:
    support, bond, largest_share = (
        np.empty(len(totals), np.int64),
        np.empty(len(totals)),
        np.empty(len(totals)),
    )
    for row, own in enumerate(totals):
        support[row] = own.support
        bond[row] = np.rint(own.support / max(own.holding_any, 1) * 10_000) / 10_000
        largest_share[row] = np.rint(own.largest / max(own.positive, 1) * 10_000) / 10_000
    return support, bond, largest_share


_PREFIX = structured(
    parent=np.int32,
    column=np.int32,
    depth=np.int32,
    span=np.int32,  # how many steps it and its extensions take
    place=np.int32,  # the step at which its next extension goes
)
_STEP = structured(column=np.uint32, depth=np.uint32)

_BLOCK_CELLS = 1 << 22
"""Baskets are read in blocks, so that their table of utilities has about this many cells."""

_MANY_BITS = 20
"""From this many baskets in a word on, it is quicker to work on all 64 at once."""


class _Block(NamedTuple):
    """Some baskets by item, and what the prefix at each depth has in them."""

    bits: Ints
    amounts: Ints
    """Of no meaning where the bit is not set."""
    holding_any: Ints
    words: Ints
    """The words in which some basket holds the whole prefix, and at the row's end their number."""
    holding_all: Ints
    """Those words' bits."""
    sums: Ints


def measure(baskets: Baskets, starts: Ints, items: Codes, vocabulary: int) -> Elements:
    """The `TOTALS` of each itemset, quickest if all list their items in one order."""
    slots = new_slots(len(items), vocabulary)
    columns = np.empty(len(slots), np.int32)
    steps, ends = np.empty(len(items), _STEP), np.empty(len(starts) - 1, np.int64)
    prefixes, table = np.empty(len(items) + 1, _PREFIX), np.zeros(2 << len(items).bit_length(), np.int32)
    count, width, depth = _plan(starts, items, slots, columns, prefixes, table, steps, ends)

    def measure_part(run: slice) -> Elements:
        words = max(1, min((run.stop - run.start + 63) // 64, _BLOCK_CELLS // 64 // (width + depth + 1), 64))
        holding_any, listed, holding_all = np.empty((3, depth + 1, words + 1), np.int64)
        block = _Block(
            np.empty((width, words), np.int64),
            np.empty((width, words * 64), np.int64),
            holding_any,
            listed,
            holding_all,
            np.empty((depth + 1, words * 64), np.int64),
        )
        totals = np.zeros(count, TOTALS)
        _measure_blocks(part(baskets, run.start, run.stop), slots, columns, steps[:count], block, totals)
        return totals

    size = len(baskets.starts) - 1
    totals, *others = run_all(measure_part, split(size, size * (4 + count // 64)))
    for other in others:
        for field in TOTALS.names or ():
            (np.maximum if field == "largest" else np.add)(totals[field], other[field], out=totals[field])
    return totals.take(ends)


@lean_kernel
def _plan(
    starts: Ints,
    items: Codes,
    slots: Codes,
    columns: Codes,
    prefixes: Elements,
    table: Codes,
    steps: Elements,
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
            probe = (parent * 3 + (column * 0x3C6EF372 >> 4)) & len(table) - 1
            while table[probe] and (
                prefixes[table[probe]].parent != parent or prefixes[table[probe]].column != column
            ):
                probe = (probe + 1) & len(table) - 1
            if not table[probe]:
                count += 1
                table[probe] = count
                new = prefixes[count]
                new.parent, new.column, new.depth, new.span = parent, column, place - starts[row] + 1, 1
            parent = int(table[probe])
        ends[row] = parent
        depth = max(depth, starts[row + 1] - starts[row])
    prefixes[0].place = prefixes[0].span = 0
    for node in range(count, 0, -1):
        prefixes[prefixes[node].parent].span += prefixes[node].span
    for node in range(1, count + 1):
        prefix, above = prefixes[node], prefixes[prefixes[node].parent]
        steps[above.place].column, steps[above.place].depth = prefix.column, prefix.depth
        prefix.place = above.place + 1
        above.place += prefix.span
    for row in range(len(ends)):
        ends[row] = prefixes[ends[row]].place - prefixes[ends[row]].span
    return count, width, depth


@lean_kernel
def _measure_blocks(
    baskets: Baskets, slots: Codes, columns: Codes, steps: Elements, block: _Block, totals: Elements
) -> None:
    count, words = len(baskets.starts) - 1, block.bits.shape[1]
    for word in range(words):
        block.holding_any[0, word], block.holding_all[0, word], block.words[0, word] = 0, -1, word
    block.words[0, words] = words
    for lane in range(words * 64):
        block.sums[0, lane] = 0
    for first in range(0, count, words * 64):
        _read_block(baskets, first, min(first + words * 64, count), slots, columns, block)
        for index in range(len(steps)):
            column, depth, own = steps[index].column, steps[index].depth, totals[index]
            above, bits = np.uint32(depth - 1), block.bits[column]
            any_before, any_after, touched = block.holding_any[above], block.holding_any[depth], 0
            for word in range(words):
                any_after[word] = either = any_before[word] | bits[word]
                touched += count_bits(either)
            own.holding_any += touched
            listed, holding, found = block.words[depth], block.holding_all[depth], 0
            for entry in range(block.words[above, words]):
                listed[np.uint64(found)] = word = block.words[above, entry]
                holding[np.uint64(found)] = both = block.holding_all[above, entry] & bits[np.uint64(word)]
                found += int(both != 0)
            listed[words] = found
            _add_item(
                listed[:found], holding, block.sums[above], block.amounts[column], block.sums[depth], own
            )


@inline
def _read_block(baskets: Baskets, first: int, stop: int, slots: Codes, columns: Codes, block: _Block) -> None:
    for column in range(len(block.bits)):
        for word in range(block.bits.shape[1]):
            block.bits[column, word] = 0
    for lane in range(stop - first):
        for line in range(baskets.starts[first + lane], baskets.starts[first + lane + 1]):
            slot = slot_of(slots, baskets.items[np.uint64(line)])
            if slots[slot] != VACANT:
                block.bits[np.uint32(columns[slot]), lane >> 6] |= np.int64(1) << (lane & 63)
                block.amounts[np.uint32(columns[slot]), lane] = baskets.utilities[np.uint64(line)]


@inline
def _add_item(words: Ints, holding: Ints, before: Ints, item: Ints, after: Ints, own: Element) -> None:
    """Extend a prefix's utility by an item's in the baskets that hold both, and count them."""
    utility = positive = largest = support = 0
    for entry in range(len(words)):
        held, first = holding[entry], words[entry] * 64
        support += count_bits(held)
        if count_bits(held) >= _MANY_BITS:
            for bit in range(64):
                lane = np.uint64(first + bit)
                after[lane] = amount = (before[lane] + item[lane]) & -(held >> bit & 1)
                utility, positive, largest = with_amount(utility, positive, largest, amount)
        else:
            for _ in range(count_bits(held)):
                lane = np.uint64(first + lowest_bit(held))
                held &= held - 1
                after[lane] = amount = before[lane] + item[lane]
                utility, positive, largest = with_amount(utility, positive, largest, amount)
    own.utility += utility
    own.support += support
    own.positive += positive
    own.largest = max(own.largest, largest)
