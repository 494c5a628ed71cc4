"""How many witnesses a step of event time needs, by how far it is out of the partition's pace.

A pause and a fast clock look alike at first: a record that is further on than usual. Only the records that
follow tell them apart. A shop can spare a score of those in minutes. A slow stream cannot, so it is trusted.
"""

import math
from typing import NamedTuple

from mhui_stream.arrays import Ints
from mhui_stream.compiled import inline
from mhui_stream.job.values import DAY, MINUTE
from mhui_stream.job.window import Windowing

FULL_QUORUM = 21
"""The witnesses of a step that is far out of pace; so 20 wrong records in a row move nothing."""
RECENT_STEPS = 20
"""How many steps make the pace."""
REACH = 3 * DAY // 2
"""A clock this near stream time may be in another zone, or the right one. Further off is another matter."""

_LEAST_TOLERANCE = MINUTE
_SHORT_SLIDE = 5 * MINUTE
_SLOW_STEP = 20 * MINUTE


class Yardsticks(NamedTuple):
    """The lengths of time that a job's steps are held against."""

    tolerance: int
    """A step that is always believed: were it wrong, the grace would still keep its unit open."""
    slow_step: int
    """The mean step from which a stream is slow."""
    slow_stride: int
    """A step that is never out of pace in a slow stream."""
    opening_step: int
    """A stream starts slowly with two steps this long, as a fast till makes only one..."""
    opening_leap: int
    """...and none longer than this."""
    opening_span: int
    """Or it starts once its records span this; 0 if that will not do."""


def yardsticks_for(window: Windowing) -> Yardsticks:
    """A window that moves every few seconds is being watched, and cannot wait for a score of sales."""
    slide = window.step
    is_watched = slide < _SHORT_SLIDE
    slow_step = slide if is_watched else _SLOW_STEP
    slow_stride = max(slide * 3 // 2, _SHORT_SLIDE)
    return Yardsticks(
        tolerance=max(window.grace_ms, _LEAST_TOLERANCE),
        slow_step=slow_step,
        slow_stride=slow_stride,
        opening_step=max(slide // 4, slow_step),
        opening_leap=max(slow_stride, 6 * slow_step),
        opening_span=slide if is_watched else 0,
    )


@inline
def witnesses_needed(step: int, steps: Ints, may_be_slow: bool, in_doubt: bool, sticks: Yardsticks) -> int:
    """For a step beyond the tolerance, given the recent `steps`."""
    total = longest = next_longest = 0
    shortest = steps[0] if len(steps) else 0
    for each in steps:
        total, shortest = total + each, min(shortest, each)
        longest, next_longest = max(longest, each), max(next_longest, min(longest, each))
    if step <= shortest + sticks.tolerance and not in_doubt:
        return 1  # at a steady pace, the next record is not due before then anyway
    count = len(steps)
    if count == RECENT_STEPS:  # one long step, such as a night, is no pace
        count, total, longest = count - 1, total - longest, next_longest

    if may_be_slow and total >= count * sticks.slow_step:
        usual, least = float(max(2 * longest, sticks.slow_stride)), 1
    else:  # of sales that come at random, a third of the longest step is about the mean
        usual, least = max(longest / 3, 1.0), 2
    if step > max(usual, REACH):
        return FULL_QUORUM
    return max(least, math.ceil(min((step / usual) * (step / usual), FULL_QUORUM)))
