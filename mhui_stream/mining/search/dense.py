"""The search below a node that has few items left, and most of them in most rows.

A row is then a 64-bit mask of its items, with a cell of utility for each item, held or not. Rows merge by
mask, and bounds are summed from the masks alone. Since columns are independent, each node can order its
items afresh, and can merge its rows again as it finishes with items.
"""

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import lowest_bit, signed
from mhui_stream.mining.search.projection import EXACT_KEYS, SCATTER, clear_buckets
from mhui_stream.mining.search.shortlist import may_go_on, needed
from mhui_stream.mining.search.subsets import may_report, report
from mhui_stream.mining.search.workspace import (
    OUT_OF_ROOM,
    Grids,
    Path,
    Projection,
    Query,
    Scratch,
    Shortlist,
)
from mhui_stream.mining.structured import Element

# A grid is its columns' bit numbers, then its rows. A row is these cells, the free items', and the columns'.
_MASK, _WEIGHT, _PREFIX, _BOUND, _HEAD = range(5)

_MERGE_AGAIN_ROWS = 32
_MERGE_AGAIN_ITEMS = 2
"""A grid of so many rows is merged again each time that it has finished with so many items."""


@inline
def is_dense(above: Element, node: Element, later: int, query: Query) -> bool:
    """Whether a node's projection is worth a grid, and the conditions need no more than a grid's bounds."""
    criteria, rows = query.criteria, node.rows_end - above.rows_end
    if (
        query.witnesses
        or criteria.bonded
        or criteria.across
        or criteria.average
        or node.length + node.free + later > criteria.max_length
    ):
        return False
    return bool(2 < later <= EXACT_KEYS and rows * later <= 5 * (node.lines_end - above.lines_end))


@lean_kernel
def search_grid(
    codes: Codes,
    rank: Codes,
    query: Query,
    scratch: Scratch,
    grids: Grids,
    path: Path,
    shortlist: Shortlist,
    progress: Element,
    meter: Ints,
) -> None:
    """Report every itemset that adds one or more of the first grid's columns to its node."""
    criteria, cells, depth = query.criteria, grids.cells, 0
    while depth >= 0 and may_go_on(query, progress, meter):
        grid, below = grids.levels[depth], grids.levels[depth + 1]
        least_bound = needed(query, progress, max(grid.length + 1, criteria.min_length))
        if grid.finished == grid.columns or grid.bound < least_bound:
            depth -= 1
            continue
        is_stale = grid.rows >= _MERGE_AGAIN_ROWS and grid.finished >= _MERGE_AGAIN_ITEMS
        is_merging = grid.is_raw or is_stale
        count, support, utility, bound, shared = _select(grid, is_merging, grids)
        progress.steps += 8 + grid.rows
        below.length, below.free, below.start = grid.length, grid.free, grid.end
        if not is_merging:
            if bound < least_bound or support < criteria.min_support:
                continue
            path.items[grid.length] = scratch.touched[cells[grid.start + grid.finished - 1]]
            below.length += 1
            least_bound = needed(query, progress, max(below.length + 1, criteria.min_length))
        _choose_columns(grid, below, count, shared, least_bound, scratch, grids, path)
        progress.steps += 24 + count * (below.free + grid.columns - grid.finished) // 2
        if not is_merging:
            _total_free(below, count, grids, path)
            if may_report(path, below, utility, query, progress):
                report(
                    path, below.length, below.free, utility, support, codes, rank,
                    shortlist, scratch, query, progress, meter,
                )  # fmt: skip
        if below.columns:
            _merge(below, count, scratch, grids, progress)
        if is_merging:
            grid.finished = grid.columns  # `below` takes over what was left to do
        depth += int(below.columns > 0)


@inline
def _open(grid: Element, rows: int, cells: Ints, progress: Element) -> int:
    """Clear room for so many rows. Returns the first one's place, or -1 if there is no room."""
    first = grid.start + grid.columns
    grid.width = _HEAD + grid.free + grid.columns
    grid.finished = grid.bound = grid.is_raw = 0
    if first + rows * grid.width + EXACT_KEYS > len(cells):
        progress.status = OUT_OF_ROOM
        return -1
    return int(first)


@lean_kernel
def lay_out(
    projection: Projection,
    above: Element,
    node: Element,
    later: int,
    scratch: Scratch,
    grids: Grids,
    progress: Element,
) -> None:
    """Copy a projection into the first grid. Bit and column `n` stand for `scratch.touched[n]`."""
    grid, cells = grids.levels[0], grids.cells
    grid.length, grid.free, grid.columns, grid.start = node.length, node.free, later, 0
    grid.rows = node.rows_end - above.rows_end
    at = _open(grid, grid.rows, cells, progress)
    if at < 0:
        return
    for column in range(later):
        cells[column] = column
    for cell in range(at, at + grid.rows * grid.width):
        cells[np.uint64(cell)] = 0
    for index in range(above.rows_end, node.rows_end):
        row, mask = projection.rows[index], 0
        bound = row.prefix
        for line in range(row.start, row.stop):
            column, utility = signed(line - row.start), projection.utilities[line]
            if line >= row.later:
                key = scratch.tallies[projection.items[line]].key
                mask, column = mask | key, grid.free + lowest_bit(key)
            cells[at + _HEAD + column] = utility
            bound += max(utility, 0)
        cells[at + _MASK], cells[at + _WEIGHT] = mask, row.weight
        cells[at + _PREFIX], cells[at + _BOUND] = row.prefix, bound
        grid.bound += max(bound, 0)
        at += grid.width
    grid.end, grid.is_raw = at, 1


