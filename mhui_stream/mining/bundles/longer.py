"""Finds the linked itemsets of three and four items that can be in the pool.

All of such an itemset's pairs are linked, so the search goes depth first through the cliques of the linked
pairs. Excess never passes utility, so a branch ends once a bound on its utility is under the pool's least
excess. So does too little support, which only falls as items are added.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.job.mine import LONGEST_BUNDLE
from mhui_stream.mining.bundles.chance import (
    LEAST_CUSTOMERS,
    SLACK,
    evidence_for,
    evidence_needed,
    excess_of,
    expected_with_rest,
)
from mhui_stream.mining.bundles.counts import OUTSIDE, Counts, basket_lines
from mhui_stream.mining.bundles.index import NO_ITEM, Index, line_of
from mhui_stream.mining.bundles.pairs import Pairs
from mhui_stream.mining.bundles.picking import Filters, Pool
from mhui_stream.mining.bundles.weighing import MEASURES, measure_one, new_marks
from mhui_stream.mining.criteria import least
from mhui_stream.mining.sorting import find
from mhui_stream.mining.structured import Element, Elements, structured

_OCCURRENCE = structured(
    amount=np.int64,  # the itemset's utility in the basket
    basket=np.int64,
    later=np.int64,  # the line after that of its last item
)

_EXTENSION = structured(
    utility=np.int64,
    largest=np.int64,
    bound=np.int64,  # on the utility of any itemset that goes on from it
    support=np.int64,
)

_NODE = structured(
    occurrences=np.int64,
    branches=np.int64,
    next_branch=np.int64,
)

STEPS_PER_ITEMSET_KEPT = 1024
"""A kept itemset costs far more than a line read, so the work limit bounds memory too."""


class _Walk(NamedTuple):
    """The way to the present itemset. The first five have a row for each length, from 1."""

    nodes: Elements
    occurrences: Elements
    extensions: Elements
    """By the item that is added."""
    branches: Codes
    by_class: Codes
    path: Codes
    linked: Codes
    """For each item, how many of the path's items it may go with."""


def longer_itemsets(
    index: Index,
    counts: Counts,
    pairs: Pairs,
    filters: Filters,
    excesses: Floats,
    longest: int,
    max_work: int,
) -> Pool | None:
    """The itemsets of up to `longest` items that can displace any of `excesses`; None if too much work.

    `excesses` ascend, and have a cell for each place in the pool: 0 for one that is empty. The index must
    be `with_lines_sorted`.
    """
    items, most = len(index.codes), int(counts.baskets.max(initial=0))
    walk = _Walk(
        np.zeros(longest, _NODE),
        np.empty((longest, most), _OCCURRENCE),
        np.zeros((longest, items), _EXTENSION),
        np.empty((longest, items), np.int32),
        np.zeros((longest, len(counts.classes)), np.int32),
        np.zeros(LONGEST_BUNDLE, np.int32),
        np.zeros(items, np.int32),
    )
    own = np.zeros(1, MEASURES)
    itemsets, found, steps = _search(index, counts, pairs, filters, excesses, max_work, walk, own)
    return Pool(itemsets.reshape(-1, LONGEST_BUNDLE), found) if steps <= max_work else None


@kernel
def _search(
    index: Index,
    counts: Counts,
    pairs: Pairs,
    filters: Filters,
    excesses: Floats,
    max_work: int,
    walk: _Walk,
    measures: Elements,
) -> tuple[Codes, Floats, int]:
    longest, path, own = len(walk.nodes), walk.path, measures[0]
    marks, split = new_marks(counts, longest), np.empty(longest, np.int64)
    pool = list(excesses)  # in order, and so a heap
    items, found = [np.int32(0) for _ in range(0)], [0.0 for _ in range(0)]
    root = length = steps = 0
    while (length or root < len(index.codes)) and steps <= max_work:
        node = walk.nodes[length]
        if length == 0:
            path[0], root = root, root + 1
        elif node.next_branch == node.branches:
            length -= 1
            _leave(pairs, filters, walk, length)
            continue
        else:
            path[length] = walk.branches[length, node.next_branch]
            node.next_branch += 1
            divisor = length + 1 if filters.criteria.average else 1
            if length > 1 and _may_qualify(counts, filters, walk, length, pool[0] * divisor / SLACK):
                steps += measure_one(index, counts, path[: length + 1], marks, own, split)
                if _qualifies(filters, own) and own.excess / divisor >= pool[0]:
                    for place in range(LONGEST_BUNDLE):
                        items.append(np.int32(path[place] if place <= length else NO_ITEM))
                    found.append(own.excess / divisor)
                    heapq.heapreplace(pool, own.excess / divisor)
                    steps += STEPS_PER_ITEMSET_KEPT
            if length + 1 == longest or walk.extensions[length, path[length]].bound < pool[0] * divisor:
                continue
        steps += _enter(index, counts, pairs, filters, walk, length)
        length += 1
        walk.branches[length, : walk.nodes[length].branches].sort()  # so that the steps depend on no order
    return np.array(items), np.array(found), steps


