"""The depth-first search. A node is an itemset; each of its branches adds one later item."""

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.records import Record, Records
from mhui_stream.mining.rules import least
from mhui_stream.mining.search.bounds import deliver, tally_items
from mhui_stream.mining.search.dense import is_dense, lay_out, search_grid
from mhui_stream.mining.search.leaders import arrange, drop_ousted, may_go_on, needed
from mhui_stream.mining.search.projection import EXACT_KEYS, key_for, project
from mhui_stream.mining.search.subsets import may_report, report, sort_pairs
from mhui_stream.mining.search.tables import (
    OUT_OF_ROOM,
    Grids,
    Leaders,
    Path,
    Query,
    Root,
    Scratch,
    Table,
)

_STEPS_PER_NODE = 32


@lean_kernel
def descend(
    root: Root,
    turns: Ints,
    quota: int,
    rank: Codes,
    query: Query,
    table: Table,
    scratch: Scratch,
    grids: Grids,
    path: Path,
    leaders: Leaders,
    progresses: Records,
    meter: Ints,
) -> int:
    """Search the root's branches in `turns` until `quota` steps are spent. Returns how many were searched."""
    rules, progress = query.rules, progresses[0]
    _reset(root, query, scratch, path)
    if progress.leaders:
        arrange(leaders.found, leaders.heap, rank, rules.average, progress, progress.leaders)
    turn = depth = covered = 0
    while may_go_on(query, progress, meter):
        above = path.nodes[depth]
        if depth == 0:
            if turn == len(turns) or (turn > 0 and progress.steps >= quota):
                break
            parent, branch = root.table, root.table.branches[turns[turn]]
            turn += 1
        elif above.next_branch < above.branches_end:
            parent, branch = table, table.branches[above.next_branch]
            above.next_branch += 1
        else:
            depth -= 1
            continue
        if branch.bound < needed(query, progress, max(above.length + 1, rules.min_length)):
            continue
        progress.steps += _STEPS_PER_NODE
        node = path.nodes[depth + 1]
        node.length, node.free, node.holding_any = above.length + 1, above.free, above.holding_any
        node.next_branch = node.branches_end = above.branches_end
        while covered > above.length:
            covered -= 1
            _cover(root, path, path.items[covered], -1, progress)
        path.items[above.length] = branch.item
        if rules.bonded:
            covered = _cover_path(root, path, covered, node, progress)
            if branch.support < least(rules.min_bond, node.holding_any):  # it only falls as items are added
                continue
        utility, columns = branch.utility, 0
        if node.length == rules.max_length and not rules.closed:
            node.free = 0
        else:
            is_viable, utility, columns = _expand(
                root, parent, branch, above, table, node, query, scratch, grids, path, progress
            )
            if not is_viable:
                continue
            if rules.bonded:
                covered = _cover_path(root, path, covered, node, progress)
                if branch.support < least(rules.min_bond, node.holding_any):
                    continue
        if may_report(path, node, utility, query, progress):
            report(
                path, node.length, node.free, utility, np.int64(branch.support), root.codes, rank,
                leaders, scratch.keys, scratch.values, query, progress, meter,
            )  # fmt: skip
        if columns:
            search_grid(root.codes, rank, query, scratch, grids, path, leaders, progress, meter)
        depth += int(node.branches_end > node.next_branch)
    if progress.stored > progress.leaders:
        drop_ousted(leaders.found, progress)
    meter[progress.lane] = progress.steps
    return turn


@inline
def _reset(root: Root, query: Query, scratch: Scratch, path: Path) -> None:
    top = path.nodes[0]
    top.length = top.free = top.holding_any = 0
    top.branches_end = top.rows_end = top.lines_end = top.holders_end = 0
    for item in range(len(root.codes) + 1):
        _clear(scratch.tallies[item])
    if query.rules.bonded:
        for basket in range(len(root.table.rows)):
            path.covered[basket] = not query.settled_first <= basket < query.settled_stop


@inline
def _clear(tally: Record) -> None:
    tally.bound = tally.utility = tally.key = tally.support = 0


@inline
def _cover(root: Root, path: Path, item: int, change: int, progress: Record) -> int:
    """Count an item in, or out of, its baskets. Returns how many of them held no counted item before."""
    branch, fresh = root.table.branches[item], 0
    for holder in range(branch.first, branch.stop):
        basket = root.table.holders[holder]
        fresh += int(path.covered[basket] == 0)
        path.covered[basket] = np.int64(path.covered[basket]) + change
    progress.steps += branch.support >> 1
    return fresh


@inline
def _cover_path(root: Root, path: Path, covered: int, node: Record, progress: Record) -> int:
    for index in range(covered, node.length):
        node.holding_any += _cover(root, path, path.items[index], 1, progress)
    return int(node.length)


