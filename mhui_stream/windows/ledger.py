"""One partition's rows, for all of its sources, and the memory that holds them."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from mhui_stream.arrays import Bools, Codes, Ints, Words
from mhui_stream.columns import Cells, columns_of, starts_of
from mhui_stream.job import Job
from mhui_stream.mining.interface import Baskets, Contents, Particulars
from mhui_stream.windows.baskets import ItemTotals, add_up, as_mined, sold_lines
from mhui_stream.windows.kinds import WindowKind
from mhui_stream.windows.line_records import chain_all, gather
from mhui_stream.windows.rows import BEFORE_ALL, OLD_IDENTITY, Rows, Sources, close_up, link_all
from mhui_stream.windows.vocabulary import ItemFacts, Vocabulary

SPARE_CELLS = 500_000
"""Rows and lines that may pile up before dead ones are cleared; an eighth more, in a large window."""
SPARE_NAMES = 20_000
"""Likewise for the names of items that have left."""
SPARE_SOURCES = 200
"""And for sources."""

_COLUMNS = columns_of(Rows)
_ALWAYS_HELD = ("serial", "source", "position", "enters", "leaves", "flags", "identity", "items", "amounts")
_HELD_FOR_LINE_RECORDS = ("line_identity", "earlier", "replaced_by", "lines_in_force")


class Ledger:
    """Sharing one ledger keeps the cost of a record the same for one source and for ten thousand."""

    def __init__(self, job: Job, kind: WindowKind, facts: ItemFacts | None) -> None:
        self.span = kind.span
        self.by_line = job.input.records != "orders"
        self.vocabulary = Vocabulary(job, facts)
        self.keys: list[str | None] = []
        """Each source's."""
        self.sources = Sources(*np.empty((4, 0), np.int64))
        self.rows = Rows(np.zeros(1, np.int64), *(column.blanks(0) for column in _COLUMNS.values()))
        self.count = self.next_serial = self.next_source_serial = 0
        self.slots, self.line_slots = np.full((2, 1), -1, np.int32)
        """Indexes from identity to row, at most half full. They grow only once ids are seen."""
        self.has_old_identities = False
        self._first_due = kind.first_due
        self._numbers: dict[str | None, int] = {}
        self.held_columns = [*_ALWAYS_HELD, *(_HELD_FOR_LINE_RECORDS if self.by_line else ())]
        self._tidy_at, self._forget_names_at, self._drop_sources_at = SPARE_CELLS, SPARE_NAMES, SPARE_SOURCES

    @property
    def lines(self) -> int:
        return int(self.rows.starts[self.count])

    @property
    def is_untidy(self) -> bool:
        has_many_sources = len(self.keys) >= self._drop_sources_at
        return self.count + self.lines >= self._tidy_at or self.has_stale_names or has_many_sources

    @property
    def has_stale_names(self) -> bool:
        return len(self.vocabulary.names) >= self._forget_names_at

    def source_numbers(self, keys: Sequence[str | None]) -> Codes:
        """The number of the source of each of some distinct keys, new or not."""
        if new := [key for key in keys if key not in self._numbers]:
            self.add_sources(new, self.next_source_serial + np.arange(len(new)))
        return np.array([self._numbers[key] for key in keys], np.int32)

    def add_sources(self, keys: list[str | None], serials: Ints) -> None:
        self._numbers.update(zip(keys, range(len(self.keys), len(self.keys) + len(keys)), strict=True))
        self.keys += keys
        new = Sources(serials, *(np.full(len(keys), fill) for fill in (0, self._first_due, BEFORE_ALL)))
        self.sources = Sources(*map(np.concatenate, zip(self.sources, new, strict=True)))
        self.next_source_serial = int(serials.max(initial=self.next_source_serial - 1)) + 1

    def reserve(self, rows: int, lines: int, *, with_ids: bool) -> None:
        """Make room for that many more."""
        count, used = self.count, self.lines
        for name in self.held_columns:
            filled, more = (used, lines) if _COLUMNS[name].of_lines else (count, rows)
            self._grow(name, filled, more)
        self._grow("starts", count + 1, rows)
        if with_ids and len(self.slots) <= 2 * (count + rows):
            self.slots = np.empty(2 << (count + rows).bit_length(), np.int32)
            self.line_slots = np.empty_like(self.slots) if self.by_line else self.line_slots
            self._link()

    def room(self) -> tuple[Codes, Ints]:
        """The cells where the next rows' items and amounts go. Written there, they need no copying."""
        return self.rows.items[self.lines :], self.rows.amounts[self.lines :]

    def append(self, starts: Ints, columns: Mapping[str, Cells]) -> None:
        """Take in rows for which there is room. What `columns` lacks, admission wrote, or it is blank."""
        count, used, added = self.count, self.lines, len(starts) - 1
        for name in columns.keys() - self.held_columns:
            like = self.rows.items if _COLUMNS[name].of_lines else self.rows.serial
            self.rows = self.rows._replace(**{name: _COLUMNS[name].blanks(len(like))})
            self.held_columns.append(name)
        for name in self.held_columns:
            column = _COLUMNS[name]
            new = slice(used, used + starts[-1]) if column.of_lines else slice(count, count + added)
            if name in columns:
                getattr(self.rows, name)[new] = columns[name]
            elif name not in _ALWAYS_HELD and name not in _HELD_FOR_LINE_RECORDS:
                getattr(self.rows, name)[new] = column.blank
        np.add(starts, used, out=self.rows.starts[count : count + added + 1])
        self.rows.serial[count : count + added] = np.arange(self.next_serial, self.next_serial + added)
        self.count, self.next_serial = count + added, self.next_serial + added

    def relink(self) -> None:
        """Work out from restored rows what follows from them: corrections, and each source's count."""
        rows, count = self.rows, self.count
        self.reserve(0, 0, with_ids=self.by_line or bool(rows.identity[:count, 0].any()))
        np.maximum.at(self.sources.arrived, rows.source[:count], rows.position[:count] + 1)

    def row_of(self, serial: int) -> int:
        """The first row whose serial is at least that."""
        return int(self.rows.serial[: self.count].searchsorted(serial))

    def baskets(self, chosen: Ints, *, may_lend: bool) -> Baskets:
        """Some rows' transactions as a miner takes them. Lent ones are good only until the next batch."""
        if may_lend and self._are_as_held(chosen):
            starts = self.rows.starts[chosen[0] : chosen[-1] + 2]
            lines = slice(starts[0], starts[-1])
            return Baskets(starts - starts[0], self.rows.items[lines], self.rows.amounts[lines])
        totals, places, _ = self._transactions(chosen)
        return Baskets(*as_mined(totals, places, self.vocabulary.excluded, self.vocabulary.weights))

    def contents(self, chosen: Ints) -> Contents:
        """It may be lent, like `baskets`."""
        vocabulary, rows = self.vocabulary, self.rows
        totals, places, customers = self._transactions(chosen)
        if self._are_as_held(chosen):
            baskets, first = self.baskets(chosen, may_lend=True), chosen[0]
            sold, positions = baskets.utilities >= 0, rows.position[first : first + len(chosen)]
            if len(rows.contrary):
                sold ^= rows.contrary[rows.starts[first] :][: len(sold)]
        else:
            baskets = Baskets(*as_mined(totals, places, vocabulary.excluded, vocabulary.weights))
            sold, positions = sold_lines(totals, places, vocabulary.excluded), rows.position[chosen]
        customers = customers[places] if len(customers) else np.zeros(len(chosen), np.uint64)
        return Contents(baskets, Particulars(sold, customers, positions), vocabulary.items, vocabulary.names)

    def keep(self, kept: Ints) -> Ints:
        """Drop all other rows. Returns each old row's new number or -1, and -1 for row -1."""
        moved = np.full(self.count + 1, -1)
        moved[kept] = np.arange(len(kept))
        if len(kept) < self.count:
            starts = self.rows.starts
            for name in self.held_columns:
                column = getattr(self.rows, name)
                if _COLUMNS[name].of_lines:
                    close_up(column, starts, kept)
                else:
                    column[: len(kept)] = column.take(kept, axis=0)
            starts[: len(kept) + 1] = starts_of(starts[kept + 1] - starts[kept])
            self.count = len(kept)
            self._link()
        cells = self.count + self.lines
        self._tidy_at = cells + max(cells // 8, SPARE_CELLS)
        return moved

    def drop_sources(self, unwanted: Bools) -> Bools:
        """Drop those of the `unwanted` sources that have no row. Returns which sources stay."""
        source, kept = self.rows.source[: self.count], ~unwanted
        if unwanted.any():
            kept[source] = True
            source[:] = (np.cumsum(kept) - 1)[source]
            self.sources = Sources(*(column[kept] for column in self.sources))
            self.keys = list(compress(self.keys, kept.tolist()))
            self._numbers = {key: number for number, key in enumerate(self.keys)}
            self._link()
        self._drop_sources_at = len(self.keys) + max(len(self.keys) // 8, SPARE_SOURCES)
        return kept

    def forget_names(self, still_named: list[Codes]) -> Codes | None:
        """Reclaim the codes that neither a row nor `still_named` has; returns the new codes, if any moved."""
        items = self.rows.items[: self.lines]
        used = np.zeros(len(self.vocabulary.names), np.bool_)
        for codes in (items, *still_named):
            used[codes] = True
        in_use = int(used.sum())
        self._forget_names_at = 2 * in_use + SPARE_NAMES
        if len(used) - in_use < max(in_use, SPARE_NAMES) // 2:
            return None
        self.vocabulary, recoded = self.vocabulary.keeping(used)
        items[:] = recoded[items]
        return recoded

    def _are_as_held(self, chosen: Ints) -> bool:
        """Whether the rows are side by side, and are mined just as they are."""
        is_plain = not (self.by_line or len(self.vocabulary.weights) or self.vocabulary.excluded.any())
        return is_plain and len(chosen) > 0 and bool((np.diff(chosen) == 1).all())

    def _transactions(self, chosen: Ints) -> tuple[ItemTotals, Ints, Words]:
        """Item totals, where the `chosen` rows' transactions are among them, and their customers if any."""
        rows = self.rows
        if not self.by_line:
            return ItemTotals(rows.starts, rows.items, rows.amounts, rows.contrary), chosen, rows.customers
        starts, lines, customers = gather(rows, chosen)
        quantities = rows.quantities[lines] if len(rows.quantities) else rows.quantities
        items, amounts = rows.items[lines], rows.amounts[lines]
        codes = np.arange(len(self.vocabulary.names), dtype=np.int32)
        totals = add_up(starts, items, amounts, quantities, codes, (items.copy(), amounts.copy()))
        return totals, np.arange(len(chosen)), customers

    def _link(self) -> None:
        if self.by_line:
            chain_all(self.rows, self.count, self.slots, self.line_slots)
        else:
            link_all(self.rows, self.count, self.slots)
        self.has_old_identities = bool((self.rows.flags[: self.count] & OLD_IDENTITY).any())

    def _grow(self, name: str, filled: int, more: int) -> None:
        """One column at a time, so that only one is ever held twice."""
        old: Cells = getattr(self.rows, name)
        if filled + more > len(old):
            new = np.empty((2 * filled + more, *old.shape[1:]), old.dtype)
            new[:filled] = old[:filled]
            self.rows = self.rows._replace(**{name: new})
