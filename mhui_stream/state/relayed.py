"""The messages that carry partitions' transactions to the engine of the global scope."""

import numpy as np
from msgspec import Struct

from mhui_stream.batch import Batch
from mhui_stream.columns import own_names
from mhui_stream.model import Source
from mhui_stream.state.packing import LARGEST_RECORD, Column, pack_digests, read_digests, seal, unseal
from mhui_stream.state.records import Lists
from mhui_stream.windows.merging import Relayed, Status


class _Message(Struct):
    source: Source
    stream_time: int
    status: Status
    lines: Lists
    amounts: Column
    times: Column
    stated: Column
    ids: bytes
    offsets: Column
    stream_times: Column


def encode_relayed(relayed: Relayed) -> list[bytes]:
    """One message, or several that each make sense alone if one would be too large for a record."""
    batch = relayed.batch
    names, items = own_names(batch.names, batch.items)
    message = seal(
        _Message(
            relayed.source,
            relayed.stream_time,
            relayed.status,
            Lists(names, Column.of(np.diff(batch.starts)), Column.of(items)),
            Column.of(batch.amounts),
            Column.of(batch.times),
            Column.of(batch.stated.view(np.uint8)),
            pack_digests(batch.ids),
            Column.of(relayed.offsets),
            Column.of(relayed.stream_times),
        )
    )
    if len(message) <= LARGEST_RECORD or len(batch) == 1:
        return [message]
    messages = []
    for rows in np.array_split(np.arange(len(batch)), min(len(batch), len(message) // LARGEST_RECORD + 1)):
        times = relayed.stream_times[rows]
        messages += encode_relayed(
            Relayed(relayed.source, batch.take(rows), relayed.offsets[rows], times, int(times[-1]), "active")
        )
    return messages


def decode_relayed(value: bytes) -> Relayed:
    message = unseal(value, _Message, "of relayed transactions")
    count = message.times.count
    batch = Batch(
        names=message.lines.names,
        starts=message.lines.lengths.read_starts(),
        items=message.lines.items.read(np.int32),
        amounts=message.amounts.read(),
        times=message.times.read(),
        stated=message.stated.read(np.uint8).view(np.bool_),
        ids=read_digests(message.ids, count),
        key_names=(None,),
        keys=np.zeros(count, np.int32),
    )
    offsets, stream_times = message.offsets.read(), message.stream_times.read()
    return Relayed(message.source, batch, offsets, stream_times, message.stream_time, message.status)
