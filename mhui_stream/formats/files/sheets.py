"""CSV, Excel, Parquet and flat JSON as frames of cells under a header."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from mhui_stream.errors import InputError
from mhui_stream.formats.files.headers import Header, Wanted
from mhui_stream.formats.files.objects import JsonTexts
from mhui_stream.formats.files.opening import MAX_LINE_BYTES, Block, InputFile, decoded
from mhui_stream.formats.rules import shown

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
    """Join a block that ends inside a quoted cell to the next."""
    held = next(blocks)
    for block in blocks:
        if len(held.text) < MAX_LINE_BYTES and held.text.count(b'"') % 2:
            held = Block(held.first_line, held.text + block.text)
        else:
            yield held
            held = block
    yield held


def _parse(block: Block, name: str, separator: str, width: int) -> pl.DataFrame:
    text = block.text
    # Polars would keep the quotes of a cell that has a space before them.
    if b' "' not in text or f'{separator} "'.encode() not in text:
        try:
            frame = pl.read_csv(text, has_header=False, separator=separator, schema=_text_columns(width))
        except pl.exceptions.PolarsError:
            pass
        else:
            if len(frame) == text.count(b"\n") + (not text.endswith(b"\n")):
                return frame.with_row_index("line", block.first_line)
    return _parse_by_rows(block, name, separator, width)


def _parse_by_rows(block: Block, name: str, separator: str, width: int) -> pl.DataFrame:
    """Slower than Polars, but it takes an inch mark or a cell of several lines, and knows each row's line."""
    reader = csv.reader(io.StringIO(decoded(block, name)), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [block.first_line]
    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                raise csv.Error(
                    f"the row has {len(row)} cells and the header {width}; "
                    f"a cell that holds {separator!r} must be in quotes"
                )
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
            lines.append(block.first_line + reader.line_num)
        if rows and any(cell.endswith("\n") for cell in rows[-1]):
            lines.pop()
            raise csv.Error("a quote is opened and never closed")
    except csv.Error as error:
        raise InputError(f"{name}, line {lines[-1]}: {error}") from None
    return _frame(list(zip(*rows, strict=True)) or [()] * width, lines[:-1])


def _text_columns(width: int) -> dict[str, Any]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _frame(columns: Sequence[Sequence[str | None]], lines: Sequence[int]) -> pl.DataFrame:
    cells = [pl.Series(str(index), column, pl.String) for index, column in enumerate(columns)]
    return pl.DataFrame([pl.Series("line", lines, pl.UInt32), *cells])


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
            sheets.append(Sheet(f"{place}, row", header, [numbered(cells[index + 1 :], index + 2)]))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.name}: not a readable workbook: {str(error).splitlines()[0]}") from None
    if refusals and not sheets:
        raise refusals[0]
    return sheets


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
