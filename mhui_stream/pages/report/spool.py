"""A temporary file of numbered values, so that a long backtest does not hold its results in memory."""

import struct
import tempfile
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

Value = TypeVar("Value")

_HEADER = struct.Struct("<II")  # the value's number and size


class Spool(Generic[Value]):
    def __init__(self, kind: type[Value], folder: Path) -> None:
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  # it lives as long as the spool

    def add(self, number: int, value: Value) -> int:
        """Returns the bytes that it takes."""
        packed = msgspec.msgpack.encode(value)
        return self._file.write(_HEADER.pack(number, len(packed)) + packed)

    def read(self, numbers: Container[int]) -> Iterator[tuple[int, Value]]:
        """The values with those numbers, in the order that they came."""
        self._file.seek(0)
        while header := self._file.read(_HEADER.size):
            number, size = _HEADER.unpack(header)
            packed = self._file.read(size)
            if number in numbers:
                yield number, self._decoder.decode(packed)

    def close(self) -> None:
        self._file.close()
