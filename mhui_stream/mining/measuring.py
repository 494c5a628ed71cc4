"""Takes the totals of given itemsets in a window, on bit vectors, sharing the work on common prefixes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Codes, Ints
from mhui_stream.columns import select_lines
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import count_bits, lowest_bit, unsigned
from mhui_stream.mining.figures import TOTALS, with_amount
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.ordering import Candidates
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.structured import Element, Elements, structured
from mhui_stream.mining.threads import run_all, split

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


_MANY_ITEMSETS, _DENSITY = 1000, 32
"""Narrow cells pay for so many itemsets, if the average one is in at least a 32nd of the baskets."""

_SAMPLE = 20_000

_ABSENT = -(2**14)
"""In a narrow cell, an item that the basket lacks. No total is as large, so a sum with it stays negative."""


class _Block(NamedTuple):
    """Some baskets by item, and what the prefix at each depth has in them."""

    bits: Ints
    amounts: NDArray[Any]
    """Where the bit is not set: `_ABSENT` in narrow cells, and anything in wide ones."""
    holding_any: Ints
    word_counts: Ints
    words: Ints
    """The words in which some basket holds the whole prefix."""
    holding_all: Ints
    """Those words' bits."""
    sums: NDArray[Any]


def measure_found(baskets: Baskets, found: Candidates, vocabulary: int) -> Elements:
    """As `measure`, for itemsets whose utility and support in these baskets are known.

    With no losses only the largest amount is then left to find, and small amounts go four times as many to
    an instruction. Dense data with millions of itemsets mostly has such amounts.
    """
    is_dense = len(found.utility) >= _MANY_ITEMSETS and found.support.mean() * _DENSITY >= len(baskets.starts)
    unit = _narrow_unit(baskets) if is_dense else 0
    totals = measure(
        _alike_together(baskets, found, vocabulary) if unit else baskets,
        found.starts,
        found.items,
        vocabulary,
        unit,
    )
    if unit:
        totals["utility"], totals["positive"], totals["support"] = found.utility, found.utility, found.support
        totals["largest"] *= unit
    return totals


def measure(baskets: Baskets, starts: Ints, items: Codes, vocabulary: int, unit: int = 0) -> Elements:
    """The `TOTALS` of each itemset, quickest if all list their items in one order.

    With a `unit`, cells are narrow, and it gives only `holding_any` and, in that unit, `largest`.
    """
    count, words = len(starts) - 1, len(baskets.starts) // 64
    totals = np.empty(count, TOTALS)
    run_all(
        lambda run: _measure_run(
            baskets, starts[run.start : run.stop + 1], items, vocabulary, unit, totals[run]
        ),
        split(count, count * (words + 16)),
    )
    return totals


