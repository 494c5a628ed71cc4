"""Works out one node: which items still matter there, its projection, and its branches."""

import numpy as np

from mhui_stream.compiled import inline
from mhui_stream.mining.bits import signed
from mhui_stream.mining.criteria import least
from mhui_stream.mining.search.bounds import deliver, tally_items
from mhui_stream.mining.search.dense import is_dense, lay_out
from mhui_stream.mining.search.projection import EXACT_KEYS, key_for, project
from mhui_stream.mining.search.shortlist import needed
from mhui_stream.mining.search.workspace import OUT_OF_ROOM, Grids, Path, Projection, Query, Root, Scratch
from mhui_stream.mining.sorting import sort_pairs
from mhui_stream.mining.structured import Element


@inline
def clear(tally: Element) -> None:
    tally.bound = tally.key = tally.support = 0


@inline
def expand(
    root: Root,
    parent: Projection,
    branch: Element,
    above: Element,
    projection: Projection,
    node: Element,
    query: Query,
    scratch: Scratch,
    grids: Grids,
    path: Path,
    progress: Element,
) -> tuple[bool, int, int]:
    """Give a node its projection, and its branches or else a grid.

    Returns whether it can yield anything, its own itemset's utility, and the grid's number of columns.
    """
    criteria, tallies, touched = query.criteria, scratch.tallies, scratch.touched
    witnessing, gone = query.witnesses > 0, len(root.codes)
    count, bound, lines = tally_items(parent, branch, above.free, node.length, criteria, witnessing, scratch)
    progress.steps += lines + count
    least_bound = needed(query, progress, max(node.length + 1, criteria.min_length))
    kept, later, everywhere, witnesses = _sift(root, branch, node, count, least_bound, query, scratch)
    utility, columns = branch.utility, 0
    is_viable = not (witnessing and witnesses >= query.witnesses)
    if criteria.closed and everywhere:
        is_viable &= bound >= least_bound and node.length + everywhere <= criteria.max_length
    if not is_viable or bound < least_bound:
        node.free = 0
    elif later or everywhere or node.free:
        if not _has_room(projection, above, branch, lines, later):
            progress.status = OUT_OF_ROOM
            return False, 0, 0
        if everywhere:
            utility += _note_shared(parent, branch, node, criteria.closed, scratch, path)
        for index in range(kept):
            tallies[touched[index]].key = key_for(index, kept)
        project(
            parent, branch, above, projection, node, everywhere, kept <= EXACT_KEYS, criteria.closed,
            gone if witnessing else -1, scratch,
        )  # fmt: skip
        progress.steps += lines + 2 * (node.lines_end - above.lines_end)
        _total_free(projection, above, node, path)
        if is_dense(above, node, later, query):
            columns = later
            lay_out(projection, above, node, later, scratch, grids, progress)
        elif later and node.length < criteria.max_length:
            _branch_out(projection, branch, above, node, kept, query, scratch, progress)
    for index in range(count):
        clear(tallies[touched[index]])
    return is_viable, utility, columns


@inline
def _sift(
    root: Root, branch: Element, node: Element, count: int, least_bound: int, query: Query, scratch: Scratch
) -> tuple[int, int, int, int]:
    """Bring the touched items that still matter to the front.

    An item's bound covers every itemset in its rows, so a dropped item is no witness against one either.
    Returns their number, how many of them are later items, and how many later and skipped ones all rows hold.
    """
    criteria, touched = query.criteria, scratch.touched
    by_bond = criteria.bonded and not criteria.closed
    by_category = criteria.across and not criteria.closed
    kept = later = everywhere = witnesses = signed(0)
    for index in range(count):
        item = touched[index]
        tally = scratch.tallies[item]
        if item == len(root.codes):
            continue
        if tally.support == branch.support:
            witnesses += int(item < branch.added)
            # No item can be free where each subset of such items would need a check of its own.
            if item > branch.added and not (by_bond or by_category):
                everywhere += 1
                continue
        if tally.bound < least_bound or tally.support < criteria.min_support:
            continue
        if by_category and root.category[item] == root.category[branch.added]:
            continue
        # Adding the item leaves a bond's divisor no smaller than the node's, or than the item's own.
        if by_bond and tally.support < least(criteria.min_bond, max(node.holding_any, root.reach[item])):
            continue
        touched[index], touched[kept] = touched[kept], item
        kept += 1
        later += int(item > branch.added)
    return kept, later, everywhere, witnesses


