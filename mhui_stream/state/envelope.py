"""The envelope of every stored or relayed value: its format, checksum and length."""

import struct
import zlib
from typing import TypeVar

import msgspec

from mhui_stream.errors import DamagedStateError, StateError
from mhui_stream.state.migrations import FORMAT, migrate

LARGEST_VALUE = 880_000
"""Bytes; with its key, safely inside the 1 MB that Kafka allows a record by default."""

_MAGIC = b"MHUI"
_ENVELOPE = struct.Struct("<4sHII")  # magic, format, CRC-32 and length of the body

Body = TypeVar("Body", bound=msgspec.Struct)


def seal(body: msgspec.Struct) -> bytes:
    packed = msgspec.msgpack.encode(body)
    return _ENVELOPE.pack(_MAGIC, FORMAT, zlib.crc32(packed), len(packed)) + packed


def read_envelope(value: bytes, name: str) -> tuple[int, int]:
    """The checksum and the whole length of the sealed value that `value` begins."""
    if len(value) < _ENVELOPE.size or not value.startswith(_MAGIC):
        raise DamagedStateError(f"the stored entry {name} is not one of ours")
    _, version, checksum, length = _ENVELOPE.unpack_from(value)
    if version > FORMAT:
        raise StateError(
            f"the stored state has format {version}, but this program reads only up to format {FORMAT}. "
            "Run the newer release that wrote it."
        )
    return checksum, _ENVELOPE.size + length


def unseal(value: bytes, kind: type[Body], name: str) -> Body:
    """Read a value of any format up to ours. Its `name` begins with what it is, as in `chunk/7`."""
    checksum, _ = read_envelope(value, name)
    packed, version = memoryview(value)[_ENVELOPE.size :], _ENVELOPE.unpack_from(value)[1]
    if zlib.crc32(packed) != checksum:
        raise DamagedStateError(f"the stored entry {name} does not match its checksum")
    if version < FORMAT:
        body = migrate(name.partition("/")[0], msgspec.msgpack.decode(packed), version)
        packed = memoryview(msgspec.msgpack.encode(body))
    return msgspec.msgpack.decode(packed, type=kind)
