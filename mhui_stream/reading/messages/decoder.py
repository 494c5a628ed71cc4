"""A topic's records as a batch, with a reject for each record that cannot count."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import LATEST_TIME, NO_TIME, Batch, Reject
from mhui_stream.compiled import lean_kernel
from mhui_stream.job import Job
from mhui_stream.job.input import Input
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages.encoder import pack_message
from mhui_stream.reading.messages.reader import TransactionReader
from mhui_stream.reading.messages.registry import RegistryTranscoder
from mhui_stream.reading.messages.transcoding import Packed, from_json, from_msgpack
from mhui_stream.reading.rules import Fault, Faults, key_of
from mhui_stream.reading.times import iso_time

_TRANSCODERS: dict[str, Callable[[Sequence[bytes], Faults], Packed]] = {
    "msgpack": from_msgpack,
    "json": from_json,
}


class Decoded(NamedTuple):
    """Every record is in `batch` or `rejects`, or is a tombstone."""

    batch: Batch
    rows: Ints
    """Each transaction's index among the records."""
    rejects: list[Reject]
    tombstones: int


class MessageDecoder:
    """Decodes one job's input. What a record becomes never depends on the records around it."""

    def __init__(self, job: Job, catalog: Catalog) -> None:
        by_key = job.window.scope == "key"
        self.needs_keys = by_key and not job.input.fields.key
        self._job = job
        self._max_future = min(job.input.max_future_ms, LATEST_TIME)
        self._reader = TransactionReader(job, catalog, job.input.fields.key if by_key else None)
        self._transcode = _TRANSCODERS.get(job.input.format) or RegistryTranscoder(job.input)

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None,
        timestamps: Sequence[int] | Ints,
    ) -> Decoded:
        """Decode records; `timestamps` are theirs, negative where there is none."""
        rows, stamps = np.arange(len(values)), np.array(timestamps, np.int64)
        if len(stamps) != len(values) or (self.needs_keys and len(keys or ()) != len(values)):
            raise ValueError("each value needs a timestamp and, if `needs_keys`, a key")
        records = cast(Sequence[bytes], values)
        if not all(values):
            rows = np.flatnonzero([value is not None for value in values])
            records, stamps = [value for value in values if value is not None], stamps[rows]
        faults: Faults = {}
        batch = self._reader.read(self._transcode(records, faults), faults)
        self._stamp(batch.times, stamps, faults)
        if self.needs_keys and keys:
            key_names, codes = _record_keys([keys[row] for row in rows.tolist()], faults)
            batch = replace(batch, key_names=key_names, keys=codes)
        rejects = [Reject(int(rows[at]), faults[at].cause, faults[at].message) for at in sorted(faults)]
        if faults:
            sound = np.delete(np.arange(len(rows)), list(faults))
            batch, rows = _keep(batch, sound), rows[sound]
        return Decoded(batch, rows, rejects, len(values) - len(records))

    def _stamp(self, times: Ints, stamps: Ints, faults: Faults) -> None:
        row, timed = -1, self._job.window.by_time
        while (row := _stamp_until_fault(times, stamps, self._max_future, timed, row + 1)) >= 0:
            if times[row] == NO_TIME:
                fault = Fault(
                    "MissingTime",
                    "the message has no time and its record no usable timestamp; "
                    "input.fields.time says where the time is",
                )
            else:
                fault = Fault(
                    "TooFarAhead",
                    f"the time {iso_time(int(times[row]))} is more than input.max_future "
                    f"({self._job.input.max_future}) past its record's, {iso_time(int(stamps[row]))}",
                )
            faults.setdefault(row, fault)


def warm_up(job: Job) -> None:
    """Compile or load every kernel that a decoder of `job`'s format may need."""
    plain = Job(input=Input(format="json" if job.input.format.startswith("json") else "msgpack"))
    message = pack_message({"id": 1, "time": 10**12, "items": [{"item": "a", "price": 1}]}, plain)
    MessageDecoder(plain, Catalog()).decode([message, b""], None, [0, 0])


@lean_kernel
def _stamp_until_fault(times: Ints, stamps: Ints, max_future: int, timed: bool, first: int) -> int:
    """Give rows with no time their record's. Stops at one whose time is missing or too far ahead, or -1."""
    for row in range(first, len(times)):
        if not 0 <= stamps[row] < LATEST_TIME:
            if timed and times[row] == NO_TIME:
                return row
        elif times[row] == NO_TIME:
            times[row] = stamps[row]
        elif times[row] > stamps[row] + max_future:
            return row
    return -1


def _record_keys(keys: list[bytes | None], faults: Faults) -> tuple[list[str | None], Codes]:
    names: dict[str | None, int] = {}
    known, refused = {}, {}
    for key in dict.fromkeys(keys):
        try:
            name = key_of(key, "the record key")
        except Fault as fault:
            name, refused[key] = None, fault
        known[key] = names.setdefault(name, len(names))
    if refused:
        for row, key in enumerate(keys):
            if key in refused:
                faults.setdefault(row, refused[key])
    return list(names) or [None], np.fromiter(map(known.__getitem__, keys), np.int32, len(keys))


def _keep(batch: Batch, rows: Ints) -> Batch:
    """The batch's `rows`, with only the names and keys that they use."""
    batch = batch.take(rows)
    used, items = np.unique(batch.items, return_inverse=True)
    keyed, keys = np.unique(batch.keys, return_inverse=True)
    return replace(
        batch,
        names=[batch.names[code] for code in used.tolist()],
        items=items.astype(np.int32),
        key_names=[batch.key_names[code] for code in keyed.tolist()] or [None],
        keys=keys.astype(np.int32),
    )
