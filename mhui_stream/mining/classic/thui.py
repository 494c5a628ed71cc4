"""THUI-Mine (Tseng, Chu and Liang, 2006; thesis 3.1): partition filtering, then scan reduction."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import kernel
from mhui_stream.job import Job
from mhui_stream.mining.classic.budget import Budget
from mhui_stream.mining.classic.levels import next_level, scan_last
from mhui_stream.mining.classic.method import gross_utilities
from mhui_stream.mining.classic.pairs import NO_KEYS, as_level, walk_pairs
from mhui_stream.mining.classic.two_scans import TwoScanMiner
from mhui_stream.mining.criteria import Threshold
from mhui_stream.mining.interface import Baskets, Items
from mhui_stream.mining.vertical import tid_lists
from mhui_stream.mining.window import part

_PARTITION_STEPS = 20_000  # the fixed cost of filtering a partition, however small
_ENTRY_STEPS = 8
_SLACK = Fraction(9, 10)  # after the threshold has sunk once, so that its next dip costs no new filtering
_ROUNDING = 1 - 1e-9  # errs towards keeping a pair


class Carried(NamedTuple):
    """The paper's TUP tables: an entry for each potential candidate pair and partition, in that order.

    A pair's `start` is its first entry's partition, and its cumulative TWU the sum of its entries.
    """

    keys: Ints
    partition: Ints
    """The number of the partition's first transaction."""
    twu: Ints


class ThuiMine(TwoScanMiner):
    """Carries a pair from one partition to the next while its TWU since its start meets their filter.

    The filter is the partitions' share of the threshold, by their gross utility under `min_share` and by
    their transactions otherwise. The shares add up to no more than the threshold, so no pair is missed.
    """

    def __init__(self, job: Job, details: bool) -> None:
        super().__init__(job, details)
        self.carried = Carried(NO_KEYS, NO_KEYS, NO_KEYS)
        self._step = job.window.step if job.window.kind == "count" else None
        self._bounds = [0]
        """Where the window's partitions start, and where the last one ends."""
        self._filtered_to = 0
        self._rate: Fraction | None = None
        """The filter for one transaction, or for one unit of gross utility."""

    def entered(self, baskets: Baskets, items: Items) -> None:
        first, stop = self._bounds[-1], self.window.passed + len(self.window)
        if self._step:  # a count window fills in one move, but leaves a slide at a time
            self._bounds.extend(range(first - first % self._step + self._step, stop, self._step))
        if stop > first:
            self._bounds.append(stop)

    def left(self, baskets: Baskets, items: Items) -> None:
        """Prune the oldest partitions (3.1.2, step 1)."""
        oldest = self.window.passed
        del self._bounds[: bisect_right(self._bounds, oldest) - 1]
        if self._bounds[0] < oldest or self._filtered_to < oldest:  # what is left of it was never filtered
            self._bounds[0] = oldest
            self._forget()
        stays = self.carried.partition >= oldest
        self.carried = Carried(*(column[stays] for column in self.carried))

    def first_scan(self, threshold: Threshold, width: int, budget: Budget) -> Iterator[Codes]:
        baskets, singles = self.window.baskets, self.window_items()
        yield singles
        self._filter_partitions(self.minimum(threshold, 2), budget)
        level = as_level(_distinct(self.carried.keys))
        level = self.well_supported(level, lambda pairs: scan_last([singles, pairs], baskets, width, budget))
        while True:  # scan reduction: longer candidates come from shorter ones, untested
            yield level
            level = next_level(level, budget)

    def _filter_partitions(self, minimum: int, budget: Budget) -> None:
        """The preprocessing procedure (3.1.1), and step 2 of the incremental one."""
        baskets, oldest = self.window.baskets, self.window.passed
        gross = gross_utilities(baskets)
        by_gross = bool(self.conditions.min_share)
        before = np.append(0, gross.cumsum()) if by_gross else np.arange(len(gross) + 1)
        rate = float(self._settle_rate(minimum, max(int(before[-1]), 1))) * _ROUNDING
        for end in self._bounds[bisect_left(self._bounds, self._filtered_to) + 1 :]:
            first, stop, carried = self._filtered_to - oldest, end - oldest, self.carried
            budget.check(_PARTITION_STEPS + _ENTRY_STEPS * len(carried.keys), cells=2 * len(carried.keys))
            partition, share = part(baskets, first, stop), int(rate * (before[stop] - before[first]))
            lists = tid_lists(partition)
            heads = np.arange(len(lists.codes))
            met = walk_pairs(lists, heads, partition, gross[first:stop], share, budget, also=carried.keys)
            order = np.argsort(met.keys)
            entries = Carried(met.keys[order], np.full(len(order), self._filtered_to), met.twu[order])
            self.carried = Carried(*_carry_over(carried, entries, before[: stop + 1], oldest, rate))
            self._filtered_to = end

    def _settle_rate(self, minimum: int, size: int) -> Fraction:
        """Keep the rate while it is safe and not far too low; with another, filter the window again."""
        safe = Fraction(minimum, size)
        if self._rate is None:
            # `minimum` was rounded up, and the next window's will be rounded by another amount.
            self._rate = Fraction(minimum - 1, size)
        elif self._rate > safe or self._rate + Fraction(1, size) < safe / 2:
            self._rate = safe * _SLACK
            self._forget()
        return self._rate

    def _forget(self) -> None:
        self.carried, self._filtered_to = Carried(NO_KEYS, NO_KEYS, NO_KEYS), self.window.passed


def _distinct(ascending: Ints) -> Ints:
    return ascending[np.diff(ascending, prepend=-1) > 0]


@kernel
def _carry_over(
    old: Carried, new: Carried, before: Ints, oldest: int, rate: float
) -> tuple[Ints, Ints, Ints]:
    """Merge a partition's entries in, and keep each pair from the earliest start at which it passes.

    The paper tries one start only. That is the same until a pair's first partition has been pruned; from
    then on a later start may pass when the first does not, and dropping the pair would lose it for good.
    """
    keys, partition, twu = np.empty((3, len(old.keys) + len(new.keys)), np.int64)
    in_old = in_new = end = 0
    while in_old < len(old.keys) or in_new < len(new.keys):
        is_old = in_new == len(new.keys) or (in_old < len(old.keys) and old.keys[in_old] <= new.keys[in_new])
        key = old.keys[in_old] if is_old else new.keys[in_new]
        start, total = in_old, 0
        while in_old < len(old.keys) and old.keys[in_old] == key:
            total += old.twu[in_old]
            in_old += 1
        is_new = in_new < len(new.keys) and new.keys[in_new] == key
        total += new.twu[in_new] if is_new else 0
        while start < in_old and total < rate * (before[-1] - before[old.partition[start] - oldest]):
            total -= old.twu[start]
            start += 1
        for entry in range(start, in_old):
            keys[end], partition[end], twu[end] = key, old.partition[entry], old.twu[entry]
            end += 1
        if is_new and (
            start < in_old or total >= rate * (before[-1] - before[new.partition[in_new] - oldest])
        ):
            keys[end], partition[end], twu[end] = key, new.partition[in_new], new.twu[in_new]
            end += 1
        in_new += is_new
    return keys[:end], partition[:end], twu[:end]
