"""Transactions as columns: what every reader produces and the engine consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from mhui_stream.arrays import Bools, Codes, Floats, Ints, Words
from mhui_stream.columns import (
    columns_of,
    join_columns,
    own_names,
    per_line,
    per_transaction,
    renumbered,
    take_columns,
)
from mhui_stream.texts import take_texts

MAX_TRANSACTION_AMOUNT = 2**53
"""The most that one transaction's absolute amounts may add up to, in the smallest unit."""

EARLIEST_TIME = -2_208_988_800_000  # 1900-01-01
LATEST_TIME = 7_258_118_400_000  # 2200-01-01
NO_TIME = -(2**63)
"""Stands for a missing time, which only count windows and unwindowed input allow."""


class Reject(NamedTuple):
    """A transaction that cannot count, and why."""

    row: int
    """Its index in what was handed over."""
    cause: str
    """A short, fixed name for the kind of fault, such as `TooLate`."""
    message: str


@dataclass(frozen=True, slots=True)
class Batch:
    """Valid transactions in arrival order. Every array is contiguous and writable.

    A column that is None stands for a blank in every cell: zero, false, or for a quantity NaN.
    Where a record holds one line of an order, each record is a transaction here, and the engine joins them.
    """

    names: Sequence[str]
    """Distinct item names."""
    starts: Ints
    """Transaction `t` has the lines from `starts[t]` up to `starts[t + 1]`; the first is 0."""
    items: Annotated[Codes, per_line(np.int32, indexes="names")]
    """An item may have several lines in one transaction."""
    amounts: Annotated[Ints, per_line(np.int64)]
    """The line's utility, in units of 10^-`input.decimals`."""
    times: Annotated[Ints, per_transaction(np.int64)]
    """Event time, in epoch milliseconds."""
    stated: Annotated[Bools, per_transaction(np.bool_)]
    """Whether the transaction gave its own time, rather than taking its record's."""
    ids: Annotated[Words, per_transaction(np.uint64, words=2)]
    """The id's digest; zeros where there is none."""
    key_names: Sequence[str | None]
    """Distinct keys. Readers may give `[None]` when the job has neither the key scope nor a key field."""
    keys: Annotated[Codes, per_transaction(np.int32, indexes="key_names")]

    quantities: Annotated[Floats | None, per_line(np.float64, blank=np.nan)] = None
    """As written; NaN where the line gives none."""
    from_catalog: Annotated[Bools | None, per_line(np.bool_)] = None
    """Whether the amount depends on the catalog, so that a retry may come to another."""
    customers: Annotated[Words | None, per_transaction(np.uint64)] = None
    """The short digest of who bought; 0 where nobody is named."""
    line_ids: Annotated[Words | None, per_transaction(np.uint64)] = None
    """The short digest of a line record's own id, or 0. A record with no lines removes that line."""
    record_keys: Annotated[Words | None, per_transaction(np.uint64)] = None
    """The short digest of a line record's Kafka key; 0 where it has none."""
    labels: Sequence[str] = ()
    """What the sales call each of `names`, or "". There may be none at all."""

    def __post_init__(self) -> None:
        transactions, lines = len(self.starts) - 1, self.starts[-1]
        for name, kind in columns_of(Batch).items():
            cells = getattr(self, name)
            if cells is not None and len(cells) != (lines if kind.of_lines else transactions):
                raise ValueError(f"{len(cells)} {name} for {transactions} transactions with {lines} lines")

    def __len__(self) -> int:
        return len(self.times)

    @property
    def labels_by_name(self) -> dict[str, str]:
        return {name: label for name, label in zip(self.names, self.labels, strict=False) if label}

    def take(self, rows: Ints) -> "Batch":
        """The transactions at `rows`, in that order."""
        columns: dict[str, Any] = take_columns(self, rows)
        return replace(self, **columns)

    def trimmed(self) -> "Batch":
        """The same transactions, with only the names, keys and labels that they use."""
        used, items = renumbered(self.items, len(self.names))
        names, labels = take_texts(self.names, used), self.labels and take_texts(self.labels, used)
        key_names, keys = own_names(self.key_names, self.keys)
        return replace(
            self, names=names, items=items, key_names=key_names or [None], keys=keys, labels=labels
        )


def join_batches(batches: Sequence[Batch]) -> Batch:
    """The transactions of one or more batches, end to end."""
    joined, labels = join_columns(batches), dict[str, str]()
    for batch in batches:
        labels |= batch.labels_by_name
    return Batch(**joined, labels=[labels.get(name, "") for name in joined["names"]] if labels else ())


NO_TRANSACTIONS = Batch(
    names=(),
    starts=np.zeros(1, np.int64),
    items=np.empty(0, np.int32),
    amounts=np.empty(0, np.int64),
    times=np.empty(0, np.int64),
    stated=np.empty(0, np.bool_),
    ids=np.empty((0, 2), np.uint64),
    key_names=(None,),
    keys=np.empty(0, np.int32),
)
