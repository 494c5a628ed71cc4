"""The kernel that takes a batch into the rows: repeats, corrections, stream time and lateness."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Bytes, Codes, Ints, Words
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.digests import absorb, scramble
from mhui_stream.windows.rows import BEFORE_ALL, LATE, WITHDRAWN, Rows, Sources, find_slot, link

# A verdict on a transaction.
ACCEPTED, REPEAT, TOO_LATE = 0, 1, 2

# The cells of a clock. Times are BEFORE_ALL until there is one.
STREAM_TIME = 0
OPEN = 1  # the first unit that has not closed
JUMP = 2  # the time of the last record, if it jumped and so waits for a second opinion
JUMP_OPEN = 3  # what OPEN would be at that time
NEWEST = 4  # the greatest time that is not such a jump


class Rules(NamedTuple):
    span: int
    by_count: bool
    longest_step: int
    """A record further ahead of stream time than this is a jump; 0 if records do not move the clock."""
    match_ids: bool
    replace: bool
    keep_lines: bool


class Arrivals(NamedTuple):
    """A batch, with what is looked up for each of its names, keys and times."""

    starts: Ints
    items: Codes
    amounts: Ints
    times: Ints
    stated: Bools
    ids: Words
    sources: Codes
    units: Ints
    opens: Ints
    """The first open unit if stream time were the record's; or, with no clock, what it was for the record."""
    codes: Codes
    name_digests: Words
    line_of_code: Ints


class Outcome(NamedTuple):
    verdicts: Bytes
    stream_times: Ints
    """Stream time just after each record."""


@lean_kernel
def admit(
    new: Arrivals,
    rules: Rules,
    clock: Ints,
    rows: Rows,
    row: int,
    slots: Codes,
    sources: Sources,
    out: Outcome,
) -> int:
    """Write the transactions that count to `rows`, from `row` on; returns the next free row."""
    for index in range(len(new.times)):
        source = rows.source[row] = new.sources[index]
        _merge_lines(new, index, rows, row)
        rows.identity[row, 0] = rows.identity[row, 1] = 0
        slot = original = -1
        if rules.match_ids and new.ids[index, 0]:
            _identify(new, index, rules.replace, rows, row)
            slot = find_slot(slots, rows.identity, rows.source, row)
            original = slots[slot]

        if rules.by_count:
            position = first_open = sources.arrived[source]
        else:
            position = new.units[index]
            first_open = clock[OPEN] if rules.longest_step else max(clock[OPEN], new.opens[index])
        # A repeat leaves the clock alone, or a retried typo would confirm its own jump.
        is_known = _in_window(rows, original, first_open, rules)
        if is_known and not rules.replace:
            out.verdicts[index] = REPEAT
            continue
        is_same_jump = is_known and new.times[index] == clock[JUMP] and clock[STREAM_TIME] != BEFORE_ALL
        if rules.longest_step and not is_same_jump:
            _tick(clock, new.times[index], new.opens[index], rules.longest_step)
            first_open = clock[OPEN]
        out.stream_times[index] = clock[STREAM_TIME]
        out.verdicts[index] = ACCEPTED

        withdraws = rules.replace and slot >= 0 and rows.starts[row + 1] == rows.starts[row]
        if _in_window(rows, original, first_open, rules):
            position = rows.position[original]
            enters = max(first_open, rows.enters[original])
            flags = rows.flags[original] & LATE if enters == rows.enters[original] else 0
        elif position + rules.span <= first_open:
            out.verdicts[index] = TOO_LATE
            continue
        elif withdraws:
            continue
        else:
            enters = max(first_open, position)
            flags = LATE if enters > position else 0
            sources.arrived[source] += 1

        rows.position[row], rows.enters[row] = position, enters
        rows.leaves[row] = enters if withdraws else position + rules.span
        rows.flags[row] = flags | WITHDRAWN if withdraws else flags
        if slot >= 0:
            link(rows, slots, slot, row)
        if not rules.by_count:
            sources.due[source] = min(sources.due[source], enters)
            sources.changed_from[source] = min(sources.changed_from[source], enters)
        if not rules.keep_lines:
            rows.starts[row + 1] = rows.starts[row]
        row += 1
    return row


@inline
def _merge_lines(new: Arrivals, index: int, rows: Rows, row: int) -> None:
    """Copy a transaction's lines, adding up those of one item."""
    start = end = rows.starts[row]
    for line in range(new.starts[index], new.starts[index + 1]):
        code = new.codes[new.items[line]]
        seen = new.line_of_code[code]  # never cleared, so it is believed only if it checks out
        if start <= seen < end and rows.items[seen] == code:
            rows.amounts[seen] += new.amounts[line]
        else:
            rows.items[end], rows.amounts[end] = code, new.amounts[line]
            new.line_of_code[code] = end
            end += 1
    rows.starts[row + 1] = end


@inline
def _identify(new: Arrivals, index: int, by_id_alone: bool, rows: Rows, row: int) -> None:
    """A correction shares its original's id; a retry also its stated time and its lines, in any order."""
    high, low = new.ids[index, 0], new.ids[index, 1]
    if not by_id_alone:
        lines = np.uint64(0)
        for line in range(rows.starts[row], rows.starts[row + 1]):
            name = new.name_digests[rows.items[line], 1]
            lines += scramble(name ^ scramble(np.int64(rows.amounts[line]).view(np.uint64)))
        time = new.times[index] if new.stated[index] else BEFORE_ALL
        high, low = absorb(high, low, np.int64(time).view(np.uint64))
        high, low = absorb(high, low, lines)
    rows.identity[row, 0], rows.identity[row, 1] = high | np.uint64(1), low


@inline
def _in_window(rows: Rows, original: int, first_open: int, rules: Rules) -> bool:
    """Whether an open window covers a row; for a count window, whether it is among the last `size`."""
    return original >= 0 and bool(rows.position[original] + rules.span + rules.by_count > first_open)


@inline
def _tick(clock: Ints, time: int, first_open: int, longest_step: int) -> None:
    """Move stream time for one record. It believes a jump only when the next record jumps too."""
    if time - clock[STREAM_TIME] <= longest_step:
        _move(clock, time, first_open)
    elif clock[JUMP] != BEFORE_ALL:
        _move(clock, min(time, clock[JUMP]), min(first_open, clock[JUMP_OPEN]))
    if time - clock[STREAM_TIME] > longest_step:
        clock[JUMP], clock[JUMP_OPEN] = time, first_open
    else:
        clock[JUMP] = BEFORE_ALL
        clock[NEWEST] = max(clock[NEWEST], time)


@inline
def _move(clock: Ints, time: int, first_open: int) -> None:
    clock[STREAM_TIME] = max(clock[STREAM_TIME], time)
    clock[NEWEST] = max(clock[NEWEST], time)
    clock[OPEN] = max(clock[OPEN], first_open)
