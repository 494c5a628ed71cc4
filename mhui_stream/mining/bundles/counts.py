"""One window of an index: which transactions it has, and their counts by size class.

Class `h` has the transactions that sold from 2^h up to 2^(h+1) items. So class 0 has the single sales,
which count in a bond and a confidence, but are no baskets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Bools, Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed, unsigned
from mhui_stream.mining.bundles.index import NO_ITEM, Index
from mhui_stream.mining.structured import Elements, structured

OUTSIDE, OLDER, RECENT = range(3)

CLASS = structured(
    baskets=np.int64,
    recent=np.int64,  # those of them in the window's recent part
    lines=np.int64,
    pairs=np.int64,  # ordered pairs of lines within a basket
)


class Counts(NamedTuple):
    parts: NDArray[np.int8]
    """For each transaction, the part of the window that it is in."""
    size_classes: NDArray[np.int8]
    classes: Elements
    by_class: Codes
    """For each item and class, the transactions that sold it."""
    baskets: Ints
    """For each item, the baskets that hold it."""
    is_stale: Bools
    """For each item, whether a transaction with it has moved since its pairs were last measured."""


def count_window(index: Index, first: int, stop: int, recent_from: int = 0) -> Counts:
    """The counts of the transactions from `first` up to `stop`."""
    sizes, items = index.sizes, len(index.codes)
    size_classes = (np.frexp(sizes | 1)[1] - 1).astype(np.int8)
    classes = int(size_classes.max(initial=0)) + 1
    counts = Counts(
        np.zeros(len(sizes), np.int8),
        size_classes,
        np.zeros(classes, CLASS),
        np.zeros((items, classes), np.int32),
        np.zeros(items, np.int64),
        np.zeros(items, np.bool_),
    )
    move_window(index, counts, first, stop, recent_from)
    return counts


@lean_kernel
def move_window(index: Index, counts: Counts, first: int, stop: int, recent_from: int) -> None:
    """Count only what differs from the last window. Positions from `recent_from` on are recent."""
    for basket in range(len(counts.parts)):
        before, now = counts.parts[basket], OUTSIDE
        if first <= basket < stop:
            now = RECENT if index.positions[basket] >= recent_from else OLDER
        if now == before:
            continue
        counts.parts[basket] = now
        change, size_class = int(now != OUTSIDE) - int(before != OUTSIDE), counts.size_classes[basket]
        totals, size = counts.classes[size_class], signed(index.sizes[basket])
        totals.baskets += change
        totals.recent += int(now == RECENT) - int(before == RECENT)
        totals.lines += change * size
        totals.pairs += change * size * (size - 1)
        for line in range(unsigned(index.starts[basket]), unsigned(index.starts[basket + 1])):
            if index.items[line] != NO_ITEM:
                item = np.uint32(index.items[line])
                counts.by_class[item, np.uint8(size_class)] += change
                if size_class:
                    counts.baskets[item] += change
                    counts.is_stale[item] = True


@inline
def basket_lines(counts: Counts) -> int:
    lines = 0
    for totals in counts.classes[1:]:
        lines += totals.lines
    return lines
