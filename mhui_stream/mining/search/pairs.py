"""A table of pairs, which shows in one pass over sparse baskets that most items lead to nothing longer."""

from math import isqrt

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.search.workspace import Projection

_MOST_ITEMS = 1024
_FEW_LINES = 10_000

_RARELY = 12
"""The projection pays if the threshold is this many times the mean pair's bound."""


def bound_by_pairs(projection: Projection, least_bound: int, spare: Ints) -> None:
    """Lower the `longer` bounds of the root's last branches, if that is likely to rule many of them out."""
    lines = len(projection.items)
    if lines < _FEW_LINES:
        return
    count = min(len(projection.branches), _MOST_ITEMS, isqrt(8 * lines))
    branches = projection.branches[-count:]
    mean_length = branches["support"].sum() / len(projection.rows)
    if branches["longer"].sum(dtype=float) * mean_length / count**2 * _RARELY < least_bound:
        _lower_bounds(projection, count, np.zeros(count * (count - 1) // 2 + 1, np.int64), spare)


@lean_kernel
def _lower_bounds(projection: Projection, count: int, pairs: Ints, remaining: Ints) -> None:
    """A longer itemset has a second item, and gains at most its first item and all from the second on.

    Items are counted back from the last, so that item `n` has `n` possible second items.
    """
    last = len(projection.branches) - 1
    for index in range(len(projection.rows)):
        start, stop, gains = signed(projection.rows[index].start), signed(projection.rows[index].stop), 0
        for step in range(stop - start):
            line = np.uint64(stop - 1 - step)
            item, gain = last - projection.items[line], max(projection.utilities[line], 0)
            if item >= count:
                break
            base = item * (item - 1) // 2 + last
            for later in range(step):
                pairs[np.uint64(base - projection.items[np.uint64(stop - 1 - later)])] += (
                    gain + remaining[later]
                )
            remaining[step] = gains = gains + gain
    for item in range(count):
        highest = 0
        for second in range(item):
            highest = max(highest, pairs[np.uint64(item * (item - 1) // 2 + second)])
        branch = projection.branches[last - item]
        branch.longer = min(branch.longer, highest)
