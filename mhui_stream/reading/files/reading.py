"""Tells what kind each file is, and makes one input of them all."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mhui_stream.batch import Batch
from mhui_stream.job import Job
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import objects
from mhui_stream.reading.files.headers import SEPARATORS, SalesColumns
from mhui_stream.reading.files.opening import HEAD_BYTES, InputFile, expand, open_file
from mhui_stream.reading.files.ordering import TimedList, batch_size, by_time, join_batches
from mhui_stream.reading.files.parts import Part
from mhui_stream.reading.files.spmf import read_baskets, read_spmf
from mhui_stream.reading.messages.encoder import Record

# The modules for tables are imported where a table turns up, since Polars is slow to load.
if TYPE_CHECKING:
    from mhui_stream.reading.files.sheets import Sheet

_log = logging.getLogger(__name__)

_FIRST_DATA = re.compile(rb"^[ \t]*([^#%@\s].*)", re.MULTILINE)
_SPMF_ROW = re.compile(rb"\d[\d \t]*\r?|[^,;|:]+: *-?[\d.]+ *:[-+\d.eE \t]+(:.*)?\r?")
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*["\d{\[\]])')
_TABLE_SUFFIXES = (".csv", ".tsv")


def read_files(paths: Iterable[str | Path], job: Job, catalog: Catalog) -> Iterator[Batch]:
    """The transactions of files, folders, patterns and "-"; sorted by time for a time window."""
    return _batches(_read_all(paths, job, catalog), job, catalog)


def batches_from_frame(frame: Any, job: Job, catalog: Catalog) -> Iterator[Batch]:
    """The transactions of a pandas, Polars or Arrow table, read as a file of it would be."""
    from mhui_stream.reading.files.frames import polars_frames, read_typed

    return _batches(
        read_typed(polars_frames(frame), "the data frame", 0, SalesColumns(job), job, catalog), job, catalog
    )


def read_records(paths: Iterable[str | Path], job: Job, catalog: Catalog) -> Iterator[list[Record]]:
    """The transactions of `read_files`, as keys and messages."""
    parts = _parts(_read_all(paths, job, catalog), job, catalog)
    runs: Iterator[TimedList[Record]] = (TimedList(part.batch.times, part.records()) for part in parts)
    if job.window.by_time:
        runs = by_time(runs, TimedList.join, lambda run: sum(len(value) + 100 for _, value in run.objects))
    return (run.objects for run in runs)


def _batches(contents: "Iterator[Part | Sheet]", job: Job, catalog: Catalog) -> Iterator[Batch]:
    batches = (part.batch for part in _parts(contents, job, catalog))
    return by_time(batches, join_batches, batch_size) if job.window.by_time else batches


def _parts(contents: "Iterator[Part | Sheet]", job: Job, catalog: Catalog) -> Iterator[Part]:
    for is_part, run in itertools.groupby(contents, lambda content: isinstance(content, Part)):
        if is_part:
            yield from (part for part in cast(Iterator[Part], run) if len(part.batch))
        else:
            from mhui_stream.reading.files.tables import read_sheets

            yield from read_sheets(cast("Iterator[Sheet]", run), job, catalog)


def _read_all(paths: Iterable[str | Path], job: Job, catalog: Catalog) -> "Iterator[Part | Sheet]":
    wanted = SalesColumns(job)
    for path in expand(paths):
        with open_file(path, job) as file:
            if file.binary_kind:
                yield from _read_binary(file, wanted, job, catalog)
            elif file.head.strip() or len(file.head) == HEAD_BYTES:
                yield from _read_text(file, wanted, job, catalog)
            else:
                _log.warning("%s is empty", file.name)


def _read_binary(
    file: InputFile, wanted: SalesColumns, job: Job, catalog: Catalog
) -> "Iterable[Part | Sheet]":
    from mhui_stream.reading.files import frames, sheets

    if file.binary_kind == "workbook":
        return sheets.workbook_sheets(file, wanted)
    return frames.read_typed(sheets.parquet_frames(file), file.name, 1, wanted, job, catalog)


def _read_text(file: InputFile, wanted: SalesColumns, job: Job, catalog: Catalog) -> "Iterable[Part | Sheet]":
    kind = job.input.file_format or _evident_kind(file)
    if kind == "jsonl":
        return _read_json(file, wanted, job, catalog)
    if kind == "spmf":
        return read_spmf(file, job, catalog)
    if kind != "baskets":
        found = wanted.find_in_text(file.head)
        if kind == "table" or wanted.accepts(found[2]) or not _looks_like_baskets(file, found[0], job):
            from mhui_stream.reading.files.sheets import text_sheet

            return [text_sheet(file, wanted, found)]
        _log.warning("%s has no known header: each line is read as a basket", file.name)
    separator = max(SEPARATORS, key=lambda mark: file.head.count(mark.encode()))
    if separator.encode() in file.head or file.suffix in _TABLE_SUFFIXES:
        return read_baskets(file, separator, job, catalog)
    return read_spmf(file, job, catalog)


def _evident_kind(file: InputFile) -> str | None:
    if file.suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(file.head):
        return "jsonl"
    first = _FIRST_DATA.search(file.head)
    if file.suffix not in _TABLE_SUFFIXES and (first is None or _SPMF_ROW.fullmatch(first[1])):
        return "spmf"
    return None


def _looks_like_baskets(file: InputFile, separator: str, job: Job) -> bool:
    """Whether text with no known header is baskets: its rows differ in length, or have no separator."""
    if job.input.fields.item or job.input.fields.id or re.search(rb"\d[.:/-]\d\d(?![^,;|\s])", file.head):
        return False  # the job expects columns, or there are prices or dates
    rows = [
        row for row in file.head.splitlines()[: -1 if len(file.head) == HEAD_BYTES else None] if row.strip()
    ]
    mark = separator.encode()
    # Only the later rows count: titles make the top of a table ragged too.
    widths = {row.rstrip(mark + b" ").count(mark) for row in rows[len(rows) // 2 :]}
    return len(widths) > 1 or (mark not in file.head and file.suffix not in _TABLE_SUFFIXES)


def _read_json(file: InputFile, wanted: SalesColumns, job: Job, catalog: Catalog) -> "Iterator[Part | Sheet]":
    blocks = objects.json_texts(file)
    for first in blocks:
        if objects.is_flat(first, job) and wanted.accepts(wanted.match(first.parsed(0))):
            from mhui_stream.reading.files.sheets import json_sheet

            yield json_sheet(first, blocks, wanted)
        else:
            yield from (objects.read_json(texts, job, catalog) for texts in itertools.chain([first], blocks))
