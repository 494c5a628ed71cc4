"""Reads the names of many chunks without making a string of each.

Every chunk lists its own items, so a large window names each one hundreds of times. Looking those up in a
dict would be most of a reload. Here a kernel numbers them, and only what is new to it gets decoded.
"""

import numpy as np

from mhui_stream.arrays import Bytes, Codes, Ints, Words
from mhui_stream.compiled import inline, kernel, lean_kernel
from mhui_stream.digests import digest
from mhui_stream.mining.bits import prefetch, signed
from mhui_stream.mining.structured import Elements, structured

_SLOT = structured(
    high=np.uint64,  # the halves of a name's digest; 0 in a free slot
    low=np.uint64,
    label=np.uint64,  # the first half of its latest label's
    number=np.int64,
)

# The first bytes of MessagePack's forms.
_NIL, _STR_8, _ARRAY_16, _ARRAY_32 = 0xC0, 0xD9, 0xDC, 0xDD
_SHORT_LENGTH = 0x1F

_AHEAD = 16
"""How many names ahead to fetch a slot: a million names' are far more than the cache holds."""


class NamePool:
    """Numbers names in the order that they are first met."""

    def __init__(self) -> None:
        self._slots, self._count = np.zeros(1, _SLOT), 0

    def read(self, names: bytes, labels: bytes) -> tuple[Codes, list[str], dict[str, str]]:
        """For MessagePack lists of names and of their labels: each number, the new names and new labels."""
        (name_spans, name_digests), (label_spans, label_digests) = (
            _scan(np.frombuffer(text, np.uint8)) for text in (names, labels)
        )
        known, most = self._count, self._count + len(name_spans)
        if 2 * most >= len(self._slots):
            old, self._slots = self._slots, np.zeros(2 << most.bit_length(), _SLOT)
            _move(old, self._slots)
        numbers, relabelled = _number(name_digests, label_digests, self._slots, known)
        new = _texts(names, name_spans[numbers >= known])
        self._count += len(new)
        labelled = zip(
            _texts(names, name_spans[relabelled]), _texts(labels, label_spans[relabelled]), strict=True
        )
        return numbers, new, dict(labelled)


def _texts(text: bytes, spans: Ints) -> list[str]:
    return [text[start:stop].decode() for start, stop in zip(*spans.T.tolist(), strict=True)]


@kernel
def _scan(text: Bytes) -> tuple[Ints, Words]:
    """Where each string of a list is, and its digest; zeros for a nil. The entry's checksum has held."""
    width = 2 if text[0] == _ARRAY_16 else 4 if text[0] == _ARRAY_32 else 0
    count, at = _big_endian(text, 1, width) if width else int(text[0] & 0x0F), 1 + width
    spans, digests = np.zeros((count, 2), np.int64), np.zeros((count, 2), np.uint64)
    for index in range(count):
        form, at = int(text[at]), at + 1
        if form != _NIL:
            width = 1 << (form - _STR_8) if form >= _STR_8 else 0
            start = at + width
            at = start + (_big_endian(text, at, width) if width else form & _SHORT_LENGTH)
            spans[index, 0], spans[index, 1] = start, at
            digests[index, 0], digests[index, 1] = digest(text, start, at)
    return spans, digests


@inline
def _big_endian(text: Bytes, start: int, width: int) -> int:
    value = 0
    for at in range(start, start + width):
        value = value * 256 + int(text[at])
    return value


@inline
def _home(slots: Elements, low: np.uint64) -> int:
    return signed(low >> np.uint64(1)) & (len(slots) - 1)


@inline
def _find(slots: Elements, high: np.uint64, low: np.uint64) -> int:
    place = _home(slots, low)
    while slots[place].high and (slots[place].high != high or slots[place].low != low):
        place = (place + 1) & (len(slots) - 1)
    return place


@lean_kernel
def _move(old: Elements, slots: Elements) -> None:
    for slot in old:
        if slot.high:
            slots[_find(slots, slot.high, slot.low)] = slot


@kernel
def _number(names: Words, labels: Words, slots: Elements, count: int) -> tuple[Codes, Ints]:
    """Each name's number, and which of them have a label that they did not have before."""
    numbers, relabelled = np.empty(len(names), np.int32), np.zeros(len(names), np.bool_)
    for index in range(len(names)):
        prefetch(slots, _home(slots, names[min(index + _AHEAD, len(names) - 1), 1]))
        slot = slots[_find(slots, names[index, 0], names[index, 1])]
        if not slot.high:
            slot.high, slot.low, slot.number = names[index, 0], names[index, 1], count
            count += 1
        numbers[index] = slot.number
        if len(labels) and labels[index, 0] and labels[index, 0] != slot.label:
            slot.label, relabelled[index] = labels[index, 0], True
    return numbers, np.flatnonzero(relabelled)
