"""The IBM Quest generator of market baskets (Agrawal and Srikant, 1994), with prices, weights and times."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats, Ints, Words
from mhui_stream.batch import EARLIEST_TIME, LATEST_TIME
from mhui_stream.compiled import inline, kernel
from mhui_stream.digests import scramble
from mhui_stream.errors import JobError

FIRST_TIME = 1_704_067_200_000  # 2024-01-01, UTC
LONGEST = 1000
"""The most items that a basket or a pattern may average."""
LARGEST_SHOP = 1_000_000
"""The most items, and the most patterns."""

_NAME = re.compile(r"T(\d+(?:\.\d+)?)\.?I(\d+(?:\.\d+)?)\.?D(\d+[KM]?)(?:\.?N(\d+[KM]?))?", re.IGNORECASE)
_SHARED = 0.25  # the mean part of a pattern that comes from the one before it
_KEEP_MEAN, _KEEP_VARIANCE = 0.75, 0.1
_PATIENCE = 100  # patterns in a row that add nothing, after which a basket stays short


class QuestSales(NamedTuple):
    """Consecutive transactions. Each one's items are distinct, ascending and index `Quest.names`."""

    first: int
    """The number, from 0, of the first of them."""
    starts: Ints
    items: Codes
    quantities: Ints
    times: Ints


class _Patterns(NamedTuple):
    """The itemsets that shoppers tend to buy together."""

    starts: Ints
    items: Codes
    cumulative_chance: Floats
    keep: Floats
    """A pattern loses one item after another until a draw falls under this."""


@dataclass(frozen=True)
class Quest:
    """A seeded stream. It does not depend on the batch size, and a shorter one is a prefix of a longer."""

    basket_length: float = 10
    """T, the mean number of items in a transaction."""
    pattern_length: float = 4
    """I, the mean number of items in a pattern."""
    transactions: int = 100_000
    """D."""
    items: int = 1000
    """N."""
    patterns: int = 2000
    """L."""
    seed: int = 1
    start: int = FIRST_TIME
    rate: float = 1
    """Transactions in a second of event time. They are evenly spaced."""

    def __post_init__(self) -> None:
        if not (1 <= self.items <= LARGEST_SHOP and 1 <= self.patterns <= LARGEST_SHOP):
            raise JobError(f"N and the number of patterns must be from 1 to {LARGEST_SHOP:,}")
        longest = min(LONGEST, self.items)
        if not (1 <= self.basket_length <= longest and 1 <= self.pattern_length <= longest):
            raise JobError(f"T and I must be from 1 to {longest:,}")
        if self.seed < 0 or not self.rate > 0:
            raise JobError("the seed cannot be negative, and the rate must be more than zero")
        if not EARLIEST_TIME <= self.start < LATEST_TIME - self.transactions * 1000 / self.rate:
            raise JobError("the times would not stay between 1900 and 2200; change the start or the rate")

    @classmethod
    def named(
        cls, name: str, *, seed: int = 1, patterns: int = 2000, start: int = FIRST_TIME, rate: float = 1
    ) -> "Quest":
        """The stream that the literature calls `T10I6D100K`, or `T10I6D100KN500` with 500 items."""
        match = _NAME.fullmatch(name)
        if not match:
            raise JobError(f"{name} is not a name such as T10I6D100K, or T10I6D1MN5000 for 5,000 items")
        size, items = _count(match[3]), _count(match[4] or "1000")
        return cls(float(match[1]), float(match[2]), size, items, patterns, seed, start, rate)

    @cached_property
    def names(self) -> list[str]:
        """Whole numbers from 1, since some of SPMF's miners skip item 0."""
        return [str(number) for number in range(1, self.items + 1)]

    @cached_property
    def prices(self) -> Ints:
        """Each item's price: log-normal, whole and from 1 to 1,000."""
        return self._random("prices").lognormal(4, 1, self.items).round().clip(1, 1000).astype(np.int64)

    @cached_property
    def weights(self) -> Floats:
        """Each item's weight: uniform from 0.2 to 0.8, in hundredths."""
        return self._random("weights").integers(20, 81, self.items) / 100

    def sales(self, size: int = 50_000) -> Iterator[QuestSales]:
        """The stream, `size` transactions at a time, with quantities of 1 to 5."""
        patterns = self._patterns()
        lengths, quantities = self._random("lengths"), self._random("quantities")
        dice = self._random("baskets").integers(0, 2**63, 1, np.uint64)
        put_off = np.array([-1])
        for first in range(0, self.transactions, size):
            numbers = np.arange(first, min(first + size, self.transactions))
            wanted = lengths.poisson(self.basket_length - 1, len(numbers)) + 1
            starts, items = _fill_baskets(patterns, wanted, self.items, dice, put_off)
            times = self.start + (numbers * 1000 / self.rate).astype(np.int64)
            yield QuestSales(
                first, starts, items, (quantities.random(len(items)) * 5 + 1).astype(np.int64), times
            )

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    def _patterns(self) -> _Patterns:
        random = self._random("patterns")
        popularity = _cumulative(random.exponential(size=self.items))
        lengths = np.minimum(random.poisson(self.pattern_length - 1, self.patterns) + 1, self.items)
        shared = (lengths * random.exponential(_SHARED, self.patterns)).round().astype(np.int64)
        starts = np.concatenate(([0], lengths.cumsum()))
        items = _fill_patterns(starts, shared, popularity, random.integers(0, 2**63, 1, np.uint64))
        keep = random.normal(_KEEP_MEAN, _KEEP_VARIANCE**0.5, self.patterns)
        return _Patterns(starts, items, _cumulative(random.exponential(size=self.patterns)), keep)


