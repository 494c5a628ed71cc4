"""Typed tables, from Parquet or a data frame: a row is a line, or a transaction with a list of lines."""

import itertools
from collections.abc import Iterator
from typing import Any

import polars as pl

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import sheets
from mhui_stream.reading.files.headers import SalesColumns
from mhui_stream.reading.files.objects import JsonTexts, read_json
from mhui_stream.reading.files.parts import Part
from mhui_stream.reading.files.sheets import Sheet


def read_typed(
    frames: Iterator[pl.DataFrame],
    name: str,
    first_row: int,
    wanted: SalesColumns,
    job: Job,
    catalog: Catalog,
) -> Iterator[Part | Sheet]:
    """`frames` have `FRAME_ROWS` rows each, but for the last."""
    for first in frames:
        frames = itertools.chain([first], frames)
        items = job.input.fields.paths["items"]
        if not first.schema.get(items, first.schema.get(items.partition(".")[0], pl.Null)).is_nested():
            yield from sheets.typed_sheet(frames, name, wanted, first_row)
            return
        for frame in frames:
            texts = frame.write_ndjson().encode().splitlines()
            yield read_json(
                JsonTexts(name, texts, range(first_row, first_row + len(texts)), "row"), job, catalog
            )
            first_row += len(texts)


def polars_frames(frame: Any) -> Iterator[pl.DataFrame]:
    """A pandas, Polars or Arrow table, in slices."""
    if type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns"):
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
