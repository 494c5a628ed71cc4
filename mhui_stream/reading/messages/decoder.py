"""A topic's records as a batch, with a reject for each record that cannot count."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import LATEST_TIME, NO_TIME, Batch, Reject
from mhui_stream.compiled import lean_kernel
from mhui_stream.digests import short_digests_of
from mhui_stream.job import Job
from mhui_stream.job.input import Input
from mhui_stream.reading.amounts import price
from mhui_stream.reading.messages import avro, protobuf_binary
from mhui_stream.reading.messages.debezium import ChangeEvents
from mhui_stream.reading.messages.encoder import pack_message
from mhui_stream.reading.messages.inspection import TopicInspector, add_paths
from mhui_stream.reading.messages.reader import MessageReader, Messages
from mhui_stream.reading.messages.registry import transcoder_for
from mhui_stream.reading.messages.transcoding import Packed
from mhui_stream.reading.products import Catalog
from mhui_stream.reading.rules import Fault, Faults, key_of
from mhui_stream.reading.times import iso_time


class Decoded(NamedTuple):
    """Every record is in `batch` or `rejects`, or is a tombstone or was filtered."""

    batch: Batch
    rows: Ints
    """Each transaction's index among the records."""
    rejects: list[Reject]
    tombstones: int
    filtered: int = 0
    """How many `input.where` and `input.unless` left out. They are no dead letters."""


class MessageDecoder:
    """Decodes one job's input. What a record becomes never depends on the records around it."""

    def __init__(self, job: Job, catalog: Catalog, strict: bool = False) -> None:
        """If `strict`, input with two readings is an error, as in a file, and not a warning."""
        self._by_record_key = job.window.scope == "key" and not job.input.fields.key
        self._has_lines = job.input.records != "orders"
        self.needs_keys = self._by_record_key or self._has_lines
        self._job, self._catalog = job, catalog
        self._max_future = min(job.input.max_future_ms, LATEST_TIME)
        self._reader = MessageReader(job, on_topic=True)
        self._inspector = TopicInspector(self._reader, catalog, strict)
        self._changes = ChangeEvents(job) if job.input.records == "debezium" else None
        self._transcode = transcoder_for(job.input)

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
        records, keys = Packed.of(values), list(keys) if keys and self.needs_keys else ()
        if tombstones := int(np.count_nonzero(records.lengths < 0)):
            rows = np.flatnonzero(records.lengths >= 0)
            records, stamps = records.take(rows), stamps[rows]
            keys = keys and [keys[row] for row in rows.tolist()]
        faults: Faults = {}
        if self._changes:
            messages = self._reader.read_changes(self._changes(records, keys, faults), faults)
        else:
            messages = self._reader.read(self._transcode(records, faults), faults)
        batch = self._batch(messages, keys, stamps, faults)
        if not faults and messages.lines.void is None:
            self._inspector.inspect(messages, batch)
            return Decoded(batch, rows, [], tombstones)
        filtered = np.zeros(len(rows), np.bool_) if messages.filtered is None else messages.filtered
        faults = {row: faults[row] for row in sorted(faults) if not filtered[row]}
        add_paths(messages, faults)
        rejects = [Reject(int(rows[row]), fault.cause, fault.message) for row, fault in faults.items()]
        sound = np.setdiff1d(np.flatnonzero(~filtered), np.array(list(faults), np.int64), assume_unique=True)
        batch = batch.take(sound).trimmed()
        self._inspector.inspect(messages, batch)
        return Decoded(batch, rows[sound], rejects, tombstones, int(filtered.sum()))

    def unseen_path(self) -> str | None:
        """What to say of a path that the job states and that no record so far has had."""
        return self._inspector.unseen_path()

    def _batch(self, messages: Messages, keys: Sequence[bytes | None], stamps: Ints, faults: Faults) -> Batch:
        lines, headings = messages.lines, messages.headings
        if "time" in messages.places and (guessed := messages.guessed("time")).any():
            # A `date` that is far ahead is not when the sale was made.
            headings.times[guessed & (stamps >= 0) & (headings.times > stamps + self._max_future)] = NO_TIME
        batch, line_faults, _ = price(lines, headings, self._job, self._catalog)
        for line in sorted(line_faults):
            faults.setdefault(lines.transaction_of(line), line_faults[line])
        self._stamp(batch.times, stamps, faults)
        if self._by_record_key:
            key_names, codes = _record_keys(keys, faults)
            batch = replace(batch, key_names=key_names, keys=codes)
        return replace(batch, record_keys=short_digests_of(keys)) if self._has_lines else batch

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
    format: Literal["json", "msgpack"] = "json" if job.input.format.startswith("json") else "msgpack"
    plain = Job(input=Input(format=format, where={"id": "*"}))
    message = pack_message(
        {"id": 1, "time": 10**12, "items": [{"item": "a", "label": "A", "price": 1}]}, plain
    )
    MessageDecoder(plain, Catalog()).decode([message, b""], None, [0, 0])
    if job.input.format == "avro":
        avro.warm_up()
    if job.input.format == "protobuf":
        protobuf_binary.warm_up()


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


def _record_keys(keys: Sequence[bytes | None], faults: Faults) -> tuple[list[str | None], Codes]:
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
