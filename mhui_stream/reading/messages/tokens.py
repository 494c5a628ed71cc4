"""MessagePack's tokens, for kernels."""

import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.compiled import inline
from mhui_stream.reading.spans import byte_at

NIL, UNSIGNED, SIGNED, SINGLE, DOUBLE, TEXT, OTHER, ARRAY, MAP, INVALID = range(10)

STAND_INS = b"\xc0\x90\x80"
"""Null, an empty list and an empty map. They open a buffer, and stand for what is absent or nested."""


def _tag_table() -> Ints:
    """For each first byte: the kind, the size that it implies, and the width of a size that follows it."""
    tags = np.zeros((256, 3), np.int64)
    tags[:0x80, 0], tags[0xE0:, 0] = UNSIGNED, SIGNED
    for first, count, kind in ((0x80, 16, MAP), (0x90, 16, ARRAY), (0xA0, 32, TEXT)):
        tags[first : first + count] = [(kind, size, 0) for size in range(count)]
    tags[0xC0:0xE0] = [
        *[(kind, 0, 0) for kind in (NIL, INVALID, OTHER, OTHER)],
        *[(OTHER, 0, width) for width in (1, 2, 4)],  # binary
        *[(OTHER, 1, width) for width in (1, 2, 4)],  # extensions, which have a type byte
        *[(SINGLE, 4, 0), (DOUBLE, 8, 0)],
        *[(kind, size, 0) for kind in (UNSIGNED, SIGNED) for size in (1, 2, 4, 8)],
        *[(OTHER, size + 1, 0) for size in (1, 2, 4, 8, 16)],
        *[(TEXT, 0, width) for width in (1, 2, 4)],
        *[(kind, 0, width) for kind in (ARRAY, MAP) for width in (2, 4)],
    ]
    return tags


_TAGS = _tag_table()


@inline
def big_endian(data: Bytes, at: int, width: int) -> np.uint64:
    word = np.uint64(0)
    for step in range(8):  # compiles to one load; the buffer is padded
        word |= np.uint64(data[np.uint64(at + step)]) << np.uint64(56 - 8 * step)
    return word >> np.uint64(64 - 8 * width)


@inline
def token_at(data: Bytes, at: int) -> tuple[int, int, int]:
    """A token's kind, its size (a container's entries, or else bytes), and where its body starts."""
    tag = byte_at(data, at)
    if 0xA0 <= tag < 0xC0:
        return TEXT, tag - 0xA0, at + 1
    row = np.uint64(tag)
    kind, size, width = _TAGS[row, 0], _TAGS[row, 1], _TAGS[row, 2]
    if width:
        size += np.int64(big_endian(data, at + 1, width))
    return kind, size, at + 1 + width


@inline
def write_token(packed: Bytes, out: int, tag: int, number: int, width: int) -> None:
    """A tag at `out`, and `number` in the `width` bytes after it."""
    packed[np.uint64(out)] = tag
    for step in range(width):
        packed[np.uint64(out + width - step)] = (number >> (8 * step)) & 0xFF


@inline
def whole_at(data: Bytes, kind: int, size: int, body: int) -> tuple[bool, int]:
    """Whether a token is a whole number of less than 63 bits, and that number."""
    if kind not in (UNSIGNED, SIGNED):
        return False, 0
    if size == 0:  # the tag is the number
        size, body = 1, body - 1
    number = np.int64(big_endian(data, body, size))
    if kind == SIGNED:
        number = (number << (64 - 8 * size)) >> (64 - 8 * size)
    return bool(number > -(2**62) if kind == SIGNED else number >= 0), number  # type: ignore[return-value]


@inline
def timestamp_at(data: Bytes, at: int) -> tuple[bool, int]:
    """Whether a token is a timestamp in its 12-byte form, as Avro's become, and its epoch milliseconds."""
    if big_endian(data, at, 3) != 0xC70CFF:
        return False, 0
    nanoseconds, seconds = np.int64(big_endian(data, at + 3, 4)), np.int64(big_endian(data, at + 7, 8))
    return bool(nanoseconds < 10**9 and 0 <= seconds < 2**40), int(seconds * 1000 + nanoseconds // 10**6)


@inline
def float_at(data: Bytes, kind: int, body: int) -> float:
    """A float token's value, or NaN. A float32 means its shortest decimal; an extreme one is NaN too."""
    if kind == DOUBLE:
        return float(np.uint64(big_endian(data, body, 8)).view(np.float64))
    if kind == SINGLE:
        single = np.uint32(big_endian(data, body, 4)).view(np.float32)
        scale = 1.0
        while scale < 1e10 and abs(single) < 2**20:
            rounded = np.rint(np.float64(single) * scale) / scale
            if np.float32(rounded) == single:
                return float(rounded)
            scale *= 10
    return np.nan
