"""From tables, in which a row is a line, to transactions."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.compiled import lean_kernel
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.job.values import DAY
from mhui_stream.reading.amounts import Lines
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import cells, sheets
from mhui_stream.reading.files.headers import Header
from mhui_stream.reading.files.ordering import NEVER, with_horizons
from mhui_stream.reading.files.parts import Headings, Part, assemble
from mhui_stream.reading.files.sheets import Sheet
from mhui_stream.reading.rules import item_of, key_of
from mhui_stream.reading.times import TimeReader


def read_sheets(tables: Iterable[Sheet], job: Job, catalog: Catalog) -> Iterator[Part]:
    """Neighbours with the same columns are read together: a file a day is as quick as one large file."""
    places: list[str] = []

    def frames() -> Iterator[tuple[Sheet, pl.DataFrame]]:
        for sheet in tables:
            places.append(sheet.place)
            for frame in sheet.frames:
                file = pl.Series("file", np.full(len(frame), len(places) - 1, np.int32))
                yield sheet, frame.hstack([file])

    for (header, separator, _), run in itertools.groupby(
        frames(), lambda pair: (pair[0].header, pair[0].separator, pair[1].dtypes)
    ):
        yield from _Table(header, separator, places, job, catalog).read(frame for _, frame in run)


class _Table:
    """The rows of one or more files with the same header."""

    def __init__(self, header: Header, separator: str, places: list[str], job: Job, catalog: Catalog) -> None:
        self._header, self._places, self._job, self._catalog = header, places, job, catalog
        self._numbers = cells.NumberReader(job, separator)
        self._times = TimeReader(job, header.name("time") if "time" in header.roles else "time")

    def read(self, frames: Iterable[pl.DataFrame]) -> Iterator[Part]:
        pieces = (self._timed(frame) for frame in _gathered(frames))
        sized = (
            (rows, _earliest(rows), int(rows.estimated_size()) + 64 * len(rows))
            for rows in pieces
            if len(rows)
        )
        held: list[pl.DataFrame] = []
        oldest = NEVER
        for piece, horizon in with_horizons(sized):
            held.append(piece)
            oldest = min(oldest, _earliest(piece))
            if horizon < NEVER and oldest + DAY > horizon:
                continue  # a later row may belong to any transaction in hand
            rows = pl.concat(held, rechunk=True)
            owners, times = _owners(rows)
            # The last row's transaction may go on in rows that leave their time blank.
            unsettled = (times > horizon - DAY) | (times == NO_TIME) | (owners == owners[-1])
            done = owners < (len(rows) if horizon == NEVER else owners[unsettled].min())
            held, oldest = [rows.filter(~done)], int(times[~done].min(initial=NEVER))
            if done.any():
                order = np.flatnonzero(done)[np.argsort(owners[done], kind="stable")]
                in_order = len(order) == len(rows) and (order[1:] > order[:-1]).all()
                yield self._part(rows if in_order else rows[order], owners[order], times[order])

    def _place(self, rows: pl.DataFrame) -> cells.Place:
        return lambda row: f"{self._places[rows['file'][row]]} {rows['line'][row]}"

    def _timed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows that are sales, with their times in milliseconds."""
        rows = cells.tidy(frame, self._header)
        if "id" in rows.columns and rows["id"].has_nulls():
            place = self._place(rows)(rows["id"].is_null().arg_max() or 0)
            raise InputError(f"{place}: {self._header.name('id')} is blank, so the row is in no transaction")
        if "time" not in rows.columns:
            return rows.with_columns(time=pl.lit(NO_TIME, pl.Int64))
        column = cells.joined_times(rows["time"], rows["clock"]) if "clock" in rows.columns else rows["time"]
        times = cells.read_times(column, self._times, bool(self._job.input.time_format), self._place(rows))
        return rows.with_columns(time=times)

    def _part(self, rows: pl.DataFrame, owners: Ints, times: Ints) -> Part:
        """The transactions of rows that are in the order of their `owners`."""
        if "items" in rows.columns:
            rows = rows.with_columns(owner=owners, time=times, item=pl.col("items").str.extract_all(_LISTED))
            rows = rows.explode("item", empty_as_null=True).with_columns(pl.col("item").str.strip_chars())
            owners, times = rows["owner"].to_numpy(), rows["time"].to_numpy()
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        place, header = self._place(rows), self._header
        values, items = cells.distinct(rows["item"])
        field = header.name("item" if "item" in header.roles else "items")
        names = cells.read_each(values, items, lambda value: item_of(value, field), place)
        if self._job.mine.measure == "weighted_support":
            rows = rows.drop("price", "utility", strict=False)
        lines = Lines(
            names, np.append(firsts, len(rows)), items, **self._numbers.columns(rows, header, place)
        )
        headings = Headings(
            times[firsts], rows["id"].gather(firsts).to_list() if "id" in rows.columns else None
        )
        if "key" in rows.columns:
            values, keys = cells.distinct(rows["key"].gather(firsts))
            field = header.name("key")
            key_names = cells.read_each(
                values, keys, lambda key: key_of(key, field), lambda at: place(int(firsts[at]))
            )
            headings = headings._replace(key_names=key_names, keys=keys)
        return assemble(lines, headings, self._job, self._catalog, place)


_LISTED = r"[^,;|\s][^,;|]*"
"""An item in a cell that holds a whole basket."""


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


def _earliest(rows: pl.DataFrame) -> int:
    """The earliest time that the rows state; `NO_TIME` if they state none."""
    times = rows["time"].to_numpy()
    stated = times[times != NO_TIME]
    return int(stated.min()) if len(stated) else NO_TIME


def _owners(rows: pl.DataFrame) -> tuple[Ints, Ints]:
    """For each row: the index of its transaction's first row, and the transaction's time."""
    index, times = np.arange(len(rows)), rows["time"].to_numpy()
    if "id" not in rows.columns:
        return index, times
    alike = [name for name in ("file", "id", "key") if name in rows.columns]
    groups = (
        rows.with_row_index("row")
        .select(pl.col("row").min().over(alike))
        .to_series()
        .cast(pl.Int64)
        .to_numpy()
    )
    if (times == NO_TIME).any():  # some exports give the time on an order's first row only
        stated = pl.when(pl.col("time") != NO_TIME).then("time")
        filled = stated.forward_fill().backward_fill().over(alike).fill_null(NO_TIME)
        times = rows.select(filled).to_series().to_numpy()
    earliest = _least(groups, times)
    if (times - earliest < DAY).all():
        return groups, earliest
    order = np.lexsort((times, groups))
    leaders = np.empty(len(rows), np.int64)
    _split_by_day(order, groups.copy(), times.copy(), leaders)
    return _least(leaders, index), times[leaders]


def _least(groups: Ints, values: Ints) -> Ints:
    """For each row, the least value in its group. A group is named by one of its rows."""
    least = np.full(len(groups), NEVER)
    np.minimum.at(least, groups, values)
    return least[groups]


@lean_kernel
def _split_by_day(order: Ints, groups: Ints, times: Ints, leaders: Ints) -> None:
    """Tills use a number again: a row a day or more after its group's leader leads a new transaction."""
    leader = order[0]
    for row in order:
        if groups[row] != groups[leader] or times[row] - times[leader] >= DAY:
            leader = row
        leaders[row] = leader
