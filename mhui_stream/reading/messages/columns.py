"""Kernels that read one field of many records.

Each reads the usual spellings, and counts the rest, which it marks for Python to read or refuse.
"""

import numpy as np

from mhui_stream.arrays import Bools, Bytes, Codes, Floats, Ints, Words
from mhui_stream.batch import LATEST_TIME, NO_TIME
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.digests import digest
from mhui_stream.reading.messages.iso_times import iso_text_time
from mhui_stream.reading.messages.lookup import ABSENT, RANK
from mhui_stream.reading.messages.tokens import (
    ARRAY,
    DOUBLE,
    NIL,
    SINGLE,
    TEXT,
    float_at,
    timestamp_at,
    token_at,
    whole_at,
)
from mhui_stream.reading.spans import byte_at, plain_decimal, same_bytes
from mhui_stream.reading.times import UNREAD, epoch_time, fractional_time


@inline
def offset_of(place: int) -> int:
    return place & (RANK - 1)


@kernel
def blanks(data: Bytes, places: Ints) -> Bools:
    """Which tokens are null, or an empty text, list or object."""
    found = np.empty(len(places), np.bool_)
    for index in range(len(places)):
        kind, size, _ = token_at(data, offset_of(places[index]))
        found[index] = kind == NIL or (size == 0 and (kind == TEXT or kind >= ARRAY))
    return found


@kernel
def token_spans(data: Bytes, places: Ints) -> Ints:
    """Where each token starts and stops."""
    spans = np.empty((len(places), 2), np.int64)
    for index in range(len(places)):
        start = offset_of(places[index])
        kind, size, body = token_at(data, start)
        if kind >= ARRAY:
            start = 1 if kind == ARRAY else 2
            body, size = start, 1
        spans[index, 0], spans[index, 1] = start, body + size
    return spans


@kernel
def text_spans(data: Bytes, places: Ints, longest: int) -> Ints:
    """Where each token's text starts and stops. That is empty for a longer one, and for any other token."""
    spans = np.zeros((len(places), 2), np.int64)
    for index in range(len(places)):
        kind, size, body = token_at(data, offset_of(places[index]))
        if kind == TEXT and size <= longest:
            spans[index, 0], spans[index, 1] = body, body + size
    return spans


@kernel
def changes(data: Bytes, places: Ints, groups: Codes, count: int) -> tuple[Ints, Codes]:
    """The places whose token differs from the last in its group, and each token's index among those.

    An item nearly always has the same label, and comparing with one is quicker than looking it up.
    """
    kept, indexes = np.empty(len(places), np.int64), np.empty(len(places), np.int32)
    latest, size = np.full(count, -1, np.int32), 0
    for index in range(len(places)):
        at, known = offset_of(places[index]), latest[np.uint64(groups[index])]
        kind, length, body = token_at(data, at)
        # Equal bytes have equal headers, so the known token is then as long as this one.
        if (
            known < 0
            or kind >= ARRAY
            or not same_bytes(data, at, data, offset_of(kept[known]), body + length - at)
        ):
            kept[size], latest[groups[index]], known = places[index], size, size
            size += 1
        indexes[index] = known
    return kept[:size], indexes


@lean_kernel
def read_numbers(data: Bytes, places: Ints, point_is_decimal: bool, numbers: Floats) -> int:
    """NaN where there is none; the mark is infinity."""
    marked = 0
    for index in range(len(places)):
        kind, size, body = token_at(data, offset_of(places[index]))
        is_whole, whole = whole_at(data, kind, size, body)
        number = np.nan
        if is_whole and abs(whole) < 10**15:
            number = float(whole)
        elif kind in (SINGLE, DOUBLE):
            number = float_at(data, kind, body)
        elif kind == TEXT and point_is_decimal:
            number, stop = plain_decimal(data, body, body + size)
            number = number if stop == body + size else np.nan
        if kind != NIL and not np.isfinite(number):
            number = np.inf
            marked += 1
        numbers[index] = number
    return marked


@lean_kernel
def read_times(data: Bytes, places: Ints, scale: tuple[int, int, int], readable: int, times: Ints) -> int:
    """`NO_TIME` where there is none; the mark is `UNREAD`."""
    marked = 0
    for index in range(len(places)):
        kind, size, body = token_at(data, offset_of(places[index]))
        is_whole, whole = whole_at(data, kind, size, body)
        is_timestamp, moment = timestamp_at(data, offset_of(places[index]))
        if is_whole:
            times[index] = epoch_time(whole, scale)
        elif is_timestamp and moment < LATEST_TIME:
            times[index] = moment
        elif kind == TEXT:
            times[index] = iso_text_time(data, body, body + size, readable)
        else:
            times[index] = NO_TIME if kind == NIL else fractional_time(float_at(data, kind, body), scale)
        marked += times[index] == UNREAD
    return marked


@kernel
def read_ids(data: Bytes, places: Ints, ids: Words) -> int:
    """Fill zeroed `ids` with digests. The mark is a second word with no first."""
    marked = 0
    digits = np.empty(20, np.uint8)
    for index in range(len(places)):
        if places[index] == ABSENT:
            continue
        kind, size, body = token_at(data, offset_of(places[index]))
        is_whole, whole = whole_at(data, kind, size, body)
        if is_whole and whole >= 0:
            ids[index, 0], ids[index, 1] = digest(digits, _spell(whole, digits), len(digits))
        elif kind == TEXT and size and _is_ascii(data, body, body + size):
            ids[index, 0], ids[index, 1] = digest(data, body, body + size)
        elif kind != NIL:
            ids[index, 1] = 1
            marked += 1
    return marked


@inline
def _spell(number: int, digits: Bytes) -> int:
    """Write `number` at the end of `digits`, and say where it starts."""
    at = len(digits) - 1
    while True:
        digits[at] = ord("0") + number % 10
        number //= 10
        if number == 0:
            return at
        at -= 1


@inline
def _is_ascii(data: Bytes, start: int, stop: int) -> bool:
    bits = 0
    while start < stop:
        bits |= byte_at(data, start)
        start += 1
    return bits < 0x80
