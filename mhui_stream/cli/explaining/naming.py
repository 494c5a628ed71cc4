"""Finds the items that a user means, by code or by name."""

import difflib
from collections.abc import Sequence
from itertools import zip_longest

from mhui_stream.batch import Batch
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.catalog import Catalog

_SUGGESTED = 3


class Naming:
    """Learns names as the sales go by. An item that it cannot find yet has not been sold yet."""

    def __init__(self, words: Sequence[str], job: Job, catalog: Catalog) -> None:
        self.labels: dict[str, str] = {}
        """Every item seen so far, with its name or else its code."""
        self._catalog = catalog
        self._by_category = job.mine.level == "category"
        self._matches: dict[str, set[str]] = {word: set() for word in words}
        self._words = {word: _folded(word) for word in words}

    def observe(self, batch: Batch) -> None:
        for item, sold_as in zip_longest(batch.names, batch.labels):
            label = self._catalog.labels.get(item) or sold_as or self.labels.get(item) or item
            if self._by_category and (category := self._catalog.categories.get(item)):
                item = label = category
            if self.labels.get(item) != label:
                self.labels[item] = label
                known_as = _folded(item), _folded(label)
                for word, folded in self._words.items():
                    if folded in known_as:
                        self._matches[word].add(item)

    def so_far(self) -> tuple[str, ...] | None:
        """The items in a result's order, if each word has come to mean just one."""
        meant = [self._meant(word) for word in self._matches]
        return tuple(sorted({item for (item,) in meant})) if all(len(each) == 1 for each in meant) else None

    def settled(self) -> tuple[str, ...]:
        """The items, now that all the sales have been seen."""
        for word in self._matches:
            meant = sorted(self._meant(word))
            if len(meant) > 1:
                raise InputError(
                    f'"{word}" is the name of several items; give one of these codes: {", ".join(meant)}'
                )
            if not meant:
                raise InputError(self._unknown(word))
        items = self.so_far() or ()
        if len(items) < len(self._matches):
            raise InputError("the same item is given twice")
        return items

    def _meant(self, word: str) -> set[str]:
        return {word} if word in self._matches[word] else self._matches[word]

    def _unknown(self, word: str) -> str:
        names = {_folded(label): label for label in self.labels.values()}
        holding = sorted((name for name in names if _folded(word) in name), key=len)
        near = holding[:_SUGGESTED] or difflib.get_close_matches(_folded(word), names, _SUGGESTED)
        hint = "; did you mean " + " or ".join(f'"{names[name]}"' for name in near) + "?" if near else ""
        return f'the sales have no {"category" if self._by_category else "item"} "{word}"{hint}'


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
