"""One partition's rows, for all of its sources, and the memory that holds them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Bytes, Codes, Ints, Words
from mhui_stream.columns import own_names, select_lines
from mhui_stream.job import Job
from mhui_stream.mining.interface import Baskets
from mhui_stream.windows.rows import (
    AFTER_ALL,
    BEFORE_ALL,
    SUPERSEDED,
    WITHDRAWN,
    Rows,
    Sources,
    as_mined,
    link_all,
    move_lines,
)
from mhui_stream.windows.vocabulary import Vocabulary

SPARE_CELLS = 500_000
"""Rows and lines that may pile up before dead ones are cleared; an eighth more, in a large window."""
SPARE_NAMES = 20_000
"""Likewise for the names of items that have left."""


class Extract(NamedTuple):
    """Rows apart from any ledger: what is stored, and what a ledger is rebuilt from."""

    names: list[str]
    source: Codes
    position: Ints
    enters: Ints
    flags: Bytes
    identity: Words
    starts: Ints
    items: Codes
    amounts: Ints


class Ledger:
    """Sharing one ledger keeps the cost of a record the same for one source and for ten thousand."""

    def __init__(self, job: Job, weights: Mapping[str, int] | None) -> None:
        window = job.window
        self.span = window.length // window.step if window.by_time else window.length
        """How many positions a window covers."""
        self._first_due = self.span - 1 if window.kind == "count" else AFTER_ALL
        self.vocabulary = Vocabulary(job, weights)
        self.keys: dict[str | None, int] = {}
        self.sources = Sources(*np.empty((3, 0), np.int64))
        self.count = 0
        self.next_serial = 0
        self.rows = Rows(
            serial=np.empty(0, np.int64),
            source=np.empty(0, np.int32),
            position=np.empty(0, np.int64),
            enters=np.empty(0, np.int64),
            leaves=np.empty(0, np.int64),
            flags=np.empty(0, np.uint8),
            identity=np.empty((0, 2), np.uint64),
            starts=np.zeros(1, np.int64),
            items=np.empty(0, np.int32),
            amounts=np.empty(0, np.int64),
        )
        self.slots = np.full(1, -1, np.int32)
        """An index from identity to row, at most half full. It grows only once ids are seen."""
        self._tidy_at = SPARE_CELLS
        self._forget_at = SPARE_NAMES

    @property
    def lines(self) -> int:
        return int(self.rows.starts[self.count])

    @property
    def is_untidy(self) -> bool:
        return self.count + self.lines >= self._tidy_at or self.has_stale_names

    @property
    def has_stale_names(self) -> bool:
        return len(self.vocabulary.names) >= self._forget_at

    def source_numbers(self, keys: list[str | None]) -> Codes:
        """The number of each key's source, new or not."""
        numbers = np.array([self.keys.setdefault(key, len(self.keys)) for key in keys], np.int32)
        if new := len(self.keys) - len(self.sources.due):
            initial = (0, self._first_due, BEFORE_ALL)
            self.sources = Sources(
                *(np.append(old, np.full(new, fill)) for old, fill in zip(self.sources, initial, strict=True))
            )
        return numbers

    def reserve(self, rows: int, lines: int, *, with_ids: bool) -> None:
        """Make room for that many more."""
        count, used = self.count, self.lines
        if count + rows > len(self.rows.serial):
            for name in _ROW_COLUMNS:
                self._grow(name, count, 2 * count + rows)
            self._grow("starts", count + 1, 2 * count + rows + 1)
        if used + lines > len(self.rows.items):
            for name in ("items", "amounts"):
                self._grow(name, used, 2 * used + lines)
        if with_ids and len(self.slots) <= 2 * (count + rows):
            self.slots = np.empty(2 << (count + rows).bit_length(), np.int32)
            link_all(self.rows, count, self.slots)

    def commit(self, count: int) -> None:
        """Take in the rows that were written up to `count`."""
        added = count - self.count
        self.rows.serial[self.count : count] = np.arange(self.next_serial, self.next_serial + added)
        self.count, self.next_serial = count, self.next_serial + added

    def row_of(self, serial: int) -> int:
        """The first row whose serial is at least that."""
        return int(self.rows.serial[: self.count].searchsorted(serial))

    def baskets(self, chosen: Ints) -> Baskets:
        return Baskets(*as_mined(self.rows, chosen, self.vocabulary.excluded, self.vocabulary.weights))

    def keep(self, kept: Ints) -> Ints:
        """Drop all other rows. Returns each old row's new number or -1, and -1 for row -1."""
        moved = np.full(self.count + 1, -1)
        moved[kept] = np.arange(len(kept))
        if len(kept) < self.count:
            move_lines(self.rows, kept)
            for name in _ROW_COLUMNS:
                column = getattr(self.rows, name)
                column[: len(kept)] = column.take(kept, axis=0)
            self.count = len(kept)
            link_all(self.rows, self.count, self.slots)
        cells = self.count + self.lines
        self._tidy_at = cells + max(cells // 8, SPARE_CELLS)
        return moved

    def forget_names(self, still_named: list[Codes]) -> Codes | None:
        """Reclaim the codes that neither a row nor `still_named` has; returns the new codes, if any moved."""
        items = self.rows.items[: self.lines]
        used = np.zeros(len(self.vocabulary.names), np.bool_)
        for codes in (items, *still_named):
            used[codes] = True
        in_use = int(used.sum())
        self._forget_at = 2 * in_use + SPARE_NAMES
        if len(used) - in_use < max(in_use, SPARE_NAMES) // 2:
            return None
        self.vocabulary, recoded = self.vocabulary.keeping(used)
        items[:] = recoded[items]
        return recoded

    def extract(self, chosen: Ints) -> Extract:
        rows = self.rows
        starts, lines = select_lines(rows.starts, chosen)
        names, items = own_names(self.vocabulary.names, rows.items[lines])
        flags = rows.flags[chosen] & ~np.uint8(SUPERSEDED)  # it comes later, and is found again on loading
        return Extract(
            names,
            rows.source[chosen],
            rows.position[chosen],
            rows.enters[chosen],
            flags,
            rows.identity.take(chosen, axis=0),
            starts,
            items,
            rows.amounts[lines],
        )

    def restore(self, extract: Extract) -> None:
        """Append stored rows. `relink` must follow the last of them."""
        self.reserve(len(extract.source), len(extract.items), with_ids=False)
        rows, used = self.rows, self.lines
        new = slice(self.count, self.count + len(extract.source))
        for name in ("source", "position", "enters", "flags", "identity"):
            getattr(rows, name)[new] = getattr(extract, name)
        rows.leaves[new] = np.where(extract.flags & WITHDRAWN, extract.enters, extract.position + self.span)
        rows.starts[new.start : new.stop + 1] = extract.starts + used
        rows.items[used : used + len(extract.items)] = self.vocabulary.codes(extract.names)[extract.items]
        rows.amounts[used : used + len(extract.items)] = extract.amounts
        self.commit(new.stop)

    def relink(self) -> None:
        """Work out from restored rows what follows from them: corrections, and each source's count."""
        self.reserve(0, 0, with_ids=bool(self.rows.identity[: self.count, 0].any()))
        np.maximum.at(
            self.sources.arrived, self.rows.source[: self.count], self.rows.position[: self.count] + 1
        )

    def _grow(self, name: str, used: int, size: int) -> None:
        """One column at a time, so that only one is ever held twice."""
        old: NDArray[Any] = getattr(self.rows, name)
        new = np.empty((size, *old.shape[1:]), old.dtype)
        new[:used] = old[:used]
        self.rows = self.rows._replace(**{name: new})


_ROW_COLUMNS = ("serial", "source", "position", "enters", "leaves", "flags", "identity")
