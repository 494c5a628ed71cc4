"""The kernel that gives each transaction its row: repeats, corrections and lateness."""

from typing import NamedTuple

from mhui_stream.arrays import Bytes, Codes, Ints, Words
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.windows.clock import Clock, latest_time, tick
from mhui_stream.windows.rows import LATE, OLD_IDENTITY, WITHDRAWN, Rows, Sources, find_slot, link

# A verdict on a transaction.
ACCEPTED, REPEAT, TOO_LATE = 0, 1, 2


class Policy(NamedTuple):
    span: int
    by_count: bool
    replace: bool
    """Whether a transaction with a known identity is a correction, rather than a repeat."""
    ticks: bool
    """Whether records move the clock."""
    flags: int
    """For every new row."""


class Arrivals(NamedTuple):
    """What admission needs to know of each transaction of a batch."""

    starts: Ints
    sources: Codes
    times: Ints
    positions: Ints
    first_open: Ints
    """What its time would leave open; or, if records move no clock here, what was open when it came."""
    offsets: Ints
    """Empty if they are not known."""
    marks: Words
    identities: Words
    """Empty if ids are not matched."""
    old_identities: Words
    """Empty unless some rows are from format 1."""


class Rulings(NamedTuple):
    """What admission says of each transaction, and of each new row."""

    verdict: Bytes
    stream_time: Ints
    """Just after the transaction."""
    moved_by: Ints
    """For one that is too late, the offset that stream time came from."""
    transaction: Ints
    """For each new row, its index in the batch."""


@lean_kernel
def admit(
    new: Arrivals,
    policy: Policy,
    clock: Clock,
    rows: Rows,
    first_row: int,
    slots: Codes,
    sources: Sources,
    out: Rulings,
) -> int:
    """Settle a row, from `first_row` on, for each transaction that counts. Returns how many there are."""
    row = first_row
    for index in range(len(new.times)):
        rows.source[row], rows.flags[row] = new.sources[index], policy.flags
        first_open = open_for(new, index, policy, clock, sources)
        slot = identify(rows, row, new.identities, index, slots)
        if len(new.old_identities) and slot >= 0 and not in_window(rows, slots[slot], first_open, policy):
            slot = _identify_as_of_old(new, index, policy, rows, row, slots, first_open)
        original = slots[slot] if slot >= 0 else -1
        is_known = in_window(rows, original, first_open, policy)
        if is_known and not policy.replace:
            out.verdict[index] = REPEAT
            continue

        hear(new, index, policy.ticks, is_known, clock, out)
        first_open = open_for(new, index, policy, clock, sources)
        withdraws = policy.replace and slot >= 0 and new.starts[index] == new.starts[index + 1]
        if in_window(rows, original, first_open, policy):
            succeed(rows, row, original, first_open)
        elif is_too_late(new, index, policy, first_open):
            out.verdict[index], out.moved_by[index] = TOO_LATE, clock.now[0].offset
            continue
        elif withdraws:
            continue
        else:
            begin(rows, row, first_open if policy.by_count else new.positions[index], first_open, sources)
        show(rows, row, withdraws, policy, sources)
        if slot >= 0:
            link(rows, slots, slot, row)
        out.transaction[row - first_row] = index
        row += 1
    return row - first_row


@inline
def open_for(new: Arrivals, index: int, policy: Policy, clock: Clock, sources: Sources) -> int:
    """The first window that a transaction can still enter."""
    if policy.by_count:
        return int(sources.arrived[new.sources[index]])
    first_open = int(clock.now[0].first_open)
    return first_open if policy.ticks else max(first_open, int(new.first_open[index]))


@inline
def hear(new: Arrivals, index: int, ticks: bool, amends: bool, clock: Clock, out: Rulings) -> None:
    """Tell the clock of a transaction, if it `ticks`, and note where the clock stands.

    One that `amends` an order may well carry that order's old time, which is no sign of a slow clock.
    """
    if ticks and not (amends and new.times[index] <= latest_time(clock)):
        offset = new.offsets[index] if len(new.offsets) else -1
        tick(clock, new.times[index], new.first_open[index], offset, new.marks[index])
    out.stream_time[index] = clock.now[0].time


@inline
def identify(rows: Rows, row: int, identities: Words, index: int, slots: Codes) -> int:
    """Give a row a transaction's identity. Returns its slot, or -1 if it has none."""
    if not len(identities) or not identities[index, 0]:
        rows.identity[row, 0] = rows.identity[row, 1] = 0
        return -1
    rows.identity[row, 0], rows.identity[row, 1] = identities[index, 0], identities[index, 1]
    return find_slot(slots, rows, row)


@inline
def _identify_as_of_old(
    new: Arrivals, index: int, policy: Policy, rows: Rows, row: int, slots: Codes, first_open: int
) -> int:
    """Keep the identity that format 1 would have given, if a row from that format has it."""
    slot = identify(rows, row, new.old_identities, index, slots)
    if in_window(rows, slots[slot], first_open, policy) and rows.flags[slots[slot]] & OLD_IDENTITY:
        return slot
    return identify(rows, row, new.identities, index, slots)


@inline
def in_window(rows: Rows, row: int, first_open: int, policy: Policy) -> bool:
    """Whether an open window covers a row; for a count window, whether it is among the last `size`."""
    window = first_open - 1 if policy.by_count else first_open
    return row >= 0 and bool(rows.position[row] + policy.span > window)


@inline
def is_too_late(new: Arrivals, index: int, policy: Policy, first_open: int) -> bool:
    return not policy.by_count and bool(new.positions[index] + policy.span <= first_open)


@inline
def begin(rows: Rows, row: int, position: int, first_open: int, sources: Sources) -> None:
    """Make a row a new transaction."""
    rows.position[row], rows.enters[row] = position, max(position, first_open)
    rows.flags[row] |= LATE if first_open > position else 0
    sources.arrived[rows.source[row]] += 1


@inline
def succeed(rows: Rows, row: int, original: int, first_open: int) -> None:
    """Put a row in the place of `original`, for the windows still to be published."""
    rows.position[row], rows.enters[row] = rows.position[original], max(first_open, rows.enters[original])
    rows.flags[row] |= rows.flags[original] & OLD_IDENTITY
    if rows.enters[row] == rows.enters[original]:  # the original never shows, so this is what came late
        rows.flags[row] |= rows.flags[original] & LATE


@inline
def show(rows: Rows, row: int, withdraws: bool, policy: Policy, sources: Sources) -> None:
    """Settle when a row leaves, and have its source looked at when it enters."""
    source, enters = rows.source[row], rows.enters[row]
    rows.leaves[row] = enters if withdraws else rows.position[row] + policy.span
    rows.flags[row] |= WITHDRAWN if withdraws else 0
    if not policy.by_count:
        sources.due[source] = min(sources.due[source], enters)
        sources.changed_from[source] = min(sources.changed_from[source], enters)
