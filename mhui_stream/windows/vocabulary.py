"""Item names and their codes."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import compress, repeat

import numpy as np

from mhui_stream.arrays import Bools, Codes, Words
from mhui_stream.digests import digests_of
from mhui_stream.job import Job
from mhui_stream.mining.interface import Items


class Vocabulary:
    """Gives each item a code, and keeps by code what mining needs to know of it.

    `names` only grows, so that results can share it; `keeping` makes a smaller vocabulary instead.
    """

    def __init__(self, job: Job, weights: Mapping[str, int] | None) -> None:
        self._job = job
        self._weight_of = weights or {}
        self._codes: dict[str, int] = {}
        self._by_name = np.empty(0, np.int32)
        self._items = Items(np.empty(0, np.int32), np.empty(0, np.bool_))
        self._digests = np.empty((0, 2), np.uint64)
        self.names: list[str] = []
        self.excluded = np.empty(0, np.bool_)
        self.weights = np.empty(0, np.int64)
        """Empty unless the measure is weighted support."""
        self.scratch = np.empty(0, np.int64)
        """A cell for each code, for a kernel's own use."""

    def codes(self, names: Sequence[str]) -> Codes:
        """The code of each of some distinct names, new or not."""
        codes = np.fromiter(map(self._codes.get, names, repeat(-1)), np.int32, len(names))
        unknown = codes < 0
        if unknown.any():
            codes[unknown] = self._add(list(compress(names, unknown.tolist())))
        return codes

    def keeping(self, used: Bools) -> tuple["Vocabulary", Codes]:
        """A vocabulary of the `used` items alone, and each old code's new one."""
        smaller = Vocabulary(self._job, self._weight_of)
        smaller.codes(list(compress(self.names, used.tolist())))
        return smaller, (np.cumsum(used) - 1).astype(np.int32)

    @property
    def digests(self) -> Words:
        """A digest of each name, which unlike its code is the same in every process."""
        if len(self._digests) < len(self.names):
            self._digests = np.concatenate((self._digests, digests_of(self.names[len(self._digests) :])))
        return self._digests

    @property
    def items(self) -> Items:
        """The vocabulary as miners see it."""
        known, total = len(self._by_name), len(self.names)
        if known < total:
            name_of = self.names.__getitem__
            new = sorted(range(known, total), key=name_of)
            order = self._by_name.data
            places = [bisect_left(order, name_of(code), key=name_of) for code in new] if known else 0
            self._by_name = np.insert(self._by_name, places, new)
            rank = np.empty(total, np.int32)
            rank[self._by_name] = np.arange(total)
            self._items = Items(rank, self._among(self._job.mine.include))
        return self._items

    def _add(self, names: list[str]) -> range:
        codes = range(len(self.names), len(self.names) + len(names))
        self._codes.update(zip(names, codes, strict=True))
        self.names += names
        self.excluded = self._among(self._job.mine.exclude)
        if len(self.scratch) < codes.stop:
            self.scratch = np.zeros(2 * codes.stop, np.int64)
        if self._job.mine.measure == "weighted_support":
            weights = map(self._weight_of.get, names, repeat(10**self._job.input.decimals))
            self.weights = np.concatenate((self.weights, np.fromiter(weights, np.int64, len(names))))
        return codes

    def _among(self, items: Sequence[str | int]) -> Bools:
        flags = np.zeros(len(self.names), np.bool_)
        flags[[self._codes[name] for name in map(str, items) if name in self._codes]] = True
        return flags
