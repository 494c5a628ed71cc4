"""Maximal itemsets. A frequent itemset's subsets need not be frequent, so one more item is no test."""

import numpy as np

from mhui_stream.arrays import Bools, Ints
from mhui_stream.compiled import kernel
from mhui_stream.mining.classic.budget import Budget
from mhui_stream.mining.ordering import Candidates, take


def maximal(found: Candidates, rows: Ints, budget: Budget) -> Ints:
    """Those of `rows` whose itemset is inside no other's."""
    rows = rows[np.argsort(-np.diff(found.starts)[rows], kind="stable")]
    is_maximal = _sift(take(found, rows), int(found.items.max(initial=0)) + 1, budget.steps)
    budget.check()
    return rows[is_maximal]


@kernel
def _sift(longest_first: Candidates, width: int, steps: Ints) -> Bools:
    """Try each itemset against the maximal ones so far that hold its rarest item."""
    starts, items, _, _ = longest_first
    is_maximal = np.zeros(len(starts) - 1, np.bool_)
    holders, newest, member_of = np.zeros(width, np.int64), np.full(width, -1), np.full(width, -1)
    older, owner = np.empty(len(items), np.int64), np.empty(len(items), np.int64)  # a list for each item
    for row in range(len(is_maximal)):
        rarest = items[starts[row]]
        for item in items[starts[row] : starts[row + 1]]:
            member_of[item] = row
            if holders[item] < holders[rarest]:
                rarest = item
        line, shared = newest[rarest], 0
        while line >= 0 and shared < starts[row + 1] - starts[row]:
            shared = 0
            for item in items[starts[owner[line]] : starts[owner[line] + 1]]:
                shared += member_of[item] == row
                steps[0] -= 2
            line = older[line]
        if steps[0] < 0:
            break
        if shared < starts[row + 1] - starts[row]:
            is_maximal[row] = True
            for line in range(starts[row], starts[row + 1]):
                older[line], owner[line], newest[items[line]] = newest[items[line]], row, line
                holders[items[line]] += 1
    return is_maximal
