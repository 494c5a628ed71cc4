"""What the stages have in common: the counts, results and dead letters."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from mhui_stream.batch import Reject
from mhui_stream.kafka.dead_letters import CUT_HEADER, Header, dead_letter_headers
from mhui_stream.kafka.worker.checkpoint import Checkpoint, Outgoing, Progress
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.decoding import DecodedFetch
from mhui_stream.kafka.worker.fetch import Fetch, Place
from mhui_stream.kafka.worker.status import PartitionStatus
from mhui_stream.kafka.worker.wire import Record
from mhui_stream.model import Result
from mhui_stream.results.message import encode_result
from mhui_stream.state import Journal
from mhui_stream.windows import Admission

Prepared = TypeVar("Prepared")

ALL_FILTERED = 1_000
"""After so many filtered records and no accepted one, the filter is likely to be wrong."""
_FRAMING = 200
"""Bytes that Kafka adds to a record, at the most."""

log = logging.getLogger(__name__)


class Stage(ABC, Generic[Prepared]):
    """One partition's state, restored from its stored `entries`, and the work on it."""

    piece = 8_000
    """About how many records to consume at once."""

    def __init__(
        self, context: Context, place: Place, progress: Progress, entries: Mapping[bytes, bytes]
    ) -> None:
        self._context, self._job, self._place, self._progress = context, context.job, place, progress
        self.engine = self._new_engine()
        self.journal = Journal(self.engine, entries)

    @abstractmethod
    def prepare(self, fetch: Fetch) -> Prepared:
        """Decode. This touches no state, so that another thread can do it ahead of time."""

    @abstractmethod
    def consume(self, prepared: Prepared, checkpoint: Checkpoint) -> None: ...

    def note_gap(self, checkpoint: Checkpoint) -> None:
        """Records were lost between the last fetch and the next."""
        self.engine.note_gap()

    def must_wait(self) -> bool:
        """Whether other partitions have to catch up before this one consumes more."""
        return False

    def awaits_front(self, has_input: bool) -> bool:
        """Whether the latest news of the global window gives it something to do. Any thread may ask."""
        return False

    def rest(self, checkpoint: Checkpoint) -> None:
        """Called at least twice a second while there is no input to work on."""

    def mine(self, final: bool) -> Iterator[Result]:
        """The finals that are due, or else the previews."""
        results: Iterator[Result] = self.engine.results() if final else self.engine.previews()
        return results

    def publish(self, result: Result, checkpoint: Checkpoint) -> None:
        key, counts = result.source_id.encode(), checkpoint.results
        for part in encode_result(result, self._job.output.format):
            checkpoint.publish(Outgoing(self._job.output.topic, key, part))
        counts["final" if result.final else "provisional"] += 1
        counts["incomplete"] += 0 if result.complete else 1
        counts["late"] += result.window.late if result.final else 0

    def report(self, status: PartitionStatus) -> None:
        status.offset, status.accepted = self._progress.offset, self._progress.accepted
        status.stream_time, status.held = self.engine.stream_time, self.engine.held
        status.state_bytes = self.journal.size

    @abstractmethod
    def _new_engine(self) -> Any: ...

    def _engine_options(self) -> dict[str, Any]:
        progress = self._progress
        return {"facts": self._context.catalog, "run": progress.run, "since": progress.since}

    def _account(self, fetched: DecodedFetch, admission: Admission, checkpoint: Checkpoint) -> None:
        """Give each input record its outcome: a count, or a dead letter."""
        progress, decoded = self._progress, fetched.decoded
        repeats = admission.repeats + fetched.resent
        progress.consumed += len(fetched.record_offsets) + fetched.resent
        progress.accepted += admission.accepted
        progress.repeats += repeats
        progress.tombstones += decoded.tombstones
        if progress.filtered < ALL_FILTERED <= progress.filtered + decoded.filtered and not progress.accepted:
            log.warning("%s: input.where or input.unless has left out every record so far", self._place)
        progress.filtered += decoded.filtered
        checkpoint.outcomes.update(
            accepted=admission.accepted,
            repeat=repeats,
            tombstone=decoded.tombstones,
            filtered=decoded.filtered,
        )
        checkpoint.size += fetched.size
        unadmitted = (reject._replace(row=int(decoded.rows[reject.row])) for reject in admission.rejects)
        if rejects := sorted([*decoded.rejects, *unadmitted]):
            for reject, record in zip(
                rejects, fetched.originals([each.row for each in rejects]), strict=True
            ):
                self._reject(self._place, record, reject, checkpoint)

    def _reject(self, place: Place, record: Record, reject: Reject, checkpoint: Checkpoint) -> None:
        key, value, about = record.key, record.value, (reject, *place, record.offset, record.timestamp)
        headers = dead_letter_headers(record.headers, *about)
        if _size(key, value, headers) > self._context.dead_letter_limit:
            # It came compressed, or the input allows more than the dead letters' topic does.
            headers = dead_letter_headers([(CUT_HEADER, b"%d" % len(value or b""))], *about)
            key, value = key and key[:1_000], value and value[:100_000]
        checkpoint.publish(Outgoing(self._job.dead_letter_topic, key, value, headers))
        checkpoint.causes.append(reject.cause)
        checkpoint.first_reject = checkpoint.first_reject or f"offset {record.offset}: {reject.message}"
        self._progress.dead_letters += 1


def _size(key: bytes | None, value: bytes | None, headers: Iterable[Header]) -> int:
    header_size = sum(len(name.encode()) + len(text or b"") + 10 for name, text in headers)
    return len(key or b"") + len(value or b"") + header_size + _FRAMING
