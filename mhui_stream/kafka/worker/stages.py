"""What is done with a partition's records: mine them, relay them, or merge what was relayed and mine that.

Each stage turns a fetch into entries of a checkpoint. None of them commits anything.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast

import numpy as np
from confluent_kafka import KafkaException

from mhui_stream.batch import Reject
from mhui_stream.errors import DamagedStateError, StateError
from mhui_stream.job import Job
from mhui_stream.kafka.dead_letters import CUT_HEADER, Header, dead_letter_headers
from mhui_stream.kafka.topics import relay_topic
from mhui_stream.kafka.worker.checkpoint import Checkpoint, Output, Progress
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place, Record
from mhui_stream.kafka.worker.setting import Input, Setting
from mhui_stream.model import Result, Source
from mhui_stream.reading.messages import Decoded
from mhui_stream.results.message import encode_result
from mhui_stream.state import Journal, decode_relayed, encode_relayed
from mhui_stream.windows import Admission, Engine, GlobalEngine, Relay, Relayed

Prepared = TypeVar("Prepared")

LEASE_RENEWAL = 2.0
_FRAMING = 200


class Stage(ABC, Generic[Prepared]):
    """One partition's state, restored from its `stored` records, and the work on it."""

    def __init__(
        self, setting: Setting, place: Place, progress: Progress, stored: Mapping[bytes, bytes]
    ) -> None:
        self._setting, self._job, self._place, self._progress = setting, setting.job, place, progress
        self.intake = self._new_intake()
        self.journal = Journal(self.intake, stored)

    @abstractmethod
    def prepare(self, fetch: Fetch) -> Prepared:
        """Decode. This touches no state, so that another thread can do it ahead of time."""

    @abstractmethod
    def consume(self, prepared: Prepared, checkpoint: Checkpoint) -> None: ...

    def mine(self, final: bool) -> Iterator[Result]:
        """The finals that are due, or else the previews."""
        if not isinstance(self.intake, Engine):
            return iter(())
        return self.intake.results() if final else self.intake.previews()

    def publish(self, result: Result, checkpoint: Checkpoint) -> None:
        key, counts = result.source_id.encode(), checkpoint.results
        for part in encode_result(result, self._job.output.format):
            checkpoint.publish(Output(self._job.output.topic, key, part))
        counts["final" if result.final else "provisional"] += 1
        counts["incomplete"] += not result.complete
        counts["late"] += result.final and result.window.late

    def rest(self, checkpoint: Checkpoint) -> None:
        """Called often while there is no input to work on."""

    @abstractmethod
    def _new_intake(self) -> Any: ...

    def _engine_options(self) -> dict[str, Any]:
        progress = self._progress
        return {"weights": self._setting.catalog.weights, "run": progress.run, "since": progress.since}

    def _count(self, consumed: int, admission: Admission, tombstones: int) -> None:
        self._progress.consumed += consumed
        self._progress.accepted += admission.accepted
        self._progress.repeats += admission.repeats
        self._progress.tombstones += tombstones

    def _reject(self, place: Place, record: Record, reject: Reject, checkpoint: Checkpoint) -> None:
        key, value, about = record.key, record.value, (reject, *place, record.offset, record.timestamp)
        headers = dead_letter_headers(record.headers, *about)
        if _size(key, value, headers) > self._setting.dead_letter_limit:
            # It came compressed, or the input allows more than the dead letters' topic does.
            headers = dead_letter_headers([(CUT_HEADER, b"%d" % len(value or b""))], *about)
            key, value = key and key[:1_000], value and value[:100_000]
        checkpoint.publish(Output(self._job.dead_letter_topic, key, value, headers))
        checkpoint.causes.append(reject.cause)
        self._progress.dead_letters += 1


class Mining(Stage[Input]):
    """An input partition with windows of its own."""

    def prepare(self, fetch: Fetch) -> Input:
        return self._setting.decode(fetch)

    def consume(self, prepared: Input, checkpoint: Checkpoint) -> None:
        records, decoded, size, resent = prepared
        admission = self._feed(records, decoded, checkpoint)
        admission = admission._replace(repeats=admission.repeats + resent)
        self._count(len(records) + resent, admission, decoded.tombstones)
        checkpoint.size += size
        checkpoint.accepted += admission.accepted
        checkpoint.repeats += admission.repeats
        checkpoint.tombstones += decoded.tombstones
        unadmitted = (reject._replace(row=int(decoded.rows[reject.row])) for reject in admission.rejects)
        for reject in sorted([*decoded.rejects, *unadmitted]):
            self._reject(self._place, records[reject.row], reject, checkpoint)

    def _new_intake(self) -> Any:
        return Engine(self._job, Source(*self._place), **self._engine_options())

    def _feed(self, records: Sequence[Record], decoded: Decoded, checkpoint: Checkpoint) -> Admission:
        return cast(Engine, self.intake).feed(decoded.batch)


