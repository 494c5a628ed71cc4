"""Keeps the best itemsets so far, whose worst the rest of the search must beat."""

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.criteria import Threshold, least
from mhui_stream.mining.ordering import Candidates, comes_before, sift_down
from mhui_stream.mining.search.workspace import (
    NEW,
    OUSTED,
    OUT_OF_ROOM,
    OUT_OF_WORK,
    RUNNING,
    Query,
    Shortlist,
)
from mhui_stream.mining.structured import Element

STEPS_PER_ITEM_KEPT = 64
"""An item in the result costs far more than a line read, so the work limit bounds memory too."""

_STEPS_BETWEEN_CHECKS = 1 << 16


@inline
def needed(query: Query, progress: Element, length: int) -> int:
    """The least utility, or bound, that is of use for itemsets of at least this length."""
    is_longer = int(length > progress.worst_length)  # and so loses a tie
    if not query.criteria.average:
        return int(max(query.threshold.whole, progress.worst_utility + is_longer))
    whole, rest = divmod(progress.worst_utility, progress.worst_length)
    return max(
        least(query.threshold, length),
        least(Threshold(whole, rest, progress.worst_length, is_longer), length),
    )


@inline
def may_go_on(query: Query, progress: Element, meter: Ints) -> bool:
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
def stage(
    shortlist: Shortlist, members: int, utility: int, rank: Codes, query: Query, progress: Element
) -> bool:
    """Write the chosen members after the stored itemsets. True if they are among the best so far."""
    found = shortlist.found
    progress.steps += members
    if _lacks_room(found, progress.stored, members):
        if progress.stored >= 1.5 * progress.listed:
            drop_ousted(found, shortlist.standing, progress)
            arrange(found, shortlist.heap, rank, query.criteria.average, progress, progress.listed)
        if _lacks_room(found, progress.stored, members):
            progress.status = OUT_OF_ROOM
            return False
    row = progress.stored
    end = found.starts[row]
    for member in range(members):
        found.items[np.uint64(end)] = shortlist.members[member]
        end += shortlist.chosen[member]
    found.starts[row + 1], found.utility[row] = end, utility
    return progress.listed < query.criteria.keep or comes_before(
        found, rank, query.criteria.average, row, shortlist.heap[0]
    )


@inline
def accept(shortlist: Shortlist, support: int, rank: Codes, query: Query, progress: Element) -> None:
    """Store the staged itemset, which ousts the worst if there are enough."""
    found, heap, row = shortlist.found, shortlist.heap, progress.stored
    found.support[row], shortlist.standing[row] = support, NEW
    progress.stored += 1
    growth = found.starts[row + 1] - found.starts[row]
    if progress.listed < query.criteria.keep:
        progress.listed += 1
        unsettled = progress.listed
    else:
        shortlist.standing[heap[0]] = OUSTED
        growth = max(0, growth - progress.worst_length)
        heap[0], unsettled = row, 0
    progress.steps += STEPS_PER_ITEM_KEPT * growth
    if progress.listed == query.criteria.keep:
        arrange(found, heap, rank, query.criteria.average, progress, unsettled)


@inline
def _lacks_room(found: Candidates, stored: int, members: int) -> bool:
    return bool(stored >= len(found.utility) or found.starts[stored] + members >= len(found.items))


@lean_kernel
def arrange(found: Candidates, heap: Ints, rank: Codes, average: bool, progress: Element, fresh: int) -> None:
    """Bring the worst itemset to the top of the heap: of the first `fresh` rows, or after the top changed."""
    for row in range(fresh):
        heap[row] = row
    for top in range(fresh // 2, -1, -1):
        sift_down(found, rank, average, heap[: progress.listed], top)
    progress.steps += 32 + fresh
    progress.worst_utility = found.utility[heap[0]]
    progress.worst_length = found.starts[heap[0] + 1] - found.starts[heap[0]]


@lean_kernel
def drop_ousted(found: Candidates, standing: Bytes, progress: Element) -> None:
    """Close the gaps that ousted itemsets have left."""
    kept = end = start = 0
    for row in range(progress.stored):
        stop = found.starts[row + 1]
        if standing[row] != OUSTED:
            for place in range(start, stop):
                found.items[end] = found.items[place]
                end += 1
            found.utility[kept], found.support[kept] = found.utility[row], found.support[row]
            standing[kept] = standing[row]
            kept += 1
            found.starts[kept] = end
        start = stop
    progress.stored = kept
