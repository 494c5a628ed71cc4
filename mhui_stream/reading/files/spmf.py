"""SPMF's text files, `items:total:utilities:time` on each line, and files of bare baskets."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Floats, Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.compiled import inline, kernel
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.amounts import NO_NUMBERS, Lines, Numbers, decimal_of
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files.opening import Block, InputFile, decoded
from mhui_stream.reading.files.parts import Headings, Part, assemble
from mhui_stream.reading.rules import MAX_NAME_BYTES, Fault, item_of
from mhui_stream.reading.spans import byte_at, gather, intern, padded, plain_decimal, word_at
from mhui_stream.reading.times import TimeReader

Value = TypeVar("Value")

_NAMING = re.compile(r"^@ITEM=([^=\s]+)=(.*\S)", re.MULTILINE)
_END, _COLON, _SPACE = ord("\n"), ord(":"), ord(" ")
_ITEMS, _TOTAL, _UTILITIES = range(3)
_COMMENT = -(2**62)  # no number of colons makes a field of it
_EACH = np.uint64(0x0101010101010101)
_FLAWS = (
    "",
    "a line with a colon must be items:total:utilities, with a time as an optional fourth field",
    "the line does not have one utility for each item",
)


class _Parsed(NamedTuple):
    starts: Ints
    spans: Ints
    """Each item's start and stop in the text."""
    utilities: Floats
    """NaN where there is none; infinity where Python must read it."""
    has_utilities: bool
    has_times: bool
    flaw: int
    """An index of `_FLAWS`, about the line after the last."""
    stop: int


def read_spmf(file: InputFile, job: Job, catalog: Catalog) -> Iterator[Part]:
    titles: dict[str, str] = {}
    for block in file.blocks():
        if b"@" in block.text:
            titles.update(_NAMING.findall(decoded(block, file.name)))
        yield _SpmfBlock(block, file.name).read(titles, job, catalog)


class _SpmfBlock:
    def __init__(self, block: Block, name: str) -> None:
        self._block, self._name = block, name
        self._data = padded([block.text, b"\n"])
        self._parsed = _Parsed(*_parse(self._data, *_word_ends(self._data, len(block.text) + 1)))

    def read(self, titles: dict[str, str], job: Job, catalog: Catalog) -> Part:
        parsed = self._parsed
        if parsed.flaw:
            raise InputError(f"{self._place_of_byte(parsed.stop)}: {_FLAWS[parsed.flaw]}")
        names, items = self._items(titles)
        lines = Lines(names, parsed.starts, items, utility=self._utilities())
        # The fourth field is often a period's number, so it is a time only to a job that wants one.
        timed = parsed.has_times and (job.window.by_time or job.input.time_unit or job.input.time_format)
        return assemble(lines, Headings(self._times(job) if timed else None), job, catalog, self._place)

    def _place_of_byte(self, at: int) -> str:
        return f"{self._name}, line {self._block.first_line + self._block.text.count(_END, 0, at)}"

    def _place(self, line: int) -> str:
        return self._place_of_byte(self._parsed.spans[line, 0])

    def _checked(self, line: int, read: Callable[..., Value], *arguments: object) -> Value:
        try:
            return read(*arguments)
        except Fault as fault:
            raise InputError(f"{self._place(line)}: {fault.message}") from None

    def _fields(self, line: int) -> list[str]:
        """The text from an item to the end of its row, split at the colons."""
        start = self._parsed.spans[line, 0]
        stop = self._block.text.find(_END, start)
        return self._block.text[start : stop if stop >= 0 else None].decode(errors="replace").split(":", 3)

    def _items(self, titles: dict[str, str]) -> tuple[list[str], Codes]:
        items, firsts = intern(self._data, self._parsed.spans)
        joined = gather(self._data, self._parsed.spans, firsts, 1).tobytes()
        if not joined.isascii():
            decoded(self._block, self._name)
        names = joined.decode().split("\n")[:-1]
        if titles:
            known: dict[str, int] = {}
            codes = [known.setdefault(titles.get(name, name).strip(), len(known)) for name in names]
            names, items = list(known), np.array(codes, np.int32)[items]
        if max(map(len, names), default=0) > MAX_NAME_BYTES // 4:
            for line in firsts.tolist():
                self._checked(line, item_of, names[items[line]], "item")
        return names, items

    def _utilities(self) -> Numbers:
        floats, starts = self._parsed.utilities, self._parsed.starts
        if not self._parsed.has_utilities:
            return NO_NUMBERS
        marked = np.flatnonzero(np.isinf(floats))
        if not len(marked):
            return Numbers(floats, {})
        exact, current, words = [], -1, []
        for line, first in zip(
            marked.tolist(), starts[starts.searchsorted(marked, "right") - 1], strict=True
        ):
            if first != current:
                current, words = first, re.findall(r"[^\x00- ]+", self._fields(first)[2])
            exact.append(self._checked(line, decimal_of, words[line - first], "a utility"))
        return Numbers(floats, {}).with_exact(marked, exact, np.arange(len(marked), dtype=np.int32))

    def _times(self, job: Job) -> Ints:
        reader = TimeReader(job, "the time")
        firsts = self._parsed.starts[:-1].tolist()
        texts = ["".join(self._fields(first)[3:]) for first in firsts]
        reader.learn(texts)
        times = [self._checked(first, reader.read, text) for first, text in zip(firsts, texts, strict=True)]
        return np.array(times, np.int64) if times else np.full(0, NO_TIME)