@inline
def _select(grid: Element, every_row: bool, grids: Grids) -> tuple[int, int, int, int, int]:
    """Choose the rows that hold the next item, which the grid then finishes with; or else every row.

    Returns their number, support, utility and bound, and the mask of the items that all of them hold.
    """
    cells, chosen, width = grids.cells, grids.chosen, grid.width
    first, column = grid.start + grid.columns, _HEAD + grid.free + grid.finished
    bit = cells[grid.start + grid.finished]
    count = support = utility = bound = left = 0
    shared = 0 if every_row else -1
    for row in range(grid.rows):
        at = first + row * width
        mask, before = cells[np.uint64(at + _MASK)], cells[np.uint64(at + _BOUND)]
        holds = -1 if every_row else -((mask >> bit) & 1)  # all ones or all zeros, to avoid a branch
        amount = 0 if every_row else cells[np.uint64(at + column)]
        choice = np.uint64(count)
        chosen[choice], grids.masks[choice] = at, mask
        grids.prefixes[choice] = prefix = cells[np.uint64(at + _PREFIX)] + amount
        grids.row_bounds[choice] = most = max(before + min(amount, 0), 0)
        cells[np.uint64(at + _BOUND)] = after = before - max(amount, 0)
        left += max(after, 0)
        count += 1 & holds
        support += cells[np.uint64(at + _WEIGHT)] & holds
        utility += prefix & holds
        bound += most & holds
        shared &= mask | ~holds
    grid.bound = left
    grid.finished += int(not every_row)
    return count, support, utility, bound, shared


@inline
def _choose_columns(
    grid: Element,
    below: Element,
    count: int,
    shared: int,
    least_bound: int,
    scratch: Scratch,
    grids: Grids,
    path: Path,
) -> None:
    """Decide which of a grid's cells go on to the one below: as free items, or by ascending bound."""
    cells, sources, bounds = grids.cells, grids.sources, grids.bounds
    for index in range(grid.free):
        sources[index] = _HEAD + index
    for column in range(grid.finished, grid.columns):
        if shared >> cells[grid.start + column] & 1:
            path.free[below.free] = scratch.touched[cells[grid.start + column]]
            sources[below.free] = _HEAD + grid.free + column
            below.free += 1
    columns, free, start = 0, below.free, below.start
    for column in range(grid.finished, grid.columns):
        bit, bound = cells[np.uint64(grid.start + column)], 0
        for index in range(0 if shared >> bit & 1 else count):
            bound += grids.row_bounds[index] & -(grids.masks[index] >> bit & 1)
        if bound >= least_bound:
            place = columns
            while place > 0 and bounds[place - 1] > bound:
                bounds[place], sources[free + place] = bounds[place - 1], sources[free + place - 1]
                cells[start + place] = cells[start + place - 1]
                place -= 1
            bounds[place], sources[free + place], cells[start + place] = (
                bound,
                _HEAD + grid.free + column,
                bit,
            )
            columns += 1
    below.columns = columns


@inline
def _total_free(below: Element, count: int, grids: Grids, path: Path) -> None:
    for item in range(below.free):
        total, source = 0, grids.sources[item]
        for index in range(count):
            total += grids.cells[np.uint64(grids.chosen[index] + source)]
        path.free_utility[item] = total


@inline
def _merge(grid: Element, count: int, scratch: Scratch, grids: Grids, progress: Element) -> None:
    """Fill a grid from the chosen rows, adding up those that hold the same of its columns."""
    cells, sources, buckets = grids.cells, grids.sources, scratch.buckets
    first = _open(grid, count, cells, progress)
    if first < 0:
        return
    kept, end, width = 0, first, grid.width
    for column in range(grid.columns):
        kept |= signed(1) << cells[grid.start + column]
    shift, last = clear_buckets(buckets, count)
    for cell in range(first, first + count * width):
        cells[np.uint64(cell)] = 0
    for index in range(count):
        mask, source, bound = grids.masks[index] & kept, grids.chosen[index], grids.prefixes[index]
        if not mask:
            continue
        bucket = ((mask * SCATTER) >> shift) & last
        at = signed(buckets[np.uint64(bucket)])
        while at and cells[np.uint64(at + _MASK)] != mask:
            bucket = (bucket + 1) & last
            at = signed(buckets[np.uint64(bucket)])
        is_new = at == 0
        buckets[np.uint64(bucket)] = at = end if is_new else at
        end += width if is_new else 0
        old, new = cells[np.uint64(source) :], cells[np.uint64(at + _HEAD) :]
        for cell in range(width - _HEAD):
            amount = old[np.uint64(sources[cell])]
            new[cell] += amount
            bound += max(amount, 0)
        cells[np.uint64(at + _MASK)] = mask
        cells[np.uint64(at + _WEIGHT)] += cells[np.uint64(source + _WEIGHT)]
        cells[np.uint64(at + _PREFIX)] += grids.prefixes[index]
        cells[np.uint64(at + _BOUND)] += bound
        grid.bound += max(bound, 0)
    grid.end, grid.rows = end, (end - first) // width
    progress.steps += count * width // 2
