"""From a table's cells to names, numbers and times."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import polars as pl

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import EARLIEST_TIME, LATEST_TIME, NO_TIME
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.amounts import Numbers, decimal_of
from mhui_stream.reading.files.headers import Header
from mhui_stream.reading.rules import Fault, shown
from mhui_stream.reading.times import UNREAD, TimeReader, epoch_times

Value = TypeVar("Value")
Place = Callable[[int], str]
"""Says where the row with a given index is."""

_CURRENCY = r"(?:[A-Z]{0,2}[$£€¥₹₩₽₺₪₫₱฿]|[A-Z]{3}|kr\.?|Fr\.|Rs\.?|zł|Kč|Ft|円|元)"
_AMOUNT = re.compile(
    rf"'?(?P<open>\()?(?P<before>[-+−]?)\s*{_CURRENCY}?\s*(?P<after>[-+−]?)"
    r"(?P<body>[.,]?\d[\d.,\s'\u2019]*?)(?P<power>[eE][-+]?\d+)?"
    rf"(?P<last>-?)\s*{_CURRENCY}?(?(open)\))"
)
_PLAIN = re.compile(r"-?\d+(\.\d\d?)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\d*|[1-9]\d{0,2}(\D)(\d{2,3}\1)*\d{3}")
_SUMMARY = r"(?i)^\s*(#|((grand|sub)[ -]?)?totals?\b|sum\b|summe\b|gesamt)"
_NOTHING = ("", "NULL", "null", r"\N")  # as databases export it
_ISO = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[0-5]\d(\.\d{1,9})?"
_ZONE = r"(Z|[+-][01]\d:[0-5]\d)$"
_NUMBERS = ("quantity", "price", "utility", "weight", "cost")


def tidy(frame: pl.DataFrame, header: Header) -> pl.DataFrame:
    """A trimmed column for each role, with null for blank. Empty rows, totals and repeated headers go."""
    kept = [name for name in ("file", "line") if name in frame.columns]
    roles = frame.select(
        *kept, *(_trimmed(frame[str(column)], role).alias(role) for role, column in header.roles.items())
    )
    naming = [role for role in ("id", "item", "items") if role in header.roles]
    odd = pl.all_horizontal(
        pl.col(role).is_in([header.name(role), "\ufeff" + header.name(role)]) for role in naming
    )
    odd = odd.fill_null(False) & (len(header.roles) > 1)
    for role in set(_NUMBERS) & set(header.roles):
        odd &= pl.col(role).cast(pl.String).eq_missing(header.name(role))
    dropped = roles.select(odd).to_series()
    if any(roles[role].has_nulls() for role in naming):
        texts = [frame[name] for name, kind in frame.schema.items() if kind == pl.String]
        summary = pl.any_horizontal(pl.lit(False), *(text.str.contains(_SUMMARY) for text in texts))
        blank = pl.all_horizontal(pl.col(*header.roles).is_null())
        unnamed = pl.any_horizontal(pl.col(*naming).is_null())
        dropped |= roles.select(blank | (unnamed & summary.fill_null(False))).to_series()
    return roles.filter(~dropped) if dropped.any() else roles


def _trimmed(cells: pl.Series, role: str) -> pl.Expr:
    kind, column = cells.dtype, pl.col(cells.name)
    if kind.is_nested() or kind == pl.Object or kind == pl.Duration:
        raise InputError(f"the {role} column holds {kind}, where one plain value is needed in each row")
    if kind.is_float() and role not in _NUMBERS:
        column = column.fill_nan(None)
    if role in _NUMBERS and kind == pl.Float64:
        return column
    if role == "time" and (kind.is_integer() or kind in (pl.Date, pl.Datetime)):
        return column
    text = column.cast(pl.String).str.strip_chars()
    if role not in _NUMBERS and (kind.is_float() or kind.is_decimal()):
        text = text.str.replace(r"\.0+$", "")
    return pl.when(~text.is_in(_NOTHING) if role in _NUMBERS else text != "").then(text)


def distinct(cells: pl.Series) -> tuple[list[Any], Codes]:
    """The distinct texts, None among them if a cell is blank, and each cell's index there."""
    values = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(len(values))
    return values.to_list() + [None] * cells.has_nulls(), codes.to_numpy(writable=True)


def read_each(values: Sequence[Any], codes: Codes, read: Callable[[Any], Value], place: Place) -> list[Value]:
    """Read each distinct value; a fault is reported at the first row that has the value."""
    results: list[Value] = []
    try:
        results.extend(map(read, values))
    except Fault as fault:
        raise InputError(f"{place(int(np.argmax(codes == len(results))))}: {fault.message}") from None
    return results


