"""From tables to transactions: map the columns, keep the sales, group them, and read their cells."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np
import polars as pl

from mhui_stream.arrays import Bools, Ints
from mhui_stream.batch import NO_TIME, Batch
from mhui_stream.errors import InputError
from mhui_stream.reading import doubts, filters, rules
from mhui_stream.reading.drafts import Headings, Lines
from mhui_stream.reading.files.account import FILTERED, Account
from mhui_stream.reading.files.parts import SKIP, Draft, Part, assemble
from mhui_stream.reading.files.tables import cells, checks, sheets, texts
from mhui_stream.reading.files.tables.evidence import Sample
from mhui_stream.reading.files.tables.grouping import whole_transactions
from mhui_stream.reading.files.tables.mapping import map_columns
from mhui_stream.reading.files.tables.rows import tidy
from mhui_stream.reading.files.tables.sheets import Sheet
from mhui_stream.reading.files.tables.workbooks import WORKBOOK
from mhui_stream.reading.files.writing import write_messages
from mhui_stream.reading.filters import is_filter
from mhui_stream.reading.names import NOBODY
from mhui_stream.reading.needs import needed_fields
from mhui_stream.reading.rules import Fault, Faults
from mhui_stream.reading.spans import merge_alike
from mhui_stream.reading.spellings import respelled, with_items_respelled
from mhui_stream.reading.times import TimeReader

_SHORTENED = r"^\d([.,]\d+)?E\+[1-9]\d$"
"""How a spreadsheet saves a long number, such as a barcode: 5.01235E+12."""


def read_sheets(tables: Iterable[Sheet], account: Account) -> Iterator[Part]:
    """Neighbours with the same columns are read together: a file a day is as quick as one large file."""
    places: list[str] = []

    def frames() -> Iterator[tuple[Sheet, pl.DataFrame]]:
        for sheet in tables:
            places.append(f"{sheet.name}, {sheet.unit}")
            for frame in sheet.frames:
                yield sheet, frame.hstack([pl.Series("file", np.full(len(frame), len(places) - 1, np.int32))])

    for _, run in itertools.groupby(
        frames(), lambda pair: (pair[0].columns, pair[0].separator, pair[1].dtypes)
    ):
        sheet, frame = next(run)
        pieces = _gathered(itertools.chain([frame], (frame for _, frame in run)))  # noqa: B031
        first = next(pieces)
        yield from _Table(sheet, first, places, account).read(itertools.chain([first], pieces))


def _gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held, count = [], 0
    for frame in frames:
        held.append(frame)
        count += len(frame)
        if count >= sheets.FRAME_ROWS:
            yield pl.concat(held)
            held, count = [], 0
    if held:
        yield pl.concat(held)


class _Table:
    """The rows of one or more files with the same header.

    Once tidied, they have a column for each field. The names of the other columns start with `@`.
    """

    def __init__(self, sheet: Sheet, first_rows: pl.DataFrame, places: list[str], account: Account) -> None:
        self._name, self._places, self._account, self._job = sheet.name, places, account, account.job
        self._first_name = sheet.name
        self._layout = map_columns(sheet.columns, first_rows, sheet.name, self._job)
        self._sample = Sample(first_rows)
        account.unsold |= self._layout.unsold
        self._is_workbook = sheet.separator == WORKBOOK
        self._numbers = cells.NumberColumns(self._job, sheet.separator)
        self._times = TimeReader(self._job, self._layout.name("time"))
        self._currencies: set[str] = set()
        self._last_row: pl.DataFrame | None = None

    def read(self, frames: Iterable[pl.DataFrame]) -> Iterator[Part]:
        return map(self._part, whole_transactions(map(self._sales, frames), "time" in self._layout.columns))

    def _place(self, rows: pl.DataFrame) -> Callable[[int], str]:
        return lambda row: f"{self._places[rows['@file'][row]]} {rows['@line'][row]}"

    def _sales(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows that are sales, with their times in milliseconds."""
        rows, others = tidy(frame, self._layout)
        self._account.tally.rows += len(frame)
        self._account.tally.left_out.update(others)
        rows = self._filtered(self._filled(self._with_stores_respelled(rows)))
        if "id" in rows.columns and rows["id"].has_nulls():
            fault = Fault("MissingId", f"{self._layout.name('id')} is blank, so the row is in no transaction")
            blank = rows["id"].is_null().arg_true().to_list()
            advice = (
                SKIP if 5 * len(blank) < len(rows) else "If it belongs to the order above, fill that id down."
            )
            rows = self._without(rows, dict.fromkeys(blank, fault), advice)
        return (
            self._timed(rows) if "time" in rows.columns else rows.with_columns(time=pl.lit(NO_TIME, pl.Int64))
        )

    def _with_stores_respelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Before the rows are grouped by them."""
        if "key" not in rows.columns:
            return rows
        written, codes = texts.distinct(rows["key"])
        names, codes = respelled(written, codes, self._job)
        return rows if names == written else rows.with_columns(key=pl.Series(names, dtype=pl.String)[codes])

    def _without(self, rows: pl.DataFrame, faults: Faults, advice: str) -> pl.DataFrame:
        self._account.refuse(faults, self._place(rows), advice)
        return rows.filter(~pl.int_range(pl.len()).is_in(list(faults)))

    def _filled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give every row of an order what only its first row has, even if that was in the piece before."""
        if not self._layout.on_first_rows:
            return rows
        before = rows.clear() if self._last_row is None else self._last_row
        filled = pl.concat([before, rows]).with_columns(
            pl.col(field).forward_fill().over("@file", "id") for field in self._layout.on_first_rows
        )
        self._last_row = filled.tail(1)
        return filled[len(before) :]

    def _filtered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A cancelled row stays, as `@void`, if it may withdraw an order that came earlier."""
        settings = self._job.input
        if not (settings.where or settings.unless):
            return rows
        unwanted, cancelled, seen = filters.judge(
            settings, len(rows), lambda field, _: texts.distinct(rows[field])
        )
        self._account.note_values(seen)
        self._account.tally.leave_out(FILTERED, int((unwanted | cancelled).sum()))
        if settings.same_id != "replace" or settings.records != "orders" or "id" not in rows.columns:
            return rows.filter(~(unwanted | cancelled))
        return rows.with_columns(pl.Series("@void", cancelled)).filter(~unwanted)

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        settings, faults = self._job.input, Faults()
        written = cells.joined_times(rows["time"], rows["clock"]) if "clock" in rows.columns else rows["time"]
        timed = rows.with_columns(
            time=cells.read_times(written, self._times, bool(settings.time_format), faults)
        )
        is_wanted = (
            self._job.window.by_time or settings.fields.time or settings.time_format or settings.time_unit
        )
        if not faults or not (is_wanted or self._needs_dates(rows, list(faults))):
            return timed
        return self._without(timed, faults, SKIP if 5 * len(faults) < len(rows) else "")

    @staticmethod
    def _needs_dates(rows: pl.DataFrame, unread: list[int]) -> bool:
        """Whether any of these rows has an id that comes on two dates, and so may be in two transactions."""
        if "id" not in rows.columns:
            return False
        dates = pl.col("time").cast(pl.String).str.replace(cells.CLOCK, "").drop_nulls()
        alike = [name for name in ("@file", "id", "key") if name in rows.columns]
        return rows.select(dates.n_unique().over(alike) > 1).to_series().gather(unread).any()

    def _part(self, rows: pl.DataFrame) -> Part:
        """Of whole transactions."""
        if rows["@file"][0] != rows["@file"][-1]:
            self._name = f"{self._first_name} and the files like it"
        if {"id", "customer"} <= set(rows.columns) and self._job.input.fields.key is None:
            self._check_one_customer(rows)
        if "customer" not in needed_fields(self._job):
            rows = rows.drop("customer", strict=False)
        if lists := [name for name, kind in rows.schema.items() if kind == pl.List]:
            rows = rows.explode(lists, empty_as_null=True)
            is_void = pl.col("item").is_null() | (pl.col("@void") if "@void" in rows.columns else False)
            rows = rows.with_columns(is_void.alias("@void"))
        is_by_line = self._job.input.records != "orders"
        firsts = np.flatnonzero(np.diff(rows["@owner"].to_numpy(), prepend=-1) | is_by_line)
        faults: Faults = {}
        lines = self._lines(rows, firsts, faults)
        headings = self._headings(rows, firsts, faults)
        if lines.void is not None:
            faults = {row: fault for row, fault in faults.items() if not lines.void[row]}
        self._check_digits(rows, firsts, lines)
        self._check_money(rows, lines)
        messages = functools.partial(self._messages, rows, firsts)
        draft = Draft(self._name, lines, headings, faults, self._place(rows), messages, by_line=True)
        draft = draft._replace(unread=self._layout.maybe_money)
        if "item" in self._layout.columns:
            draft = draft._replace(leave_out=f"input.unless.{self._layout.name('item')}")
        return assemble(draft, self._account)

    def _lines(self, rows: pl.DataFrame, firsts: Ints, faults: Faults) -> Lines:
        name = self._layout.name
        label_texts, labels = texts.distinct(rows["label"]) if "label" in rows.columns else ([], None)
        values, items = texts.distinct(
            rows["item"] if labels is None else rows["item"].fill_null(rows["label"])
        )

        def item_of(value: str | None) -> str:
            if value is None:
                raise Fault(
                    "MissingItem", f"{name('item')} is blank, so the row has no item{self._other_kinds(rows)}"
                )
            return rules.item_of(value, name("item"))

        names = cast(list[str], values)
        if None in values or max(map(len, names), default=0) > rules.MAX_NAME_BYTES // 4:
            names = cells.read_each(values, items, item_of, "", faults)
        numbers = self._numbers.read(rows, name, faults)
        if self._is_workbook and "quantity" in self._layout.columns:  # elsewhere a blank quantity means 1
            fault = Fault("BadAmount", f"{name('quantity')!r} is blank or an error value")
            faults.update(dict.fromkeys(rows["quantity"].is_null().arg_true().to_list(), fault))
        void: Bools | None = rows["@void"].to_numpy(writable=True) if "@void" in rows.columns else None
        label_names = list(map(rules.label_of, label_texts))
        lines = Lines(names, np.append(firsts, len(rows)), items, numbers, label_names, labels, void)
        return with_items_respelled(lines, self._job)

    @staticmethod
    def _other_kinds(rows: pl.DataFrame) -> str:
        is_common = 5 * rows["item"].null_count() > len(rows) > 20
        return "; input.where leaves out rows of other kinds, such as payments" if is_common else ""

    def _headings(self, rows: pl.DataFrame, firsts: Ints, faults: Faults) -> Headings:
        headings = Headings.of_times(rows["time"].to_numpy()[firsts])
        if "id" in rows.columns:
            headings = headings._replace(ids=texts.digests(rows["id"].gather(firsts)))
        if "key" in rows.columns:
            values, keys = texts.distinct(rows["key"])
            names = cells.read_each(
                values, keys, lambda key: rules.key_of(key, self._layout.name("key")), None, faults
            )
            key_names, keys = merge_alike(names, keys[firsts])
            headings = headings._replace(key_names=key_names, keys=keys)
        if "customer" in rows.columns:
            headings = headings._replace(
                customers=rules.customers_of(texts.digests(self._customers(rows, firsts)))
            )
        if "line" in rows.columns:
            headings = headings._replace(line_ids=texts.digests(rows["line"])[:, 0].copy())
        return headings

    @staticmethod
    def _customers(rows: pl.DataFrame, firsts: Ints) -> pl.Series:
        """Each transaction's first."""
        customers = rows["customer"]
        if customers.has_nulls():
            named = np.where(customers.is_null().to_numpy(), len(rows), np.arange(len(rows)))
            firsts = np.where((least := np.minimum.reduceat(named, firsts)) < len(rows), least, firsts)
        # A column of numbers that has blanks is saved with a fraction.
        return customers.gather(firsts).str.strip_suffix(".0")

    def _check_one_customer(self, rows: pl.DataFrame) -> None:
        owner, customer = pl.col("@owner"), pl.col("customer")
        changes = (owner == owner.shift()) & (customer != customer.shift())
        named = rows.select(owner, customer, "id").drop_nulls("customer")
        if named.select(changes.any()).item():
            named = named.with_columns(customer.str.to_lowercase().str.strip_suffix(".0"))
            if len(shared := named.filter(~customer.is_in(NOBODY)).filter(changes)["id"]):
                raise checks.shared_id(self._layout, self._sample, shared[0]).at(self._name)

    def _check_digits(self, rows: pl.DataFrame, firsts: Ints, lines: Lines) -> None:
        items = pl.Series(lines.names, dtype=pl.String)
        ids = rows["id"].gather(firsts) if "id" in rows.columns else items.clear()
        for field, names in (("id", ids), ("item", items)):
            if len(short := names.filter(names.str.contains(_SHORTENED))):
                raise InputError(
                    f"{self._name}: the {field} {short[0]} has lost its digits in a spreadsheet, so "
                    "different ones may look alike. Export the file again, and open that column only as text"
                )

    def _check_money(self, rows: pl.DataFrame, lines: Lines) -> None:
        if "currency" in rows.columns:
            counting = rows if lines.void is None else rows.filter(~lines.void)
            self._currencies.update(counting["currency"].drop_nulls().unique())
        if doubts.are_several(self._currencies):
            raise doubts.currency_doubt(self._currencies, self._layout.name("currency")).at(self._name)
        if len(self._numbers.currencies) > 1:
            raise doubts.currency_doubt(self._numbers.currencies, None).at(self._name)
        if doubt := doubts.money_doubt(lines, self._job, self._account.catalog, self._layout.name):
            raise doubt.at(self._name)

    def _messages(self, rows: pl.DataFrame, firsts: Ints, lines: Lines, batch: Batch) -> list[bytes]:
        """They have the columns that the job's filters test, so that they pass those on the topic too."""
        paths = self._job.input.fields.paths
        if self._job.input.records != "orders":  # where `id` may be the line's
            paths["id"] = self._job.input.fields.id or "order_id"
        columns = {
            field.partition(".")[2]: rows[field].gather(firsts).to_list()
            for field in self._layout.columns
            if is_filter(field)
        }
        columns |= {
            paths[field]: rows[field].gather(firsts).to_list()
            for field in ("id", "line")
            if field in rows.columns
        }
        if "customer" in rows.columns and "customer" in paths:
            columns[paths["customer"]] = self._customers(rows, firsts).to_list()
        return write_messages(self._job, columns, lines, batch)