class Relaying(Mining):
    """An input partition in the global scope: what it accepts goes to the relay topic."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._idle = self._job.window.idle_ms / 1000
        self._lease_due = time.monotonic() + self._idle

    def rest(self, checkpoint: Checkpoint) -> None:
        if time.monotonic() < self._lease_due:
            return
        try:
            # Silence proves nothing: the broker may be away, or this process may have been frozen.
            at_end = self._setting.cluster.end(self._place) <= self._progress.offset
        except KafkaException:
            self._lease_due = time.monotonic() + self._idle
            return
        self._lease_due = time.monotonic() + min(self._idle, LEASE_RENEWAL)
        if at_end:
            self._relay(self.intake.idle(), checkpoint)

    def _new_intake(self) -> Any:
        return Relay(self._job, Source(*self._place))

    def _feed(self, records: Sequence[Record], decoded: Decoded, checkpoint: Checkpoint) -> Admission:
        offsets = np.fromiter(map(attrgetter("offset"), records), np.int64, len(records))
        admission, relayed = cast(Relay, self.intake).feed(decoded.batch, offsets[decoded.rows])
        self._relay(relayed, checkpoint)
        self._lease_due = time.monotonic() + self._idle
        return admission

    def _relay(self, relayed: Relayed, checkpoint: Checkpoint) -> None:
        for value in encode_relayed(relayed):
            checkpoint.publish(Output(relay_topic(self._job), b"%d" % self._progress.run, value))


class Merging(Stage[list[Relayed]]):
    """The relay topic's one partition, from which the global windows are mined."""

    def prepare(self, fetch: Fetch) -> list[Relayed]:
        return list(map(self._read, fetch.records))

    def consume(self, prepared: list[Relayed], checkpoint: Checkpoint) -> None:
        # Asked after the fetch, so that no window closes without a partition that existed by then.
        self.intake.expect(self._partitions())
        for relayed in prepared:
            admission = self.intake.merge(relayed)
            self._count(len(relayed.batch), admission, 0)
            checkpoint.size += relayed.batch.amounts.nbytes
            rejects = {int(relayed.offsets[reject.row]): reject for reject in admission.rejects}
            if rejects:
                place = Place(str(relayed.source.topic), relayed.source.partition or 0)
                for record in self._originals(place, rejects):
                    self._reject(place, record, rejects[record.offset], checkpoint)

    def _new_intake(self) -> Any:
        return GlobalEngine(self._job, self._partitions(), **self._engine_options())

    def _partitions(self) -> list[Source]:
        shapes = self._setting.cluster.shapes(self._job.input.topics)
        if missing := set(self._job.input.topics) - set(shapes):
            raise Interrupted(f"topic {min(missing)} is not listed")  # if that lasts, the watch stops the job
        return [
            Source(topic, number) for topic, shape in shapes.items() for number in range(shape.partitions)
        ]

    def _read(self, record: Record) -> Relayed:
        way_out = "Stop the workers and run `mhui-stream reset`."
        try:
            run, relayed = int(record.key or b""), decode_relayed(record.value or b"")
        except (ValueError, DamagedStateError):
            raise StateError(f"no worker wrote offset {record.offset} of {self._place}. {way_out}") from None
        if run > self._progress.run:
            raise StateError(f"the reset to run {run} did not finish. {way_out}")
        return relayed

    def _originals(self, place: Place, offsets: Iterable[int]) -> Iterable[Record]:
        """Read input records again, for their dead letters. One that has since been deleted is empty."""
        originals = {offset: Record(offset) for offset in sorted(offsets)}
        start = max(min(originals), self._setting.cluster.start(place))
        for record in self._setting.reread(place, start, max(originals) + 1):
            if record.offset in originals:
                originals[record.offset] = record
        return originals.values()


def stage_for(job: Job, topic: str) -> type[Stage[Any]]:
    if job.window.scope != "global":
        return Mining
    return Merging if topic == relay_topic(job) else Relaying


def _size(key: bytes | None, value: bytes | None, headers: Iterable[Header]) -> int:
    header_size = sum(len(name.encode()) + len(text or b"") + 10 for name, text in headers)
    return len(key or b"") + len(value or b"") + header_size + _FRAMING
