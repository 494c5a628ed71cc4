"""Typed tables, from Parquet or a data frame: a row is a line, or a transaction with a list of lines."""

import itertools
from collections.abc import Iterator
from typing import Any

import polars as pl

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.files.json_values import JsonTexts
from mhui_stream.reading.files.opening import InputFile
from mhui_stream.reading.files.tables import sheets
from mhui_stream.reading.files.tables.sheets import Sheet
from mhui_stream.reading.names import OF_AN_ORDER, plain


def typed_contents(
    frames: Iterator[pl.DataFrame], name: str, first_row: int, job: Job
) -> Iterator[JsonTexts | Sheet]:
    """`frames` have `FRAME_ROWS` rows each, but for the last."""
    for first in frames:
        frames = itertools.chain([first], frames)
        if not _has_lines(first.schema, job.input.fields.items):
            yield typed_sheet(first.columns, frames, name, first_row)
            return
        padding = pl.col(pl.List(pl.String)).list.drop_nulls()
        for frame in frames:
            texts = frame.with_columns(padding).write_ndjson().encode().splitlines()
            yield JsonTexts(name, texts, range(first_row, first_row + len(texts)), "row")
            first_row += len(texts)


def _has_lines(schema: pl.Schema, stated: str | None) -> bool:
    nested = [name for name, kind in schema.items() if kind.is_nested()]
    if stated:
        return stated in nested or stated.partition(".")[0] in nested
    return any(plain(name) in OF_AN_ORDER["items"] for name in nested)


def typed_sheet(columns: list[str], frames: Iterator[pl.DataFrame], name: str, first_row: int) -> Sheet:
    rows = (
        sheets.numbered(frame, first_row + index * sheets.FRAME_ROWS) for index, frame in enumerate(frames)
    )
    return Sheet(name, "row", tuple(map(str.strip, columns)), rows)


def parquet_frames(file: InputFile) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(file.whole(), glob=False)
        for first in range(0, table.select(pl.len()).collect().item(), sheets.FRAME_ROWS):
            yield table.slice(first, sheets.FRAME_ROWS).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{file.name}: not readable as Parquet: {str(error).splitlines()[0]}") from None


def polars_frames(frame: Any) -> Iterator[pl.DataFrame]:
    """A pandas, Polars or Arrow table, in slices."""
    if type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns"):
        if all(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()  # a named index is a column, such as the order's id
        if frame.columns.has_duplicates:
            raise InputError("the data frame has two columns of one name")
        frame = pl.DataFrame([_from_pandas(frame[name]).alias(str(name)) for name in frame.columns])
    elif isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    elif not isinstance(frame, pl.DataFrame):
        frame = pl.DataFrame(frame)
    yield from frame.iter_slices(sheets.FRAME_ROWS)


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(column))
    except (ImportError, TypeError, ValueError, OverflowError):
        # Without PyArrow, or with mixed types, as when a spreadsheet's codes are numbers and text.
        values = [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
        if any(isinstance(value, list | tuple) for value in values):
            return pl.Series(values, strict=False)
        whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
        return pl.Series([None if value is None else str(value) for value in whole], dtype=pl.String)
