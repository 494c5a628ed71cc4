"""Many short texts as one column, and an index that numbers them.

In a large catalog most of a batch's lines name another item. A Python string for each, at each step from
the record to the window, would take several times as long as all the rest of the work.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints, Words
from mhui_stream.compiled import inline, kernel
from mhui_stream.digests import digests_at

# The first bytes of MessagePack's forms.
_SHORT_LIST, _SHORT_TEXT, _NIL, _TEXT_8, _LIST_16, _LIST_32 = 0x90, 0xA0, 0xC0, 0xD9, 0xDC, 0xDD

_decode = msgspec.msgpack.Decoder(list[str]).decode


class Texts(Sequence[str]):
    """Spans of a buffer, each valid UTF-8. They become strings only if someone reads them."""

    def __init__(self, data: Bytes, spans: Ints) -> None:
        self.data, self.spans = data, spans

    @classmethod
    def of(cls, texts: Sequence[str | None]) -> "Texts":
        """None becomes an empty text."""
        return texts if isinstance(texts, Texts) else cls.unpack(msgspec.msgpack.encode(texts))

    @classmethod
    def unpack(cls, packed: bytes | msgspec.Raw) -> "Texts":
        """From a MessagePack list that is known to be sound."""
        data = np.frombuffer(bytearray(packed), np.uint8)
        return cls(data, _find_texts(data))

    def pack(self) -> bytes:
        """As a MessagePack list."""
        return _pack(self.data, self.spans).tobytes()

    @property
    def lengths(self) -> Ints:
        """In bytes."""
        return np.subtract(self.spans[:, 1], self.spans[:, 0])

    @cached_property
    def digests(self) -> Words:
        return digests_at(self.data, self.spans)

    def take(self, rows: Ints | Codes) -> "Texts":
        """Row -1 gives an empty text."""
        spans = np.concatenate((self.spans, np.zeros((1, 2), np.int64)))
        return Texts(self.data, spans.take(rows, axis=0))

    @cached_property
    def _strings(self) -> list[str]:
        return _decode(self.pack())

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, row: Any) -> Any:
        return self._strings[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._strings)


def take_texts(texts: Sequence[Any], rows: Ints | Codes) -> Sequence[Any]:
    """Some of a column or of a list, as the same kind."""
    return texts.take(rows) if isinstance(texts, Texts) else list(map(texts.__getitem__, rows.tolist()))


class TextIndex:
    """Numbers texts in the order that they are first met, and knows them by their digests."""

    def __init__(self) -> None:
        self._slots = np.full(1, -1, np.int32)
        self._digests, self._count = np.empty((0, 2), np.uint64), 0

    @property
    def digests(self) -> Words:
        """By number."""
        return self._digests[: self._count]

    def numbers(self, texts: Texts) -> tuple[Codes, Ints]:
        """Each one's number, and the rows of those that are new."""
        if (most := self._count + len(texts)) > len(self._digests):
            known, room = self.digests, 1 << most.bit_length()
            self._slots, self._digests = np.full(2 * room, -1, np.int32), np.empty((room, 2), np.uint64)
            _number(known, self._slots, self._digests, 0)
        numbers, new = _number(texts.digests, self._slots, self._digests, self._count)
        self._count += len(new)
        return numbers, new


@kernel
def _number(wanted: Words, slots: Codes, digests: Words, count: int) -> tuple[Codes, Ints]:
    numbers, new, known = np.empty(len(wanted), np.int32), np.empty(len(wanted), np.int64), count
    for row in range(len(wanted)):
        high, low = wanted[row, 0], wanted[row, 1]
        slot = int(low >> np.uint64(1)) & (len(slots) - 1)
        while slots[slot] >= 0 and (digests[slots[slot], 0] != high or digests[slots[slot], 1] != low):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], digests[count, 0], digests[count, 1], new[count - known] = count, high, low, row
            count += 1
        numbers[row] = slots[slot]
    return numbers, new[: count - known]


@kernel
def _find_texts(data: Bytes) -> Ints:
    width = 2 if data[0] == _LIST_16 else 4 if data[0] == _LIST_32 else 0
    count, at = _read_size(data, 1, width) if width else int(data[0]) - _SHORT_LIST, 1 + width
    spans = np.empty((count, 2), np.int64)
    for row in range(count):
        form = int(data[at])
        width = 1 << (form - _TEXT_8) if form >= _TEXT_8 else 0
        start = at + 1 + width
        at = start + (_read_size(data, at + 1, width) if width else 0 if form == _NIL else form - _SHORT_TEXT)
        spans[row, 0], spans[row, 1] = start, at
    return spans


@kernel
def _pack(data: Bytes, spans: Ints) -> Bytes:
    size = 5
    for row in range(len(spans)):
        size += 5 + spans[row, 1] - spans[row, 0]
    packed = np.empty(size, np.uint8)
    at = _write_head(packed, 0, _LIST_32, len(spans), 4)
    for row in range(len(spans)):
        start, length = spans[row, 0], spans[row, 1] - spans[row, 0]
        if length < 32:
            at = _write_head(packed, at, _SHORT_TEXT + length, 0, 0)
        elif length < 256:
            at = _write_head(packed, at, _TEXT_8, length, 1)
        else:
            at = _write_head(packed, at, _TEXT_8 + 2, length, 4)
        for step in range(length):
            packed[np.uint64(at + step)] = data[np.uint64(start + step)]
        at += length
    return packed[:at]


@inline
def _read_size(data: Bytes, start: int, width: int) -> int:
    size = 0
    for at in range(start, start + width):
        size = size * 256 + int(data[at])
    return size


@inline
def _write_head(packed: Bytes, at: int, form: int, size: int, width: int) -> int:
    packed[at] = form
    for step in range(width):
        packed[at + width - step] = (size >> (8 * step)) & 0xFF
    return at + 1 + width
