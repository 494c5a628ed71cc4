"""DSM-FI (Li, Lee and Shan, 2004): frequent itemsets over a stream's whole history, approximately.

It is the WSFI paper's second baseline. It has no window and no weights, so it is no `mine.algorithm`.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.columns import select_lines
from mhui_stream.mining.classic.budget import Budget
from mhui_stream.mining.classic.prefix_tree import Paths, PrefixTree, ascending


class Frequent(NamedTuple):
    """Itemsets, and how many transactions are known to hold each."""

    starts: Ints
    items: Codes
    support: Ints


class DsmFi:
    """A forest with a tree for each item, of what follows that item in the transactions.

    An item's tree and nodes go when Lossy Counting drops the item. So after n transactions, no itemset's
    count is too high, and none is more than `error` × n too low.
    """

    def __init__(self, width: int, error: Fraction) -> None:
        self.error = error
        self.transactions = 0
        self.forest: dict[int, PrefixTree] = {}
        self._counts = np.zeros(width, np.int64)
        self._missed = np.zeros(width, np.int64)
        """For each item in the forest, the most transactions that it can have been in before it entered."""

    def add(self, starts: Ints, items: Codes) -> None:
        """Read a block of transactions, then prune."""
        items = ascending(starts, items)
        self._missed[self._counts == 0] = math.floor(self.error * self.transactions)
        block_counts = np.bincount(items, minlength=len(self._counts))
        self._counts += block_counts
        self.transactions += len(starts) - 1
        # Span 2n is what follows line n in its transaction; the odd spans are never read.
        spans = np.column_stack((np.arange(len(items)) + 1, np.repeat(starts[1:], np.diff(starts)))).ravel()
        by_item = np.split(np.argsort(items, kind="stable"), block_counts.cumsum())
        for item in np.flatnonzero(block_counts).tolist():
            suffix_starts, lines = select_lines(spans, 2 * by_item[item])
            tree = self.forest.get(item) or self.forest.setdefault(item, PrefixTree())
            tree.add(Paths(suffix_starts, items[lines], np.ones(len(by_item[item]), np.int64)))
        self._prune()

    def frequent(self, share: Fraction, budget: Budget) -> Frequent:
        """Every itemset in `share` of the transactions, and none in less than `share` - `error` of them."""
        least = max(1, math.ceil((share - self.error) * self.transactions))
        width = len(self._counts)
        needed, weights = np.full(width, least), np.ones(width, np.int64)
        singles = np.flatnonzero(self._counts >= least)
        lengths, items = [np.ones(len(singles), np.int64)], [singles.astype(np.int32)]
        supports, cells = [self._counts[singles]], 0
        for item in singles.tolist():
            patterns = self.forest[item].grow(needed, weights, 0.0, width, budget)
            lengths.append(np.diff(patterns.starts) + 1)
            items.append(np.insert(patterns.places, patterns.starts[:-1], item))
            supports.append(patterns.support)
            cells += len(items[-1])
            budget.check(cells=cells)
        starts = np.append(0, np.concatenate(lengths).cumsum())
        return Frequent(starts, np.concatenate(items), np.concatenate(supports))

    def _prune(self) -> None:
        allowed = math.floor(self.error * self.transactions)
        rare = (self._counts > 0) & (self._counts + self._missed <= allowed)
        self._counts[rare] = 0
        for item, tree in list(self.forest.items()):
            if rare[item]:
                del self.forest[item]
            elif tree.supports[rare[: len(tree.supports)]].any():
                starts, places, counts = tree.paths()
                stays = ~rare[places]
                self.forest[item] = PrefixTree()
                self.forest[item].add(Paths(np.append(0, stays.cumsum())[starts], places[stays], counts))
