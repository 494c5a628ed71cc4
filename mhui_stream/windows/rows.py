"""The columns that hold accepted transactions, and the kernels that keep them.

Time and count windows are one thing here. A window is numbered by its last position: a time unit, or a
transaction's ordinal within its source. A row shows in the windows from `enters` up to `leaves`. Both are
settled by the log alone, so it makes no difference how far admission has run ahead of mining.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Bytes, Codes, Ints, Words
from mhui_stream.compiled import inline, kernel, lean_kernel

BEFORE_ALL = -(2**62)
"""Before every position."""
AFTER_ALL = 2**62
"""After every position."""

LATE = 1
WITHDRAWN = 2
SUPERSEDED = 4


class Rows(NamedTuple):
    """Transactions in arrival order. A correction is a new row that supersedes the old one."""

    serial: Ints
    """Rises with every row, and stays with it when rows are moved."""
    source: Codes
    position: Ints
    enters: Ints
    leaves: Ints
    flags: Bytes
    identity: Words
    """What a repeat is recognised by; zeros for a row that nothing can repeat."""
    starts: Ints
    items: Codes
    amounts: Ints


class Sources(NamedTuple):
    """What admission and publishing share about each source."""

    arrived: Ints
    """The next ordinal, for count windows."""
    due: Ints
    """The next window to look at."""
    changed_from: Ints
    """The first open window that has changed since it was last previewed."""


@inline
def find_slot(slots: Codes, identity: Words, source: Codes, row: int) -> int:
    """The slot of the open-addressed index that has the last row like `row`, or else a free one."""
    mask = len(slots) - 1
    slot = (int(identity[row, 1] >> np.uint64(24)) + int(source[row]) * 40_503) & mask
    while slots[slot] >= 0:
        other = slots[slot]
        same = identity[other, 0] == identity[row, 0] and identity[other, 1] == identity[row, 1]
        if same and source[other] == source[row]:
            break
        slot = (slot + 1) & mask
    return slot


@inline
def link(rows: Rows, slots: Codes, slot: int, row: int) -> None:
    """Index `row`, and end the showing of the row that it corrects, if any."""
    original = slots[slot]
    if original >= 0 and rows.position[original] == rows.position[row]:
        rows.leaves[original] = min(rows.leaves[original], rows.enters[row])
        rows.flags[original] |= SUPERSEDED
    slots[slot] = row


@lean_kernel
def link_all(rows: Rows, count: int, slots: Codes) -> None:
    slots[:] = -1
    for row in range(count):
        if rows.identity[row, 0]:
            link(rows, slots, find_slot(slots, rows.identity, rows.source, row), row)


@inline
def _is_live(rows: Rows, row: int, horizons: Ints, span: int) -> bool:
    """Whether a window from the source's horizon on shows the row, or a repeat could still match it."""
    horizon = horizons[rows.source[row]]
    if rows.flags[row] & SUPERSEDED:
        # A withdrawal never shows, but on loading it is what says when the row before it left.
        matters = rows.leaves[row] > rows.enters[row] or rows.flags[row] & WITHDRAWN != 0
        return bool(matters and rows.leaves[row] > horizon)
    return bool(rows.position[row] + span > horizon)


@kernel
def live_rows(rows: Rows, start: int, stop: int, most: int, horizons: Ints, span: int) -> Ints:
    """The first `most` live rows in a range."""
    live = np.empty(min(most, stop - start), np.int64)
    found = 0
    for row in range(start, stop):
        if found == most:
            break
        if _is_live(rows, row, horizons, span):
            live[found] = row
            found += 1
    return live[:found]


@lean_kernel
def move_lines(rows: Rows, kept: Ints) -> None:
    """Close up the lines of the `kept` rows, in place."""
    end = 0
    for new, old in enumerate(kept):
        start, stop = rows.starts[old], rows.starts[old + 1]
        rows.starts[new] = end
        for line in range(start, stop):
            rows.items[end] = rows.items[line]
            rows.amounts[end] = rows.amounts[line]
            end += 1
    rows.starts[len(kept)] = end


@kernel
def as_mined(rows: Rows, chosen: Ints, excluded: Bools, weights: Ints) -> tuple[Ints, Codes, Ints]:
    """The `chosen` rows without their excluded items, and with weights for amounts if there are any."""
    most = 0
    for row in chosen:
        most += rows.starts[row + 1] - rows.starts[row]
    starts = np.empty(len(chosen) + 1, np.int64)
    items = np.empty(most, np.int32)
    utilities = np.empty(most, np.int64)
    starts[0] = end = 0
    for index, row in enumerate(chosen):
        for line in range(rows.starts[row], rows.starts[row + 1]):
            item = rows.items[line]
            if not excluded[item]:
                items[end] = item
                utilities[end] = weights[item] if len(weights) else rows.amounts[line]
                end += 1
        starts[index + 1] = end
    return starts, items[:end], utilities[:end]
