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
from mhui_stream.reading.files.tables import texts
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
_MANY_CELLS = 10_000


def trimmed(cells: pl.Series, field: str) -> pl.Series:
    """The cells as the field takes them: mostly as text, and with null for blank."""
    kind, cells = cells.dtype, cells.alias(field)
    if field in NUMERIC and kind == pl.Float64:
        return cells if field == "quantity" else cells.fill_nan(None)  # a blank quantity would count as 1
    if field == "time" and (kind.is_integer() or kind in (pl.Date, pl.Datetime)):
        return cells
    if kind.is_float() and field not in NUMERIC:
        cells = cells.fill_nan(None)
    text = cells.cast(pl.String)
    if not kind.is_numeric():
        text = text if _is_bare(text) else text.str.strip_chars()
    elif field not in NUMERIC and not kind.is_integer():
        text = text.str.replace(r"\.0+$", "")
    if not (text.str.len_bytes() <= len("NULL")).any():  # which is far quicker to rule out
        return text
    # A number's and a customer's NULL are dealt with later, among their distinct values.
    is_later = field in ("customer", "quantity", "price", "utility", "total")
    is_blank = text == "" if is_later else text.is_in(_NOTHING)
    return text.set(is_blank.fill_null(False), None) if is_blank.any() else text


def _is_bare(text: pl.Series) -> bool:
    """Whether many cells are all ASCII with no blank, as codes are. Stripping costs twice this."""
    if len(text) < _MANY_CELLS or text.head(100).str.contains(" ", literal=True).any():
        return False
    joined = text.str.join("").cast(pl.Binary).item()
    return bool(np.frombuffer(joined, np.int8).min(initial=127) > ord(" "))  # beyond ASCII is negative


def is_plain(kind: pl.DataType) -> bool:
    return not (kind.is_nested() or kind in (pl.Object, pl.Duration, pl.Binary))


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
        numbers, unusual = {}, {}
        for field in (field for field in NUMERIC if field in rows.columns):
            if rows[field].dtype == pl.Float64 and rows[field].is_finite().all():
                numbers[field] = Numbers(rows[field].to_numpy(writable=True), {})
                continue
            cells = rows[field].cast(pl.String)
            floats, has_point = texts.plain_numbers(cells)
            numbers[field], marked = Numbers(floats, {}), np.flatnonzero(np.isinf(floats))
            values, codes = texts.distinct(cells.gather(marked))
            unusual[field] = marked, values, codes
            if field not in RIVALS:
                self._amounts.learn(filter(None, ["0.5" if has_point else None, *values]))
        for field, (marked, values, codes) in unusual.items():
            among_marked: Faults = {}
            exact = read_each(values, codes, self._reader(field, name_of(field)), None, among_marked)
            numbers[field].with_exact(marked, exact, codes)
            if field not in RIVALS and not (field == "total" and "price" in rows.columns):
                for index, fault in among_marked.items():
                    faults.setdefault(int(marked[index]), fault)
            if field not in ("quantity", "weight"):
                self.currencies.update(filter(None, map(currency_of, values)))
        return numbers

    def _reader(self, field: str, name: str) -> Callable[[str | None], Decimal | None]:
        read = self._amounts.reader_of(field)
        return lambda text: None if text is None or text in _NOTHING else read(text, name)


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
        values, codes = texts.distinct(cells.gather(rest).cast(pl.String))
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
