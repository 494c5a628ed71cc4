"""A kernel that rewrites everyday Protobuf as MessagePack, by a plan that `protobuf_plan.py` makes.

Serializers write a message's fields in the order of their numbers, so the kernel walks the record and the
schema side by side, and fills in the default of each field that it passes. It judges nothing: a record in
any other order, with a rare type or with any flaw is left for the deserializer to read or refuse.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.reading.messages.binary_values import (
    NO_ROOM,
    SCALAR_ROOM,
    rewritten,
    unzigzag,
    varint_at,
    write_bytes,
    write_decimal,
    write_float,
    write_timestamp,
    write_whole,
)
from mhui_stream.reading.messages.tokens import write_token
from mhui_stream.reading.rules import MAX_DEPTH, MAX_RECORD_BYTES
from mhui_stream.reading.spans import copy_bytes, padded, word_at

# The kinds of field, by how the wire has them: as a varint, in 4 or 8 bytes, or after their length.
INT32, UINT32, INT64, UINT64, SINT32, SINT64, BOOLEAN, ENUM = range(8)
FIXED32, SFIXED32, FLOAT = range(8, 11)
FIXED64, SFIXED64, DOUBLE = range(11, 14)
STRING, STRING_OR_NULL, BYTES, TIMESTAMP, MONEY, DECIMAL, RARE, MESSAGE, BARE_MESSAGE = range(14, 23)
"""A bare message, such as a wrapper or a map's entry, gives its fields' values with no map around them."""
# A field's columns. FIRST to END are the rows of its message's fields, or of its enum's values. LIST is the
# MessagePack tag that holds its values if it repeats, and ONE_OF a bit that its alternatives share. Its name
# is at TEXT in `Plan.texts`; with the default that follows, that is UNSET_LENGTH long.
NUMBER, KIND, FIRST, END, LIST, ONE_OF, TEXT, NAME_LENGTH, UNSET_LENGTH = range(9)
LEFT = -1

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5
_PAST_ALL = 2**62
_BILLION = 10**9


class Plan(NamedTuple):
    """A schema's fields, each message's in the order of their numbers."""

    fields: Ints
    texts: Bytes


@kernel
def rewrite(data: Bytes, spans: Ints, packed: Bytes, out: int, frame: int, roots: Ints, plan: Plan) -> int:
    """For `rewritten`. `roots` has a row of the plan for each record's message, or `LEFT`."""
    stack = np.empty((MAX_DEPTH // 2, 8), np.int64)  # a message may be two levels: a list and a map
    for row, root in enumerate(roots):
        at, end, stop = spans[row, 0] + frame, spans[row, 1], LEFT
        if root != LEFT:
            body = at + 1 + data[at] // 2  # past the indexes of its message
            stop = _rewrite_one(data, body, end, root, plan.fields, plan.texts, packed, out, stack)
        spans[row, 0], spans[row, 1], out = out, stop, max(out, stop)
    return out


@inline
def _rewrite_one(
    data: Bytes,
    at: int,
    end: int,
    owner: int,
    fields: Ints,
    texts: Bytes,
    packed: Bytes,
    out: int,
    stack: Ints,
) -> int:
    """Where the record stops in `packed`, or `LEFT`."""
    limit, room = out + MAX_RECORD_BYTES, len(packed) - SCALAR_ROOM
    # The open message is the value of the field `owner`, and its bytes go to `end`. It has its header,
    # how many entries so far, the alternatives that are taken, and the field that it has come to, with that
    # one's list header and how many values so far.
    depth, field, header, count, taken, list_header, values = 0, fields[owner, FIRST], out, 0, 0, 0, 0
    out, run_end = out + 5, 0
    while True:
        number, wire = _PAST_ALL, _VARINT
        if at < run_end:  # numbers that are packed together have no tags
            number, wire = fields[field, NUMBER], _wire_of(fields[field, KIND])
        elif at < end:
            tag, at = varint_at(data, at, end)
            number, wire = tag >> 3, tag & 7
            passed = fields[field - 1, NUMBER] if field > fields[owner, FIRST] else 0
            if not passed < number < 2**29 or at > end:
                return LEFT
        while field < fields[owner, END] and fields[field, NUMBER] < number:
            size = 0 if values else fields[field, UNSET_LENGTH]
            if size < 0 or out + size > min(limit, room):
                return LEFT if size < 0 or out + size > limit else NO_ROOM
            if values and fields[field, LIST]:
                write_token(packed, list_header, fields[field, LIST], values, 4)
            out = copy_bytes(texts, fields[field, TEXT], size, packed, out)
            field, count, values = field + 1, count + int(values + size > 0), 0
        if number == _PAST_ALL:
            if fields[owner, KIND] == MESSAGE:
                write_token(packed, header, 0xDF, count, 4)
            if depth == 0:
                return out
            depth -= 1
            owner, end, header, count = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
            taken, field = stack[depth, 4], stack[depth, 5]
            list_header, values = stack[depth, 6], stack[depth, 7]
            continue

        within = run_end if at < run_end else end
        bits, body, at = _value_at(data, at, within, wire)
        if at > within:
            return LEFT
        if field == fields[owner, END] or fields[field, NUMBER] != number:
            if fields[owner, KIND] == BARE_MESSAGE:
                return LEFT
            continue  # a field that the schema does not have
        kind, name_length = fields[field, KIND], fields[field, NAME_LENGTH]
        if wire != _wire_of(kind):
            if wire != _SIZED or not fields[field, LIST]:
                return LEFT
            at, run_end = body, at
            continue
        size = name_length + (at - body if kind < MESSAGE else 0)
        if out + size > min(limit, room):
            return LEFT if out + size > limit else NO_ROOM
        if not values:
            if taken & fields[field, ONE_OF]:
                return LEFT
            taken |= fields[field, ONE_OF]
            list_header = copy_bytes(texts, fields[field, TEXT], name_length, packed, out)
            out = list_header + (5 if fields[field, LIST] else 0)
        elif not fields[field, LIST]:
            return LEFT
        values += 1
        if kind < MESSAGE:
            out = _scalar(data, body, at, bits, field, fields, texts, packed, out)
            if out == LEFT:
                return LEFT
        elif depth == len(stack):
            return LEFT
        else:
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = owner, end, header, count
            stack[depth, 4], stack[depth, 5] = taken, field
            stack[depth, 6], stack[depth, 7] = list_header, values
            depth, owner, at, end = depth + 1, field, body, at
            field, header, count, taken, values = fields[owner, FIRST], out, 0, 0, 0
            out += 5 if kind == MESSAGE else 0


@inline
def _wire_of(kind: int) -> int:
    if kind <= ENUM:
        return _VARINT
    return _FOUR_BYTES if kind <= FLOAT else _EIGHT_BYTES if kind <= DOUBLE else _SIZED


@inline
def _value_at(data: Bytes, at: int, end: int, wire: int) -> tuple[int, int, int]:
    """A number's bits, where a value's bytes start, and the place after it; past `end` if there is none."""
    if wire in (_FOUR_BYTES, _EIGHT_BYTES):
        width = 4 if wire == _FOUR_BYTES else 8
        return int(np.int64(word_at(data, at, width))), at, at + width
    bits, body = varint_at(data, at, end)
    if wire == _VARINT:
        return bits, body, body
    return 0, body, body + bits if wire == _SIZED and 0 <= bits <= end - body else end + 1


@inline
def _scalar(
    data: Bytes, at: int, end: int, bits: int, field: int, fields: Ints, texts: Bytes, packed: Bytes, out: int
) -> int:
    """Write the value that has these `bits`, or the bytes from `at` to `end`."""
    kind = fields[field, KIND]
    if kind == STRING_OR_NULL and at == end:
        packed[out] = 0xC0
        return out + 1
    if STRING <= kind <= BYTES:
        return write_bytes(data, at, end - at, kind != BYTES, packed, out)
    if kind in (FLOAT, DOUBLE):
        return write_float(data, at, end - at, packed, out)
    if kind >= TIMESTAMP:
        return LEFT if kind == RARE else _well_known(data, at, end, kind, packed, out)
    if kind == BOOLEAN:
        packed[out] = 0xC3 if bits else 0xC2
        return out + 1
    if kind in (INT32, SFIXED32, ENUM):
        bits = _signed_32(bits)
    elif kind in (UINT32, SINT32):
        bits &= 2**32 - 1
    if kind == ENUM:
        for value in range(fields[field, FIRST], fields[field, END]):
            if fields[value, NUMBER] == bits and fields[value, NAME_LENGTH] < SCALAR_ROOM // 2:
                return copy_bytes(texts, fields[value, TEXT], fields[value, NAME_LENGTH], packed, out)
        return LEFT
    if kind in (UINT64, FIXED64) and bits < 0:
        write_token(packed, out, 0xCF, bits, 8)
        return out + 9
    return write_whole(unzigzag(bits) if kind in (SINT32, SINT64) else bits, packed, out)


@inline
def _signed_32(bits: int) -> int:
    return ((bits & (2**32 - 1)) ^ 2**31) - 2**31


@inline
def _well_known(data: Bytes, at: int, end: int, kind: int, packed: Bytes, out: int) -> int:
    """Each has up to three fields, of which only the first may be more than a number."""
    first = second = third = start = stop = 0
    while at < end:
        tag, at = varint_at(data, at, end)
        is_sized = tag == (1 << 3 | _SIZED) and kind != TIMESTAMP
        bits, body, at = _value_at(data, at, end, _SIZED if is_sized else _VARINT)
        if at > end or not (is_sized or tag in (1 << 3, 2 << 3, 3 << 3)):
            return LEFT
        if is_sized:
            start, stop = body, at
        first = bits if tag == 1 << 3 else first
        second = bits if tag == 2 << 3 else second
        third = _signed_32(bits) if tag == 3 << 3 else third
    if kind == TIMESTAMP:  # seconds and nanoseconds
        return write_timestamp(first, _signed_32(second), packed, out)
    if kind == DECIMAL:  # unscaled bytes, precision and scale
        is_plain = 0 < stop - start <= 16 and 0 <= third <= 38
        return write_decimal(data, start, stop - start, third, packed, out) if is_plain else LEFT
    if not -_BILLION < second < _BILLION:  # money: currency, units and billionths
        return LEFT
    scratch = out + SCALAR_ROOM // 2
    write_token(packed, scratch, 0, second * _BILLION + third, 8)
    return write_decimal(packed, scratch + 1, 8, 9, packed, out)


def warm_up() -> None:
    """Compile or load the kernel."""
    plan = Plan(np.empty((0, UNSET_LENGTH + 1), np.int64), padded([]))
    rewritten([], rewrite, 0, np.empty(0, np.int64), plan)
