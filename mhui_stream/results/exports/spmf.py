"""SPMF's output format: `a b c #UTIL: 42`, one itemset a line."""

import re
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Floats, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.model import ItemLists, Result
from mhui_stream.results.exports import ExportPlan
from mhui_stream.results.frames import as_columns
from mhui_stream.results.text import describe_settings

_BUFFER = 1 << 18  # small enough to stay in the processor's cache on its way to the file
_TAIL = 64  # room for "#UTIL: ", any amount, the line end and a word's overrun
_TAG = np.frombuffer(b"#UTIL: ", np.uint8)
_SPACE, _POINT, _ZERO, _LINE_END = b" .0\n"
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


class _Spelling(NamedTuple):
    """Each item's name and the space after it, from `text[starts[code]]` up to the next one's start."""

    text: Bytes
    starts: Ints


class SpmfExport:
    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        self._file = file
        self._variants = plan.variants
        self._buffer = np.empty(_BUFFER, np.uint8)
        self._tail = np.empty(_TAIL, np.uint8)
        self._spellings: dict[int, tuple[Sequence[str], _Spelling]] = {}
        self._spelt_singly = 0

    def write(self, variant: int, result: Result) -> None:
        job, swept = self._variants[variant]
        if swept or job.window.size or job.window.scope == "key":
            self._file.write(f"# {result.id}{' ' + describe_settings(swept) if swept else ''}\n".encode())
        itemsets = as_columns(result.itemsets)
        spelling, codes = self._spelling_for(variant, itemsets.items)
        starts, utility = itemsets.items.starts, itemsets.figures["utility"]
        scale, row = 10**job.input.decimals, 0
        while row < len(utility):
            row, size = _format(spelling, starts, codes, utility, scale, row, self._buffer, self._tail)
            self._file.write(self._buffer.data[:size])
            if not size:
                self._buffer = np.empty(2 * len(self._buffer), np.uint8)

    def finish(self) -> None:
        pass

    def _spelling_for(self, variant: int, items: ItemLists) -> tuple[_Spelling, Codes]:
        """Results share a list of names that only grows. Spell it all once that has paid for itself."""
        names, codes = items.names, items.codes
        spelt, spelling = self._spellings.get(variant, (None, None))
        if spelling and spelt is names and len(spelling.starts) == len(names) + 1:
            return spelling, codes
        self._spelt_singly += len(codes)
        if self._spelt_singly < len(names) or not names:
            return _spell([names[code] for code in codes.tolist()]), np.arange(len(codes), dtype=np.int32)
        self._spellings[variant], self._spelt_singly = (names, _spell(names)), 0
        return self._spellings[variant][1], codes


def _spell(names: Sequence[str]) -> _Spelling:
    """The format has no quoting, so a blank inside a name becomes an underscore."""
    together = "".join(names)
    if " " in together or not together.isprintable():
        names = [_BLANKS.sub("_", name) for name in names]
    text = np.frombuffer(bytearray(f" {' '.join(names)} padding".encode()), np.uint8)
    return _Spelling(text, np.flatnonzero(text == _SPACE) + 1)


@inline
def _copy(source: Bytes, start: int, length: int, target: Bytes, at: int) -> None:
    """Copy a word at a time, and so up to seven bytes too many. The byte loops compile to one move each."""
    step = 0
    while True:
        word = np.uint64(0)
        for byte in range(8):
            word |= np.uint64(source[np.uint64(start + step + byte)]) << np.uint64(8 * byte)
        for byte in range(8):
            target[np.uint64(at + step + byte)] = (word >> np.uint64(8 * byte)) & np.uint64(0xFF)
        step += 8
        if step >= length:
            return


@inline
def _format_tail(amount: float, scale: int, tail: Bytes) -> int:
    """Write the end of a line backwards, so that it stops a word short of `tail`'s end; return its start."""
    whole = int(amount)
    fraction = int((amount - whole) * scale + 0.5)
    whole, fraction = whole + (fraction == scale), fraction * (fraction < scale)
    at = _TAIL - 9
    tail[at] = _LINE_END
    if fraction:
        while fraction % 10 == 0:
            fraction, scale = fraction // 10, scale // 10
        while scale > 1:
            at -= 1
            tail[at] = _ZERO + fraction % 10
            fraction, scale = fraction // 10, scale // 10
        at -= 1
        tail[at] = _POINT
    while True:
        at -= 1
        tail[at] = _ZERO + whole % 10
        whole //= 10
        if not whole:
            break
    for index in range(len(_TAG)):
        tail[at - len(_TAG) + index] = _TAG[index]
    return at - len(_TAG)


@lean_kernel
def _format(
    spelling: _Spelling,
    starts: Ints,
    codes: Codes,
    utility: Floats,
    scale: int,
    first: int,
    out: Bytes,
    tail: Bytes,
) -> tuple[int, int]:
    """Write whole lines from row `first` until `out` is full. Return the next row and the bytes written."""
    size = tail_start = 0
    for row in range(first, len(utility)):
        at = size
        for index in range(starts[row], starts[row + 1]):
            code = np.uint32(codes[np.uint64(index)])
            start = spelling.starts[code]
            length = spelling.starts[code + np.uint32(1)] - start
            if at + length + _TAIL > len(out):
                return row, size
            _copy(spelling.text, start, length, out, at)
            at += length
        if row == first or utility[row] != utility[row - 1]:  # in a long list, most tie with the last
            tail_start = _format_tail(utility[row], scale, tail)
        _copy(tail, tail_start, _TAIL - 8 - tail_start, out, at)
        size = at + _TAIL - 8 - tail_start
    return len(utility), size
