"""One partition, from its assignment to its revocation, as a state machine.

The event loop tells it what happens: `recovered`, `fetched`, `finish`, `revoke`. None of those blocks.
All the work is in `step`, which one thread at a time calls, and which a test can call with no broker.
"""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future
from enum import Enum, auto
from typing import Any, Protocol

from mhui_stream.kafka.worker.checkpoint import SKIP, Recovered, engine_entries
from mhui_stream.kafka.worker.commits import Commits
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.markers import mend
from mhui_stream.kafka.worker.position import end_of_gap, starting_progress
from mhui_stream.kafka.worker.stages import Stage, outlet_topics, stage_for
from mhui_stream.kafka.worker.writer import Writer
from mhui_stream.reading.messages import RegistryUnavailable
from mhui_stream.state import HEAD

LONGEST_REST = 0.5
REGISTRY_RETRY = 1.0

log = logging.getLogger(__name__)


class State(Enum):
    FENCING = auto()
    """Making sure that no earlier owner can commit."""
    RECOVERING = auto()
    """Waiting for the table to reach the take-over's record, and then loading the window from it."""
    RUNNING = auto()
    FINISHING = auto()
    """Committing what has been done, before the worker stops."""
    REVOKED = auto()
    """Nothing more is committed."""


class Event(Enum):
    FENCED = auto()
    LOADED = auto()
    FINISH = auto()
    REVOKE = auto()


TRANSITIONS = {
    State.FENCING: {Event.FENCED: State.RECOVERING, Event.FINISH: State.REVOKED, Event.REVOKE: State.REVOKED},
    State.RECOVERING: {Event.LOADED: State.RUNNING, Event.FINISH: State.REVOKED, Event.REVOKE: State.REVOKED},
    State.RUNNING: {Event.FINISH: State.FINISHING, Event.REVOKE: State.REVOKED},
    State.FINISHING: {Event.REVOKE: State.REVOKED},
    State.REVOKED: {},
}
"""Any other event changes nothing."""


class Host(Protocol):
    """What a partition needs of its worker. It calls these from any thread."""

    def wake(self, partition: "Partition") -> None: ...
    def fetch_from(self, partition: "Partition", offset: int) -> None: ...
    def on_consumed(self) -> None: ...
    def has_offset(self, place: Place) -> bool: ...


