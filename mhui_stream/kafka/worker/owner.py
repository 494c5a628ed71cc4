"""The owner of one partition, from its assignment to its revocation.

It mines in a thread of its own and commits in another, while the next fetches are being decoded.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import msgspec

from mhui_stream.errors import ClusterError, StateError
from mhui_stream.kafka.worker.checkpoint import Change, Checkpoint, Progress, Writer, progress_in
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.setting import Setting
from mhui_stream.kafka.worker.stages import Stage, stage_for
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.reading.messages import RegistryUnavailable
from mhui_stream.state import HEAD

CHECKPOINT_BYTES = 32 << 20
"""Of input and output, after which a checkpoint is committed at once."""
STATE_DELAY = 1.0
"""Seconds between commits while nobody waits for one: a crash only repeats that much work."""
BACKLOG_DELAY = 0.25
"""Seconds between commits with output, while there is a backlog to work off."""
OUTPUT_DELAY = 0.02
"""The same when caught up."""
RESET = "`mhui-stream reset` starts the job over"

log = logging.getLogger(__name__)


class Host(Protocol):
    """What an owner needs of its worker. It calls these from its own threads."""

    setting: Setting
    status: WorkerStatus
    decoders: ThreadPoolExecutor
    topic_ids: dict[str, str]
    patience: float

    def fetch_from(self, owner: "Owner", offset: int) -> None: ...
    def has_published(self, place: Place) -> bool: ...
    def on_room(self) -> None: ...
    def apply(self, owner: "Owner", changes: list[Change], offset: int) -> None: ...
    def on_failure(self, owner: "Owner", error: BaseException) -> None: ...


class Owner:
    """Takes over at once, and starts work when it is given the recovered state."""

    def __init__(self, host: Host, place: Place) -> None:
        self.place = place
        self.marker: Future[int | None] = Future()
        """The changelog offset that recovery must reach; None if the take-over failed."""
        self.recovered: Future[dict[bytes, bytes] | None] = Future()
        self.ended: Future[None] = Future()
        self.committed_offset: int | None = None
        self.revoked = False
        self.status = host.status.partition(*place)
        self._host = host
        self._writer = Writer(host.setting.job, place, host.patience, partial(host.apply, self))
        self._inbox: SimpleQueue[tuple[Fetch, Future[Any]] | None] = SimpleQueue()
        self._finishing = threading.Event()
        self._checkpoint = Checkpoint()
        self._commit: Future[None] | None = None
        self._committed_at = time.monotonic()
        self._dirty = False
        self._fetched_to: int | None = None
        for future in (self.marker, self.ended):
            future.set_running_or_notify_cancel()  # so that a waiter which gives up cannot cancel it
        threading.Thread(target=self._live, name=str(place), daemon=True).start()

    @property
    def backlog(self) -> int:
        return self._inbox.qsize()

    def accept(self, fetch: Fetch) -> None:
        """Start to decode a fetch, and queue it."""
        if self._fetched_to is None:
            return
        if fetch.start != self._fetched_to and not fetch.out_of_range:
            raise Interrupted(f"offset {fetch.start} came when {self._fetched_to} was due")
        self._fetched_to = fetch.stop
        self._inbox.put((fetch, self._host.decoders.submit(self._stage.prepare, fetch)))

    def finish(self) -> None:
        """Commit the work that is done, and end."""
        self._finishing.set()
        self._inbox.put(None)
        if not self.recovered.done():
            self.recovered.set_result(None)

    def revoke(self) -> None:
        """End without another commit. A search runs on, but nothing waits for it."""
        self.revoked = self._writer.cancelled = True
        self.finish()

    def _live(self) -> None:
        try:
            with closing(self._writer):
                self.marker.set_result(self._writer.take_over())
                if (stored := self.recovered.result()) is not None:
                    self._load(stored)
                    stored.clear()  # the future would keep this second copy of the window
                    with ThreadPoolExecutor(1) as self._committer:
                        self._work()
        except BaseException as error:
            self._host.on_failure(self, error)
        finally:
            if not self.marker.done():
                self.marker.set_result(None)
            self.ended.set_result(None)
            # Whatever still refers to this owner must not keep its window in memory.
            self._fetched_to = None
            vars(self).pop("_stage", None)

    def _load(self, stored: Mapping[bytes, bytes]) -> None:
        setting = self._host.setting
        self._progress = progress = self._read_progress(stored)
        self._stage: Stage[Any] = stage_for(setting.job, self.place.topic)(
            setting, self.place, progress, stored
        )
        self._log_end = setting.cluster.end(self.place, committed=True)
        self._fetched_to = progress.offset
        self._host.fetch_from(self, progress.offset)
        self._report()
        self.status.recovered = True
        log.info(
            "%s: at work from offset %d, holding %d transactions",
            self.place,
            progress.offset,
            self.status.held,
        )

    def _read_progress(self, stored: Mapping[bytes, bytes]) -> Progress:
        cluster, topic_id = self._host.setting.cluster, self._host.topic_ids[self.place.topic]
        if HEAD in stored:
            progress = progress_in(stored[HEAD])
            if progress.topic_id != topic_id:
                raise recreated(self.place.topic)
            self.committed_offset = progress.offset
            return progress
        if not stored and self._host.has_published(self.place):
            raise StateError(
                f"the job has worked on {self.place}, but its changelog is empty; going on would publish "
                f"results a second time. {RESET}, as a new run."
            )
        start = cluster.start(self.place)
        return Progress(topic_id, start, start, *self._host.setting.current_run())

    def _work(self) -> None:
        preview = self._host.setting.job.output.preview_ms
        preview_due = 0.0
        self._mine(final=True)  # the last owner may have committed in the middle of a batch
        while not self._finishing.is_set():
            try:
                arrival = self._inbox.get(timeout=OUTPUT_DELAY / 2 if self._checkpoint.outputs else 0.1)
            except Empty:
                arrival = None
                self._stage.rest(self._checkpoint)
            with self._host.status.working(str(self.place)):
                if arrival:
                    self._consume(*arrival)
                    self._mine(final=True)
                may_preview = self._is_caught_up() and time.monotonic() >= preview_due
                if preview and may_preview and self._mine(final=False):
                    preview_due = time.monotonic() + preview / 1000
                self._commit_if_due()
        if self._dirty or self._checkpoint.outputs:
            self._start_commit()

    def _consume(self, fetch: Fetch, decoding: Future[Any]) -> None:
        self._host.on_room()
        if fetch.out_of_range:
            raise self._explain_gap()
        if fetch.records or fetch.unreadable:
            self._stage.consume(self._await_registry(fetch, decoding.result), self._checkpoint)
        self._progress.offset, self._log_end, self._dirty = fetch.stop, fetch.log_end, True

    def _explain_gap(self) -> Exception:
        cluster, topic, offset = self._host.setting.cluster, self.place.topic, self._progress.offset
        self._start_commit()
        if (shape := cluster.shapes([topic]).get(topic)) and shape.id != self._progress.topic_id:
            return recreated(topic)
        if offset < (start := cluster.start(self.place)):
            return ClusterError(
                f"offsets {offset} to {start - 1} of {self.place} were deleted before the job read them. "
                f"Raise that topic's retention.ms; {RESET} from what is left."
            )
        if offset > (end := cluster.end(self.place)):
            return ClusterError(
                f"the job has read {self.place} up to offset {offset}, but it now ends at {end}: the cluster "
                f"has lost records. {RESET} from what is left."
            )
        return Interrupted(f"offset {offset} was out of range for a moment")

    def _await_registry(self, fetch: Fetch, decode: Callable[[], Any]) -> Any:
        """Decode, and go on trying for as long as the Schema Registry is away."""
        status, waited = self._host.status, False
        try:
            while True:
                try:
                    return decode()
                except RegistryUnavailable as error:
                    status.wait("registry", str(error))
                    if not waited:
                        log.warning("%s: paused: %s", self.place, error)
                if self._dirty:
                    self._start_commit()
                waited, decode = True, lambda: self._stage.prepare(fetch)
                if self._finishing.wait(1.0):
                    raise Interrupted("the registry is still away")
        finally:
            if waited:
                status.resume("registry")

    def _mine(self, final: bool) -> bool:
        """Returns whether there were results. One fetch can close many windows, so it commits as it goes."""
        if self._finishing.is_set():
            return False
        started, any_result = time.monotonic(), False
        for result in self._stage.mine(final):
            self._checkpoint.mining_seconds += time.monotonic() - started
            self._stage.publish(result, self._checkpoint)
            self._dirty = any_result = True
            self._commit_if_due()
            if self._finishing.is_set():
                break
            self._host.status.beat(str(self.place))
            started = time.monotonic()
        return any_result

    def _is_caught_up(self) -> bool:
        return self._progress.offset >= self._log_end

    def _commit_if_due(self) -> None:
        checkpoint, age = self._checkpoint, time.monotonic() - self._committed_at
        if checkpoint.outputs:
            due = age >= (OUTPUT_DELAY if self._is_caught_up() else BACKLOG_DELAY)
        else:
            due = self._dirty and age >= STATE_DELAY
        # While a commit is under way the next checkpoint grows; only a full one waits for it.
        if checkpoint.size >= CHECKPOINT_BYTES or (due and (self._commit is None or self._commit.done())):
            self._start_commit()

    def _start_commit(self) -> None:
        if self._commit:
            self._commit.result()  # nothing may follow a commit that failed
        if self.revoked:
            raise Interrupted("revoked")
        checkpoint, self._checkpoint = self._checkpoint, Checkpoint()
        checkpoint.changes = self._stage.journal.changes(msgspec.structs.asdict(self._progress))
        self._dirty, self._committed_at = False, time.monotonic()
        self._commit = self._committer.submit(self._run_commit, checkpoint, self._progress.offset)
        self._report()

    def _run_commit(self, checkpoint: Checkpoint, offset: int) -> None:
        status, started = self._host.status, time.monotonic()
        try:
            self._writer.commit(checkpoint)
        except BaseException as error:
            self._host.on_failure(self, error)
            raise
        self.committed_offset = offset
        status.commit_seconds.observe(time.monotonic() - started)
        if checkpoint.results:
            status.mining_seconds.observe(checkpoint.mining_seconds)
            status.count_results(**checkpoint.results)
        counts = checkpoint.accepted, checkpoint.repeats, checkpoint.tombstones
        status.count_records(self.place.topic, *counts, checkpoint.causes)

    def _report(self) -> None:
        status, stage = self.status, self._stage
        status.lag = max(0, self._log_end - self._progress.offset)
        status.stream_time, status.held = stage.intake.stream_time, stage.intake.held
        status.state_bytes = stage.journal.size


def recreated(topic: str) -> ClusterError:
    return ClusterError(
        f"topic {topic} was deleted and created again, so the job's place in it means nothing. {RESET}."
    )
