"""Transactions as they were written. Every reader makes these, and `amounts` makes a batch of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.job.input import DISCOUNTS
from mhui_stream.reading.numbers import NO_NUMBERS, Numbers

MONEY = ("price", "utility", "total")
"""The fields that can each give a line its amount."""
NUMBERS = ("quantity", *MONEY, *DISCOUNTS, "cost")


class Lines(NamedTuple):
    """The transactions' lines."""

    names: Sequence[str]
    starts: Ints
    items: Codes
    numbers: Mapping[str, Numbers] = {}
    """The fields that some line gives."""
    label_texts: Sequence[str | None] = ()
    labels: Codes | None = None
    """Each line's index in `label_texts`."""
    void: Bools | None = None
    """Lines that do not count, whatever they hold. Their transaction still does."""

    def of(self, field: str) -> Numbers:
        return self.numbers.get(field, NO_NUMBERS)

    def transaction_of(self, line: int) -> int:
        return int(self.starts.searchsorted(line, "right")) - 1

    def voided(self, lines: Bools) -> "Lines":
        return self._replace(void=lines if self.void is None else self.void | lines)

    def emptied(self, transactions: Bools) -> "Lines":
        return self.voided(np.repeat(transactions, np.diff(self.starts)))


class Headings(NamedTuple):
    """What transactions have besides their lines. The columns are a `Batch`'s."""

    times: Ints
    ids: Words
    key_names: Sequence[str | None]
    keys: Codes
    customers: Words | None = None
    line_ids: Words | None = None

    @classmethod
    def of_times(cls, times: Ints) -> "Headings":
        """For transactions that have no id and no key."""
        return cls(times, np.zeros((len(times), 2), np.uint64), (None,), np.zeros(len(times), np.int32))
