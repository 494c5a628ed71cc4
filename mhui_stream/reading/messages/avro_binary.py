"""A kernel that rewrites Avro's binary encoding as MessagePack, by a plan that `avro.py` makes of a schema.

It judges only the structure. A value that makes no sense, such as a date past the year 9999, is passed on
as something that the reader refuses if the job reads that field, and otherwise never looks at.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.reading.messages.binary_values import (
    NO_ROOM,
    SCALAR_ROOM,
    unzigzag,
    varint_at,
    write_bytes,
    write_date,
    write_decimal,
    write_float,
    write_instant,
    write_local_time,
    write_nonsense,
    write_whole,
)
from mhui_stream.reading.messages.tokens import write_token
from mhui_stream.reading.rules import MAX_DEPTH, MAX_RECORD_BYTES
from mhui_stream.reading.spans import byte_at, copy_bytes

# The kinds of node: those that begin with nothing in particular, with a number, and with their length.
NULL, BOOLEAN, FLOAT, DOUBLE, RECORD, MAP, ARRAY = range(7)
WHOLE, INSTANT, LOCAL_TIME, DATE, ENUM, UNION, SCALED_DECIMAL = range(7, 14)
STRING, BYTES, DECIMAL = range(14, 17)
# A node's columns. SIZE is that of a `fixed`, or else VARIABLE. DETAIL is a time's ticks in a second, or a
# decimal's scale.
KIND, FIRST_LINK, LINKS, SIZE, DETAIL = range(5)
VARIABLE = -1
# A link leads to a field, a branch, a symbol or a container's values, and has a name in `Plan.names`.
TARGET, NAME_START, NAME_LENGTH = range(3)
# In place of a record's stop.
MALFORMED, TOO_DEEP, TOO_LARGE = -1, -2, -3


class Plan(NamedTuple):
    """A schema as tables. The first node is its root, and the names are MessagePack already."""

    nodes: Ints
    links: Ints
    names: Bytes


@kernel
def rewrite(data: Bytes, spans: Ints, packed: Bytes, out: int, frame: int, plan: Plan) -> int:
    """For `rewritten`. Each record opens with `frame` bytes that are not Avro."""
    stack = np.empty((MAX_DEPTH, 5), np.int64)
    for span in spans:
        at, end = span[0] + frame, span[1]
        stop = _rewrite_one(data, at, end, plan.nodes, plan.links, plan.names, packed, out, stack)
        span[0], span[1], out = out, stop, max(out, stop)
    return out


@inline
def _rewrite_one(
    data: Bytes,
    at: int,
    end: int,
    nodes: Ints,
    links: Ints,
    names: Bytes,
    packed: Bytes,
    out: int,
    stack: Ints,
) -> int:
    """Where the record stops in `packed`, or why it does not."""
    limit, room = out + MAX_RECORD_BYTES, len(packed) - SCALAR_ROOM
    # The open container: its node, where its header is, how many entries it has had, how many more its
    # block has, and where the last one began.
    depth, parent, header, count, left, began = 0, 0, 0, 0, 0, 0
    node = 0
    while True:
        kind, first, number = nodes[node, KIND], nodes[node, FIRST_LINK], nodes[node, SIZE]
        if kind >= WHOLE and number == VARIABLE:
            number, at = _varint(data, at, end)
        has_bytes = kind >= STRING
        if at > end or (has_bytes and not 0 <= number <= end - at):
            return MALFORMED
        if kind == UNION:
            if not 0 <= number < nodes[node, LINKS]:
                return MALFORMED
            node = links[first + number, TARGET]
            continue
        is_symbol = kind == ENUM and 0 <= number < nodes[node, LINKS]
        size = number if has_bytes else links[first + number, NAME_LENGTH] if is_symbol else 0
        if out + size > min(limit, room):
            return TOO_LARGE if out + size > limit else NO_ROOM
        if kind in (RECORD, MAP, ARRAY):
            if depth == MAX_DEPTH:
                return TOO_DEEP
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = parent, header, count
            stack[depth, 3], stack[depth, 4] = left, began
            depth, parent, header, count, began = depth + 1, node, out, 0, -1
            left = nodes[node, LINKS] if kind == RECORD else 0
            out += 5
        elif is_symbol:
            out = copy_bytes(names, links[first + number, NAME_START], size, packed, out)
        else:
            at, out = _scalar(kind, number, nodes[node, DETAIL], data, at, end, packed, out)

        # Close the containers that are done, and find the next value's node.
        while depth:
            kind = nodes[parent, KIND]
            if kind != RECORD and (left == 0 or at == began):  # values of no bytes have no end otherwise
                left, at = _block(data, at, end)
            if left or at > end:
                break
            write_token(packed, header, 0xDD if kind == ARRAY else 0xDF, count, 4)
            depth -= 1
            parent, header, count = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            left, began = stack[depth, 3], stack[depth, 4]
        if at > end or depth == 0:
            return MALFORMED if at > end else out
        link, began = nodes[parent, FIRST_LINK] + (count if kind == RECORD else 0), at
        size = links[link, NAME_LENGTH]
        if kind == MAP:
            size, at = _varint(data, at, end)
            if not 0 <= size <= end - at:
                return MALFORMED
        if out + size > room:
            return NO_ROOM
        if kind == MAP:
            at, out = _scalar(STRING, size, 0, data, at, end, packed, out)
        else:
            out = copy_bytes(names, links[link, NAME_START], size, packed, out)
        node, count, left = links[link, TARGET], count + 1, left - 1


@inline
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    bits, at = varint_at(data, at, end)
    return unzigzag(bits), at


@inline
def _block(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """How many values the next block of an array or map has, and where they start."""
    count, at = _varint(data, at, end)
    if count < 0:  # the block's size in bytes follows
        return -count, _varint(data, at, end)[1]
    return count, at


@inline
def _scalar(
    kind: int, number: int, detail: int, data: Bytes, at: int, end: int, packed: Bytes, out: int
) -> tuple[int, int]:
    """Write a value whose leading `number` has been read. Returns the places after it."""
    if kind in (STRING, BYTES):
        return at + number, write_bytes(data, at, number, kind == STRING, packed, out)
    if kind == WHOLE:
        return at, write_whole(number, packed, out)
    if kind in (FLOAT, DOUBLE):  # the buffer is padded, and the caller notices a value that was cut
        width = 4 if kind == FLOAT else 8
        return at + width, write_float(data, at, width, packed, out)
    if kind in (NULL, BOOLEAN):
        packed[out] = 0xC0 if kind == NULL else 0xC3 if byte_at(data, at) else 0xC2
        return at + int(kind == BOOLEAN), out + 1
    if kind == DECIMAL:
        return at + number, write_decimal(data, at, number, detail, packed, out)
    if kind == SCALED_DECIMAL:  # a scale, which is `number`, and then bytes
        size, at = _varint(data, at, end)
        if not 0 <= size <= end - at:
            return end + 1, out
        return at + size, write_decimal(data, at, size, number, packed, out)
    if kind == INSTANT:
        return at, write_instant(number, detail, packed, out)
    if kind == LOCAL_TIME:
        return at, write_local_time(number, detail, packed, out)
    return at, write_date(number, packed, out) if kind == DATE else write_nonsense(packed, out)
