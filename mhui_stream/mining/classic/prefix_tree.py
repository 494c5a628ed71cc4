"""An FP-tree whose paths can be added and removed, and pattern growth over it (Han, Pei and Yin, 2000).

The tree knows an item by its place in the order of the paths, from the root down.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.digests import scramble
from mhui_stream.mining.bits import signed
from mhui_stream.mining.classic.budget import MAX_CELLS, NO_ROOM, Budget

_NONE = -1
_CLIMB_STEPS = 2  # a step up the tree jumps in memory, so it costs more than one along a list
_DESCENT_STEPS = 6


class Nodes(NamedTuple):
    """The tree, whose root is node 0, and after it the conditional trees of a search in progress."""

    size: Ints
    place: Codes
    parent: Codes
    support: Ints
    link: Codes
    """The next node with the same item."""
    buckets: Codes
    """A hash table that finds a node from its parent and item."""
    chain: Codes
    """The next older node in the same bucket."""


class Paths(NamedTuple):
    """Lists of ascending places, and how many transactions each one stands for."""

    starts: Ints
    places: Codes
    counts: Ints


class Patterns(NamedTuple):
    """What pattern growth found."""

    starts: Ints
    places: Codes
    support: Ints
    candidates: Ints
    """How many itemsets of one, two and more items it met."""


class _Header(NamedTuple):
    """An item of a header table, which has yet to be mined."""

    place: int
    support: int
    head: int
    depth: int
    """The length of the itemset that it extends."""
    size: int
    """Where its tree ends among the nodes."""


class PrefixTree:
    """Transactions that begin alike share nodes; the header table links the nodes of each item."""

    def __init__(self) -> None:
        self.nodes = _empty_nodes(16)
        self.heads = np.empty(0, np.int32)
        self.supports = np.empty(0, np.int64)

    def __len__(self) -> int:
        return int(self.nodes.size[0])

    def add(self, paths: Paths) -> None:
        """Count the paths in; a negative count takes one out, and leaves its nodes for later use."""
        if (new := int(paths.places.max(initial=-1)) + 1 - len(self.heads)) > 0:
            self.heads = np.append(self.heads, np.full(new, _NONE, np.int32))
            self.supports = np.append(self.supports, np.zeros(new, np.int64))
        done = 0
        while (done := _add(self.nodes, self.heads, self.supports, paths, done)) < len(paths.counts):
            self._enlarge()

    def paths(self) -> Paths:
        """The distinct transactions that the tree holds."""
        return Paths(*_paths(self.nodes))

    def grow(self, needed: Ints, weights: Ints, threshold: float, longest: int, budget: Budget) -> Patterns:
        """The itemsets whose support × mean weight reaches `threshold`.

        The search visits those whose support reaches the `needed` of each of their items.
        """
        steps = int(budget.steps[0])
        while True:
            found = _grow(
                self.nodes, self.heads, self.supports, needed, weights, threshold, longest, budget.steps
            )
            budget.check()
            if found[0]:
                return Patterns(*found[1:])
            budget.check(cells=2 * (len(self.nodes.place) - 2 * len(self)))
            budget.steps[0] = steps  # so that the answer does not depend on the room there happened to be
            self._enlarge()

    def _enlarge(self) -> None:
        old, self.nodes = self.nodes, _empty_nodes(2 * len(self.nodes.place))
        for column in ("size", "place", "parent", "support", "link"):
            values = getattr(old, column)
            getattr(self.nodes, column)[: len(values)] = values
        _rehash(self.nodes)


def ascending(starts: Ints, places: Codes) -> Codes:
    """Sort each transaction's places, so that it is a path."""
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.sort(owners << 32 | places).astype(np.int32)


def _empty_nodes(capacity: int) -> Nodes:
    place, parent, link, buckets, chain = (np.full(capacity, _NONE, np.int32) for _ in range(5))
    return Nodes(np.ones(1, np.int64), place, parent, np.zeros(capacity, np.int64), link, buckets, chain)


@inline
def _bucket(nodes: Nodes, parent: int, place: int) -> int:
    return int(np.int64(scramble(np.uint64((parent << 32) + place))) & (len(nodes.buckets) - 1))


@inline
def _new_node(nodes: Nodes, parent: int, place: int) -> int:
    node: int = nodes.size[0]
    nodes.size[0] += 1
    bucket = _bucket(nodes, parent, place)
    nodes.place[node], nodes.parent[node], nodes.support[node] = place, parent, 0
    nodes.chain[node], nodes.buckets[bucket] = nodes.buckets[bucket], node
    return node


@inline
def _descend(nodes: Nodes, heads: Codes, parent: int, place: int, count: int) -> int:
    """Add `count` to the child of `parent` for this item, which is made and linked if there is none."""
    node: int = nodes.buckets[_bucket(nodes, parent, place)]
    while node != _NONE and (nodes.parent[node] != parent or nodes.place[node] != place):
        node = nodes.chain[node]
    if node == _NONE:
        node = _new_node(nodes, parent, place)
        nodes.link[node], heads[place] = heads[place], node
    nodes.support[node] += count
    return node


@inline
def _release(nodes: Nodes, size: int) -> None:
    """Drop the nodes from `size` on. Newest first, each is then at the front of its bucket."""
    for node in range(nodes.size[0] - 1, size - 1, -1):
        nodes.buckets[_bucket(nodes, nodes.parent[node], nodes.place[node])] = nodes.chain[node]
    nodes.size[0] = size


@lean_kernel
def _rehash(nodes: Nodes) -> None:
    for node in range(1, nodes.size[0]):
        bucket = _bucket(nodes, nodes.parent[node], nodes.place[node])
        nodes.chain[node], nodes.buckets[bucket] = nodes.buckets[bucket], node


