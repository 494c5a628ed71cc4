"""Stream time: how far event time has come, judged from the log alone and in spite of wrong clocks.

A record that is ahead of stream time *waits*. Its *witnesses* are the unbroken run of latest records that
have all reached its time, itself included, and it is believed once it has as many as its step calls for.
One record that has not reached it ends the run. So of clocks that disagree the slowest sets the time, and
waiting can only delay a window: the records themselves are admitted at once. docs/windows.md has the rule.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints, Words
from mhui_stream.compiled import inline
from mhui_stream.job.window import Windowing
from mhui_stream.mining.structured import Element, Elements, structured
from mhui_stream.windows.pace import (
    FULL_QUORUM,
    REACH,
    RECENT_STEPS,
    Yardsticks,
    witnesses_needed,
    yardsticks_for,
)
from mhui_stream.windows.rows import AFTER_ALL, BEFORE_ALL

BURST_QUORUM = 51
"""In place of the full one where a till may be sending a burst, and a few more records cost no time."""
MOST_WITNESSES = 200
"""Enough for anything, so that no rule can hold stream time back for ever."""
DOUBT_PER_RECORD = 8
"""A fast till that has had a run of n records will have longer ones, but hardly one of 8n."""
DOUBT_LASTS = 4
"""A doubt of n witnesses lapses after 4n records with no fast one."""
EXCUSED_LATE_RUNS = 2
"""Late records are ordinary, unless they keep coming back."""
HOLD_PER_LATE_RUN = 10
LONGEST_HOLD = 100
"""Records. After as many with no late one, earlier ones are forgotten."""
RING = 256
"""Cells for the records that wait or bear witness; more than `MOST_WITNESSES`."""

READING = structured(
    time=np.int64,
    first_open=np.int64,  # the first window that the time has not closed
    offset=np.int64,  # of the record that gave the time, or -1
    number=np.int64,  # that record's place among those that were heard
    witnessed_from=np.int64,  # and its first witness's
)

DIAL = structured(
    heard=np.int64,  # records so far, but for copies and those out of reach behind
    steps=np.int64,  # steps so far
    first_waiting=np.int64,
    end_of_waiting=np.int64,
    overtaken=np.int64,  # the last time whose wait was ended by mere disorder
    doubt=np.int64,  # witnesses that any real step needs, since a fast clock has shown itself
    doubted_at=np.int64,
    late_runs=np.int64,  # how often late records have come back lately
    late_at=np.int64,
    far_lead=np.int64,  # by how many the records out of reach ahead outnumber the others
    gap_at=np.int64,  # the first record after lost ones, until a later time is believed
    gap_end=np.int64,  # that time
)


class Clock(NamedTuple):
    """One partition's clock. `waiting`, `steps` and `marks` are rings, indexed by the dial's counts."""

    sticks: Yardsticks
    dial: Elements
    now: Elements
    """The reading that was last believed."""
    far: Elements
    """The earliest reading of those that make the dial's `far_lead`."""
    waiting: Elements
    """In order of arrival and of time alike, since a record ends the wait of all that it has not reached."""
    steps: Ints
    marks: Words
    """What tells each record heard from a copy of it."""


def new_clock(window: Windowing) -> Clock:
    dial, now = np.zeros(1, DIAL), np.zeros(1, READING)
    dial["gap_at"], dial["overtaken"] = AFTER_ALL, BEFORE_ALL
    now["time"], now["first_open"], now["offset"] = BEFORE_ALL, BEFORE_ALL, -1
    rings = np.zeros(RING, READING), np.zeros(RECENT_STEPS, np.int64), np.zeros(RING, np.uint64)
    return Clock(yardsticks_for(window), dial, now, now.copy(), *rings)


@inline
def tick(clock: Clock, time: int, first_open: int, offset: int, mark: np.uint64) -> None:
    """Hear one record, and believe whatever it confirms."""
    dial, now = clock.dial[0], clock.now[0]
    if time < now.time - REACH or _is_copy(clock, mark):
        return
    clock.marks[dial.heard % RING] = mark
    witnessed_from = _contradict(clock, time)
    if time < now.time - clock.sticks.tolerance:
        _note_late(clock)
    if time <= now.time:
        _note_step(clock, 0)
    elif time > latest_time(clock):
        reading = _waiting(clock, dial.end_of_waiting)
        _set(reading, time, first_open, offset, dial.heard)
        reading.witnessed_from = witnessed_from
        dial.end_of_waiting += 1
    dial.heard += 1

    starts_slowly = now.time == BEFORE_ALL and not dial.doubt and _starts_slowly(clock)
    while _is_waiting(clock):
        reading = _waiting(clock, dial.first_waiting)
        if not (starts_slowly or _is_confirmed(clock, reading)):
            break
        _believe(clock, reading)
        dial.first_waiting += 1
    if now.time != BEFORE_ALL:
        _follow_majority(clock, time, first_open, offset)


@inline
def latest_time(clock: Clock) -> int:
    """The latest time that has been believed or still waits."""
    dial = clock.dial[0]
    return int(_waiting(clock, dial.end_of_waiting - 1).time if _is_waiting(clock) else clock.now[0].time)


@inline
def _is_waiting(clock: Clock) -> bool:
    return bool(clock.dial[0].first_waiting < clock.dial[0].end_of_waiting)


@inline
def _waiting(clock: Clock, place: int) -> Element:
    return clock.waiting[place % RING]


@inline
def _set(reading: Element, time: int, first_open: int, offset: int, number: int) -> None:
    reading.time, reading.first_open, reading.offset, reading.number = time, first_open, offset, number


