"""The depth-first search. A node is an itemset; each of its branches adds one later item."""

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.criteria import are_across, least
from mhui_stream.mining.search.dense import search_grid
from mhui_stream.mining.search.expansion import clear, expand
from mhui_stream.mining.search.shortlist import arrange, drop_ousted, may_go_on, needed
from mhui_stream.mining.search.subsets import may_report, report
from mhui_stream.mining.search.workspace import Grids, Path, Projection, Query, Root, Scratch, Shortlist
from mhui_stream.mining.structured import Element, Elements

_STEPS_PER_NODE = 32


@lean_kernel
def descend(
    root: Root,
    turns: Ints,
    quota: int,
    rank: Codes,
    query: Query,
    projection: Projection,
    scratch: Scratch,
    grids: Grids,
    path: Path,
    shortlist: Shortlist,
    progresses: Elements,
    meter: Ints,
) -> int:
    """Search the root's branches in `turns` until `quota` steps are spent. Returns how many were searched."""
    criteria, progress = query.criteria, progresses[0]
    _reset(root, query, scratch, path)
    if progress.listed:
        arrange(shortlist.found, shortlist.heap, rank, criteria.average, progress, progress.listed)
    turn = depth = covered = signed(0)
    while may_go_on(query, progress, meter):
        above = path.nodes[depth]
        if depth == 0:
            if turn == len(turns) or (turn > 0 and progress.steps >= quota):
                break
            parent, branch = root.projection, root.projection.branches[turns[turn]]
            turn += 1
        elif above.next_branch < above.branches_end:
            parent, branch = projection, projection.branches[above.next_branch]
            above.next_branch += 1
        else:
            depth -= 1
            continue
        least_bound = needed(query, progress, max(above.length + 1, criteria.min_length))
        if max(branch.utility, branch.longer) < least_bound:
            continue
        progress.steps += _STEPS_PER_NODE
        node = path.nodes[depth + 1]
        node.length, node.free, node.holding_any = above.length + 1, above.free, above.holding_any
        node.next_branch = node.branches_end = above.branches_end
        while covered > above.length:
            covered -= 1
            _cover(root, path, path.items[covered], signed(-1), progress)
        path.items[above.length] = branch.added
        if criteria.bonded:
            covered = _cover_path(root, path, covered, node, progress)
            if branch.support < least(
                criteria.min_bond, node.holding_any
            ):  # it only falls as items are added
                continue
        utility, columns = branch.utility, 0
        if (node.length == criteria.max_length or branch.longer < least_bound) and not criteria.closed:
            node.free = 0
        else:
            is_viable, utility, columns = expand(
                root, parent, branch, above, projection, node, query, scratch, grids, path, progress
            )
            if not is_viable:
                continue
            # A closed itemset may have taken in more items, and was not sifted by bond or by category.
            if (
                criteria.across
                and criteria.closed
                and not are_across(root.category, path.items[: node.length])
            ):
                continue
            if criteria.bonded:
                covered = _cover_path(root, path, covered, node, progress)
                if branch.support < least(criteria.min_bond, node.holding_any):
                    continue
        if may_report(path, node, utility, query, progress):
            report(
                path, node.length, node.free, utility, signed(branch.support), root.codes, rank,
                shortlist, scratch, query, progress, meter,
            )  # fmt: skip
        if columns:
            search_grid(root.codes, rank, query, scratch, grids, path, shortlist, progress, meter)
        depth += int(node.branches_end > node.next_branch)
    if progress.stored > progress.listed:
        drop_ousted(shortlist.found, shortlist.standing, progress)
    meter[progress.lane] = progress.steps
    return turn


@inline
def _reset(root: Root, query: Query, scratch: Scratch, path: Path) -> None:
    top = path.nodes[0]
    top.length = top.free = top.holding_any = 0
    top.branches_end = top.rows_end = top.lines_end = top.holders_end = 0
    for item in range(len(root.codes) + 1):
        clear(scratch.tallies[item])
    if query.criteria.bonded:
        for basket in range(len(root.projection.rows)):
            path.covered[basket] = not query.settled_first <= basket < query.settled_stop


@inline
def _cover(root: Root, path: Path, item: int, change: int, progress: Element) -> int:
    """Count an item in, or out of, its baskets. Returns how many of them held no counted item before."""
    branch, fresh = root.projection.branches[item], 0
    for holder in range(branch.first, branch.stop):
        basket = root.projection.holders[holder]
        fresh += int(path.covered[basket] == 0)
        path.covered[basket] = signed(path.covered[basket]) + change
    progress.steps += branch.support >> 1
    return fresh


@inline
def _cover_path(root: Root, path: Path, covered: int, node: Element, progress: Element) -> int:
    for index in range(covered, node.length):
        node.holding_any += _cover(root, path, path.items[index], signed(1), progress)
    return int(node.length)
