"""CSV, Excel, Parquet and flat JSON as frames of cells under a header."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mhui_stream.errors import InputError
from mhui_stream.reading.files.headers import Header, Wanted
from mhui_stream.reading.files.objects import JsonTexts
from mhui_stream.reading.files.opening import Block, InputFile, count_bytes, decoded
from mhui_stream.reading.rules import shown

FRAME_ROWS = 400_000


class Sheet(NamedTuple):
    """One table. Its frames' columns are named by their positions, and `line` numbers the rows."""

    place: str
    """What comes before a row's number in a message, such as `sales.csv, line`."""
    header: Header
    frames: Iterable[pl.DataFrame]
    separator: str = ""


def text_sheet(file: InputFile, wanted: Wanted, found: tuple[str, int, Header]) -> Sheet:
    separator, skipped, header = found
    wanted.check(header, file.name)
    blocks = _whole_rows(_after(file.blocks(), skipped, file.name))
    frames = (_parse(block, file.name, separator, len(header.names)) for block in blocks)
    return Sheet(f"{file.name}, line", header, frames, separator)


def _after(blocks: Iterator[Block], lines: int, name: str) -> Iterator[Block]:
    text = next(blocks).text
    *above, rest = [*text.split(b"\n", lines), b""][: lines + 1]
    decoded(Block(1, b"\n".join(above)), name)
    return itertools.chain([Block(lines + 1, rest)], blocks)


def _whole_rows(blocks: Iterator[Block]) -> Iterator[Block]:
    """Move a row that a block's end cuts inside a quoted cell to the next block."""
    held = next(blocks)
    for block in blocks:
        cut = _last_row_end(held.text)
        yield Block(held.first_line, held.text[:cut])
        rest = held.text[cut:]
        held = Block(block.first_line - rest.count(b"\n"), rest + block.text)
    yield held


def _last_row_end(text: bytes) -> int:
    cut, quotes = len(text), count_bytes(text, b'"')
    while quotes % 2 and cut > len(text) - csv.field_size_limit():
        start = text.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = start, quotes - text.count(b'"', start, cut)
    return len(text) if quotes % 2 else cut  # an odd quote that far back is an inch mark


def _parse(block: Block, name: str, separator: str, width: int) -> pl.DataFrame:
    text, mark = block.text, separator.encode()
    # Polars would keep the quotes of a cell that has a space before them.
    if any(after[:1] not in mark + b'"\r\n' for after in text.split(mark + b' "')[1:]):
        return _parse_by_rows(block, name, separator, width)
    try:
        frame = pl.read_csv(text, has_header=False, separator=separator, schema=_text_columns(width))
    except pl.exceptions.PolarsError:
        return _parse_by_rows(block, name, separator, width)
    lines = np.arange(block.first_line, block.first_line + len(frame))
    if len(frame) != count_bytes(text, b"\n") + (not text.endswith(b"\n")):  # some cells have several lines
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_numpy()[
            :, 0
        ]
        lines += np.cumsum(breaks, dtype=np.int64) - breaks
    return frame.hstack([pl.Series("line", lines)])


def _parse_by_rows(block: Block, name: str, separator: str, width: int) -> pl.DataFrame:
    """Slower than Polars, but it takes an inch mark in a cell, and knows the line of a bad row."""
    texts = list(io.StringIO(decoded(block, name)))
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    reader, rows, starts = csv.reader(texts, **dialect), [], [0]
    try:
        for row in reader:
            if reader.line_num > starts[-1] + 1:  # a stray quote must not swallow the rows after it
                list(csv.reader(texts[starts[-1] : reader.line_num], strict=True, **dialect))
            if len(row) > width and "".join(row[width:]).strip():
                raise csv.Error(f"the row has {len(row)} cells and the header {width}")
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
            starts.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{name}, line {block.first_line + starts[-1]}: {error}; "
            f"a cell that holds {separator!r} or a quote must be in quotes, with its own quotes doubled"
        ) from None
    lines = [block.first_line + start for start in starts[:-1]]
    return _frame(list(zip(*rows, strict=True)) or [()] * width, lines)