@inline
def _expand(
    root: Root,
    parent: Table,
    branch: Record,
    above: Record,
    table: Table,
    node: Record,
    query: Query,
    scratch: Scratch,
    grids: Grids,
    path: Path,
    progress: Record,
) -> tuple[bool, int, int]:
    """Give a node its table and branches. Returns whether it is viable, and its itemset's utility."""
    rules, tallies, touched = query.rules, scratch.tallies, scratch.touched
    witnessing, gone = query.witnesses > 0, len(root.codes)
    count, bound, lines = tally_items(parent, branch, above.free, node.length, rules, witnessing, scratch)
    progress.steps += lines + count
    least_bound = needed(query, progress, max(node.length + 1, rules.min_length))
    kept, later, everywhere, witnesses = _sift(root, branch, node, count, least_bound, query, scratch)
    utility, columns = branch.utility, 0
    is_viable = not (witnessing and witnesses >= query.witnesses)
    if rules.closed and everywhere:
        is_viable &= bound >= least_bound and node.length + everywhere <= rules.max_length
    if not is_viable or bound < least_bound:
        node.free = 0
    elif later or everywhere or node.free:
        if not _has_room(table, above, branch, lines, later):
            progress.status = OUT_OF_ROOM
            return False, 0, 0
        if everywhere:
            utility += _note_shared(parent, branch, node, rules.closed, scratch, path)
        for index in range(kept):
            tallies[touched[index]].key = key_for(index, kept)
        project(
            parent, branch, above, table, node, everywhere, kept <= EXACT_KEYS, rules.closed,
            gone if witnessing else -1, scratch,
        )  # fmt: skip
        progress.steps += lines + 2 * (node.lines_end - above.lines_end)
        _total_free(table, above, node, path)
        if is_dense(above, node, later, query):
            columns = later
            lay_out(table, above, node, later, scratch, grids, progress)
        elif later and node.length < rules.max_length:
            _branch_out(table, branch, above, node, kept, query, scratch, progress)
    for index in range(count):
        _clear(tallies[touched[index]])
    return is_viable, utility, columns


@inline
def _sift(
    root: Root, branch: Record, node: Record, count: int, least_bound: int, query: Query, scratch: Scratch
) -> tuple[int, int, int, int]:
    """Bring the touched items that still matter to the front.

    Returns their number, how many of them are later items, and how many later and earlier items are in every row.
    """
    rules, touched = query.rules, scratch.touched
    by_bond = rules.bonded and not rules.closed
    kept = later = everywhere = witnesses = 0
    for index in range(count):
        item = touched[index]
        tally = scratch.tallies[item]
        if item == len(root.codes):
            continue
        if tally.support == branch.support:
            witnesses += int(item < branch.item)
            if item > branch.item and not by_bond:  # each subset of free items would have its own bond
                everywhere += 1
                continue
        if tally.bound < least_bound or tally.support < rules.min_support:
            continue
        if by_bond and tally.support < least(rules.min_bond, max(node.holding_any, root.reach[item])):
            continue
        touched[index], touched[kept] = touched[kept], item
        kept += 1
        later += int(item > branch.item)
    return kept, later, everywhere, witnesses


@inline
def _has_room(table: Table, above: Record, branch: Record, lines: int, later: int) -> bool:
    return bool(
        above.rows_end + branch.stop - branch.first < len(table.rows)
        and above.lines_end + lines < len(table.items)
        and above.branches_end + later < len(table.branches)
    )


@inline
def _note_shared(
    parent: Table, branch: Record, node: Record, closed: bool, scratch: Scratch, path: Path
) -> int:
    """Put the later items that every row holds on the path. Returns what they add to a closed itemset."""
    utility = 0
    for holder in range(np.int64(branch.stop - branch.first) if closed else 1):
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
def _total_free(table: Table, above: Record, node: Record, path: Path) -> None:
    for index in range(node.free):
        path.free_utility[index] = 0
    for row in range(above.rows_end, node.rows_end if node.free else 0):
        start = np.int64(table.rows[row].start)
        for index in range(node.free):
            path.free_utility[index] += table.utilities[np.uint64(start + index)]


@inline
def _branch_out(
    table: Table,
    branch: Record,
    above: Record,
    node: Record,
    kept: int,
    query: Query,
    scratch: Scratch,
    progress: Record,
) -> None:
    """List the branches whose bounds are high enough, the highest first: that raises the floor soonest."""
    rules, tallies, touched = query.rules, scratch.tallies, scratch.touched
    rows, end = node.rows_end - above.rows_end, above.holders_end
    for index in range(kept):
        tally = tallies[touched[index]]
        if touched[index] > branch.item:
            tally.bound, tally.key, tally.cursor = 0, end, end
            end += min(rows, np.int64(tally.support))
    node.holders_end = end
    if end > len(table.holders):
        progress.status = OUT_OF_ROOM
        return
    deliver(table, above.rows_end, node.rows_end, node.free, node.length, rules, tallies, scratch.largest)
    least_bound, count = needed(query, progress, max(node.length + 1, rules.min_length)), 0
    for index in range(kept):
        if touched[index] > branch.item and tallies[touched[index]].bound >= least_bound:
            scratch.keys[count], scratch.values[count] = -tallies[touched[index]].bound, touched[index]
            count += 1
    if query.racing:
        sort_pairs(scratch.keys, scratch.values, count)
    for index in range(count):
        tally, new = tallies[scratch.values[index]], table.branches[node.branches_end + index]
        new.item, new.support, new.utility, new.bound = (
            scratch.values[index],
            tally.support,
            tally.utility,
            tally.bound,
        )
        new.first, new.stop = tally.key, tally.cursor
    node.branches_end += count
