"""Transactions as columns: what every reader produces and the engine consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.compiled import kernel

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
    """Valid transactions in arrival order. Every array is contiguous and writable."""

    names: Sequence[str]
    """Distinct item names; `items` indexes them."""
    starts: Ints
    """Transaction `t` has the lines from `starts[t]` up to `starts[t + 1]`; the first is 0."""
    items: Codes
    """Each line's item. An item may have several lines in one transaction."""
    amounts: Ints
    """Each line's utility, in units of 10^-`input.decimals`."""
    times: Ints
    """Each transaction's event time, in epoch milliseconds."""
    stated: Bools
    """Whether the transaction gave its own time, rather than taking its record's."""
    ids: Words
    """Each transaction's id as a row of two words (see `digests`); zeros where it has none."""
    key_names: Sequence[str | None]
    """Distinct keys; `keys` indexes them. Readers may give `[None]` when the job needs no keys."""
    keys: Codes

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Ints) -> "Batch":
        """The transactions at `rows`, in that order."""
        starts, lines = select_lines(self.starts, rows)
        return replace(
            self,
            starts=starts,
            items=self.items[lines],
            amounts=self.amounts[lines],
            times=self.times[rows],
            stated=self.stated[rows],
            ids=self.ids[rows],
            keys=self.keys[rows],
        )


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


@kernel
def select_lines(starts: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """For a selection of rows: their new `starts`, and where each of their lines was."""
    selected = np.zeros(len(rows) + 1, np.int64)
    for index, row in enumerate(rows):
        selected[index + 1] = selected[index] + starts[row + 1] - starts[row]
    lines = np.empty(selected[-1], np.int64)
    for index, row in enumerate(rows):
        for step in range(starts[row + 1] - starts[row]):
            lines[selected[index] + step] = starts[row] + step
    return selected, lines


def own_names(names: Sequence[str], codes: Codes) -> tuple[list[str], Codes]:
    """The names that `codes` uses, and the codes as indexes into those."""
    used: NDArray[np.integer[Any]]
    local: NDArray[np.integer[Any]]
    if len(codes) * 16 < len(names):  # sorting a few codes is quicker than a pass over every name
        used, local = np.unique(codes, return_inverse=True)
    else:
        seen = np.zeros(len(names), np.bool_)
        seen[codes] = True
        used, local = np.flatnonzero(seen), (np.cumsum(seen, dtype=np.int32) - 1)[codes]
    return list(map(names.__getitem__, used.tolist())), local.astype(np.int32, copy=False)