@inline
def _is_copy(clock: Clock, mark: np.uint64) -> bool:
    """Whether the record is the last one again, or one that is a witness already."""
    dial = clock.dial[0]
    since = max(dial.heard - 1, 0)
    if _is_waiting(clock):
        since = _waiting(clock, dial.first_waiting).witnessed_from
    copies = 0
    for number in range(since, dial.heard):
        copies += clock.marks[number % RING] == mark
    return copies > 0


@inline
def _contradict(clock: Clock, time: int) -> int:
    """End the wait of the readings past `time`, and doubt their clock. Returns its first witness."""
    dial = clock.dial[0]
    if dial.heard - dial.doubted_at > DOUBT_LASTS * dial.doubt:
        dial.doubt = 0
    witnessed_from, overtaken = dial.heard, BEFORE_ALL
    while _is_waiting(clock) and _waiting(clock, dial.end_of_waiting - 1).time > time:
        dial.end_of_waiting -= 1
        reading = _waiting(clock, dial.end_of_waiting)
        witnessed_from = reading.witnessed_from
        if reading.time - time <= clock.sticks.tolerance:
            overtaken = dial.overtaken = max(overtaken, reading.time)
        elif reading.time - time <= REACH:
            run = dial.heard - witnessed_from
            dial.doubt = max(dial.doubt, min(DOUBT_PER_RECORD * run, MOST_WITNESSES))
            dial.doubted_at = dial.heard
    return int(witnessed_from)


@inline
def _note_late(clock: Clock) -> None:
    """Count the runs of late records. One upload of old sales is one run, however long."""
    dial = clock.dial[0]
    since_last = dial.heard - dial.late_at
    if since_last > LONGEST_HOLD:
        dial.late_runs = 1
    elif since_last > 1:
        dial.late_runs += 1
    dial.late_at = dial.heard


@inline
def _is_confirmed(clock: Clock, reading: Element) -> bool:
    """Each rule overrides those after it: the cap, the hold for late records, the tolerance, the pace."""
    dial, sticks = clock.dial[0], clock.sticks
    witnesses, step = dial.heard - reading.witnessed_from, reading.time - clock.now[0].time
    if witnesses >= MOST_WITNESSES:
        return True
    hold = min(HOLD_PER_LATE_RUN * (dial.late_runs - EXCUSED_LATE_RUNS), LONGEST_HOLD)
    if dial.heard - dial.late_at <= hold:
        return False  # it may be stream time that follows a fast till: let the others catch up
    if step <= sticks.tolerance:
        return True

    has_started = clock.now[0].time != BEFORE_ALL
    lasted = latest_time(clock) - reading.time
    if has_started:
        # A few steps show a slow stream only if they are all that there has been.
        may_be_slow = dial.steps >= RECENT_STEPS or dial.heard <= RECENT_STEPS
        needed = witnesses_needed(step, clock.steps[: dial.steps], may_be_slow, dial.doubt > 0, sticks)
    else:
        needed = 1 if 0 < sticks.opening_span <= lasted <= sticks.opening_leap else FULL_QUORUM
    may_be_burst = (step <= REACH or not has_started) and (dial.doubt > 0 or lasted < sticks.tolerance)
    if needed == FULL_QUORUM and may_be_burst:
        needed = BURST_QUORUM
    return bool(witnesses >= max(needed, dial.doubt))


@inline
def _starts_slowly(clock: Clock) -> bool:
    """Whether the first records are those of a slow stream, and so can all be believed."""
    dial, sticks = clock.dial[0], clock.sticks
    long_steps = total = 0
    for place in range(dial.first_waiting + 1, dial.end_of_waiting):
        step = _waiting(clock, place).time - _waiting(clock, place - 1).time
        if step > sticks.opening_leap:
            return False
        long_steps += step >= sticks.opening_step
        total += step
    return bool(long_steps >= 2 and total >= (dial.heard - 1) * sticks.slow_step)


@inline
def _follow_majority(clock: Clock, time: int, first_open: int, offset: int) -> None:
    """Keep a clock that has stopped, or is years slow, from holding all the others back."""
    dial, far = clock.dial[0], clock.far[0]
    if time - clock.now[0].time <= REACH:
        dial.far_lead = max(dial.far_lead - 1, 0)
        return
    if not dial.far_lead or time < far.time:
        _set(far, time, first_open, offset, dial.heard - 1)
        far.witnessed_from = far.number
    dial.far_lead += 1
    if dial.far_lead == MOST_WITNESSES:
        dial.far_lead = 0
        if far.time > clock.now[0].time:
            _believe(clock, far)
        while _is_waiting(clock) and _waiting(clock, dial.first_waiting).time <= far.time:
            dial.first_waiting += 1


@inline
def _believe(clock: Clock, reading: Element) -> None:
    dial, now = clock.dial[0], clock.now[0]
    if now.time != BEFORE_ALL:
        # A step over records that were contradicted is shared with them, or the pace would seem slow.
        _note_step(clock, (reading.time - now.time) // (reading.number - reading.witnessed_from + 1))
    _set(now, reading.time, max(now.first_open, reading.first_open), reading.offset, reading.number)
    if reading.number >= dial.gap_at:
        dial.gap_at, dial.gap_end = AFTER_ALL, reading.time


@inline
def _note_step(clock: Clock, step: int) -> None:
    clock.steps[clock.dial[0].steps % RECENT_STEPS] = step
    clock.dial[0].steps += 1
