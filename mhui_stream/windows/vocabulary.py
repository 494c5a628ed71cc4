"""Item names and their codes."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np

from mhui_stream.arrays import Bools, Codes, Words
from mhui_stream.job import Job
from mhui_stream.mining.interface import Items
from mhui_stream.texts import TextIndex, Texts, take_texts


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
        self._index = TextIndex()
        self._by_name = np.empty(0, np.int32)
        self._items = Items(np.empty(0, np.int32), np.empty(0, np.bool_))
        self._label_digests = np.empty(0, np.uint64)
        self.names: list[str] = []
        self.labels: list[str] = []
        """What the latest sales call each item, or "". It is empty until one has a label."""
        self.excluded = np.empty(0, np.bool_)
        self.weights = np.empty(0, np.int64)
        """Empty unless the measure is weighted support."""

    @property
    def has_labels(self) -> bool:
        return bool(self.facts.labels or self.labels)

    @property
    def digests(self) -> Words:
        """A digest of each name, which unlike its code is the same in every process."""
        return self._index.digests

    def label(self, code: int) -> str | None:
        """What people call an item. The catalog's word wins."""
        if self._is_namesake(name := self.names[code]):
            return None
        return self.facts.labels.get(name) or (self.labels[code] if self.labels else None)

    def codes(self, names: Sequence[str], labels: Sequence[str] = ()) -> Codes:
        """The code of each name, new or not. `labels` are as a batch has them."""
        codes, new = self._index.numbers(Texts.of(names))
        if len(new):
            self._add(list(take_texts(names, new)))
        if labels:
            self._relabel(codes, Texts.of(labels))
        return codes

    def keeping(self, used: Bools) -> tuple["Vocabulary", Codes]:
        """A vocabulary of the `used` items alone, and each old code's new one."""
        smaller, kept = Vocabulary(self._job, self.facts), used.tolist()
        smaller.codes(list(compress(self.names, kept)), list(compress(self.labels, kept)))
        return smaller, (np.cumsum(used) - 1).astype(np.int32)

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
            included = np.append(self._items.wanted, _among(self.names[known:], self._job.mine.include))
            self._items = Items(rank, included, category)
        return self._items

    def _is_namesake(self, name: str) -> bool:
        """Whether results mean a category by the name, and not the item that the catalog lists under it."""
        return self._job.mine.level == "category" and self.facts.categories.get(name, name) != name

    def _categories(self) -> Codes:
        """Each code's category, if the job needs them. A category's name gets a code, as an item's does."""
        category = self._items.category
        if self._job.mine.level == "category" or self._job.mine.across:
            while len(category) < len(self.names):  # a second round is for the categories' own names
                names = [self.facts.categories.get(name, name) for name in self.names[len(category) :]]
                category = np.concatenate((category, self.codes(names)))
        return category

    def _add(self, names: list[str]) -> None:
        self.names += names
        if self.labels:
            self.labels += [""] * len(names)
        self.excluded = np.append(self.excluded, _among(names, self._job.mine.exclude))
        if self._job.mine.measure == "weighted_support":
            listed, one = self.facts.weights or {}, 10**self._job.input.decimals
            weights = (one if self._is_namesake(name) else listed.get(name, one) for name in names)
            self.weights = np.concatenate((self.weights, np.fromiter(weights, np.int64, len(names))))

    def _relabel(self, codes: Codes, labels: Texts) -> None:
        """Only a label that is news becomes a string."""
        if len(self._label_digests) < len(self.names):
            self._label_digests = np.append(self._label_digests, np.zeros(len(self.names), np.uint64))
        self.labels = self.labels or [""] * len(self.names)
        digests = labels.digests[:, 0]
        news = np.flatnonzero((digests != 0) & (digests != self._label_digests[codes]))
        self._label_digests[codes[news]] = digests[news]
        for code, label in zip(codes[news].tolist(), labels.take(news), strict=True):
            self.labels[code] = label


def _among(names: list[str], items: Sequence[str | int]) -> Bools:
    if not items:
        return np.zeros(len(names), np.bool_)
    return np.fromiter(map(set(map(str, items)).__contains__, names), np.bool_, len(names))
