"""Tables as frames of cells under a header, and how CSV and flat JSON become them."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mhui_stream.errors import InputError
from mhui_stream.reading import paths
from mhui_stream.reading.files.account import Account
from mhui_stream.reading.files.headers import FoundHeader
from mhui_stream.reading.files.json_values import JsonTexts
from mhui_stream.reading.files.opening import Block, InputFile, count_bytes, decoded
from mhui_stream.reading.files.parts import SKIP
from mhui_stream.reading.names import OF_A_LINE, plain
from mhui_stream.reading.rules import Fault, Faults, shown

FRAME_ROWS = 400_000
NO_HEADER = "If the file has no header, add one that names its columns, such as order_id,item."
AS_BASKETS = 'If every cell of a line is an item, set input.file_format = "baskets".'
_OF_MONEY = {"currency", *OF_A_LINE["quantity"], *OF_A_LINE["price"], *OF_A_LINE["rebate"], "utility"}


class Sheet(NamedTuple):
    """One table. Its frames' columns are named by their positions, and `line` numbers the rows."""

    name: str
    unit: str
    """What the user's own tools call a row: a line, a row or an entry."""
    columns: tuple[str, ...]
    frames: Iterable[pl.DataFrame]
    separator: str = ""


def text_sheet(file: InputFile, header: FoundHeader, account: Account) -> Sheet:
    blocks = _whole_rows(_after(file.blocks(), header.rows, file.name))
    frames = (_parse(block, file.name, header, account) for block in blocks)
    return Sheet(file.name, "line", header.names, frames, header.separator)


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
    cut, quotes = len(text), count_bytes(text, b'"') if b'"' in text else 0
    while quotes % 2 and cut > len(text) - csv.field_size_limit():
        start = text.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = start, quotes - text.count(b'"', start, cut)
    return len(text) if quotes % 2 else cut  # an odd quote that far back is an inch mark


def _parse(block: Block, name: str, header: FoundHeader, account: Account) -> pl.DataFrame:
    separator, width = header.separator, len(header.names)
    text, mark = block.text, separator.encode()
    # Polars would keep the quotes of a cell that has a space before them.
    if b'"' in text and any(after[:1] not in mark + b'"\r\n' for after in text.split(mark + b' "')[1:]):
        return _parse_by_rows(block, name, header, account)
    try:
        frame = pl.read_csv(text, has_header=False, separator=separator, schema=_text_columns(width))
    except pl.exceptions.PolarsError:
        return _parse_by_rows(block, name, header, account)
    lines = np.arange(block.first_line, block.first_line + len(frame))
    if len(frame) != count_bytes(text, b"\n") + (not text.endswith(b"\n")):  # some cells have several lines
        counts = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        breaks = frame.select(counts).to_series().to_numpy()
        lines += np.cumsum(breaks, dtype=np.int64) - breaks
    return frame.hstack([pl.Series("line", lines)])


def _parse_by_rows(block: Block, name: str, header: FoundHeader, account: Account) -> pl.DataFrame:
    """Slower than Polars, but it takes an inch mark in a cell, and knows the line of a bad row."""
    texts, width = list(io.StringIO(decoded(block, name))), len(header.names)
    dialect: dict[str, Any] = {"delimiter": header.separator, "skipinitialspace": True}
    quoting = (
        f"a cell that holds {header.separator!r} or a quote must be in quotes, with its own quotes doubled"
    )
    reader, rows, done = csv.reader(texts, **dialect), {}, 0
    faults: Faults = {}
    try:
        for row in reader:
            if reader.line_num > done + 1:  # a stray quote must not swallow the rows after it
                list(csv.reader(texts[done : reader.line_num], strict=True, **dialect))
            if len(row) > width and "".join(row[width:]).strip():
                problem = f"the row has {len(row)} cells and the header {width}; {quoting}"
                faults[block.first_line + done] = Fault("Malformed", problem)
            else:
                rows[block.first_line + done] = row if len(row) == width else (row + [""] * width)[:width]
            done = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {block.first_line + done}: {error}; {quoting}") from None
    if faults:
        advice = SKIP if 10 * len(faults) < len(rows) else "" if header.is_sure else NO_HEADER
        account.refuse(faults, lambda line: f"{name}, line {line}", advice)
        account.tally.rows += len(faults)
    return _frame(list(zip(*rows.values(), strict=True)) or [()] * width, list(rows))


def _text_columns(width: int) -> dict[str, Any]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _frame(columns: Sequence[Sequence[str | None]], lines: Sequence[int]) -> pl.DataFrame:
    cells = [pl.Series(str(index), column, pl.String) for index, column in enumerate(columns)]
    return pl.DataFrame([*cells, pl.Series("line", lines, pl.Int64)])


def numbered(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    renamed = frame.rename({name: str(index) for index, name in enumerate(frame.columns)})
    return renamed.with_row_index("line", first)


def json_sheet(first: JsonTexts, rest: Iterator[JsonTexts]) -> Sheet:
    """Objects as rows. The columns are the paths that the first block has."""
    rows = _objects(first)
    names = tuple(dict.fromkeys(name for row in rows for name in row))

    def frame(rows: list[dict[str, Any]], texts: JsonTexts) -> pl.DataFrame:
        if late := [name for name in set[str]().union(*rows).difference(names) if plain(name) in _OF_MONEY]:
            problem = f"{min(late)!r} first appears after {first.unit} {first.numbers[-1]}"
            raise InputError(f"{first.name}: {problem}; give it to the first row too, as null if need be")
        columns = [[None if (cell := row.get(name)) is None else str(cell) for row in rows] for name in names]
        return _frame(columns, texts.numbers)

    frames = itertools.chain([frame(rows, first)], (frame(_objects(texts), texts) for texts in rest))
    return Sheet(first.name, first.unit, names, frames)


def _objects(texts: JsonTexts) -> list[dict[str, Any]]:
    rows = [texts.parsed(row) for row in range(len(texts.texts))]
    for index, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"{texts.place(index)}: the row is {shown(row)}; it must be an object")
        if dict in map(type, row.values()):
            rows[index] = {path: value for path, value in paths.walk(row) if not isinstance(value, dict)}
    return rows