class Partition:
    def __init__(self, host: Host, context: Context, place: Place, writer: Writer) -> None:
        self.place = place
        self.state = State.FENCING
        self.status = context.status.partition(*place)
        self.marker: int | None = None
        """Once fenced, the changelog offset that recovery must reach."""
        self.fetch_position = -1
        """Once running, the offset at which the next fetch must start."""
        self._host, self._context, self._writer = host, context, writer
        self._lock = threading.Lock()
        self._recovered: Recovered | None = None
        self._inbox: deque[tuple[Fetch, Future[Any]]] = deque()
        self._commits: Commits | None = None
        self._preview_due = self._retry_due = 0.0

    @property
    def backlog(self) -> int:
        return len(self._inbox)

    @property
    def committed_offset(self) -> int | None:
        return commits.offset if (commits := self._commits) else None

    @property
    def awaits_front(self) -> bool:
        """Whether news of the global window may give it work."""
        return self.status.is_ahead or self.status.is_hungry

    def outlets(self) -> list[Place]:
        """The partitions that it may write to, apart from its changelog."""
        counts = self._context.partition_counts
        topics = outlet_topics(self._context.job, self.place.topic)
        return [Place(topic, number) for topic in topics for number in range(counts[topic])]

    def recovered(self, recovered: Recovered) -> None:
        self._recovered = recovered
        self._host.wake(self)

    def fetched(self, fetch: Fetch) -> None:
        """Start to decode a fetch, and queue it."""
        if self.state is not State.RUNNING:
            return
        if not fetch.out_of_range:
            if fetch.start != self.fetch_position:
                raise Interrupted(f"offset {fetch.start} came when {self.fetch_position} was due")
            self.fetch_position = fetch.stop
        for piece in fetch.pieces(self._stage.piece):
            self._inbox.append((piece, self._context.decoding.submit(self._stage.prepare, piece)))
        self.status.is_hungry = False
        self._host.wake(self)

    def finish(self) -> None:
        self._move(Event.FINISH)

    def revoke(self) -> None:
        """A search runs on, but nothing waits for it."""
        self._move(Event.REVOKE)

    def step(self) -> float:
        """Do the next piece of work. Returns the seconds until the next step, unless the host is told sooner.

        After an exception the partition can only be revoked, and closed.
        """
        match self.state:
            case State.FENCING:
                self.marker = self._writer.take_over(self.outlets())
                self._move(Event.FENCED)
            case State.RECOVERING if self._recovered:
                self._load(self._recovered)
                return 0.0
            case State.RUNNING:
                with self._context.status.working(str(self.place)):
                    return self._work()
            case State.FINISHING if self._commits:
                self._commits.flush()
                self.revoke()
        return LONGEST_REST

    def close(self) -> None:
        """Let go of the producer and the window, once no step is under way."""
        if self._commits:
            self._commits.abandon()
        self._writer.close()
        self._inbox.clear()
        self._recovered = None
        if self._commits:  # whatever still refers to this partition must not keep its window in memory
            del self._stage

    def _move(self, event: Event) -> None:
        with self._lock:
            self.state = TRANSITIONS[self.state].get(event, self.state)
            self._writer.cancelled = self.state is State.REVOKED
        self._host.wake(self)

    def _load(self, recovered: Recovered) -> None:
        context, place = self._context, self.place
        if lost := mend(recovered, context.cluster, context.topic_ids):
            self._writer.commit(lost)
            context.status.count_results(resent=len(lost.outputs))
            log.warning(
                "%s: Kafka lost part of a committed transaction; wrote %d outputs and %d entries again",
                *(place, len(lost.outputs), len(lost.changes) - 1),
            )
        entries = engine_entries(recovered.entries)
        self._skip_at = int(recovered.entries.get(SKIP, -1))
        self._progress = progress = starting_progress(context, place, entries, self._host.has_offset)
        self._stage: Stage[Any] = stage_for(context.job, place.topic)(context, place, progress, entries)
        self._commits = Commits(
            context, place, self._writer, self._stage.journal, progress, lambda: self._host.wake(self)
        )
        self._commits.offset = progress.offset if HEAD in entries else None
        recovered.entries.clear()  # it is a second copy of the window
        self._log_end = context.cluster.end(place, committed=True)
        self._has_finals = True  # the last owner may have committed in the middle of a batch
        self.fetch_position = progress.offset
        self._stage.report(self.status)
        self._move(Event.LOADED)
        self.status.recovered = True
        self._host.fetch_from(self, progress.offset)
        log.info(
            "%s: at work from offset %d, holding %d transactions", place, progress.offset, self.status.held
        )

    def _work(self) -> float:
        commits, stage, now = self._commits, self._stage, time.monotonic()
        assert commits
        self.status.is_ahead = bool(self._inbox) and stage.must_wait()
        if not self._inbox:
            stage.rest(commits.open)
        elif self._may_consume(commits) and not self._has_finals:
            self._consume(commits)
        if self._has_finals:
            self._mine(commits, final=True)
        interval = self._context.job.output.preview_ms
        if (
            interval
            and self._is_caught_up()
            and now >= self._preview_due
            and self._mine(commits, final=False)
        ):
            self._preview_due = time.monotonic() + interval / 1000
        stage.report(self.status)
        rest = min(commits.commit_if_due(self._is_at_leisure()), LONGEST_REST)
        if self._preview_due > now:
            rest = min(rest, self._preview_due - now)
        self.status.is_hungry = not self._inbox
        return 0.0 if self._inbox and self._may_consume(commits) else rest

    def _may_consume(self, commits: Commits) -> bool:
        return not (self.status.is_ahead or commits.is_full or time.monotonic() < self._retry_due)

    def _is_caught_up(self) -> bool:
        return self._progress.offset >= self._log_end

    def _is_at_leisure(self) -> bool:
        return self._is_caught_up() or self.status.is_ahead

    def _consume(self, commits: Commits) -> None:
        fetch, decoding = self._inbox[0]
        if fetch.out_of_range:
            return self._pass_gap(commits)
        try:
            prepared = decoding.result()
        except RegistryUnavailable as error:
            if not self.status.paused:
                log.warning("%s: paused: %s", self.place, error)
            self.status.paused, self._retry_due = str(error), time.monotonic() + REGISTRY_RETRY
            self._inbox[0] = fetch, self._context.decoding.submit(self._stage.prepare, fetch)
            return
        self.status.paused = None
        self._inbox.popleft()
        self._progress.offset, self._log_end = fetch.stop, fetch.log_end
        commits.is_dirty = self._has_finals = True
        if fetch.records or fetch.unreadable:
            self._stage.consume(prepared, commits.open)
        self._stage.report(self.status)
        self._host.on_consumed()

    def _pass_gap(self, commits: Commits) -> None:
        commits.flush()
        first_lost = self._progress.offset
        start = end_of_gap(self._context, self.place, self._progress, may_skip=self._skip_at == first_lost)
        log.warning("%s: going on without offsets %d to %d", self.place, first_lost, start - 1)
        self._stage.note_gap(commits.open)
        self._inbox.clear()
        self._progress.offset = self.fetch_position = start
        commits.is_dirty = True
        self._host.fetch_from(self, start)

    def _mine(self, commits: Commits, final: bool) -> bool:
        """Returns whether there were results. One fetch can close many windows, so it commits as it goes."""
        started, any_result = time.monotonic(), False
        for result in self._stage.mine(final):
            commits.open.mining_seconds += time.monotonic() - started
            self._stage.publish(result, commits.open)
            commits.is_dirty = any_result = True
            commits.commit_if_due(self._is_at_leisure())
            if self.state is not State.RUNNING or commits.is_full:
                return True
            self._context.status.beat(str(self.place))
            started = time.monotonic()
        self._has_finals &= not final
        return any_result
