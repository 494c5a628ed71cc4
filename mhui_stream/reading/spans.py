"""Kernels over spans of a buffer, shared by all the readers."""

import secrets
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints, Words
from mhui_stream.compiled import inline, kernel
from mhui_stream.digests import scramble

Name = TypeVar("Name")

_PADDING = bytes(16)
_POWERS_OF_TEN = 10.0 ** np.arange(16)
_LONG = np.uint64(0xFF << 56)
# Secret, so that nobody can choose names that collide. Codes do not depend on it.
_SEED = np.array([secrets.randbits(64) | 1], np.uint64)


def padded(pieces: Iterable[bytes | memoryview]) -> Bytes:
    """The pieces in one buffer, with room at its end for kernels to read whole words."""
    return np.frombuffer(bytearray().join([*pieces, _PADDING]), np.uint8)


def is_utf8(text: bytes | Bytes) -> bool:
    try:
        str(memoryview(text), "utf-8")  # type: ignore[arg-type]
    except UnicodeDecodeError:
        return False
    return True


@kernel
def end_to_end(lengths: Ints, at: int) -> Ints:
    """The spans of pieces that follow one another from `at` on."""
    spans = np.empty((len(lengths), 2), np.int64)
    for row in range(len(lengths)):
        spans[row, 0], spans[row, 1] = at, at + lengths[row]
        at += lengths[row]
    return spans


@inline
def byte_at(data: Bytes, at: int) -> int:
    # An unsigned index spares the test for a negative one.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inline
def word_at(data: Bytes, at: int, length: int) -> np.uint64:
    """The first `length` bytes at `at`, eight at the most, as a little-endian word."""
    word = np.uint64(0)
    for step in range(8):  # compiles to one load
        word |= np.uint64(data[np.uint64(at + step)]) << np.uint64(8 * step)
    return word if length >= 8 else word & ((np.uint64(1) << np.uint64(8 * length)) - np.uint64(1))


@inline
def copy_bytes(source: Bytes, at: int, size: int, packed: Bytes, out: int) -> int:
    for step in range(size):
        packed[np.uint64(out + step)] = source[np.uint64(at + step)]
    return out + size


@inline
def same_bytes(data: Bytes, at: int, other: Bytes, other_at: int, length: int) -> bool:
    step = 0
    while step < length:
        if word_at(data, at + step, length - step) != word_at(other, other_at + step, length - step):
            return False
        step += 8
    return True


@inline
def plain_decimal(data: Bytes, at: int, stop: int) -> tuple[float, int]:
    """Read a number such as -12.50, and say where it ends.

    It is NaN unless it has 1 to 15 digits: a float stands for just one such decimal.
    """
    negative = at < stop and byte_at(data, at) == ord("-")
    at += negative
    whole, digits, point = 0, 0, -1
    while at < stop:
        byte = byte_at(data, at)
        if ord("0") <= byte <= ord("9"):
            whole = whole * 10 + byte - ord("0") if digits < 16 else 0
            digits += 1
        elif byte == ord(".") and point < 0:
            point = digits
        else:
            break
        at += 1
    if not 0 < digits <= 15:
        return np.nan, at
    value = float(whole) if point < 0 else whole / _POWERS_OF_TEN[digits - point]
    return -value if negative else value, at


def intern(data: Bytes, spans: Ints) -> tuple[Codes, Ints]:
    """Number the distinct byte strings among `spans` (rows of start and stop) as they first appear.

    Returns each span's code, and the index of each code's first span.
    """
    return _intern(data, spans, _SEED)


def merge_alike(names: list[Name], codes: Codes) -> tuple[list[Name], Codes]:
    """Give one code to the spans that spell one name, such as 7 and "7"."""
    if len(set(names)) == len(names):
        return names, codes
    known: dict[Name, int] = {}
    recoded = np.array([known.setdefault(name, len(known)) for name in names], np.int32)
    return list(known), recoded[codes]


@kernel
def _intern(data: Bytes, spans: Ints, seed: Words) -> tuple[Codes, Ints]:
    codes = np.empty(len(spans), np.int32)
    firsts = np.empty(len(spans), np.int64)
    prints = np.empty(len(spans), np.uint64)
    done, count, bits = 0, 0, 6 if len(spans) <= 16 else 13
    while done < len(spans):
        slots = np.empty(1 << bits, np.int32)
        done, count = _fill(data, spans, seed[0], slots, bits, codes, firsts, prints, done, count)
        bits += 2
    return codes, firsts[:count]


@inline
def _fill(
    data: Bytes,
    spans: Ints,
    seed: np.uint64,
    slots: Codes,
    bits: int,
    codes: Codes,
    firsts: Ints,
    prints: Words,
    done: int,
    count: int,
) -> tuple[int, int]:
    """Enter the known strings in a new table, then go on until it is a quarter full."""
    shift, mask = np.uint64(64 - bits), np.uint64(len(slots) - 1)
    for index in range(len(slots)):
        slots[index] = -1
    for code in range(count):
        slot = scramble(prints[code] * seed) >> shift
        while slots[slot] >= 0:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = code
    while done < len(spans) and 4 * count < len(slots):
        start, length = spans[done, 0], spans[done, 1] - spans[done, 0]
        mark = _fingerprint(data, start, length, seed)
        slot = scramble(mark * seed) >> shift
        while slots[slot] >= 0:
            code = slots[slot]
            if prints[code] == mark:
                if length < 8:
                    break
                first, stop = spans[firsts[code], 0], spans[firsts[code], 1]
                if stop - first == length and same_bytes(data, start, data, first, length):
                    break
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            slots[slot], firsts[count], prints[count] = count, done, mark
            count += 1
        codes[done] = slots[slot]
        done += 1
    return done, count


@inline
def _fingerprint(data: Bytes, start: int, length: int, seed: np.uint64) -> np.uint64:
    """A short string itself, with its length; a hash of a longer one."""
    if length < 8:
        return word_at(data, start, length) | (np.uint64(length) << np.uint64(56))
    mark = seed + np.uint64(length)
    for step in range(0, length, 8):
        mark = scramble(mark ^ word_at(data, start + step, length - step))
    return mark | _LONG


@kernel
def gather(data: Bytes, spans: Ints, chosen: Ints, gap: int) -> Bytes:
    """The chosen spans end to end, each followed by `gap` line feeds."""
    size = 0
    for index in chosen:
        size += spans[index, 1] - spans[index, 0] + gap
    joined = np.empty(size, np.uint8)
    size = 0
    for index in chosen:
        size = copy_bytes(data, spans[index, 0], spans[index, 1] - spans[index, 0], joined, size)
        for _ in range(gap):
            joined[size], size = ord("\n"), size + 1
    return joined
