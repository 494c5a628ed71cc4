"""Level-wise candidates, and the scan of a window that counts them.

A level is a table of equally long itemsets: a row each, the codes ascending, the rows in lexicographic order.
"""

from collections.abc import Sequence

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.mining.bits import unsigned
from mhui_stream.mining.classic.budget import MAX_CELLS, NO_ROOM, Budget
from mhui_stream.mining.interface import Baskets
from mhui_stream.mining.sorting import find
from mhui_stream.mining.structured import Elements, structured

_SEARCH_STEPS = 8  # about what a binary search costs


_SUMS = structured(
    utility=np.int64,
    twu=np.int64,  # transaction-weighted utilization: the gross utility of the transactions that hold it
    support=np.int64,
)


def next_level(level: Codes, budget: Budget) -> Codes:
    """Apriori's candidates: the itemsets one item longer, all of whose subsets are in `level`."""
    candidates = _join_and_prune(level, budget.steps)
    budget.check()
    return candidates


def scan(levels: Sequence[Codes], baskets: Baskets, width: int, budget: Budget) -> Elements:
    """Count the itemsets of `levels`, in their order. They start at length 1 and hold all their prefixes.

    `width` is above every item code.
    """
    ends = np.cumsum([len(level) for level in levels])
    first_child = np.full(ends[-1] + 1, ends[-1])
    for parents, children, end in zip(levels, levels[1:], ends, strict=False):
        _link(parents, children, end, first_child[end - len(parents) : end])
    last_items = np.concatenate([level[:, -1] for level in levels])
    roots = np.full(width, -1)
    roots[levels[0][:, 0]] = np.arange(ends[0])
    totals = np.zeros(len(last_items), _SUMS)
    _scan(roots, last_items, first_child, baskets, totals, budget.steps)
    budget.check()
    return totals


def scan_last(levels: Sequence[Codes], baskets: Baskets, width: int, budget: Budget) -> tuple[Ints, Ints]:
    """The TWU and the support of the last level's itemsets."""
    totals = scan(levels, baskets, width, budget)[sum(map(len, levels[:-1])) :]
    return totals["twu"], totals["support"]


@inline
def shared_length(left: Codes, row: int, right: Codes, other: int) -> int:
    """How many items two rows begin with in common. `right` is no narrower than `left`."""
    length = 0
    while length < left.shape[1] and left[row, length] == right[other, length]:
        length += 1
    return length


@inline
def _is_before(level: Codes, row: int, itemset: Codes) -> bool:
    column = shared_length(level, row, itemset, 0)
    return bool(column < level.shape[1] and level[row, column] < itemset[0, column])


@inline
def _place_of(level: Codes, itemset: Codes, low: int) -> int:
    """The first row from `low` on that is not before the itemset. It is quick to find one near `low`."""
    high, stride = low, 1
    while high < len(level) and _is_before(level, high, itemset):
        low, high, stride = high + 1, min(high + stride, len(level)), 4 * stride
    while low < high:
        middle = (low + high) // 2
        if _is_before(level, middle, itemset):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _join_and_prune(level: Codes, steps: Ints) -> Codes:
    length = level.shape[1]
    cells, used = np.empty(4 * (length + 1), np.int32), 0
    subset = np.empty((1, length), np.int32)
    places = np.empty(length, np.int64)  # a row's candidates ascend, and so does each of their subsets
    for row in range(len(level)):
        places[:] = other = row + 1
        while other < len(level) and shared_length(level, row, level, other) >= length - 1 and steps[0] >= 0:
            if used + length >= len(cells):
                cells = np.concatenate((cells, cells))
            for column in range(length):
                cells[used + column] = level[row, column]
            cells[used + length] = level[other, length - 1]
            viable = True
            for dropped in range(length - 1):  # dropping either of the last two gives a row that was joined
                for column in range(length):
                    subset[0, column] = cells[used + column + (column >= dropped)]
                steps[0] -= _SEARCH_STEPS * length
                places[dropped] = place = _place_of(level, subset, places[dropped])
                if place == len(level) or shared_length(level, place, subset, 0) < length:
                    viable = False
                    break
            used += viable * (length + 1)
            steps[0] = NO_ROOM if used > MAX_CELLS else steps[0] - length
            other += 1
    return cells[:used].copy().reshape(-1, length + 1)


@lean_kernel
def _link(parents: Codes, children: Codes, first: int, first_child: Ints) -> None:
    """Make a prefix tree of two levels: note where each parent's children begin, counting from `first`."""
    child = 0
    for parent in range(len(parents)):
        first_child[parent] = first + child
        while child < len(children) and shared_length(parents, parent, children, child) == parents.shape[1]:
            child += 1


@kernel
def _scan(
    roots: Ints, last_items: Codes, first_child: Ints, baskets: Baskets, totals: Elements, steps: Ints
) -> None:
    """Walk, for each basket, the part of the candidates' prefix tree that it holds."""
    starts, items, utilities = baskets
    line_of = np.full(len(roots), -1)
    nodes, amounts = np.empty((2, len(last_items) + 1), np.int64)  # a stack, with the parents' utilities
    for basket in range(len(starts) - 1):
        first, stop = starts[basket], starts[basket + 1]
        waiting = gross = 0
        for line in range(first, stop):
            item = unsigned(items[unsigned(line)])
            line_of[item] = line
            gross += max(utilities[unsigned(line)], 0)
            nodes[unsigned(waiting)], amounts[unsigned(waiting)] = roots[item], 0
            waiting += roots[item] >= 0
        while waiting:
            waiting -= 1
            node = unsigned(nodes[waiting])
            utility = amounts[waiting] + utilities[unsigned(line_of[unsigned(last_items[node])])]
            totals[node].utility += utility
            totals[node].twu += gross
            totals[node].support += 1
            low, high = first_child[node], first_child[node + unsigned(1)]
            # Look the children up in the basket, or the basket up in the children: whichever is less work.
            steps[0] -= min(high - low, _SEARCH_STEPS * (stop - first)) * 2
            if high - low < _SEARCH_STEPS * (stop - first):
                for child in range(low, high):
                    nodes[unsigned(waiting)], amounts[unsigned(waiting)] = child, utility
                    waiting += line_of[unsigned(last_items[unsigned(child)])] >= first
            else:
                for line in range(first, stop):
                    child = find(last_items, low, high, items[line])
                    nodes[waiting], amounts[waiting] = child, utility
                    waiting += child >= 0
        if steps[0] < 0:
            break
