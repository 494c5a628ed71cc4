"""From a table's cells to names, numbers and times."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import polars as pl

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import EARLIEST_TIME, LATEST_TIME, NO_TIME
from mhui_stream.job import Job
from mhui_stream.reading.doubts import RIVALS
from mhui_stream.reading.drafts import NUMBERS
from mhui_stream.reading.numbers import AmountReader, Numbers, currency_of
from mhui_stream.reading.rules import Fault, Faults
from mhui_stream.reading.times import UNREAD, TimeReader, epoch_times

Value = TypeVar("Value")

NUMERIC = (*NUMBERS, *RIVALS, "weight")
CLOCK = r"[ T,]+\d\d?[:.]\d\d.*"
"""What follows the date in a time."""
_NOTHING = ("", "NULL", "null", r"\N")  # as databases export it
_ISO = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[0-5]\d(\.\d{1,9})?"
_ZONE = r"(Z|[+-][01]\d:[0-5]\d)$"


def trimmed(cells: pl.Series, field: str) -> pl.Expr:
    """The cells as the field takes them: mostly as text, and with null for blank."""
    kind, column = cells.dtype, pl.col(cells.name)
    if field in NUMERIC and kind == pl.Float64:
        return column.fill_nan(None) if field != "quantity" else column  # a blank quantity would count as 1
    if field == "time" and (kind.is_integer() or kind in (pl.Date, pl.Datetime)):
        return column
    if kind.is_float() and field not in NUMERIC:
        column = column.fill_nan(None)
    text = column.cast(pl.String).str.strip_chars()
    if field not in NUMERIC and (kind.is_float() or kind.is_decimal()):
        text = text.str.replace(r"\.0+$", "")
    is_name = field in ("id", "item", "items", "key")
    return pl.when(text != "" if is_name else ~text.is_in(_NOTHING)).then(text)


def is_plain(kind: pl.DataType) -> bool:
    return not (kind.is_nested() or kind in (pl.Object, pl.Duration, pl.Binary))


def distinct(cells: pl.Series) -> tuple[list[Any], Codes]:
    """The distinct texts, None among them if a cell is blank, and each cell's index there."""
    values = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(len(values))
    return values.to_list() + [None] * cells.has_nulls(), codes.to_numpy(writable=True)


def read_each(
    values: Sequence[Any], codes: Codes, read: Callable[[Any], Value], spare: Value, faults: Faults
) -> list[Value]:
    """Read each distinct value. One that is refused becomes `spare`, and a fault of each row that has it."""
    results, refusals = [], {}
    for code, value in enumerate(values):
        try:
            results.append(read(value))
        except Fault as fault:
            results.append(spare)
            refusals[code] = fault.with_traceback(None)
    for row in np.flatnonzero(np.isin(codes, list(refusals))).tolist() if refusals else ():
        faults.setdefault(row, refusals[codes[row]])
    return results


class NumberColumns:
    """Reads one table's numbers, which all have the same decimal mark."""

    def __init__(self, job: Job, separator: str) -> None:
        # Semicolons separate cells where commas mark decimals, so there 1.234 may be over a thousand.
        self._amounts = AmountReader(job.input.decimal_mark, point_is_usual=separator != ";")
        self.currencies: set[str] = set()
        """Those that the amounts so far were written with."""

    def read(self, rows: pl.DataFrame, name_of: Callable[[str], str], faults: Faults) -> dict[str, Numbers]:
        """By field. What is read only to be compared is never at fault."""
        numbers, texts = {}, {}
        for field in (field for field in NUMERIC if field in rows.columns):
            if rows[field].dtype == pl.Float64 and rows[field].is_finite().all():
                numbers[field] = Numbers(rows[field].to_numpy(writable=True), {})
            else:
                texts[field] = distinct(rows[field].cast(pl.String))
                if field not in RIVALS:
                    self._amounts.learn(filter(None, texts[field][0]))
        for field, (values, codes) in texts.items():
            is_rival = field in RIVALS or (field == "total" and "price" in rows.columns)
            exact = read_each(
                values, codes, self._reader(field, name_of(field)), None, {} if is_rival else faults
            )
            numbers[field] = Numbers.coded(exact, codes)
            if field != "quantity" and field != "weight":
                self.currencies.update(filter(None, map(currency_of, values)))
        return numbers

    def _reader(self, field: str, name: str) -> Callable[[str | None], Decimal | None]:
        read = self._amounts.read_rate if field in ("discount_rate", "rebate") else self._amounts.read
        return lambda text: None if text is None else read(text, name)


def joined_times(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """One column from a date's and a time of day's. Excel gives each the other's part too."""
    date, clock = pl.lit(dates).cast(pl.String), pl.lit(clocks)
    clock = clock.str.replace(r"^(1899-12-3[01]|1900-01-0[01]|1970-01-01)[ T]", "")
    is_clock = clock.str.contains(r"^\d\d?[:.]\d\d(\D|$)") & ~clock.str.contains(r"^\d\d?\.\d\d\.\d{4}")
    joined = date.str.replace(r"[ T]\d\d?:\d\d.*", "") + " " + clock
    return pl.select(pl.when(is_clock).then(joined).otherwise(pl.coalesce(clock, date))).to_series()


def read_times(cells: pl.Series, reader: TimeReader, has_format: bool, faults: Faults) -> Ints:
    """Each row's time, or `NO_TIME`. What is plain is read in bulk, and the rest value by value."""
    times = np.full(len(cells), UNREAD)
    moments = _iso_moments(cells) if cells.dtype == pl.String and not has_format else cells
    if moments.dtype in (pl.Date, pl.Datetime):
        counts = moments.dt.epoch("ms").fill_null(NO_TIME).to_numpy()
        sound = np.flatnonzero((counts > EARLIEST_TIME + 10**8) & (counts < LATEST_TIME - 10**8))
        zoned = getattr(moments.dtype, "time_zone", None)
        times[sound] = counts[sound] if zoned else reader.from_local(counts[sound])
    if cells.dtype.is_integer() or (cells.dtype == pl.String and (times == UNREAD).all()):
        times = cells.cast(pl.Int64, strict=False).fill_null(NO_TIME).to_numpy(writable=True)
        epoch_times(times, reader.scale)
    rest = np.flatnonzero(times == UNREAD)
    if len(rest):
        values, codes = distinct(cells.gather(rest).cast(pl.String))
        reader.learn(filter(None, values))
        among_rest: Faults = {}
        times[rest] = np.array(read_each(values, codes, reader.read, NO_TIME, among_rest), np.int64)[codes]
        faults.update((int(rest[index]), fault) for index, fault in among_rest.items())
    return times


def _iso_moments(cells: pl.Series) -> pl.Series:
    """The cells that are in ISO 8601's usual form, with a zone if the first has one; null for the others."""
    zoned = cells.head(1).str.contains(_ZONE).any()
    usual = pl.when(pl.col("text").str.contains(_ISO + (_ZONE if zoned else "$"))).then("text")
    form = "%Y-%m-%d %H:%M:%S%.f" + "%#z" * zoned
    moments = usual.str.replace("T", " ", literal=True).str.to_datetime(form, time_unit="us", strict=False)
    return cells.to_frame("text").select(moments).to_series()
