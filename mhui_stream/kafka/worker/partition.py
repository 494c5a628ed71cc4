"""One partition, from its assignment to its revocation, as a state machine.

The event loop tells it what happens: `recovered`, `fetched`, `finish`, `revoke`. None of those blocks.
All the work is in `step`, which one thread at a time calls, and which a test can call with no broker.
"""

import logging
import threading
from enum import Enum, auto
from functools import partial
from typing import Protocol

from mhui_stream.kafka.worker.checkpoint import Checkpoint, Recovered, engine_entries
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.fetch import Fetch, Place
from mhui_stream.kafka.worker.markers import mend
from mhui_stream.kafka.worker.position import starting_progress
from mhui_stream.kafka.worker.running import LONGEST_REST, Calls, Running
from mhui_stream.kafka.worker.stages import outlet_topics
from mhui_stream.kafka.worker.writer import Writer
from mhui_stream.results.text import counted
from mhui_stream.state import HEAD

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
        self.fenced_at = -1
        """Once fenced, the changelog offset that recovery must reach."""
        self.committed_offset: int | None = None
        self._host, self._context, self._writer = host, context, writer
        self._lock = threading.Lock()
        self._recovered: Recovered | None = None
        self._running: Running | None = None

    @property
    def backlog(self) -> int:
        return len(running.inbox) if (running := self._running) else 0

    @property
    def fetch_position(self) -> int | None:
        """While it runs, the offset at which the next fetch must start."""
        return running.fetch_position if (running := self._running) and self.state is State.RUNNING else None

    def awaits_front(self) -> bool:
        return (running := self._running) is not None and running.awaits_front()

    def outlets(self) -> list[Place]:
        """The partitions that it may write to, apart from its changelog."""
        counts = self._context.partition_counts
        topics = outlet_topics(self._context.job, self.place.topic)
        return [Place(topic, number) for topic in topics for number in range(counts[topic])]

    def recovered(self, recovered: Recovered) -> None:
        self._recovered = recovered
        self._host.wake(self)

    def fetched(self, fetch: Fetch) -> None:
        if self.state is State.RUNNING and self._running:
            self._running.accept(fetch)
            self._host.wake(self)

    def finish(self) -> None:
        self._move(Event.FINISH)

    def revoke(self) -> None:
        """A search runs on, but nothing waits for it."""
        self._move(Event.REVOKE)

    def step(self) -> float:
        """Do the next piece of work. Returns the seconds until the next step, unless it wakes its host.

        After an exception the partition can only be revoked, and closed.
        """
        match self.state:
            case State.FENCING:
                self.fenced_at = self._writer.take_over(self.outlets())
                self._move(Event.FENCED)
            case State.RECOVERING if self._recovered:
                self._load(self._recovered)
                return 0.0
            case State.RUNNING if self._running:
                with self._context.status.working(str(self.place)):
                    return self._running.work()
            case State.FINISHING if self._running:
                self._running.commits.flush()
                self.revoke()
        return LONGEST_REST

    def close(self) -> None:
        """Let go of the producer and the window, once no step is under way."""
        if self._running:
            self._running.commits.abandon()
        self._writer.close()
        self._running = self._recovered = None

    def _move(self, event: Event) -> None:
        with self._lock:
            self.state = TRANSITIONS[self.state].get(event, self.state)
            self._writer.cancelled = self.state is State.REVOKED
        self._host.wake(self)

    def _load(self, recovered: Recovered) -> None:
        host, context, entries = self._host, self._context, recovered.entries
        if lost := mend(recovered, context.cluster, context.topic_ids):
            self._commit_again(lost)
        progress = starting_progress(context, self.place, engine_entries(entries), host.has_offset)
        calls = Calls(
            wake=partial(host.wake, self),
            fetch_from=partial(host.fetch_from, self),
            on_consumed=host.on_consumed,
            on_committed=partial(setattr, self, "committed_offset"),
            should_stop=lambda: self.state is not State.RUNNING,
        )
        self._running = Running(context, self.place, progress, entries, self._writer, self.status, calls)
        self.committed_offset = progress.offset if HEAD in entries else None
        entries.clear()  # it is a second copy of the window
        self._move(Event.LOADED)
        self.status.recovered = True
        host.fetch_from(self, progress.offset)
        log.info(
            "%s: at work from offset %d, holding %d transactions",
            self.place,
            progress.offset,
            self.status.held,
        )

    def _commit_again(self, lost: Checkpoint) -> None:
        self._writer.commit(lost)
        self._context.status.count_results(resent=len(lost.outputs))
        written = (
            f"{counted(len(lost.outputs), 'output')} and {counted(len(lost.changes) - 1, 'piece')} of state"
        )
        log.warning("%s: Kafka lost part of a committed transaction; wrote %s again", self.place, written)
