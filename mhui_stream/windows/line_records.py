"""Orders that come as a record for each line.

Each record is a row that holds its own line alone, and supersedes the order's row before it as a correction
would. An order is gathered only when it is mined, by following `earlier` back from the row that shows. So a
line costs the same however long its order is. A row that has no line removes the one with its line identity.
"""

import numpy as np

from mhui_stream.arrays import Codes, Ints, Words
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.windows.admission import (
    TOO_LATE,
    Arrivals,
    Policy,
    Rulings,
    begin,
    hear,
    identify,
    in_window,
    is_too_late,
    open_for,
    show,
    succeed,
)
from mhui_stream.windows.clock import Clock
from mhui_stream.windows.rows import NO_LINE, Rows, Sources, find_slot, link


@lean_kernel
def admit_lines(
    new: Arrivals,
    lines: Words,
    policy: Policy,
    clock: Clock,
    rows: Rows,
    first_row: int,
    slots: Codes,
    line_slots: Codes,
    sources: Sources,
    out: Rulings,
) -> int:
    """As `admit`. A record that moves a line to another order makes two rows."""
    row = first_row
    for index in range(len(new.times)):
        has_line = new.starts[index] < new.starts[index + 1]
        rows.source[row] = new.sources[index]
        slot = identify(rows, row, new.identities, index, slots)
        order = slots[slot] if slot >= 0 else -1
        amends = in_window(rows, order, open_for(new, index, policy, clock, sources), policy)
        hear(new, index, policy.ticks and has_line, amends, clock, out)  # a removal's time means nothing
        first_open = open_for(new, index, policy, clock, sources)
        joins = in_window(rows, order, first_open, policy)
        if has_line and not joins and is_too_late(new, index, policy, first_open):
            out.verdict[index], out.moved_by[index] = TOO_LATE, clock.now[0].offset
            continue

        old = line_slots[_find_line(line_slots, rows, lines[index])] if lines[index] else -1
        stays = has_line and joins and old >= 0 and _is_same_order(rows, old, order)
        if old >= 0 and not stays and not rows.flags[old] & NO_LINE:
            old_open = sources.arrived[rows.source[old]] if policy.by_count else first_open
            if in_window(rows, old, old_open, policy):
                _remove(rows, row, old, old_open, policy, slots, line_slots, sources)
                out.transaction[row - first_row] = index
                row += 1
        if not has_line:
            continue

        rows.source[row], rows.flags[row], rows.line_identity[row] = new.sources[index], 0, lines[index]
        identify(rows, row, new.identities, index, slots)
        if joins:
            succeed(rows, row, order, first_open)
        else:
            begin(rows, row, first_open if policy.by_count else new.positions[index], first_open, sources)
        _chain(rows, row, slots, line_slots)
        show(rows, row, False, policy, sources)
        out.transaction[row - first_row] = index
        row += 1
    return row - first_row


@inline
def _remove(
    rows: Rows,
    row: int,
    old: int,
    first_open: int,
    policy: Policy,
    slots: Codes,
    line_slots: Codes,
    sources: Sources,
) -> None:
    """Make `row` take the line of `old` out of its order. An order with no line left is withdrawn."""
    rows.source[row], rows.flags[row] = rows.source[old], NO_LINE
    rows.line_identity[row] = rows.line_identity[old]
    succeed(rows, row, slots[identify(rows, row, rows.identity, old, slots)], first_open)
    _chain(rows, row, slots, line_slots)
    show(rows, row, rows.lines_in_force[row] == 0, policy, sources)


@inline
def _is_same_order(rows: Rows, one: int, other: int) -> bool:
    same_id = rows.identity[one, 0] == rows.identity[other, 0]
    return bool(
        same_id and rows.source[one] == rows.source[other] and rows.position[one] == rows.position[other]
    )


@inline
def _find_line(line_slots: Codes, rows: Rows, line: np.uint64) -> int:
    """The slot that has the last row with that line identity, or else a free one."""
    mask = len(line_slots) - 1
    slot = int(line >> np.uint64(24)) & mask
    while line_slots[slot] >= 0 and rows.line_identity[line_slots[slot]] != line:
        slot = (slot + 1) & mask
    return slot


@inline
def _chain(rows: Rows, row: int, slots: Codes, line_slots: Codes) -> None:
    """Index a row, and tie it to its order and to the line that it replaces."""
    earlier = link(rows, slots, find_slot(slots, rows, row), row) if rows.identity[row, 0] else -1
    in_force = (rows.lines_in_force[earlier] if earlier >= 0 else 0) + (0 if rows.flags[row] & NO_LINE else 1)
    if rows.line_identity[row]:
        slot = _find_line(line_slots, rows, rows.line_identity[row])
        old, line_slots[slot] = line_slots[slot], row
        if old >= 0 and _is_same_order(rows, old, row) and not rows.flags[old] & NO_LINE:
            rows.replaced_by[old] = row
            in_force -= 1
    rows.earlier[row], rows.replaced_by[row], rows.lines_in_force[row] = earlier, -1, in_force


@lean_kernel
def chain_all(rows: Rows, count: int, slots: Codes, line_slots: Codes) -> None:
    slots[:] = line_slots[:] = -1
    for row in range(count):
        _chain(rows, row, slots, line_slots)


@kernel
def gather(rows: Rows, chosen: Ints) -> tuple[Ints, Ints, Words]:
    """The orders as of the `chosen` rows: their `starts`, where their lines are, and their customers."""
    starts, customers = np.zeros(len(chosen) + 1, np.int64), np.zeros(len(chosen), np.uint64)
    for index, row in enumerate(chosen):
        starts[index + 1] = starts[index] + rows.lines_in_force[row]
    lines = np.empty(starts[-1], np.int64)
    for index, newest in enumerate(chosen):
        row, end = newest, starts[index + 1]
        while end > starts[index]:
            if not rows.flags[row] & NO_LINE and not 0 <= rows.replaced_by[row] <= newest:
                end -= 1
                lines[end] = rows.starts[row]
                if len(rows.customers) and not customers[index]:
                    customers[index] = rows.customers[row]
            row = rows.earlier[row]
    return starts, lines, customers


def first_stray(rows: Rows, new: Ints) -> int | None:
    """Of some `new` rows, the first whose record key is not that of its order's line before."""
    earlier = rows.earlier[new]
    both_lines = (earlier >= 0) & (((rows.flags[new] | rows.flags[earlier]) & NO_LINE) == 0)
    strays = np.flatnonzero(both_lines & (rows.record_keys[new] != rows.record_keys[earlier]))
    return int(strays[0]) if len(strays) else None
