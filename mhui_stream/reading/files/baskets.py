"""Files with a basket on each line, and a separator between items whose names may hold spaces."""

import csv
import functools
import io
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.errors import InputError
from mhui_stream.reading.drafts import Headings, Lines
from mhui_stream.reading.files.account import TOTALS, Account
from mhui_stream.reading.files.opening import Block, InputFile, decoded
from mhui_stream.reading.files.parts import Draft, Part, assemble
from mhui_stream.reading.files.writing import write_messages
from mhui_stream.reading.rules import MAX_NAME_BYTES, Fault, Faults, item_of

_MOST_TITLES = 5


def read_baskets(file: InputFile, separator: str, account: Account) -> Iterator[Part]:
    for block in file.blocks():
        yield _read_block(block, file.name, separator, account)


def _read_block(block: Block, name: str, separator: str, account: Account) -> Part:
    rows = csv.reader(
        io.StringIO(decoded(block, name)), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        numbered = [(block.first_line + rows.line_num - 1, row) for row in rows if any(map(str.strip, row))]
    except csv.Error as error:
        raise InputError(f"{name}, line {block.first_line + rows.line_num - 1}: {error}") from None
    baskets = dict(numbered)
    if baskets.get(1, [""])[0].startswith("sep="):  # which tells Excel the separator
        del baskets[1]
    titles = _titles(baskets) if block.first_line == 1 else []
    for number in titles:
        del baskets[number]
    account.tally.rows += len(titles)
    account.tally.leave_out(TOTALS, len(titles))
    if all(len(row) == 1 for row in baskets.values()):  # saved from a sheet with each basket in one cell
        baskets = {number: row[0].split(separator) for number, row in baskets.items()}
    known: dict[str, int] = {}
    starts, items, numbers = [0], list[int](), list(baskets)
    for row in baskets.values():
        items += [known.setdefault(item, len(known)) for item in map(str.strip, row) if item]
        starts.append(len(items))
    lines = Lines(list(known), np.array(starts, np.int64), np.array(items, np.int32))
    return bare_part(name, lines, np.full(len(numbers), NO_TIME), {}, lambda row: numbers[row], account)


def _titles(rows: dict[int, list[str]]) -> list[int]:
    """The lines above the only gap, if each is one phrase that no basket has."""
    numbers = list(rows)
    gaps = [at for at, (before, after) in enumerate(itertools.pairwise(numbers), 1) if after > before + 1]
    if len(gaps) != 1 or gaps[0] > _MOST_TITLES:
        return []
    above = [[cell.strip() for cell in rows[number] if cell.strip()] for number in numbers[: gaps[0]]]
    items = {cell.strip() for number in numbers[gaps[0] :] for cell in rows[number]}
    are_titles = all(len(cells) == 1 and " " in cells[0] and cells[0] not in items for cells in above)
    return numbers[: gaps[0]] if are_titles else []


def bare_part(
    name: str, lines: Lines, times: Ints, faults: Faults, line_number: Callable[[int], int], account: Account
) -> Part:
    """Of transactions that have no id and no key, each on one line of a file."""
    if max(map(len, lines.names), default=0) > MAX_NAME_BYTES // 4:
        for code, item in enumerate(lines.names):
            try:
                item_of(item, "item")
            except Fault as fault:
                for line in np.flatnonzero(lines.items == code).tolist():
                    faults.setdefault(lines.transaction_of(line), fault)
    account.note_spellings(lines.names, "items", name)
    account.tally.rows += len(times)
    messages = functools.partial(write_messages, account.job, {})
    draft = Draft(
        name,
        lines,
        Headings.of_times(times),
        faults,
        lambda row: f"{name}, line {line_number(row)}",
        messages,
    )
    return assemble(draft, account)
