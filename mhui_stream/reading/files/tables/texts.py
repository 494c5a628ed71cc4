"""Kernels over a column of text, so that only its distinct or unusual cells become Python objects."""

import numpy as np
import polars as pl

from mhui_stream.arrays import Bytes, Codes, Floats, Ints, Words
from mhui_stream.compiled import kernel
from mhui_stream.digests import digest
from mhui_stream.reading.spans import byte_at, end_to_end, intern, padded, plain_decimal


def _laid_out(cells: pl.Series) -> tuple[Bytes, Ints]:
    """The texts in one buffer, and their spans. A null is empty."""
    joined = cells.str.join("", ignore_nulls=True).cast(pl.Binary).item()
    lengths = cells.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
    return padded([joined]), end_to_end(lengths, 0)


def distinct(cells: pl.Series) -> tuple[list[str | None], Codes]:
    """The distinct texts, None among them if a cell is blank, and each cell's index there."""
    codes, firsts = intern(*_laid_out(cells))
    return cells.gather(firsts).to_list(), codes


def digests(cells: pl.Series) -> Words:
    """As `digests_of` gives them."""
    return _digest_each(*_laid_out(cells))


def plain_numbers(cells: pl.Series) -> tuple[Floats, bool]:
    """The numbers that need no interpreting, NaN for blank, and infinity for the others.

    Also whether any of the plain ones shows that the decimal mark is a point.
    """
    return _read_plain(*_laid_out(cells))


@kernel
def _digest_each(text: Bytes, spans: Ints) -> Words:
    found = np.zeros((len(spans), 2), np.uint64)
    for row in range(len(spans)):
        if spans[row, 1] > spans[row, 0]:
            found[row, 0], found[row, 1] = digest(text, spans[row, 0], spans[row, 1])
    return found


@kernel
def _read_plain(text: Bytes, spans: Ints) -> tuple[Floats, bool]:
    numbers, has_point = np.empty(len(spans)), False
    for row in range(len(spans)):
        start, stop = spans[row, 0], spans[row, 1]
        number, after = plain_decimal(text, start, stop)
        may_be_thousands = stop - start > 4 and byte_at(text, stop - 4) == ord(".")
        is_plain = after == stop and not np.isnan(number) and not may_be_thousands
        numbers[row] = number if is_plain or start == stop else np.inf
        for at in range(start, stop if is_plain and not has_point else start):
            has_point |= byte_at(text, at) == ord(".")
    return numbers, has_point
