"""Keeps the best itemsets so far, whose worst is the floor that the rest of the search must reach."""

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.ordering import Candidates, comes_before
from mhui_stream.mining.records import Record
from mhui_stream.mining.rules import Bar, least
from mhui_stream.mining.search.tables import OUSTED, OUT_OF_ROOM, OUT_OF_WORK, RUNNING, Leaders, Query

STEPS_PER_ITEM_KEPT = 64
"""An item in the result costs far more than a line read, so the work limit bounds memory too."""

_STEPS_BETWEEN_CHECKS = 1 << 16


@inline
def needed(query: Query, progress: Record, length: int) -> int:
    """The least utility, or bound, that is of use for itemsets of at least this length."""
    is_longer = int(length > progress.floor_length)  # and so loses a tie
    if not query.rules.average:
        return int(max(query.bar.whole, progress.floor_utility + is_longer))
    whole, rest = divmod(progress.floor_utility, progress.floor_length)
    return max(least(query.bar, length), least(Bar(whole, rest, progress.floor_length, is_longer), length))


@inline
def may_go_on(query: Query, progress: Record, meter: Ints) -> bool:
    """Now and then, post this lane's steps, and stop if all the lanes' together are too many."""
    if progress.steps >= progress.next_check:
        progress.next_check = progress.steps + _STEPS_BETWEEN_CHECKS
        meter[progress.lane] = progress.steps
        steps = 0
        for lane in range(len(meter)):
            steps += meter[lane]
        if steps > query.max_work:
            progress.status = OUT_OF_WORK
    return bool(progress.status == RUNNING)


@inline
def stage(leaders: Leaders, members: int, utility: int, rank: Codes, query: Query, progress: Record) -> bool:
    """Write the chosen members after the stored itemsets. True if they are among the best so far."""
    found = leaders.found
    progress.steps += members
    if _lacks_room(found, progress.stored, members):
        if progress.stored >= 1.5 * progress.leaders:
            drop_ousted(found, progress)
            arrange(found, leaders.heap, rank, query.rules.average, progress, progress.leaders)
        if _lacks_room(found, progress.stored, members):
            progress.status = OUT_OF_ROOM
            return False
    row = progress.stored
    end = found.starts[row]
    for member in range(members):
        found.items[np.uint64(end)] = leaders.members[member]
        end += leaders.chosen[member]
    found.starts[row + 1], found.utility[row] = end, utility
    return progress.leaders < query.rules.keep or comes_before(
        found, rank, query.rules.average, row, leaders.heap[0]
    )


@inline
def accept(leaders: Leaders, support: int, rank: Codes, query: Query, progress: Record) -> None:
    """Store the staged itemset, which ousts the worst if there are enough."""
    found, heap, row = leaders.found, leaders.heap, progress.stored
    found.support[row] = support
    progress.stored += 1
    growth = found.starts[row + 1] - found.starts[row]
    if progress.leaders < query.rules.keep:
        progress.leaders += 1
        unsettled = progress.leaders
    else:
        found.support[heap[0]] = OUSTED
        growth = max(0, growth - progress.floor_length)
        heap[0], unsettled = row, 0
    progress.steps += STEPS_PER_ITEM_KEPT * growth
    if progress.leaders == query.rules.keep:
        arrange(found, heap, rank, query.rules.average, progress, unsettled)


@inline
def _lacks_room(found: Candidates, stored: int, members: int) -> bool:
    return bool(stored >= len(found.utility) or found.starts[stored] + members >= len(found.items))


@lean_kernel
def arrange(found: Candidates, heap: Ints, rank: Codes, average: bool, progress: Record, fresh: int) -> None:
    """Bring the worst leader to the top of the heap: of the first `fresh` rows, or after the top changed."""
    for row in range(fresh):
        heap[row] = row
    for top in range(fresh // 2, -1, -1):
        row, place = heap[top], top
        while 2 * place + 1 < progress.leaders:
            child = 2 * place + 1
            if child + 1 < progress.leaders and comes_before(
                found, rank, average, heap[child], heap[child + 1]
            ):
                child += 1
            if not comes_before(found, rank, average, row, heap[child]):
                break
            heap[place], place = heap[child], child
        heap[place] = row
    progress.steps += 32 + fresh
    progress.floor_utility = found.utility[heap[0]]
    progress.floor_length = found.starts[heap[0] + 1] - found.starts[heap[0]]


@lean_kernel
def drop_ousted(found: Candidates, progress: Record) -> None:
    """Close the gaps that ousted itemsets have left."""
    kept = end = start = 0
    for row in range(progress.stored):
        stop = found.starts[row + 1]
        if found.support[row] != OUSTED:
            for place in range(start, stop):
                found.items[end] = found.items[place]
                end += 1
            found.utility[kept], found.support[kept] = found.utility[row], found.support[row]
            kept += 1
            found.starts[kept] = end
        start = stop
    progress.stored = kept