@lean_kernel
def _add(nodes: Nodes, heads: Codes, supports: Ints, paths: Paths, first: int) -> int:
    """Add the paths from `first` on, and return the first for which there was no room."""
    for path in range(first, len(paths.counts)):
        if nodes.size[0] + paths.starts[path + 1] - paths.starts[path] > len(nodes.place):
            return path
        node = 0
        for line in range(paths.starts[path], paths.starts[path + 1]):
            node = _descend(nodes, heads, node, paths.places[line], paths.counts[path])
            supports[paths.places[line]] += paths.counts[path]
    return len(paths.counts)


@kernel
def _paths(nodes: Nodes) -> tuple[Ints, Codes, Ints]:
    ending = nodes.support[: nodes.size[0]].copy()
    depth = np.zeros(len(ending), np.int64)
    for node in range(1, len(ending)):
        ending[nodes.parent[node]] -= nodes.support[node]
        depth[node] = depth[nodes.parent[node]] + 1
    ends = np.nonzero(ending > 0)[0]
    starts = np.zeros(len(ends) + 1, np.int64)
    for path in range(len(ends)):
        starts[path + 1] = starts[path] + depth[ends[path]]
    places = np.empty(starts[-1], np.int32)
    for path in range(len(ends)):
        node = ends[path]
        for line in range(starts[path + 1] - 1, starts[path] - 1, -1):
            places[line], node = nodes.place[node], nodes.parent[node]
    return starts, places, ending[ends]


@inline
def _count_prefixes(nodes: Nodes, head: int, counts: Ints, met: Codes, steps: Ints) -> int:
    """Count the items above one item's nodes, its conditional pattern base, and list them in `met`."""
    total = 0
    while head != _NONE and steps[0] >= 0:
        node = nodes.parent[head]
        while nodes.support[head] and nodes.place[node] != _NONE:
            if counts[nodes.place[node]] == 0:
                met[total] = nodes.place[node]
                total += 1
            counts[nodes.place[node]] += nodes.support[head]
            node = nodes.parent[node]
            steps[0] -= 2 * _CLIMB_STEPS  # building the conditional tree climbs here again
        head = nodes.link[head]
    return total


@inline
def _condition(nodes: Nodes, head: int, counts: Ints, heads: Codes, path: Codes, steps: Ints) -> bool:
    """Build one item's conditional tree from the items that kept a count; False if there is no room."""
    if nodes.size[0] == len(nodes.place):
        return False
    root = _new_node(nodes, _NONE - nodes.size[0], _NONE)  # a parent of its own, so roots spread over buckets
    while head != _NONE:
        length, node = 0, nodes.parent[head]
        while nodes.support[head] and nodes.place[node] != _NONE:
            if counts[nodes.place[node]]:
                path[length] = nodes.place[node]
                length += 1
            node = nodes.parent[node]
        if nodes.size[0] + length > len(nodes.place):
            return False
        below = root
        for at in range(length - 1, -1, -1):
            below = _descend(nodes, heads, below, path[at], nodes.support[head])
        steps[0] -= _DESCENT_STEPS * length
        head = nodes.link[head]
    return True


@kernel
def _grow(
    nodes: Nodes,
    heads: Codes,
    supports: Ints,
    needed: Ints,
    weights: Ints,
    threshold: float,
    longest: int,
    steps: Ints,
) -> tuple[bool, Ints, Codes, Ints, Ints]:
    """Pattern growth, depth first. The first value is False if the nodes ran out of room."""
    width, own_size = len(heads), nodes.size[0]
    pending = [
        _Header(item, supports[item], signed(heads[item]), signed(0), own_size)
        for item in range(width)
        if supports[item] >= needed[item]
    ]
    itemset, met, path = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(width, np.int32)
    counts, new_heads = np.zeros(width, np.int64), np.empty(width, np.int32)
    starts, places, found_supports = np.zeros(16, np.int64), np.empty(width, np.int32), np.empty(16, np.int64)
    candidates, found, has_room = np.zeros(3, np.int64), 0, True
    while pending and has_room and steps[0] >= 0:
        place, support, head, depth, size = pending.pop()
        _release(nodes, size)
        itemset[depth] = place
        candidates[min(depth, 2)] += 1
        steps[0] -= _DESCENT_STEPS + depth
        weight, need = 0.0, 0
        for member in itemset[: depth + 1]:
            weight, need = weight + weights[member], max(need, needed[member])
        if support * weight >= threshold * (depth + 1):
            if found + 1 == len(starts):
                starts = np.concatenate((starts, starts))
                found_supports = np.concatenate((found_supports, found_supports))
            if starts[found] + depth >= len(places):
                places = np.concatenate((places, places))
            for at in range(depth + 1):
                places[starts[found] + at] = itemset[at]
            starts[found + 1], found_supports[found] = starts[found] + depth + 1, support
            found += 1
            if starts[found] > MAX_CELLS and depth:
                steps[0] = NO_ROOM
        if depth + 1 == longest:
            continue
        extensions = 0
        for at in range(_count_prefixes(nodes, head, counts, met, steps)):
            if counts[met[at]] >= max(need, needed[met[at]]):
                met[extensions], new_heads[met[at]] = met[at], _NONE
                extensions += 1
            else:
                counts[met[at]] = 0
        if extensions and steps[0] >= 0:
            has_room = _condition(nodes, head, counts, new_heads, path, steps)
            for at in range(extensions if has_room else 0):
                item = signed(met[at])
                pending.append(_Header(item, counts[item], signed(new_heads[item]), depth + 1, nodes.size[0]))
                counts[item] = 0
    _release(nodes, own_size)
    return has_room, starts[: found + 1], places[: starts[found]], found_supports[:found], candidates
