"""Item names and their codes."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import compress, repeat
from typing import NamedTuple, Protocol

import numpy as np

from mhui_stream.arrays import Bools, Codes, Words
from mhui_stream.digests import digests_of
from mhui_stream.job import Job
from mhui_stream.mining.interface import Items


class ItemFacts(Protocol):
    """What is known of the items apart from their sales, as a catalog has it."""

    @property
    def weights(self) -> Mapping[str, int] | None: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def categories(self) -> Mapping[str, str]: ...


class _NoFacts(NamedTuple):
    weights: None = None
    labels: Mapping[str, str] = {}
    categories: Mapping[str, str] = {}


class Vocabulary:
    """Gives each item a code, and keeps by code what mining needs to know of it.

    `names` only grows, so that results can share it; `keeping` makes a smaller vocabulary instead.
    """

    def __init__(self, job: Job, facts: ItemFacts | None) -> None:
        self._job = job
        self.facts: ItemFacts = facts or _NoFacts()
        self.labels: dict[str, str] = {}
        """What the latest sales call some of the items."""
        self._codes: dict[str, int] = {}
        self._by_name = np.empty(0, np.int32)
        self._items = Items(np.empty(0, np.int32), np.empty(0, np.bool_))
        self._digests = np.empty((0, 2), np.uint64)
        self.names: list[str] = []
        self.excluded = np.empty(0, np.bool_)
        self.weights = np.empty(0, np.int64)
        """Empty unless the measure is weighted support."""

    @property
    def has_labels(self) -> bool:
        return bool(self.facts.labels or self.labels)

    def label(self, name: str) -> str | None:
        """What people call an item. The catalog's word wins."""
        if self._is_namesake(name):
            return None
        return self.facts.labels.get(name) or self.labels.get(name)

    def codes(self, names: Sequence[str]) -> Codes:
        """The code of each of some distinct names, new or not."""
        codes = np.fromiter(map(self._codes.get, names, repeat(-1)), np.int32, len(names))
        unknown = codes < 0
        if unknown.any():
            codes[unknown] = self._add(list(compress(names, unknown.tolist())))
        return codes

    def keeping(self, used: Bools) -> tuple["Vocabulary", Codes]:
        """A vocabulary of the `used` items alone, and each old code's new one."""
        smaller = Vocabulary(self._job, self.facts)
        smaller.codes(list(compress(self.names, used.tolist())))
        smaller.labels = {name: label for name, label in self.labels.items() if name in smaller._codes}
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
        if len(self._by_name) < len(self.names):
            category = self._categories()
            known, total = len(self._by_name), len(self.names)
            name_of = self.names.__getitem__
            new = sorted(range(known, total), key=name_of)
            order = self._by_name.data
            places = [bisect_left(order, name_of(code), key=name_of) for code in new] if known else 0
            self._by_name = np.insert(self._by_name, places, new)
            rank = np.empty(total, np.int32)
            rank[self._by_name] = np.arange(total)
            self._items = Items(rank, self._among(self._job.mine.include), category)
        return self._items

    def _is_namesake(self, name: str) -> bool:
        """Whether results mean a category by the name, and not the item that the catalog lists under it."""
        return self._job.mine.level == "category" and self.facts.categories.get(name, name) != name

    def _categories(self) -> Codes:
        """Each code's category, if the job needs them. A category's name gets a code, as an item's does."""
        category = self._items.category
        while (self._job.mine.level == "category" or self._job.mine.across) and len(category) < len(
            self.names
        ):
            names = [self.facts.categories.get(name, name) for name in self.names[len(category) :]]
            self.codes(list(dict.fromkeys(names)))
            category = np.concatenate((category, self.codes(names)))
        return category

    def _add(self, names: list[str]) -> range:
        codes = range(len(self.names), len(self.names) + len(names))
        self._codes.update(zip(names, codes, strict=True))
        self.names += names
        self.excluded = self._among(self._job.mine.exclude)
        if self._job.mine.measure == "weighted_support":
            listed, one = self.facts.weights or {}, 10**self._job.input.decimals
            weights = (one if self._is_namesake(name) else listed.get(name, one) for name in names)
            self.weights = np.concatenate((self.weights, np.fromiter(weights, np.int64, len(names))))
        return codes

    def _among(self, items: Sequence[str | int]) -> Bools:
        flags = np.zeros(len(self.names), np.bool_)
        flags[[self._codes[name] for name in map(str, items) if name in self._codes]] = True
        return flags
