"""A kernel that rewrites everyday JSON as MessagePack.

It judges nothing: a text with a long number, a surrogate or any flaw is left for msgspec to read or refuse.
"""

import string

import numpy as np

from mhui_stream.arrays import Bytes, Ints
from mhui_stream.compiled import inline, kernel
from mhui_stream.reading.messages.tokens import write_token
from mhui_stream.reading.rules import MAX_DEPTH, MAX_RECORD_BYTES
from mhui_stream.reading.spans import byte_at, copy_bytes, plain_decimal, word_at

LEFT = -1
_GROWTH = 5  # at the most: "[" becomes five bytes
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _POINT, _ZERO, _NINE = b'"\\,:-.09'
_OPEN_MAP, _OPEN_LIST, _CLOSE_MAP, _CLOSE_LIST = b"{[}]"
_EACH = np.uint64(0x0101010101010101)
_SPACES = sum(1 << byte for byte in b" \t\r\n")
_NULL, _TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"false"))
_ESCAPES = np.zeros(256, np.uint8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX_DIGITS = np.array([int(chr(byte), 16) if chr(byte) in string.hexdigits else -1 for byte in range(256)])


@kernel
def rewrite(text: Bytes, texts: Ints, first: int) -> tuple[Bytes, Ints]:
    """The `texts`, in a padded buffer from `first` on, and their spans; `LEFT` for those not done."""
    packed = np.empty(first + len(text) + 2**16, np.uint8)  # nearly always enough
    spans = np.empty((len(texts), 2), np.int64)
    stack = np.empty((MAX_DEPTH, 3), np.int64)
    out = first
    for row in range(len(texts)):
        at, end = texts[row, 0], texts[row, 1]
        room = out + _GROWTH * min(end - at, MAX_RECORD_BYTES) + 32
        if room > len(packed):
            packed = np.concatenate((packed, np.empty(room, np.uint8)))
        stop = _rewrite_one(text, at, end, packed, out, stack) if end - at <= MAX_RECORD_BYTES else LEFT
        if stop - out > MAX_RECORD_BYTES:  # msgspec's is more compact
            stop = LEFT
        spans[row, 0], spans[row, 1] = out, stop
        out = max(out, stop)
    return packed[: out + 16], spans


@kernel
def without_ascii(text: Bytes, texts: Ints) -> Bytes:
    """The `texts` without most of their ASCII. That is valid UTF-8 if each of them is, and only then."""
    kept, size = np.empty(len(text) + len(texts), np.uint8), 0
    for row in range(len(texts)):
        is_in_run = False
        for at in range(texts[row, 0], texts[row, 1], 8):
            length = min(texts[row, 1] - at, 8)
            was_in_run, is_in_run = is_in_run, (word_at(text, at, length) & _EACH * np.uint64(0x80)) != 0
            if is_in_run or was_in_run:  # so a character that is cut short is followed by ASCII still
                size = copy_bytes(text, at, length, kept, size)
        kept[size], size = ord(" "), size + 1
    return kept[:size]


@inline
def _rewrite_one(text: Bytes, at: int, end: int, packed: Bytes, out: int, stack: Ints) -> int:
    """Where the record stops in `packed`, or `LEFT`."""
    # The open container: where its header is, how many entries it has so far, and what closes it.
    depth, header, count, closer = 0, 0, 0, 0
    while True:
        at = _skip_space(text, at, end)
        if closer == _CLOSE_MAP:
            at, out = _string(text, at, end, packed, out)
            at = _skip_space(text, at, end)
            if at >= end or byte_at(text, at) != _COLON:
                return LEFT
            at = _skip_space(text, at + 1, end)
        if at >= end:
            return LEFT
        count += 1
        byte = byte_at(text, at)
        if byte in (_OPEN_MAP, _OPEN_LIST):
            if depth == MAX_DEPTH:
                return LEFT
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = header, count, closer
            depth, header, count = depth + 1, out, 0
            closer = _CLOSE_MAP if byte == _OPEN_MAP else _CLOSE_LIST
            at, out = _skip_space(text, at + 1, end), out + 5
            if byte_at(text, at) != closer:
                continue
        elif byte == _QUOTE:
            at, out = _string(text, at, end, packed, out)
        else:
            at, out = _scalar(text, at, end, packed, out)
        at = _skip_space(text, at, end)
        while depth and at < end and byte_at(text, at) == closer:
            write_token(packed, header, 0xDF if closer == _CLOSE_MAP else 0xDD, count, 4)
            depth -= 1
            header, count, closer = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            at = _skip_space(text, at + 1, end)
        if depth == 0:
            return out if at == end else LEFT
        if at >= end or byte_at(text, at) != _COMMA:
            return LEFT
        at += 1


@inline
def _skip_space(text: Bytes, at: int, end: int) -> int:
    while byte_at(text, at) <= 32 and at < end and (1 << byte_at(text, at)) & _SPACES:
        at += 1
    return at


@inline
def _string(text: Bytes, at: int, end: int, packed: Bytes, out: int) -> tuple[int, int]:
    """Returns the places after the value; on giving up, a place past `end`."""
    if at >= end or byte_at(text, at) != _QUOTE:
        return end + 1, out
    at, stop = at + 1, out + 1
    while True:
        if at >= end:
            return end + 1, out
        # Eight bytes are copied at once. What is past the string's end is overwritten later.
        word = word_at(text, at, 8)
        for step in range(8):
            packed[np.uint64(stop + step)] = (word >> np.uint64(8 * step)) & np.uint64(0xFF)
        marks = _special_bytes(word)
        if not marks:
            at, stop = at + 8, stop + 8
            continue
        # A predicted branch for each byte is quicker than waiting for a count of them.
        while not marks & np.uint64(0x80):
            at, stop, marks = at + 1, stop + 1, marks >> np.uint64(8)
        if at < end and byte_at(text, at) == _QUOTE:
            break
        if at >= end or byte_at(text, at) != _BACKSLASH:
            return end + 1, out
        at, stop = _unescape(text, at + 1, end, packed, stop)
    length = stop - out - 1
    if length < 32:
        packed[np.uint64(out)] = 0xA0 + length
        return at + 1, stop
    for source in range(stop - 1, out, -1):  # make room for a longer header
        packed[np.uint64(source + 4)] = packed[np.uint64(source)]
    write_token(packed, out, 0xDB, length, 4)
    return at + 1, stop + 4


@inline
def _special_bytes(word: np.uint64) -> np.uint64:
    """The top bit of the word's first quote, backslash or control character, and maybe of later bytes."""
    quotes, backslashes = word ^ _EACH * np.uint64(_QUOTE), word ^ _EACH * np.uint64(_BACKSLASH)
    # A byte below 128 gains its top bit only by borrowing, and the first to borrow is what is sought.
    borrows = (quotes - _EACH) | (backslashes - _EACH) | (word - _EACH * np.uint64(32))
    return borrows & ~word & _EACH * np.uint64(0x80)


@inline
def _unescape(text: Bytes, at: int, end: int, packed: Bytes, out: int) -> tuple[int, int]:
    """As `_string`, for what follows a backslash."""
    if byte_at(text, at) != ord("u"):
        packed[out] = _ESCAPES[byte_at(text, at)]
        return at + 1 if packed[out] else end + 1, out + 1
    code = 0
    for step in range(1, 5):
        code = code << 4 | _HEX_DIGITS[byte_at(text, at + step)]
    if code < 0 or 0xD800 <= code < 0xE000:
        return end + 1, out
    more = (code >= 0x80) + (code >= 0x800)  # how many bytes follow the first in UTF-8
    packed[out] = code >> 6 * more | (0xE0 if more == 2 else 0xC0 * more)
    for step in range(more):
        packed[out + more - step] = 0x80 | (code >> 6 * step) & 0x3F
    return at + 5, out + 1 + more


@inline
def _scalar(text: Bytes, at: int, end: int, packed: Bytes, out: int) -> tuple[int, int]:
    """As `_string`, for a number, null, true or false."""
    start = at + (byte_at(text, at) == _MINUS)
    stop, whole = start, 0
    while stop < min(end, start + 18) and _ZERO <= byte_at(text, stop) <= _NINE:
        whole = whole * 10 + byte_at(text, stop) - _ZERO
        stop += 1
    if stop == start:
        word = np.int64(word_at(text, at, 4))
        packed[out] = 0xC0 if word == _NULL else 0xC3 if word == _TRUE else 0xC2
        if word in (_NULL, _TRUE):
            return at + 4, out + 1
        return at + 5 if np.int64(word_at(text, at, 5)) == _FALSE else end + 1, out + 1
    if stop > start + 1 and byte_at(text, start) == _ZERO:
        return end + 1, out
    if stop < end and byte_at(text, stop) == _POINT:
        number, after = plain_decimal(text, at, end)
        write_token(packed, out, 0xCB, int(np.float64(number).view(np.int64)), 8)
        return end + 1 if np.isnan(number) or after == stop + 1 else after, out + 9
    if start == at and whole < 0x80:
        packed[np.uint64(out)] = whole
        return stop, out + 1
    write_token(packed, out, 0xD3, whole if start == at else -whole, 8)
    return stop, out + 9