@lean_kernel
def _enter(index: Index, counts: Counts, pairs: Pairs, filters: Filters, walk: _Walk, place: int) -> int:
    """Open the node of the path up to and with its item at `place`. Returns the steps taken."""
    length, item = place + 1, walk.path[place]
    node, occurrences, size = walk.nodes[length], walk.occurrences[length], 0
    links = _mark_links(pairs, filters, walk, item, 1)
    if links and place == 0:
        for basket in index.holders[index.firsts[item] : index.firsts[item + 1]]:
            if counts.parts[basket] != OUTSIDE and counts.size_classes[basket]:
                line = line_of(index, basket, item)
                _note(occurrences[size], index.amounts[line], basket, line)
                size += 1
    elif links:
        for above in walk.occurrences[place, : walk.nodes[place].occurrences]:
            line = find(index.items, above.later, index.starts[above.basket + 1], item)
            if line >= 0:
                _note(occurrences[size], above.amount + index.amounts[line], above.basket, line)
                size += 1
    node.occurrences = size
    return int(links + 4 * walk.nodes[place].occurrences + _extend(index, counts, walk, length))


@inline
def _note(occurrence: Element, amount: int, basket: int, line: int) -> None:
    occurrence.amount, occurrence.basket, occurrence.later = amount, basket, line + 1


@inline
def _leave(pairs: Pairs, filters: Filters, walk: _Walk, place: int) -> None:
    _mark_links(pairs, filters, walk, walk.path[place], -1)
    for item in walk.branches[place + 1, : walk.nodes[place + 1].branches]:
        extension = walk.extensions[place + 1, item]
        extension.utility = extension.largest = extension.bound = extension.support = 0


@inline
def _mark_links(pairs: Pairs, filters: Filters, walk: _Walk, item: int, change: int) -> int:
    links = 0
    for pair in pairs.figures[pairs.firsts[item] : pairs.firsts[item + 1]]:
        is_apart = filters.category[item] != filters.category[pair.second]
        if pair.is_linked and is_apart and pair.support >= filters.criteria.min_support:
            walk.linked[pair.second] += change
            links += 1
    return links


@inline
def _extend(index: Index, counts: Counts, walk: _Walk, length: int) -> int:
    """Total each later item that is linked with all of the path. Returns the lines read.

    No more items can follow it than there is room for, and none gains more than the best of those after it.
    """
    node, room, count, steps = walk.nodes[length], len(walk.nodes) - length - 1, 0, 0
    walk.by_class[length] = 0
    for occurrence in walk.occurrences[length, : node.occurrences]:
        walk.by_class[length, counts.size_classes[occurrence.basket]] += 1
        stop, best, second_best = index.starts[occurrence.basket + 1], 0, 0
        steps += stop - occurrence.later
        for line in range(stop - 1, occurrence.later - 1, -1):
            item, gain = index.items[line], index.amounts[line]
            if walk.linked[item] == length:
                extension, amount = walk.extensions[length, item], occurrence.amount + gain
                if extension.support == 0:
                    walk.branches[length, count] = item
                    count += 1
                extension.support += 1
                extension.utility += amount
                extension.largest = max(extension.largest, amount)
                extension.bound += max(amount + best + (second_best if room > 1 else 0), 0)
                best, second_best = max(best, gain), max(second_best, min(best, gain))
    node.branches, node.next_branch = count, 0
    for item in walk.branches[length, :count]:
        if walk.extensions[length, item].support < LEAST_CUSTOMERS:
            walk.extensions[length, item].bound = -1
    return steps


@lean_kernel
def _may_qualify(counts: Counts, filters: Filters, walk: _Walk, place: int, threshold: float) -> bool:
    """Test the item at `place` against those before it, which reads no basket and rules most out."""
    criteria, item = filters.criteria, walk.path[place]
    extension, is_wanted, supports = walk.extensions[place, item], not criteria.needs_wanted, 1.0
    support = extension.support
    if place + 1 < criteria.min_length or support < max(LEAST_CUSTOMERS, criteria.min_support):
        return False
    expected = expected_with_rest(counts, walk.by_class[place], item)
    if excess_of(extension.utility, extension.largest, support, expected) < threshold:
        return False
    for member in walk.path[: place + 1]:
        is_wanted |= filters.wanted[member]
        supports *= counts.baskets[member]
    trials = min(walk.nodes[place].occurrences, counts.baskets[item])
    needed = evidence_needed(basket_lines(counts), place + 1, supports)
    return is_wanted and evidence_for(support, support, trials, expected) >= needed


@inline
def _qualifies(filters: Filters, own: Element) -> bool:
    criteria = filters.criteria
    if criteria.bonded and own.support < least(criteria.min_bond, own.holding_any):
        return False
    is_linked = own.customers >= LEAST_CUSTOMERS and own.evidence >= own.needed
    return bool(is_linked and own.excess > 0)
