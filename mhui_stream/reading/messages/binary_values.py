"""What Avro's and Protobuf's kernels share. Each writer of a value returns the place after it."""

from collections.abc import Callable, Sequence

import numpy as np

from mhui_stream.arrays import Bytes
from mhui_stream.compiled import inline
from mhui_stream.reading.messages.tokens import STAND_INS, write_token
from mhui_stream.reading.messages.transcoding import Packed
from mhui_stream.reading.spans import byte_at, copy_bytes

SCALAR_ROOM = 256
"""More than any value takes, apart from the bytes that it copies."""
NO_ROOM = -4
"""In place of a record's stop. Each kernel has other negative ones."""

_LONGEST_DECIMAL = 64  # in bytes, and in the digits that a scale moves
_SHORT_TEXT = 0xA0
_SECONDS_A_DAY = 86_400
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999


def rewritten(records: Sequence[bytes], rewrite: Callable[..., int], *plan: object) -> Packed:
    """The kernel turns each record's span into its new one, and gives their end."""
    given = Packed.of(records)
    room = 6 * int(given.lengths.sum()) + 2 * SCALAR_ROOM
    while True:
        packed, spans = np.empty(room, np.uint8), given.spans.copy()
        packed[: len(STAND_INS)] = list(STAND_INS)
        end = rewrite(given.data, spans, packed, len(STAND_INS), *plan)
        if NO_ROOM not in spans[:, 1]:
            return Packed(packed[: end + 16], spans)
        room *= 4


@inline
def varint_at(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A variable-length number's 64 bits, and the place after it, which is past `end` if there is none."""
    bits, shift = np.uint64(0), 0
    while at < end and shift < 64:
        byte = byte_at(data, at)
        bits |= np.uint64(byte & 0x7F) << np.uint64(shift)
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return int(np.int64(bits)), at
    return 0, end + 1


@inline
def unzigzag(bits: int) -> int:
    """The lowest bit is the sign."""
    return ((bits >> 1) & (2**63 - 1)) ^ -(bits & 1)


@inline
def write_bytes(data: Bytes, at: int, size: int, is_text: bool, packed: Bytes, out: int) -> int:
    if is_text and size < 32:
        packed[np.uint64(out)] = _SHORT_TEXT + size
        return copy_bytes(data, at, size, packed, out + 1)
    write_token(packed, out, 0xDB if is_text else 0xC6, size, 4)
    return copy_bytes(data, at, size, packed, out + 5)


@inline
def write_whole(number: int, packed: Bytes, out: int) -> int:
    if 0 <= number < 0x80:
        packed[np.uint64(out)] = number
        return out + 1
    write_token(packed, out, 0xD3, number, 8)
    return out + 9


@inline
def write_float(data: Bytes, at: int, width: int, packed: Bytes, out: int) -> int:
    """From little-endian bytes."""
    packed[np.uint64(out)] = 0xCA if width == 4 else 0xCB
    for step in range(width):
        packed[np.uint64(out + width - step)] = data[np.uint64(at + step)]
    return out + 1 + width


@inline
def write_nonsense(packed: Bytes, out: int) -> int:
    """An empty extension, which no field of a sale can be."""
    write_token(packed, out, 0xC7, 0, 2)
    return out + 3


@inline
def write_decimal(data: Bytes, at: int, size: int, scale: int, packed: Bytes, out: int) -> int:
    """Spell out a big-endian two's complement number, with `scale` digits after the point."""
    if not (0 < size <= _LONGEST_DECIMAL and abs(scale) <= _LONGEST_DECIMAL):
        return write_nonsense(packed, out)
    zeros, scale = max(-scale, 0), max(scale, 0)
    is_negative = byte_at(data, at) >= 0x80
    # Build the digits lowest first, multiplying by 256 for each byte. To negate, invert and add one.
    start, length = out + 2, scale + 1
    for place in range(start, start + length):
        packed[place] = 0
    for step in range(size):
        carry = byte_at(data, at + step)
        if is_negative:
            carry = 0xFF - carry + int(step == size - 1)
        place = start
        while place < start + length or carry:
            carry += 256 * byte_at(packed, place) if place < start + length else 0
            packed[place] = carry % 10
            carry, place = carry // 10, place + 1
        length = place - start
    for place in range(start + length - 1, start - 1, -1):
        packed[place + int(0 < scale <= place - start)] = ord("0") + byte_at(packed, place)
    if scale:
        packed[start + scale], length = ord("."), length + 1
    if is_negative:
        packed[start + length], length = ord("-"), length + 1
    for step in range(length // 2):
        low, high = start + step, start + length - 1 - step
        packed[low], packed[high] = packed[high], packed[low]
    for place in range(start + length, start + length + zeros):
        packed[place] = ord("0")
    write_token(packed, out, 0xD9, length + zeros, 1)
    return start + length + zeros


@inline
def write_instant(ticks: int, per_second: int, packed: Bytes, out: int) -> int:
    """As MessagePack's timestamp."""
    seconds, nanoseconds = ticks // per_second, ticks % per_second * (10**9 // per_second)
    if not _FIRST_DAY <= seconds // _SECONDS_A_DAY <= _LAST_DAY:
        return write_nonsense(packed, out)
    return write_timestamp(seconds, nanoseconds, packed, out)


@inline
def write_timestamp(seconds: int, nanoseconds: int, packed: Bytes, out: int) -> int:
    write_token(packed, out + 6, 0, seconds, 8)  # first, since it has no tag of its own
    write_token(packed, out, 0xC7, 12, 1)
    write_token(packed, out + 2, 0xFF, nanoseconds, 4)
    return out + 15


@inline
def write_date(days: int, packed: Bytes, out: int) -> int:
    """As ISO text, which the reader takes to be in the job's time zone."""
    if not _FIRST_DAY <= days <= _LAST_DAY:
        return write_nonsense(packed, out)
    year, month, day = _civil(days)
    stop = _digits(packed, out, _SHORT_TEXT + len("1970-01-01"), year, 4)
    stop = _digits(packed, stop, ord("-"), month, 2)
    return _digits(packed, stop, ord("-"), day, 2)


@inline
def write_local_time(ticks: int, per_second: int, packed: Bytes, out: int) -> int:
    """As `write_date`, to the millisecond."""
    days, seconds = divmod(ticks // per_second, _SECONDS_A_DAY)
    if not _FIRST_DAY <= days <= _LAST_DAY:
        return write_nonsense(packed, out)
    stop = _digits(packed, write_date(days, packed, out), ord("T"), seconds // 3600, 2)
    stop = _digits(packed, stop, ord(":"), seconds // 60 % 60, 2)
    stop = _digits(packed, stop, ord(":"), seconds % 60, 2)
    stop = _digits(packed, stop, ord("."), ticks % per_second * 1000 // per_second, 3)
    packed[out] = _SHORT_TEXT + stop - out - 1
    return stop


@inline
def _digits(packed: Bytes, out: int, lead: int, number: int, width: int) -> int:
    packed[out] = lead
    for place in range(out + width, out, -1):
        packed[place], number = ord("0") + number % 10, number // 10
    return out + width + 1


@inline
def _civil(days: int) -> tuple[int, int, int]:
    """The date so many days after 1970-01-01. Years are counted from March, so that leap days come last."""
    era, day_of_era = divmod(days + 719_468, 146_097)  # of 400 years, from 0000-03-01
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    return 400 * era + year + int(month >= 10), (month + 2) % 12 + 1, day_of_year - (153 * month + 2) // 5 + 1