def _count(text: str) -> int:
    return int(text.upper().replace("K", "000").replace("M", "000000"))


def _cumulative(weights: Floats) -> Floats:
    sums: Floats = weights.cumsum()
    sums /= sums[-1]
    return sums


@inline
def _uniform(dice: Words) -> float:
    """The next number of a SplitMix64 sequence, in [0, 1)."""
    dice[0] += np.uint64(0x9E3779B97F4A7C15)
    return float(scramble(dice[0]) >> np.uint64(11)) * 2.0**-53


@inline
def _pick(cumulative_chance: Floats, dice: Words) -> int:
    return int(np.searchsorted(cumulative_chance, _uniform(dice), side="right"))


@kernel
def _fill_patterns(starts: Ints, shared: Ints, popularity: Floats, dice: Words) -> Codes:
    """Give each pattern up to `shared` items of the one before it, and the rest by popularity."""
    items = np.empty(starts[-1], np.int32)
    holder = np.full(len(popularity), -1)
    for pattern in range(len(shared)):
        before = starts[max(pattern - 1, 0)]
        available = starts[pattern] - before
        for line in range(starts[pattern], starts[pattern + 1]):
            if line - starts[pattern] < min(shared[pattern], available):
                item = items[before + int(_uniform(dice) * available)]
                while holder[item] == pattern:
                    item = items[before + int(_uniform(dice) * available)]
            else:
                item = _pick(popularity, dice)
                while holder[item] == pattern:
                    item = (item + 1) % len(popularity)
            items[line], holder[item] = item, pattern
    return items


@kernel
def _fill_baskets(
    patterns: _Patterns, wanted: Ints, item_count: int, dice: Words, put_off: Ints
) -> tuple[Ints, Codes]:
    """Add worn-down patterns to each basket until it has its wanted length.

    A pattern that does not fit goes in anyway half of the time, and otherwise starts the next basket.
    """
    starts = np.zeros(len(wanted) + 1, np.int64)
    items = np.empty(item_count, np.int32)
    holder = np.full(item_count, -1)
    end = 0
    for basket in range(len(wanted)):
        if end + item_count > len(items):
            items = np.concatenate((items, items))
        start, idle = end, 0
        while end - start < wanted[basket] and (idle < _PATIENCE or end == start):
            pattern = put_off[0] if put_off[0] >= 0 else _pick(patterns.cumulative_chance, dice)
            put_off[0] = -1
            first, stop = patterns.starts[pattern], patterns.starts[pattern + 1]
            kept = stop - first
            while kept > 0 and idle < _PATIENCE and _uniform(dice) > patterns.keep[pattern]:
                kept -= 1
            if end > start and end - start + kept > wanted[basket] and _uniform(dice) < 0.5:
                put_off[0] = pattern
                break
            idle += 1
            for line in range(first, stop):
                if _uniform(dice) * (stop - line) < kept:  # a fair choice of `kept` of the items
                    kept -= 1
                    item = patterns.items[line]
                    if holder[item] != basket:
                        holder[item], idle = basket, 0
                        at = end
                        while at > start and items[at - 1] > item:
                            items[at] = items[at - 1]
                            at -= 1
                        items[at] = item
                        end += 1
        starts[basket + 1] = end
    return starts, items[:end].copy()
