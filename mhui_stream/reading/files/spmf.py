"""SPMF's text files: `items:total:utilities:time` on each line, or only the items."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Floats, Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.compiled import inline, kernel
from mhui_stream.job import Job
from mhui_stream.reading.drafts import Lines
from mhui_stream.reading.files.account import Account
from mhui_stream.reading.files.baskets import bare_part
from mhui_stream.reading.files.opening import Block, InputFile, decoded
from mhui_stream.reading.files.parts import Part
from mhui_stream.reading.numbers import Numbers, decimal_of
from mhui_stream.reading.rules import Fault, Faults
from mhui_stream.reading.spans import byte_at, gather, intern, merge_alike, padded, plain_decimal, word_at
from mhui_stream.reading.times import TimeReader

_NAMING = re.compile(r"^@ITEM=([^=\s]+)=(.*\S)", re.MULTILINE)
_END, _COLON, _SPACE = ord("\n"), ord(":"), ord(" ")
_ITEMS, _TOTAL, _UTILITIES = range(3)
_COMMENT = -(2**62)  # no number of colons makes a field of it
_EACH = np.uint64(0x0101010101010101)
_SOUND, _NO_UTILITIES, _MISCOUNTED = range(3)
_FLAWS = {
    _NO_UTILITIES: "a line with a colon must be items:total:utilities, with an optional time after it",
    _MISCOUNTED: "the line does not have one utility for each item",
}


class _Parsed(NamedTuple):
    starts: Ints
    flaws: Bytes
    spans: Ints
    """Each item's start and stop in the text."""
    utilities: Floats
    """NaN where there is none; infinity where Python must read it."""
    has_utilities: bool
    has_times: bool


def read_spmf(file: InputFile, account: Account) -> Iterator[Part]:
    titles: dict[str, str] = {}
    for block in file.blocks():
        if b"@" in block.text:
            titles.update(_NAMING.findall(decoded(block, file.name)))
        if not block.text.isascii():
            block = block._replace(text=block.text.replace("\N{NO-BREAK SPACE}".encode(), b" "))
        yield _SpmfBlock(block, file.name).read(titles, account)


class _SpmfBlock:
    def __init__(self, block: Block, name: str) -> None:
        self._block, self._name = block, name
        self._data = padded([block.text, b"\n"])
        self._parsed = _Parsed(*_parse(self._data, *_word_ends(self._data, len(block.text) + 1)))
        flaws = self._parsed.flaws
        self._faults: Faults = {
            row: Fault("Malformed", _FLAWS[flaws[row]]) for row in np.flatnonzero(flaws).tolist()
        }

    def read(self, titles: dict[str, str], account: Account) -> Part:
        names, items = self._items(titles)
        numbers = {"utility": self._utilities()} if self._parsed.has_utilities else {}
        lines = Lines(names, self._parsed.starts, items, numbers)
        return bare_part(
            self._name, lines, self._times(account.job), self._faults, self._line_number, account
        )

    def _start(self, row: int) -> int:
        return int(self._parsed.spans[self._parsed.starts[row], 0])

    def _line_number(self, row: int) -> int:
        return self._block.first_line + self._block.text.count(_END, 0, self._start(row))

    def _fields(self, row: int) -> list[str]:
        start = self._start(row)
        stop = self._block.text.find(_END, start)
        return self._block.text[start : stop if stop >= 0 else None].decode(errors="replace").split(":", 3)

    def _items(self, titles: dict[str, str]) -> tuple[list[str], Codes]:
        items, firsts = intern(self._data, self._parsed.spans)
        joined = gather(self._data, self._parsed.spans, firsts, 1).tobytes()
        if not joined.isascii():
            decoded(self._block, self._name)
        names = joined.decode().split("\n")[:-1]
        return (
            merge_alike([titles.get(name, name).strip() for name in names], items)
            if titles
            else (names, items)
        )

    def _utilities(self) -> Numbers:
        floats, starts = self._parsed.utilities, self._parsed.starts
        marked = np.flatnonzero(np.isinf(floats))
        exact: list[Decimal | None] = [None] * len(marked)
        current, words = -1, []
        for index, row in enumerate((starts.searchsorted(marked, "right") - 1).tolist()):
            if row != current:
                current, words = row, re.findall(r"[^\x00- ]+", self._fields(row)[2])
            try:
                exact[index] = decimal_of(words[marked[index] - starts[row]], "a utility")
            except Fault as fault:
                self._faults.setdefault(row, fault)
        return Numbers(floats, {}).with_exact(marked, exact, np.arange(len(marked), dtype=np.int32))

    def _times(self, job: Job) -> Ints:
        times = np.full(len(self._parsed.flaws), NO_TIME)
        # The fourth field is often a period's number, so it is a time only to a job that wants one.
        if self._parsed.has_times and (job.window.by_time or job.input.time_unit or job.input.time_format):
            reader, texts = (
                TimeReader(job, "the time"),
                ["".join(self._fields(row)[3:]) for row in range(len(times))],
            )
            reader.learn(texts)
            for row, text in enumerate(texts):
                try:
                    times[row] = reader.read(text)
                except Fault as fault:
                    self._faults.setdefault(row, fault)
        return times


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
def _parse(data: Bytes, ends: Codes, most_rows: int) -> tuple[Ints, Bytes, Ints, Floats, bool, bool]:
    """The parts of a `_Parsed`. The text ends with a line feed."""
    starts = np.empty(most_rows + 1, np.int64)
    flaws = np.zeros(most_rows + 1, np.uint8)
    spans = np.empty((len(ends), 2), np.int64)
    utilities = np.empty(len(ends), np.float64)
    start, rows, first, lines, priced, starts[0] = 0, 0, 0, 0, 0, 0
    field, most_fields = _ITEMS, 0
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
                flaws[rows], priced = _NO_UTILITIES if field == _TOTAL else _MISCOUNTED, first
                if lines == first:  # it has no item, so an empty one marks its place
                    spans[lines, 0], spans[lines, 1] = stop, stop
                    lines += 1
            while priced < lines:
                utilities[priced] = np.nan
                priced += 1
            rows += lines > first
            starts[rows], first, most_fields, field = lines, lines, max(most_fields, field), _ITEMS
        else:
            field += byte_at(data, stop) == _COLON
        start = stop + 1
    has_utilities, has_times = most_fields > _ITEMS, most_fields > _UTILITIES
    return starts[: rows + 1], flaws[:rows], spans[:lines], utilities[:lines], has_utilities, has_times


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