@inline
def _has_room(projection: Projection, above: Element, branch: Element, lines: int, later: int) -> bool:
    return bool(
        above.rows_end + branch.stop - branch.first < len(projection.rows)
        and above.lines_end + lines < len(projection.items)
        and above.branches_end + later < len(projection.branches)
    )


@inline
def _note_shared(
    parent: Projection, branch: Element, node: Element, closed: bool, scratch: Scratch, path: Path
) -> int:
    """Put the later items that every row holds on the path. Returns what they add to a closed itemset."""
    utility = 0
    for holder in range(signed(branch.stop - branch.first) if closed else 1):
        for line in range(
            scratch.places[holder] + 1, parent.rows[parent.holders[branch.first + holder]].stop
        ):
            if scratch.tallies[parent.items[line]].support != branch.support:
                continue
            if not closed:
                path.free[node.free] = parent.items[line]
                node.free += 1
                continue
            utility += parent.utilities[line]
            if holder == 0:
                path.items[node.length] = parent.items[line]
                node.length += 1
    return utility


@inline
def _total_free(projection: Projection, above: Element, node: Element, path: Path) -> None:
    for index in range(node.free):
        path.free_utility[index] = 0
    for row in range(above.rows_end, node.rows_end if node.free else 0):
        start = signed(projection.rows[row].start)
        for index in range(node.free):
            path.free_utility[index] += projection.utilities[np.uint64(start + index)]


@inline
def _branch_out(
    projection: Projection,
    branch: Element,
    above: Element,
    node: Element,
    kept: int,
    query: Query,
    scratch: Scratch,
    progress: Element,
) -> None:
    """List the branches whose bounds are high enough, the highest first: that fills a shortlist best."""
    criteria, drafts, touched = query.criteria, scratch.drafts, scratch.touched
    rows, end = node.rows_end - above.rows_end, above.holders_end
    for index in range(kept):
        item = touched[index]
        if item > branch.added:
            draft = drafts[item]
            draft.added, draft.support = item, scratch.tallies[item].support
            draft.utility, draft.longer, draft.first, draft.stop = 0, 0, end, end
            end += min(rows, signed(draft.support))
    node.holders_end = end
    if end >= len(projection.holders):
        progress.status = OUT_OF_ROOM
        return
    trimming = not (node.free or query.witnesses)
    deliver(
        projection,
        above.rows_end,
        node.rows_end,
        node.free,
        node.length,
        criteria,
        trimming,
        drafts,
        scratch.largest,
    )
    least_bound, count = needed(query, progress, max(node.length + 1, criteria.min_length)), signed(0)
    for index in range(kept):
        draft = drafts[touched[index]]
        bound = max(draft.longer, draft.utility)
        if touched[index] > branch.added and bound >= least_bound:
            scratch.keys[count], scratch.values[count] = -bound, touched[index]
            count += 1
    if query.witnesses and rows <= 64:
        count = _drop_witnessed(projection, above, node, kept, count, query, scratch, progress)
    if query.is_top_k:
        sort_pairs(scratch.keys, scratch.values, count)
    for index in range(count):
        projection.branches[node.branches_end + index] = drafts[scratch.values[index]]
    node.branches_end += count


@inline
def _drop_witnessed(
    projection: Projection,
    above: Element,
    node: Element,
    kept: int,
    count: int,
    query: Query,
    scratch: Scratch,
    progress: Element,
) -> int:
    """Rule out listed branches by their witnesses, without reading their rows. Returns how many are left.

    A witness is a skipped item in all of a branch's rows. Adding it to any itemset there keeps the support,
    so none is closed; and if it gains, makes a better one. Among huge baskets, most branches end so.
    """
    touched, masks = scratch.touched, scratch.holder_masks
    for index in range(kept):
        masks[touched[index]] = 0
    for place in range(node.rows_end - above.rows_end):
        row = projection.rows[above.rows_end + place]
        for line in range(row.start + node.free, row.stop):
            counts = query.criteria.closed or projection.utilities[np.uint64(line)] > 0
            masks[projection.items[np.uint64(line)]] |= signed(counts) << place
    left = 0
    for index in range(count):
        item, holding = scratch.values[index], 0
        for holder in range(scratch.drafts[item].first, scratch.drafts[item].stop):
            holding |= signed(1) << (projection.holders[holder] - above.rows_end)
        other = witnesses = 0
        while other < kept and witnesses < query.witnesses:
            witnesses += int((touched[other] < item) & (masks[touched[other]] & holding == holding))
            other += 1
        progress.steps += other // 2
        scratch.keys[left], scratch.values[left] = scratch.keys[index], item
        left += int(witnesses < query.witnesses)
    return left
