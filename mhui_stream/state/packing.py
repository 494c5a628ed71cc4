"""The envelope of every stored value, and the packing of integer columns."""

import struct
import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from mhui_stream.arrays import Ints, Words
from mhui_stream.errors import DamagedStateError, StateError

FORMAT = 1
LARGEST_RECORD = 880_000
"""Bytes; with its key, safely inside the 1 MB that Kafka allows by default."""

_MAGIC = b"MHUI"
_ENVELOPE = struct.Struct("<4sHII")  # magic, format, CRC-32 and length of the body

Body = TypeVar("Body", bound=msgspec.Struct)


def seal(body: msgspec.Struct) -> bytes:
    packed = msgspec.msgpack.encode(body)
    return _ENVELOPE.pack(_MAGIC, FORMAT, zlib.crc32(packed), len(packed)) + packed


def read_envelope(value: bytes, name: str) -> tuple[int, int]:
    """The checksum and the whole length of the sealed value that `value` begins."""
    if len(value) < _ENVELOPE.size or not value.startswith(_MAGIC):
        raise DamagedStateError(f"the stored record {name} is not one of ours")
    _, version, checksum, length = _ENVELOPE.unpack_from(value)
    if version > FORMAT:
        raise StateError(
            f"the stored state has format {version}, but this program reads only up to format {FORMAT}. "
            "Run the newer release that wrote it."
        )
    return checksum, _ENVELOPE.size + length


def unseal(value: bytes, kind: type[Body], name: str) -> Body:
    checksum, _ = read_envelope(value, name)
    packed = memoryview(value)[_ENVELOPE.size :]
    if zlib.crc32(packed) != checksum:
        raise DamagedStateError(f"the stored record {name} does not match its checksum")
    return msgspec.msgpack.decode(packed, type=kind)


class Column(msgspec.Struct, array_like=True):
    """Integers, as their excess over the least of them in the fewest bytes that hold it."""

    count: int
    least: int
    width: int
    excess: bytes

    @classmethod
    def of(cls, values: NDArray[np.integer[Any]]) -> "Column":
        least, greatest = (int(values.min()), int(values.max())) if len(values) else (0, 0)
        if least == greatest:
            return cls(len(values), least, 0, b"")
        width = next(width for width in (1, 2, 4, 8) if greatest - least < 256**width)
        return cls(len(values), least, width, (values - least).astype(f"<u{width}").tobytes())

    def read(self, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        if not self.width:
            return np.full(self.count, self.least, dtype)
        values = np.frombuffer(self.excess, f"<u{self.width}").astype(dtype)
        values += self.least
        return values

    def read_starts(self) -> Ints:
        """Read a column of lengths as the offsets that they make."""
        starts = np.zeros(self.count + 1, np.int64)
        np.cumsum(self.read(), out=starts[1:])
        return starts


def pack_digests(digests: Words) -> bytes:
    return digests.astype("<u8", copy=False).tobytes() if digests.any() else b""


def read_digests(packed: bytes, count: int) -> Words:
    if not packed:
        return np.zeros((count, 2), np.uint64)
    return np.frombuffer(packed, "<u8").astype(np.uint64).reshape(count, 2)
