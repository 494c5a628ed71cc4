"""The columns that hold accepted transactions, and the kernels that keep them.

Time and count windows are one thing here. A window is numbered by its last position: a time unit, or a
transaction's ordinal within its source. A row shows in the windows from `enters` up to `leaves`. Both are
settled by the log alone, so it makes no difference how far admission has run ahead of mining.
"""

from typing import Annotated, NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Bytes, Codes, Floats, Ints, Words
from mhui_stream.columns import Cells, per_line, per_transaction
from mhui_stream.compiled import inline, kernel, lean_kernel

BEFORE_ALL = -(2**62)
"""Before every position and time."""
AFTER_ALL = 2**62

# A row's flags.
LATE = 1
WITHDRAWN = 2  # it ends its transaction, and never shows
SUPERSEDED = 4
OLD_IDENTITY = 8  # its identity was worked out as in format 1
NO_LINE = 16  # it removes a line from an order


class Rows(NamedTuple):
    """Transactions in arrival order. A correction is a new row that supersedes the old one.

    A column that no transaction has needed is empty. One that a `Batch` has too is copied from there.
    """

    starts: Ints
    serial: Annotated[Ints, per_transaction(np.int64)]
    """Rises with every row, and stays with it when rows are moved."""
    source: Annotated[Codes, per_transaction(np.int32)]
    position: Annotated[Ints, per_transaction(np.int64)]
    enters: Annotated[Ints, per_transaction(np.int64)]
    leaves: Annotated[Ints, per_transaction(np.int64)]
    flags: Annotated[Bytes, per_transaction(np.uint8)]
    identity: Annotated[Words, per_transaction(np.uint64, words=2)]
    """What a repeat is recognised by; zeros for a row that nothing can repeat."""
    customers: Annotated[Words, per_transaction(np.uint64)]
    items: Annotated[Codes, per_line(np.int32)]
    amounts: Annotated[Ints, per_line(np.int64)]
    contrary: Annotated[Bools, per_line(np.bool_)]
    """Whether the item was sold though its amount is negative, or not sold though it is not."""

    # These serve line records alone: see `line_records`.
    quantities: Annotated[Floats, per_line(np.float64, blank=np.nan)]
    record_keys: Annotated[Words, per_transaction(np.uint64)]
    line_identity: Annotated[Words, per_transaction(np.uint64)]
    earlier: Annotated[Codes, per_transaction(np.int32)]
    """The row of the same order that this one supersedes, or -1."""
    replaced_by: Annotated[Codes, per_transaction(np.int32)]
    """The row that replaces or removes this one's line, or -1."""
    lines_in_force: Annotated[Codes, per_transaction(np.int32)]
    """How many lines the order has as of this row."""


DERIVED = frozenset({"serial", "leaves", "earlier", "replaced_by", "lines_in_force"})
"""The columns that follow from the others, and so are not stored."""


class Sources(NamedTuple):
    """What admission and publishing share about each source."""

    serial: Ints
    """Rises with every source, and stays with it when others are dropped."""
    arrived: Ints
    """The next ordinal, for count windows."""
    due: Ints
    """The next window to look at."""
    changed_from: Ints
    """The first open window that has changed since it was last previewed."""


@inline
def find_slot(slots: Codes, rows: Rows, row: int) -> int:
    """The slot of the open-addressed index that has the last row like `row`, or else a free one."""
    identity, source, mask = rows.identity, rows.source, len(slots) - 1
    slot = (int(identity[row, 1] >> np.uint64(24)) + int(source[row]) * 40_503) & mask
    while slots[slot] >= 0:
        other = slots[slot]
        same = identity[other, 0] == identity[row, 0] and identity[other, 1] == identity[row, 1]
        if same and source[other] == source[row]:
            break
        slot = (slot + 1) & mask
    return slot


@inline
def link(rows: Rows, slots: Codes, slot: int, row: int) -> int:
    """Index `row`, and end the showing of the row that it corrects. Returns that row, or -1."""
    original, slots[slot] = slots[slot], row
    if original < 0 or rows.position[original] != rows.position[row]:
        return -1
    rows.leaves[original] = min(rows.leaves[original], rows.enters[row])
    rows.flags[original] |= SUPERSEDED
    return int(original)


@lean_kernel
def link_all(rows: Rows, count: int, slots: Codes) -> None:
    slots[:] = -1
    for row in range(count):
        if rows.identity[row, 0]:
            link(rows, slots, find_slot(slots, rows, row), row)


@inline
def _is_live(rows: Rows, row: int, horizon: int, span: int) -> bool:
    """Whether a window from `horizon` on shows the row or a line of it, or a repeat could still match it."""
    if rows.flags[row] & SUPERSEDED and not len(rows.earlier):
        # A withdrawal never shows, but on loading it is what says when the row before it left.
        matters = rows.leaves[row] > rows.enters[row] or (rows.flags[row] & WITHDRAWN) != 0
        return bool(matters and rows.leaves[row] > horizon)
    return bool(rows.position[row] + span > horizon)


@kernel
def live_rows(rows: Rows, start: int, stop: int, most: int, horizons: Ints, span: int) -> Ints:
    """The first `most` live rows in a range. `horizons` has each source's first window that is needed."""
    live = np.empty(min(most, stop - start), np.int64)
    found = 0
    for row in range(start, stop):
        if found == most:
            break
        if _is_live(rows, row, horizons[rows.source[row]], span):
            live[found] = row
            found += 1
    return live[:found]


@lean_kernel
def close_up(cells: Cells, starts: Ints, kept: Ints) -> None:
    """Move the cells of the `kept` rows' lines to the front of their column."""
    end = 0
    for row in kept:
        for line in range(starts[row], starts[row + 1]):
            cells[end] = cells[line]
            end += 1
