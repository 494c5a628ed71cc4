"""The messages that carry partitions' transactions to the engine of the global scope."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import Struct

from mhui_stream.batch import Batch
from mhui_stream.columns import columns_of, own_names
from mhui_stream.model import Source
from mhui_stream.state.envelope import LARGEST_VALUE, seal, unseal
from mhui_stream.state.packing import PackedIntegers, PackedRun
from mhui_stream.windows.relay import Relayed
from mhui_stream.windows.rows import AFTER_ALL
from mhui_stream.windows.snapshot import Extract, Status
from mhui_stream.windows.timekeeper import LostSpan


class _RelayMessage(Struct, omit_defaults=True):
    batch: PackedRun
    key_names: list[str | None]
    offsets: PackedIntegers
    stream_times: PackedIntegers
    source: Source
    stream_time: int
    status: Status
    newest: int
    gaps: tuple[LostSpan, ...] = ()
    idle_at: int = AFTER_ALL
    from_format_1: bool = False


_COLUMNS = ["starts", *columns_of(Batch)]
_AS_THEY_ARE = [name for name in Relayed._fields if name not in ("batch", "offsets", "stream_times")]


def encode_relayed(relayed: Relayed) -> list[bytes]:
    """One message, or several that each make sense alone if one would be too large for a record."""
    message, batch = _encode(relayed), relayed.batch
    if len(message) <= LARGEST_VALUE or not len(batch):
        return [message]
    if len(batch) == 1:  # its names fit, so its labels may not
        return [_encode(relayed._replace(batch=replace(batch, labels=())))]
    messages = []
    for rows in np.array_split(np.arange(len(batch)), min(len(batch), len(message) // LARGEST_VALUE + 1)):
        part = relayed._replace(
            batch=batch.take(rows), offsets=relayed.offsets[rows], stream_times=relayed.stream_times[rows]
        )
        if rows[-1] < len(batch) - 1:
            part = part._replace(stream_time=int(part.stream_times[-1]), newest=int(part.stream_times[-1]))
        messages += encode_relayed(part)
    return messages


def decode_relayed(value: bytes) -> Relayed:
    message = unseal(value, _RelayMessage, "relayed")
    names, labels, columns = message.batch.read(Batch)
    fields: dict[str, Any] = columns
    return Relayed(
        batch=Batch(names=names, key_names=message.key_names, labels=labels, **fields),
        offsets=message.offsets.read(),
        stream_times=message.stream_times.read(),
        **{name: getattr(message, name) for name in _AS_THEY_ARE},
    )


def _encode(relayed: Relayed) -> bytes:
    batch = relayed.batch
    columns = {name: cells for name in _COLUMNS if (cells := getattr(batch, name)) is not None}
    key_names, columns["keys"] = own_names(batch.key_names, batch.keys)
    message = _RelayMessage(
        batch=PackedRun.of(Extract.of(batch, columns)),
        key_names=list(key_names) or [None],
        offsets=PackedIntegers.of(relayed.offsets),
        stream_times=PackedIntegers.of(relayed.stream_times),
        **{name: getattr(relayed, name) for name in _AS_THEY_ARE},
    )
    return seal(message)