def _alike_together(baskets: Baskets, found: Candidates, vocabulary: int) -> Baskets:
    """Sort the baskets by which of the itemsets' usual items they hold, so each itemset is in few words."""
    usual = np.bincount(found.items[:: len(found.items) // _SAMPLE + 1]).argsort()[-64:]
    bits = np.zeros(vocabulary, np.uint64)
    bits[usual] = np.uint64(1) << np.arange(len(usual), dtype=np.uint64)
    sums = np.zeros(
        baskets.starts[-1] - baskets.starts[0] + 1, np.uint64
    )  # they wrap, but their steps are right
    bits.take(baskets.items[baskets.starts[0] : baskets.starts[-1]]).cumsum(out=sums[1:])
    starts, lines = select_lines(baskets.starts, np.diff(sums[baskets.starts - baskets.starts[0]]).argsort())
    return Baskets(starts, baskets.items.take(lines), baskets.utilities.take(lines))


def _measure_run(
    baskets: Baskets, starts: Ints, items: Codes, vocabulary: int, unit: int, out: Elements
) -> None:
    lines = int(starts[-1] - starts[0])
    slots = new_slots(lines, vocabulary)
    columns, ends = np.empty(len(slots), np.int32), np.empty(len(out), np.int64)
    for room in (min(2 * len(ends), lines), lines):  # most prefixes are among the itemsets
        slots.fill(VACANT)
        steps, prefixes = np.empty(room, _STEP), np.empty(room + 1, _PREFIX)
        table = np.zeros(2 << room.bit_length(), np.int32)
        count, width, depth = _plan(starts, items, slots, columns, prefixes, table, steps, ends)
        if count >= 0:
            break
    most = min(_BLOCK_CELLS // 64 // (width + depth + 1), 128 if unit else 64)
    words = max(1, min((len(baskets.starts) + 62) // 64, most))
    holding_any, listed, holding_all = np.empty((3, depth + 1, words), np.int64)
    shape = width, words * 64
    amounts = np.full(shape, _ABSENT, np.int16) if unit else np.empty(shape, np.int64)
    block = _Block(
        bits=np.zeros((width, words), np.int64),
        amounts=amounts,
        holding_any=holding_any,
        word_counts=np.empty(depth + 1, np.int64),
        words=listed,
        holding_all=holding_all,
        sums=np.empty((depth + 1, words * 64), amounts.dtype),
    )
    totals = np.zeros(count, TOTALS)
    _measure_blocks(baskets, slots, columns, steps[:count], block, totals, unit)
    totals.take(ends, out=out, mode="clip")  # the default mode would copy twice


@lean_kernel
def _narrow_unit(baskets: Baskets) -> int:
    """A power of ten that divides every amount and makes each basket's total narrow; or 0 if none does."""
    unit, heaviest = 10**9, 0
    for basket in range(len(baskets.starts) - 1):
        total = 0
        for amount in baskets.utilities[baskets.starts[basket] : baskets.starts[basket + 1]]:
            if amount < 0:
                return 0
            while amount % unit:
                unit //= 10
            total += amount
        heaviest = max(heaviest, total)
        if heaviest // unit >= -_ABSENT:
            return 0
    return unit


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

    Gives each item a column. Returns the number of steps, or -1 if they lack room; the number of columns;
    and the greatest depth.
    """
    count = width = depth = 0
    last_probe = len(table) - 1
    for row in range(len(ends)):
        parent = 0
        for place in range(starts[row], starts[row + 1]):
            slot = slot_of(slots, items[place])
            if slots[slot] == VACANT:
                slots[slot], columns[slot] = items[place], width
                width += 1
            column = np.int64(columns[slot])
            scattered = (column * 0x3C6EF372) >> 4
            probe = (3 * parent + scattered) & last_probe
            while table[probe] and (
                prefixes[table[probe]].parent != parent or prefixes[table[probe]].column != column
            ):
                probe = (probe + 1) & last_probe
            if not table[probe]:
                if count == len(steps):
                    return -1, 0, 0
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
    baskets: Baskets,
    slots: Codes,
    columns: Codes,
    steps: Elements,
    block: _Block,
    totals: Elements,
    unit: int,
) -> None:
    count, words = len(baskets.starts) - 1, block.bits.shape[1]
    for word in range(words):
        block.holding_any[0, word], block.holding_all[0, word], block.words[0, word] = 0, -1, word
    block.word_counts[0] = words
    for lane in range(words * 64):
        block.sums[0, lane] = 0
    for first in range(0, count, words * 64):
        _read_block(baskets, first, min(first + words * 64, count), slots, columns, block, unit)
        for index in range(len(steps)):
            column, depth, own = steps[index].column, steps[index].depth, totals[index]
            above, bits = np.uint32(depth - 1), block.bits[column]
            any_before, any_after, touched = block.holding_any[above], block.holding_any[depth], 0
            for word in range(words):
                any_after[word] = either = any_before[word] | bits[word]
                touched += count_bits(either)
            own.holding_any += touched
            before, amounts, after = block.sums[above], block.amounts[column], block.sums[depth]
            listed, holding, found = block.words[depth], block.holding_all[depth], 0
            for entry in range(block.word_counts[above]):
                listed[np.uint64(found)] = word = block.words[above, entry]
                holding[np.uint64(found)] = both = block.holding_all[above, entry] & bits[np.uint64(word)]
                found += int(both != 0)
            block.word_counts[depth] = found
            if unit:
                _add_narrow_item(listed[:found], before, amounts, after, own)
            else:
                _add_item(listed[:found], holding, before, amounts, after, own)


@inline
def _read_block(
    baskets: Baskets, first: int, stop: int, slots: Codes, columns: Codes, block: _Block, unit: int
) -> None:
    for column in range(len(block.bits)):
        for word in range(block.bits.shape[1]):
            held, block.bits[column, word] = block.bits[column, word], 0
            while held and unit:
                block.amounts[column, 64 * word + lowest_bit(held)] = _ABSENT
                held &= held - 1
    for lane in range(stop - first):
        for line in range(baskets.starts[first + lane], baskets.starts[first + lane + 1]):
            slot, amount = slot_of(slots, baskets.items[np.uint64(line)]), baskets.utilities[np.uint64(line)]
            if slots[slot] != VACANT:
                block.bits[np.uint32(columns[slot]), lane >> 6] |= np.int64(1) << (lane & 63)
                block.amounts[np.uint32(columns[slot]), lane] = amount // unit if unit else amount


@inline
def _add_narrow_item(
    words: Ints, before: NDArray[Any], item: NDArray[Any], after: NDArray[Any], own: Element
) -> None:
    """Extend a prefix's utility by an item's in some words' baskets. One that lacks either needs no mask."""
    largest = np.int16(0)
    first = 0
    for last in range(len(words)):  # neighbours make one loop, which is long enough for vectors
        if last + 1 < len(words) and words[last + 1] == words[last] + 1:
            continue
        for lane in range(unsigned(words[first] * 64), unsigned(words[last] * 64 + 64)):
            after[lane] = amount = max(np.int16(before[lane] + item[lane]), np.int16(_ABSENT))
            largest = max(largest, amount)
        first = last + 1
    own.largest = max(own.largest, largest)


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
