"""Builds a child node's projection from its parent's: the rows of one branch, cut down and merged."""

import numpy as np

from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.search.workspace import Projection, Scratch
from mhui_stream.mining.structured import Element, Indexes

EXACT_KEYS = 64
"""Up to this many items, each has a bit of its own, and rows with one signature hold the same items."""

SCATTER = -0x61C8864680B583EB


@inline
def key_for(index: int, count: int) -> int:
    """The part of a row's signature that stands for the `index`th of `count` items. It is never 0."""
    if count <= EXACT_KEYS:
        return signed(1) << index
    scattered = signed(index + 1) * SCATTER
    return ((scattered ^ (scattered >> 29)) * SCATTER) | 1


@inline
def clear_buckets(buckets: Indexes, rows: int) -> tuple[int, int]:
    """Empty a hash table for so many rows. Returns the shift and the mask that turn a hash into a bucket."""
    bits = 3
    while 1 << bits < 4 * rows:
        bits += 1
    for bucket in range(1 << bits):
        buckets[bucket] = 0
    return 64 - bits, (1 << bits) - 1


@lean_kernel
def project(
    parent: Projection,
    branch: Element,
    above: Element,
    projection: Projection,
    node: Element,
    everywhere: int,
    is_exact: bool,
    absorbing: bool,
    gone: int,
    scratch: Scratch,
) -> None:
    """Copy the items that have a key, and merge the rows that then hold the same later items.

    The `everywhere` items that all rows hold join the free ones or, if `absorbing`, the prefix.
    `gone` is the number that stands for a lost witness, or -1 if no witnesses are kept.
    """
    free, new_free = above.free, node.free
    tallies, buckets, signatures = scratch.tallies, scratch.buckets, scratch.signatures
    items, utilities = projection.items, projection.utilities
    old_items, old_utilities = parent.items, parent.utilities
    first_row, count, end, support = above.rows_end, 0, above.lines_end, branch.support
    holders = parent.holders[branch.first : branch.stop]
    shift, mask = clear_buckets(buckets, len(holders))
    for holder in range(len(holders)):
        old, place, start = parent.rows[holders[holder]], signed(scratch.places[holder]), end
        prefix, old_start, old_stop = (
            old.prefix + old_utilities[np.uint64(place)],
            signed(old.start),
            signed(old.stop),
        )
        for line in range(old_start, old_start + free):
            utilities[np.uint64(end)] = old_utilities[np.uint64(line)]
            end += 1
        if everywhere:
            for line in range(place + 1, old_stop):
                is_everywhere = int(tallies[old_items[np.uint64(line)]].support == support)
                utilities[np.uint64(end)] = old_utilities[np.uint64(line)]
                if absorbing:
                    prefix += old_utilities[np.uint64(line)] * is_everywhere
                else:
                    end += is_everywhere
        if gone >= 0:
            for line in range(old_start + free, place):
                items[np.uint64(end)] = item = old_items[np.uint64(line)]
                utilities[np.uint64(end)] = old_utilities[np.uint64(line)]
                end += int(tallies[item].key != 0)
        later, signature = end, signed(0)
        for line in range(place + 1, old_stop):
            items[np.uint64(end)] = item = old_items[np.uint64(line)]
            utilities[np.uint64(end)] = old_utilities[np.uint64(line)]
            key = tallies[item].key
            signature, end = signature + key, end + int(key != 0)
        if end == later and not new_free:
            end = start
            continue
        bucket = ((signature * SCATTER) >> shift) & mask
        twin = signed(buckets[np.uint64(bucket)])
        while twin:
            is_alike = signatures[np.uint64(twin - 1)] == signature
            if is_alike and (is_exact or _holds_the_same(projection, first_row + twin - 1, later, end)):
                break
            bucket = (bucket + 1) & mask
            twin = signed(buckets[np.uint64(bucket)])
        if twin:
            row = projection.rows[np.uint64(first_row + twin - 1)]
            row.prefix += prefix
            row.weight += old.weight
            _merge_lines(projection, row, start, new_free, later, end, gone)
            end = start
        else:
            row = projection.rows[np.uint64(first_row + count)]
            row.prefix, row.start, row.later, row.stop, row.weight = prefix, start, later, end, old.weight
            signatures[np.uint64(count)] = signature
            count += 1
            buckets[np.uint64(bucket)] = count
    node.rows_end, node.lines_end = first_row + count, end


@inline
def _holds_the_same(projection: Projection, index: int, later: int, end: int) -> bool:
    row = projection.rows[index]
    if signed(row.stop) - row.later != end - later:
        return False
    for step in range(end - later):
        if projection.items[np.uint64(row.later + step)] != projection.items[np.uint64(later + step)]:
            return False
    return True


@inline
def _merge_lines(
    projection: Projection, row: Element, start: int, free: int, later: int, end: int, gone: int
) -> None:
    """Add the lines from `start` up to `end` to a row's. A witness stays only if both have it."""
    items, utilities = projection.items, projection.utilities
    row_start, row_later = signed(row.start), signed(row.later)
    for step in range(free):
        utilities[np.uint64(row_start + step)] += utilities[np.uint64(start + step)]
    for step in range(end - later):
        utilities[np.uint64(row_later + step)] += utilities[np.uint64(later + step)]
    other = start + free
    for line in range(row_start + free, row_later if gone >= 0 else 0):
        if items[line] != gone:
            while other < later and items[other] < items[line]:
                other += 1
            if other < later and items[other] == items[line]:
                utilities[line] += utilities[other]
            else:
                items[line] = gone
