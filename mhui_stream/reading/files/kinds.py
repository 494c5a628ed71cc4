"""Tells what kind each file is, from its content."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading import paths
from mhui_stream.reading.files import json_values
from mhui_stream.reading.files.account import Account
from mhui_stream.reading.files.baskets import MOST_TITLES, read_baskets
from mhui_stream.reading.files.headers import SEPARATORS, FoundHeader, SalesNames
from mhui_stream.reading.files.inputs import input_files
from mhui_stream.reading.files.json_values import JsonTexts
from mhui_stream.reading.files.opening import HEAD_BYTES, InputFile, open_file
from mhui_stream.reading.files.parts import Part
from mhui_stream.reading.files.spmf import read_spmf
from mhui_stream.reading.names import SURE_IDS, plain

# The modules for tables are imported where a table turns up, since Polars is slow to load.
if TYPE_CHECKING:
    from mhui_stream.reading.files.tables.sheets import Sheet

Content: TypeAlias = "Part | JsonTexts | Sheet"
"""A file's transactions; or its messages or its table, which are read together with their neighbours."""

_log = logging.getLogger(__name__)

_FIRST_DATA = re.compile(rb"^[ \t]*([^#%@\s].*)", re.MULTILINE)
_SPMF_ROW = re.compile(rb"\d[\d \t]*\r?|[^,;|:]+: *-?[\d.]+ *:[-+\d.eE \t]+(:.*)?\r?")
_COMMENT = re.compile(rb"^# .*", re.MULTILINE)
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*["\d{\[\]])')
_PRICE_OR_DATE = re.compile(rb'\d[.:/-]\d\d(?![^,;|\s"])')
_FLAGS = {b"", b"0", b"1", b"true", b"false", b"t", b"f", b"yes", b"no", b"y", b"n", b"x", b"?"}
_TABLE_SUFFIXES = (".csv", ".tsv")


def contents_of(names: Iterable[str | Path], account: Account) -> Iterator[Content]:
    job = account.job
    for path in input_files(names, job.input.catalog):
        with open_file(path, job) as file:
            if file.binary_kind:
                yield from _binary(file, job)
            elif file.head.strip() or len(file.head) == HEAD_BYTES:
                yield from _text(file, account)
            else:
                _log.warning("%s is empty", file.name)


def is_json(file: InputFile) -> bool:
    return file.suffix in (".json", ".jsonl", ".ndjson") or bool(_JSON_START.match(file.head))


def _binary(file: InputFile, job: Job) -> Iterable[Content]:
    from mhui_stream.reading.files.tables import frames, workbooks

    if file.binary_kind == "workbook":
        return workbooks.sales_sheets(file, job)
    return frames.typed_contents(frames.parquet_frames(file), file.name, 1, job)


def _text(file: InputFile, account: Account) -> Iterable[Content]:
    job = account.job
    if job.input.title_lines:
        file.blank_out(job.input.title_lines)
        account.skip_notes(job.input.title_lines)
    kind = job.input.file_format or _evident_kind(file)
    if kind == "jsonl":
        return _json(file, job)
    if kind not in ("spmf", "baskets"):
        header = SalesNames(job).find_in_text(file.head)
        if kind or header.is_sure or not _looks_like_baskets(file, header, job):
            from mhui_stream.reading.files.tables.sheets import text_sheet

            return [text_sheet(file, header, account)]
        _log.warning("%s has no known header: each line is read as a basket", file.name)
    if job.input.records != "orders" or job.input.where or job.input.unless:
        raise InputError(
            f"{file.name} has a bare basket on each line, to which input.records and filters do not apply"
        )
    body = file.head.split(b"\n", MOST_TITLES)[-1]
    body = body if body.count(b"\n") > MOST_TITLES else file.head  # a title may have a comma of its own
    separator = max(SEPARATORS, key=lambda mark: body.count(mark.encode()))
    if kind != "spmf" and (separator.encode() in body or file.suffix in _TABLE_SUFFIXES):
        return read_baskets(file, separator, account)
    return read_spmf(file, account)


def _evident_kind(file: InputFile) -> str | None:
    if is_json(file):
        return "jsonl"
    first = _FIRST_DATA.search(file.head)
    if file.suffix not in _TABLE_SUFFIXES and (first is None or _SPMF_ROW.fullmatch(first[1])):
        return "spmf"
    return None


def _looks_like_baskets(file: InputFile, header: FoundHeader, job: Job) -> bool:
    """Whether text with no known header is baskets: its rows differ in length, or have no separator."""
    fields, mark = job.input.fields, header.separator.encode()
    head = _COMMENT.sub(b"", file.head)
    if fields.item or fields.id or _PRICE_OR_DATE.search(head):
        return False
    if len(SalesNames(job).candidates(header.names)) > 2 or set(map(plain, header.names)) & set(SURE_IDS):
        return False
    lines = head.splitlines()[: -1 if len(file.head) == HEAD_BYTES else None]
    rows = [line.rstrip(mark + b" ").split(mark) for line in lines if line.strip()]
    later = rows[len(rows) // 2 :]  # the top may have titles
    flags = [cell.strip().lower() in _FLAGS for row in later for cell in row[1:]]
    if (flags and sum(flags) >= 0.9 * len(flags)) or _opens_with_ids(rows):  # a matrix, or no bare baskets
        return False
    is_ragged = len(set(map(len, later))) > 1
    return is_ragged or (mark not in head and file.suffix not in _TABLE_SUFFIXES)


def _opens_with_ids(rows: list[list[bytes]]) -> bool:
    """Whether the rows' first cells count upwards, and so are no items."""
    if len(rows) < 5 or not all(row[0].strip().isdigit() and len(row[0]) < 20 for row in rows[1:]):
        return False
    steps = [int(row[0]) - int(before[0]) for before, row in itertools.pairwise(rows[1:])]
    return set(steps) <= {0, 1} and sum(steps) > 2


def _json(file: InputFile, job: Job) -> Iterator[Content]:
    blocks = json_values.json_texts(file, job)
    for first in blocks:
        if json_values.has_rows(first, job) and SalesNames(job).is_header(paths.paths_of(first.sample())):
            from mhui_stream.reading.files.tables.sheets import json_sheet

            yield json_sheet(first, blocks)
        else:
            yield from itertools.chain([first], blocks)
