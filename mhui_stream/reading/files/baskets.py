"""Files with a basket on each line, and a separator between items whose names may hold spaces."""

import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.errors import InputError
from mhui_stream.reading.choices import AmbiguousInput, Choice
from mhui_stream.reading.drafts import Headings, Lines
from mhui_stream.reading.files.account import Account
from mhui_stream.reading.files.opening import Block, InputFile, decoded
from mhui_stream.reading.files.parts import Draft, Part, assemble
from mhui_stream.reading.files.writing import write_messages
from mhui_stream.reading.rules import MAX_NAME_BYTES, Fault, Faults, item_of, shown
from mhui_stream.reading.spellings import with_items_respelled

MOST_TITLES = 5
_A_NOTE = re.compile(r"# \D|sep=")  # the second tells Excel the separator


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
    baskets = {number: row for number, row in numbered if not _A_NOTE.match(separator.join(row))}
    if block.first_line == 1 and account.job.input.title_lines is None:
        for number in _titles(baskets):
            del baskets[number]
    account.skip_notes(len(numbered) - len(baskets))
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
    """The lines just above the only gap, near the top, that are each one phrase that no basket has."""
    gaps = [before for before, after in itertools.pairwise(rows) if after > before + 1]
    if len(gaps) != 1 or gaps[0] > MOST_TITLES:
        return []
    counts = Counter(cell.strip() for row in rows.values() for cell in row)

    def is_title(number: int) -> bool:
        cells = [cell.strip() for cell in rows.get(number, ()) if cell.strip()]
        return len(cells) == 1 and " " in cells[0] and counts[cells[0]] == 1

    return list(itertools.takewhile(is_title, range(gaps[0], 0, -1)))


def _refuse_titles(name: str, lines: Lines, line_number: Callable[[int], int]) -> None:
    if (count := _strange_start(lines)) and (last := line_number(count - 1)) <= 2 * MOST_TITLES:
        first = shown(lines.names[lines.items[lines.starts[count - 1]]])
        problem = f"{name}, line {last} may be a title or a header: it has {first}, and no item that recurs"
        left_out = Choice({"input.title_lines": last}, "leaves out the lines up to there")
        raise AmbiguousInput(problem, [left_out, Choice({"input.title_lines": 0}, "takes it for a basket")])


def _strange_start(lines: Lines) -> int:
    """How many of the first baskets have only items of their own, if hardly any others do."""
    starts = lines.starts
    if len(starts) <= 10 or all(lines.names[code].isdigit() for code in lines.items[: starts[1]]):
        return 0
    shared = np.cumsum(np.append(0, np.bincount(lines.items)[lines.items] > 1))
    is_strange = (np.diff(shared[starts]) == 0) & (np.diff(starts) > 0)
    count = int(is_strange.argmin())
    return count if count <= MOST_TITLES and is_strange[count:].mean() < 0.05 else 0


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
    lines = with_items_respelled(lines, account.job)
    if account.job.input.title_lines is None:
        _refuse_titles(name, lines, line_number)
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