@kernel
def _word_ends(data: Bytes, size: int) -> tuple[Codes, int]:
    """Where each blank, colon and line feed is, and how many line feeds there are.

    Finding them without a branch is faster than a loop over each word, whose end is hard to predict.
    """
    count, rows = 0, 0
    for at in range(size):
        count += (data[at] <= _SPACE) | (data[at] == _COLON)
        rows += data[at] == _END
    ends, count = np.empty(count + 1, np.int32), 0
    for at in range(size):
        ends[np.uint64(count)] = at
        count += (data[at] <= _SPACE) | (data[at] == _COLON)
    return ends[:count], rows


@kernel
def _parse(data: Bytes, ends: Codes, most_rows: int) -> tuple[Ints, Ints, Floats, bool, bool, int, int]:
    """The parts of a `_Parsed`. The text ends with a line feed."""
    starts = np.empty(most_rows + 1, np.int64)
    spans = np.empty((len(ends), 2), np.int64)
    utilities = np.empty(len(ends), np.float64)
    start, rows, first, lines, priced, starts[0] = 0, 0, 0, 0, 0, 0
    field, most_fields, flaw = _ITEMS, 0, 0
    for index in range(len(ends)):
        stop = int(np.int64(ends[index]))
        if stop > start and field == _ITEMS:
            if lines == first and byte_at(data, start) in (ord("#"), ord("%"), ord("@")):
                field = _COMMENT
            else:
                spans[np.uint64(lines), 0], spans[np.uint64(lines), 1] = start, stop
                lines += 1
        elif stop > start and field == _UTILITIES:
            utilities[np.uint64(priced)] = _utility(data, start, stop)
            priced += 1
        if byte_at(data, stop) == _END:
            if field == _TOTAL or (field >= _UTILITIES and priced != lines):
                flaw = 1 if field == _TOTAL else 2
                break
            while priced < lines:
                utilities[priced] = np.nan
                priced += 1
            rows += lines > first
            starts[rows], first, most_fields, field = lines, lines, max(most_fields, field), _ITEMS
        else:
            field += byte_at(data, stop) == _COLON
        start = stop + 1
    return (
        starts[: rows + 1],
        spans[:lines],
        utilities[:lines],
        most_fields > 0,
        most_fields > _UTILITIES,
        flaw,
        start,
    )


@inline
def _utility(data: Bytes, start: int, stop: int) -> float:
    if stop - start <= 8:  # a whole number's digits, all at once
        word = (word_at(data, start, 8) ^ _EACH * np.uint64(ord("0"))) << np.uint64(64 - 8 * (stop - start))
        if not ((word + _EACH * np.uint64(0x7F - 9)) | word) & _EACH * np.uint64(0x80):
            word = (word * np.uint64(10) + (word >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
            word = (word * np.uint64(100) + (word >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
            return float(
                np.int64((word * np.uint64(10_000) + (word >> np.uint64(32))) & np.uint64(0xFFFFFFFF))
            )
    utility, after = plain_decimal(data, start, stop)
    return utility if after == stop and not np.isnan(utility) else np.inf


def read_baskets(file: InputFile, separator: str, job: Job, catalog: Catalog) -> Iterator[Part]:
    """A basket on each line, with `separator` between items whose names may hold spaces."""
    for block in file.blocks():
        yield _read_basket_block(block, file.name, separator, job, catalog)


def _read_basket_block(block: Block, name: str, separator: str, job: Job, catalog: Catalog) -> Part:
    rows = csv.reader(
        io.StringIO(decoded(block, name)), delimiter=separator, skipinitialspace=True, strict=True
    )
    known: dict[str, int] = {}
    starts, items, numbers = [0], list[int](), []
    try:
        for row in rows:
            for item in filter(None, map(str.strip, row)):
                items.append(
                    known[item] if item in known else known.setdefault(item_of(item, "item"), len(known))
                )
            if len(items) > starts[-1]:
                starts.append(len(items))
                numbers.append(block.first_line + rows.line_num - 1)
    except (csv.Error, Fault) as error:
        raise InputError(f"{name}, line {block.first_line + rows.line_num - 1}: {error}") from None
    lines = Lines(list(known), np.array(starts, np.int64), np.array(items, np.int32))
    return assemble(lines, Headings(), job, catalog, _placer(name, lines.starts, numbers))


def _placer(name: str, starts: Ints, numbers: Sequence[int]) -> Callable[[int], str]:
    return lambda line: f"{name}, line {numbers[int(starts.searchsorted(line, 'right')) - 1]}"
