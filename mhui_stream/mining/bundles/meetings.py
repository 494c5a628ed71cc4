"""Where an item meets later ones: the step that every count of pairs begins with.

Baskets are short and uneven, so a loop over one is mostly the cost of leaving it. The baskets are therefore
read once, into one long list, and what follows runs over that with no branch to guess.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import prefetch, signed, unsigned
from mhui_stream.mining.bundles.counts import OUTSIDE, Counts
from mhui_stream.mining.bundles.index import AHEAD, Index
from mhui_stream.mining.structured import Element, Elements, structured
from mhui_stream.mining.threads import run_all, split

Found = TypeVar("Found")

_HOLDER = structured(basket=np.uint32, line=np.uint32)  # the item's own line
_MEETING = structured(line=np.uint32, holder=np.uint32)  # the later item's

_LINES_PER_STEP = 16
"""Each thread must load the lines into its own cache, so a window of a few milliseconds is left to one."""


class Meetings(NamedTuple):
    """Room for those of one item."""

    holders: Elements
    each: Elements


def by_items(index: Index, items: Ints, function: Callable[[Ints, Meetings], Found]) -> list[Found]:
    """Share out some items among the threads, in runs of about the same work."""

    def with_room(own: Ints) -> Found:
        holders, reach = index.firsts[own + 1] - index.firsts[own], index.reach[own]
        room = Meetings(np.empty(holders.max(initial=0), _HOLDER), np.empty(reach.max(initial=0), _MEETING))
        return function(own, room)

    work = index.reach[items].cumsum()
    total = int(work[-1]) if len(work) else 0
    runs = split(total, total // _LINES_PER_STEP)
    if len(runs) == 1:
        return [with_room(items)]
    return run_all(with_room, np.split(items, work.searchsorted([run.start for run in runs[1:]])))


@lean_kernel
def list_meetings(index: Index, counts: Counts, item: int, meetings: Meetings) -> int:
    """List the lines of later items in the window's baskets that hold `item`, and return how many."""
    first, size = index.firsts[item], unsigned(0)
    for turn in range(unsigned(first), unsigned(index.firsts[item + 1])):
        fetch_ahead(index, counts, signed(turn))
        basket, holder, own_line = index.holders[turn], turn - unsigned(first), unsigned(0)
        if counts.parts[basket] == OUTSIDE:
            continue
        for line in range(unsigned(index.starts[basket]), unsigned(index.starts[basket + np.uint32(1)])):
            other, meeting = index.items[line], meetings.each[size]
            meeting.line, meeting.holder = line, holder
            size += unsigned(other > item)
            own_line = line if other == item else own_line
        meetings.holders[holder].basket, meetings.holders[holder].line = basket, own_line
    return signed(size)


@inline
def item_met(index: Index, meeting: Element) -> np.uint32:
    return np.uint32(index.items[meeting.line])


@inline
def amount_of(index: Index, meetings: Meetings, meeting: Element) -> int:
    """The pair's utility in that basket."""
    return int(index.amounts[meetings.holders[meeting.holder].line] + index.amounts[meeting.line])


@inline
def fetch_figures(index: Index, counts: Counts, meetings: Meetings, meeting: Element) -> None:
    """Start to load what measuring a later meeting will need."""
    holder = meetings.holders[meeting.holder]
    prefetch(index.amounts, meeting.line)
    prefetch(index.amounts, holder.line)
    prefetch(index.customers, holder.basket)
    prefetch(counts.size_classes, holder.basket)


@inline
def fetch_ahead(index: Index, counts: Counts, turn: int) -> None:
    """Start to load the baskets of later `index.holders`. They may be the next item's: most have few."""
    if turn + 2 * AHEAD < len(index.holders):
        far, near = index.holders[unsigned(turn + 2 * AHEAD)], index.holders[unsigned(turn + AHEAD)]
        prefetch(index.starts, far)
        prefetch(counts.parts, far)
        prefetch(index.items, index.starts[near])
        prefetch(index.items, index.starts[near + np.uint32(1)] - 1)
