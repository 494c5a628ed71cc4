"""What makes two records the same transaction. Stored state holds these digests, so they must not change."""

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints, Words
from mhui_stream.batch import Batch
from mhui_stream.compiled import inline, kernel
from mhui_stream.digests import absorb, digests_of, scramble
from mhui_stream.windows.baskets import NO_QUANTITIES, ItemTotals, millionths
from mhui_stream.windows.rows import BEFORE_ALL

_PER_PIECE = np.uint64(0x9E3779B97F4A7C15)


def keyed(batch: Batch) -> Words:
    """The ids, made different under different keys: each store numbers its own receipts."""
    if not any(batch.key_names):
        return batch.ids
    return _mixed(batch.ids, digests_of(batch.key_names)[:, 0][batch.keys])


def with_amounts(ids: Words, batch: Batch, totals: ItemTotals, name_digests: Words) -> Words:
    """What a retry shares with its original: the id, the stated time and each item's total, in any order."""
    return _with_contents(ids, batch.times, batch.stated, _by_amounts(totals, name_digests))


def with_statement(ids: Words, batch: Batch, codes: Codes, totals: ItemTotals, name_digests: Words) -> Words:
    """The same, but by its quantity for a line that the catalog priced, as a retry may meet other prices."""
    contents = _by_amounts(totals, name_digests)
    if batch.from_catalog is not None:
        quantities = NO_QUANTITIES if batch.quantities is None else batch.quantities
        lines = ItemTotals(batch.starts, codes[batch.items], batch.amounts, totals.contrary)
        _by_statement(lines, quantities, batch.from_catalog, totals, name_digests, contents)
    return _with_contents(ids, batch.times, batch.stated, contents)


def of_lines(batch: Batch, orders: Words, *, within_order: bool) -> tuple[Words, Words]:
    """Each line record's order and line. A line with an id of its own and no order is an order by itself."""
    lines = np.zeros(len(batch), np.uint64) if batch.line_ids is None else batch.line_ids
    if within_order:
        return orders, np.where(lines != 0, _mixed(orders, lines)[:, 0], lines)
    return np.where(orders[:, :1] != 0, orders, lines[:, np.newaxis]), lines


def marks(ids: Words, batch: Batch, *, by_id_alone: bool) -> Words:
    """What tells a record from a copy of it well enough for the clock, with or without an id."""
    return _marks(ids, batch.times, batch.stated, batch.starts, batch.amounts, by_id_alone)


@kernel
def _marks(ids: Words, times: Ints, stated: Bools, starts: Ints, amounts: Ints, by_id_alone: bool) -> Words:
    found = np.empty(len(times), np.uint64)
    for row in range(len(times)):
        if ids[row, 0]:
            found[row] = ids[row, 1] ^ _word(times[row] if stated[row] and not by_id_alone else 0)
        else:
            mark = scramble(_word(times[row]))
            for line in range(starts[row], starts[row + 1]):
                mark += scramble(_word(amounts[line]) + _PER_PIECE)
            found[row] = mark
    return found


@inline
def _word(value: int) -> np.uint64:
    return np.int64(value).view(np.uint64)


@kernel
def _mixed(ids: Words, words: Words) -> Words:
    """Each id with a word folded in, unless either is missing."""
    mixed = ids.copy()
    for row in range(len(ids)):
        if ids[row, 0] and words[row]:
            high, low = absorb(ids[row, 0], ids[row, 1], words[row])
            mixed[row, 0], mixed[row, 1] = high | np.uint64(1), low
    return mixed


@kernel
def _by_amounts(totals: ItemTotals, name_digests: Words) -> Words:
    contents = np.zeros(len(totals.starts) - 1, np.uint64)
    for row in range(len(contents)):
        for line in range(totals.starts[row], totals.starts[row + 1]):
            name = name_digests[totals.items[line], 1]
            contents[row] += scramble(name ^ scramble(_word(totals.amounts[line])))
    return contents


@kernel
def _by_statement(
    lines: ItemTotals,
    quantities: Floats,
    from_catalog: Bools,
    totals: ItemTotals,
    name_digests: Words,
    contents: Words,
) -> None:
    """Redo the `contents` of the transactions with a line from the catalog.

    The sum is linear in each line's value, so it is the same however an item's total is split into lines.
    """
    for row in range(len(contents)):
        stated, any_from_catalog = np.uint64(0), False
        for line in range(lines.starts[row], lines.starts[row + 1]):
            value = _word(lines.amounts[line])
            if from_catalog[line]:
                known = len(quantities) > 0 and not np.isnan(quantities[line])
                value = _word(millionths(quantities[line] if known else 1.0)) * _PER_PIECE
                any_from_catalog = True
            stated += name_digests[lines.items[line], 0] * value
        for line in range(totals.starts[row], totals.starts[row + 1]):
            stated += name_digests[totals.items[line], 1]
        if any_from_catalog:
            contents[row] = stated


@kernel
def _with_contents(ids: Words, times: Ints, stated: Bools, contents: Words) -> Words:
    identities = np.zeros_like(ids)
    for row in range(len(ids)):
        if ids[row, 0]:
            high, low = absorb(ids[row, 0], ids[row, 1], _word(times[row] if stated[row] else BEFORE_ALL))
            high, low = absorb(high, low, contents[row])
            identities[row, 0], identities[row, 1] = high | np.uint64(1), low
    return identities
