"""Kafka's record batches, read into columns.

An object for each record would cost more than all that is then done with it, and would hold the GIL.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from aiokafka import codec
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint
from cramjam import DecompressionError
from crc32c import crc32c
from numpy.typing import NDArray

from mhui_stream.arrays import Bools, Bytes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.reading.messages.binary_values import unzigzag, varint_at
from mhui_stream.reading.messages.transcoding import Packed

Headers = list[tuple[str, bytes | None]]

_HEAD = np.dtype(
    [
        ("first_offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("version", "i1"),
        ("checksum", ">u4"),
        ("attributes", ">i2"),
        ("last_offset_delta", ">i4"),
        ("first_time", ">i8"),
        ("latest_time", ">i8"),
        ("producer", ">i8"),
        ("producer_epoch", ">i2"),
        ("sequence", ">i4"),
        ("count", ">i4"),
    ]
)
_FRAME = struct.Struct(">8xi4xb")  # the length and the version, which old formats have in the same place
_UNCOUNTED, _UNCHECKED = 12, 21  # the first bytes of a batch, which its length and its checksum leave out
_CODEC, _STAMPED_BY_BROKER, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_DECOMPRESS: tuple[Callable[[memoryview], Any], ...] = (
    memoryview,
    codec.gzip_decode,
    codec.snappy_decode,
    codec.lz4_decode,
    codec.zstd_decode,
)


class Damaged(Exception):
    """A batch is not as its producer wrote it."""


class Record(NamedTuple):
    """A consumed record."""

    offset: int
    timestamp: int | None = None
    key: bytes | None = None
    value: bytes | None = None
    headers: Headers | None = None


class Records(NamedTuple):
    """Records as columns."""

    offsets: Ints
    timestamps: Ints
    """Negative where there is none."""
    keys: Packed
    values: Packed
    headers: Packed

    def take(self, rows: Ints | slice) -> "Records":
        texts = (column.take(rows) for column in (self.keys, self.values, self.headers))
        return Records(self.offsets[rows], self.timestamps[rows], *texts)

    def each(self) -> Iterator[Record]:
        timestamps = (None if time < 0 else time for time in self.timestamps.tolist())
        headers = map(_read_headers, self.headers)
        return map(Record, self.offsets.tolist(), timestamps, self.keys, self.values, headers)


class Batches(NamedTuple):
    """Record batches whose bodies are still as they were sent."""

    heads: NDArray[np.void]
    bodies: list[memoryview]

    @classmethod
    def read(cls, response: bytes) -> "Batches":
        """A partition's share of a fetch response. That may end with part of a batch, which is left out."""
        whole = list(_split(memoryview(response)))
        heads = np.frombuffer(b"".join([batch[: _HEAD.itemsize] for batch in whole]), _HEAD)
        if [crc32c(batch[_UNCHECKED:]) for batch in whole] != heads["checksum"].tolist():
            raise Damaged
        return cls(heads, [batch[_HEAD.itemsize :] for batch in whole])

    @property
    def stops(self) -> Ints:
        """The offset that follows each. Compaction may have removed the record before it."""
        return np.asarray(self.heads["first_offset"] + self.heads["last_offset_delta"] + 1, np.int64)

    @property
    def are_markers(self) -> Bools:
        return np.asarray(self.heads["attributes"] & _CONTROL, np.bool_)

    def in_transactions(self, aborted: list[tuple[int, int]]) -> Bools:
        """Which belong to the transactions that are given by producer and first offset, markers included."""
        heads, found = self.heads, np.zeros(len(self.heads), np.bool_)
        if not aborted:
            return found
        to_begin, begun = sorted(aborted, key=lambda transaction: -transaction[1]), set()
        stops, producers, are_markers = self.stops.tolist(), heads["producer"].tolist(), self.are_markers
        for index in np.flatnonzero(heads["attributes"] & _TRANSACTIONAL).tolist():
            while to_begin and to_begin[-1][1] < stops[index]:
                begun.add(to_begin.pop()[0])
            found[index] = producers[index] in begun
            if found[index] and are_markers[index] and self._is_abort(index):
                begun.remove(producers[index])
        return found

    def where(self, chosen: Bools) -> "Batches":
        return Batches(self.heads[chosen], list(compress(self.bodies, chosen.tolist())))

    def records(self) -> Records:
        heads, counts = self.heads, self.heads["count"].astype(np.int64)
        codecs = (heads["attributes"] & _CODEC).tolist()
        try:
            bodies = Packed.of(
                [_DECOMPRESS[kind](body) for kind, body in zip(codecs, self.bodies, strict=True)]
            )
        except (IndexError, OSError, EOFError, zlib.error, struct.error, DecompressionError):
            raise Damaged from None
        if ((counts < 0) | (counts > bodies.lengths)).any():
            raise Damaged
        offsets, times = np.empty((2, counts.sum()), np.int64)
        keys, values, headers = np.empty((3, len(offsets), 2), np.int64)
        if not _find_records(bodies.data, bodies.spans, counts, offsets, times, keys, values, headers):
            raise Damaged
        offsets += heads["first_offset"].repeat(counts)
        by_broker = (heads["attributes"] & _STAMPED_BY_BROKER).repeat(counts)
        times = np.where(
            by_broker, heads["latest_time"].repeat(counts), heads["first_time"].repeat(counts) + times
        )
        return Records(offsets, times, *(Packed(bodies.data, spans) for spans in (keys, values, headers)))

    def _is_abort(self, index: int) -> bool:
        """A marker's key is its version and then its kind. Compaction may have emptied its batch."""
        marker = Batches(self.heads[index : index + 1], [self.bodies[index]])
        return any(key and key[2:4] == b"\0\0" for key in marker.records().keys)


