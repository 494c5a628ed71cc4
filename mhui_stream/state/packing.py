"""Columns in few bytes. Whatever a class declares is stored and relayed by name, with no more said."""

from typing import Any

import numpy as np
from msgspec import Raw, Struct, msgpack
from numpy.typing import DTypeLike, NDArray

from mhui_stream.columns import Cells, columns_of, starts_of
from mhui_stream.texts import Texts
from mhui_stream.windows.snapshot import Extract

_NO_LABELS = Raw(msgpack.encode([]))


class PackedIntegers(Struct, array_like=True):
    """Integers, as their excess over the least of them in the fewest bytes that hold it."""

    count: int
    least: int
    width: int
    excess: bytes

    @classmethod
    def of(cls, values: NDArray[np.integer[Any]]) -> "PackedIntegers":
        least, greatest = (int(values.min()), int(values.max())) if values.size else (0, 0)
        if least == greatest:
            return cls(values.size, least, 0, b"")
        width = next(width for width in (1, 2, 4, 8) if greatest - least < 256**width)
        return cls(values.size, least, width, (values - least).astype(f"<u{width}", copy=False).tobytes())

    def read(self, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        if not self.width:
            return np.full(self.count, self.least, dtype)
        values = np.frombuffer(self.excess, f"<u{self.width}").astype(dtype)
        values += self.least
        return values


class PackedRun(Struct, omit_defaults=True):
    """An `Extract`. Numbers that are not all whole are kept as they are, in eight bytes each."""

    names: Raw
    lengths: PackedIntegers
    columns: dict[str, PackedIntegers | bytes]
    labels: Raw = _NO_LABELS
    """For each name, if any has one."""

    @classmethod
    def of(cls, extract: Extract) -> "PackedRun":
        columns = {name: _pack(cells) for name, cells in extract.columns.items() if name != "starts"}
        lengths, labels = PackedIntegers.of(np.diff(extract.columns["starts"])), Texts.of(extract.labels)
        packed_labels = Raw(labels.pack()) if labels.lengths.any() else _NO_LABELS
        return cls(Raw(Texts.of(extract.names).pack()), lengths, columns, packed_labels)

    def read(self, declaring: type, **dtypes: DTypeLike) -> Extract:
        """The columns have the types that a class declares, but for those in `dtypes`."""
        columns: dict[str, Cells] = {"starts": starts_of(self.lengths.read())}
        for name, cells in self.columns.items():
            kind = columns_of(declaring)[name]
            columns[name] = _unpack(cells, dtypes.get(name, kind.dtype)).reshape(-1, *kind.cell_shape)
        return Extract(Texts.unpack(self.names), Texts.unpack(self.labels), columns)


def _pack(cells: Cells) -> PackedIntegers | bytes:
    if cells.dtype.kind != "f":
        return PackedIntegers.of(cells.view(np.uint8) if cells.dtype.kind == "b" else cells)
    if (np.rint(cells.clip(-1e15, 1e15)) == cells).all():
        return PackedIntegers.of(cells.astype(np.int64))
    return cells.astype("<f8").tobytes()


def _unpack(packed: PackedIntegers | bytes, dtype: DTypeLike) -> Cells:
    if isinstance(packed, bytes):
        return np.frombuffer(packed, "<f8").astype(dtype)
    return packed.read(np.uint8).view(np.bool_) if dtype is np.bool_ else packed.read(dtype)