def _text_columns(width: int) -> dict[str, Any]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _frame(columns: Sequence[Sequence[str | None]], lines: Sequence[int]) -> pl.DataFrame:
    cells = [pl.Series(str(index), column, pl.String) for index, column in enumerate(columns)]
    return pl.DataFrame([*cells, pl.Series("line", lines, pl.Int64)])


def workbook_sheets(file: InputFile, wanted: Wanted) -> list[Sheet]:
    """Every visible sheet that has the columns."""
    import fastexcel

    sheets, refusals = [], []
    try:
        book = fastexcel.read_excel(file.whole())
        for title in book.sheet_names:
            tab = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if tab.visible != "visible" or not tab.width:
                continue
            cells, place = tab.to_polars(), f"{file.name}, sheet {shown(title)}"
            index, header = wanted.find(cells.iter_rows())
            try:
                wanted.check(header, place)
            except InputError as error:
                refusals.append(error)
                continue
            rows = numbered(cells[index + 1 :], index + 2)
            _require_quantities(rows, header, place)
            sheets.append(Sheet(f"{place}, row", header, [rows]))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.name}: not a readable workbook: {str(error).splitlines()[0]}") from None
    if refusals and not sheets:
        raise refusals[0]
    return sheets


def _require_quantities(rows: pl.DataFrame, header: Header, place: str) -> None:
    """A workbook's error values are read as blanks, and elsewhere a blank quantity means 1."""
    if {"item", "quantity"} <= header.roles.keys():
        item, quantity = (pl.col(str(header.roles[role])) for role in ("item", "quantity"))
        for row in rows.filter((item.str.strip_chars() != "") & quantity.is_null())["line"].head(1):
            raise InputError(
                f"{place}, row {row}: {shown(header.name('quantity'))} is blank or an error value"
            )


def numbered(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    renamed = frame.rename({name: str(index) for index, name in enumerate(frame.columns)})
    return renamed.with_row_index("line", first)


def parquet_frames(file: InputFile) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(file.whole(), glob=False)
        for first in range(0, table.select(pl.len()).collect().item(), FRAME_ROWS):
            yield table.slice(first, FRAME_ROWS).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{file.name}: not readable as Parquet: {str(error).splitlines()[0]}") from None


def typed_sheet(frames: Iterator[pl.DataFrame], name: str, wanted: Wanted, first_row: int) -> Iterator[Sheet]:
    """The one sheet of frames whose columns have names and types, if there are any frames."""
    for first in frames:
        header = wanted.match(first.columns)
        wanted.check(header, name)
        chained = itertools.chain([first], frames)
        yield Sheet(
            f"{name}, row",
            header,
            (numbered(frame, first_row + index * FRAME_ROWS) for index, frame in enumerate(chained)),
        )


def json_sheet(first: JsonTexts, rest: Iterator[JsonTexts], wanted: Wanted) -> Sheet:
    """Objects as rows. The columns are the fields that the first block has."""
    rows = _objects(first)
    names = list(dict.fromkeys(name for row in rows for name in row))
    header = wanted.match(names)
    wanted.check(header, first.name)
    blocks = itertools.chain([(rows, first)], ((_objects(texts), texts) for texts in rest))
    frames = (
        _frame(
            [[None if (cell := row.get(name)) is None else str(cell) for row in rows] for name in names],
            texts.numbers,
        )
        for rows, texts in blocks
    )
    return Sheet(f"{first.name}, {first.unit}", header, frames)


def _objects(texts: JsonTexts) -> list[dict[str, Any]]:
    rows = [texts.parsed(row) for row in range(len(texts.texts))]
    for index, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"{texts.place(index)}: the row is {shown(row)}; it must be an object")
    return rows