class NumberReader:
    """Reads amounts as spreadsheets write them: `1.234,50 €`, `$1,234.50`, `(3.00)`."""

    def __init__(self, job: Job, separator: str) -> None:
        self._stated = job.input.decimal_mark
        self._seen: set[str] = set()
        # Semicolons separate cells where commas mark decimals, so there 1.234 may be over a thousand.
        self._point_is_usual = separator != ";"

    def columns(self, frame: pl.DataFrame, header: Header, place: Place) -> dict[str, Numbers]:
        """The frame's numbers, by role."""
        numbers, texts = {}, {}
        for role in (role for role in _NUMBERS if role in frame.columns):
            if frame[role].dtype == pl.Float64 and frame[role].is_finite().all():
                numbers[role] = Numbers(frame[role].to_numpy(writable=True), {})
            else:
                texts[role] = distinct(frame[role].cast(pl.String))
                self._learn(filter(None, texts[role][0]))
        for role, (values, codes) in texts.items():
            field = header.name(role)
            exact = read_each(values, codes, lambda text: text and self._read(text, field), place)  # noqa: B023
            numbers[role] = Numbers.coded(exact, codes)
        return numbers

    def _learn(self, texts: Iterable[str]) -> None:
        for text in texts:
            if ("," in text or ("." in text and self._seen != {"."})) and (parts := _match(text)):
                self._seen.update(_evident_mark(parts["body"]) or "")

    def _read(self, text: str, field: str) -> Decimal:
        parts = None if _PLAIN.fullmatch(text) else _match(text)
        if parts is None:
            return decimal_of(text, field)
        body = parts["body"]
        whole, _, fraction = body.partition(_evident_mark(body) or self._settle(body, field))
        signs = [sign for sign in parts.group("open", "before", "after", "last") if sign]
        if len(signs) > 1 or not _GROUPED.fullmatch(whole) or (fraction and not fraction.isdigit()):
            return decimal_of(text, field)
        sign = "-" if signs and signs != ["+"] else ""
        return decimal_of(f"{sign}{re.sub(r'[^0-9]', '', whole)}.{fraction}{parts['power'] or ''}", field)

    def _settle(self, body: str, field: str) -> str:
        """The decimal mark of a number that does not show it."""
        if not _EITHER_WAY.fullmatch(body):
            return "."  # it has no mark at all
        if self._stated or len(self._seen) == 1:
            return self._stated or min(self._seen)
        if not self._seen and "." in body and self._point_is_usual:
            return "."
        raise Fault(
            "AmbiguousAmount",
            f"{field} {shown(body)} may have a decimal mark or a thousands separator; "
            'set input.decimal_mark to "." or ","',
        )


def _match(text: str) -> re.Match[str] | None:
    return _AMOUNT.fullmatch(text) if len(text) < 100 else None


def _evident_mark(body: str) -> str | None:
    """The decimal mark, if the number can be read in only one way and has a point or a comma."""
    last = max(body.rfind("."), body.rfind(","))
    if last < 0 or _EITHER_WAY.fullmatch(body):
        return None
    mark = body[last]
    return mark if body.count(mark) == 1 else {".": ",", ",": "."}[mark]


def joined_times(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """One column from a date's and a time of day's. Excel gives each the other's part too."""
    date, clock = pl.lit(dates).cast(pl.String), pl.lit(clocks)
    clock = clock.str.replace(r"^(1899-12-3[01]|1900-01-0[01]|1970-01-01)[ T]", "")
    is_clock = clock.str.contains(r"^\d\d?[:.]\d\d(\D|$)") & ~clock.str.contains(r"^\d\d?\.\d\d\.\d{4}")
    joined = date.str.replace(r"[ T]\d\d?:\d\d.*", "") + " " + clock
    return pl.select(pl.when(is_clock).then(joined).otherwise(pl.coalesce(clock, date))).to_series()


def read_times(cells: pl.Series, reader: TimeReader, has_format: bool, place: Place) -> Ints:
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
        read = read_each(values, codes, reader.read, lambda index: place(int(rest[index])))
        times[rest] = np.array(read, np.int64)[codes]
    return times


def _iso_moments(cells: pl.Series) -> pl.Series:
    """The cells that are in ISO 8601's usual form, with a zone if the first has one; null for the others."""
    zoned = cells.head(1).str.contains(_ZONE).any()
    usual = pl.when(pl.col("text").str.contains(_ISO + (_ZONE if zoned else "$"))).then("text")
    form = "%Y-%m-%d %H:%M:%S%.f" + "%#z" * zoned
    moments = usual.str.replace("T", " ", literal=True).str.to_datetime(form, time_unit="us", strict=False)
    return cells.to_frame("text").select(moments).to_series()