NO_BATCHES = Batches(np.empty(0, _HEAD), [])


def warm_up() -> None:
    NO_BATCHES.records()


def _split(response: memoryview) -> Iterator[memoryview]:
    start = 0
    while start + _FRAME.size <= len(response):
        length, version = _FRAME.unpack_from(response, start)
        if version >= 2 and length < _HEAD.itemsize - _UNCOUNTED:
            raise Damaged
        if (stop := start + _UNCOUNTED + length) > len(response):
            return
        yield response[start:stop] if version >= 2 else _modernised(response[start:stop])
        start = stop


def _modernised(message_set: memoryview) -> memoryview:
    """A topic keeps the format in which it was written, and that changed with Kafka 0.11."""
    old = MemoryRecords(bytes(message_set)).next_batch()
    if not old.validate_crc():
        raise Damaged
    records, builder = list(old), DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**31 - 1)
    for record in records:
        timestamp = -1 if record.timestamp is None else record.timestamp
        builder.append(record.offset - records[0].offset, timestamp, record.key, record.value, [])
    return memoryview(records[0].offset.to_bytes(8) + builder.build()[8:])


def _read_headers(data: bytes) -> Headers | None:
    """None if one has a name that is no text."""
    buffer, fields = bytearray(data), []
    count, at = decode_varint(buffer, 0)
    for _ in range(2 * count):
        length, at = decode_varint(buffer, at)
        fields.append(None if length < 0 else data[at : at + length])
        at += max(length, 0)
    try:
        return [
            ((name or b"").decode(), value) for name, value in zip(fields[::2], fields[1::2], strict=True)
        ]
    except UnicodeDecodeError:
        return None


@lean_kernel
def _find_records(
    data: Bytes,
    bodies: Ints,
    counts: Ints,
    offsets: Ints,
    times: Ints,
    keys: Ints,
    values: Ints,
    headers: Ints,
) -> bool:
    """Fill in the columns, with offsets and times relative to their batch's. False if a body is damaged."""
    row = 0
    for batch in range(len(bodies)):
        at, end = bodies[batch, 0], bodies[batch, 1]
        for _ in range(counts[batch]):
            length, at = _varint(data, at, end)
            if not 0 < length <= end - at:
                return False
            stop = at + length
            times[row], at = _varint(data, at + 1, stop)  # after a byte of attributes, which has no use
            offsets[row], at = _varint(data, at, stop)
            at = _field(data, at, stop, keys, row)
            at = _field(data, at, stop, values, row)
            if at >= stop:
                return False
            headers[row, 0], headers[row, 1] = at, stop
            at, row = stop, row + 1
        if at != end:
            return False
    return True


@inline
def _field(data: Bytes, at: int, end: int, spans: Ints, row: int) -> int:
    """Note the span of a key or a value, and say where it ends."""
    length, at = _varint(data, at, end)
    length = min(length, end - at)
    spans[row, 0], spans[row, 1] = at, at + max(length, -1)
    return at + max(length, 0)


@inline
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A signed number, and where it ends."""
    bits, at = varint_at(data, at, end)
    return unzigzag(bits), at
