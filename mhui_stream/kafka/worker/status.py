"""What a worker reports about itself, from any thread, for the probes, the metrics and the page."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock

from prometheus_client import Histogram

from mhui_stream.kafka.worker.fetch import Place

STUCK_AFTER = 300.0
"""Seconds without a sign of life after which a worker counts as stuck."""

OUTCOMES = ("accepted", "repeat", "tombstone", "filtered", "dead_letter")
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)

log = logging.getLogger(__name__)


@dataclass
class PartitionStatus:
    """One partition that this worker owns. The worker assigns to these fields as it goes."""

    recovered: bool = False
    to_recover: int = 0
    """Changelog records that are still to be read."""
    offset: int | None = None
    """Of the next record to be consumed."""
    lag: int | None = None
    accepted: int = 0
    stream_time: int | None = None
    held: int = 0
    """Transactions in memory."""
    state_bytes: int = 0
    overdue: float = 0.0
    """Seconds for which sales have come while a window should have closed."""
    is_hungry: bool = False
    """Whether it has consumed all that was fetched."""
    is_ahead: bool = False
    """Whether it waits for the other partitions of a global job."""
    paused: str | None = None
    """Why it waits for the Schema Registry."""
    held_back_by: Place | None = None
    """For the relay topic: the input partition that the global window waits for."""


@dataclass
class Totals:
    """What this process has committed since it started."""

    records: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By topic and outcome."""
    dead_letters: Counter[str] = field(default_factory=Counter)
    """By cause."""
    results: Counter[str] = field(default_factory=Counter)


class WorkerStatus:
    """A worker's progress and health."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.compiled = False
        self.joined = False
        """Whether the group has given this worker its share, which may be no partition at all."""
        self.is_fetching = False
        """False from a rebalance until the tables have recovered."""
        self.stopping = False
        self.holding_back: tuple[Place, float] | None = None
        """The partition that the global window waits for, and for how many seconds it has."""
        self.mining_seconds = _histogram("mining", "Time spent mining the windows of one checkpoint.")
        self.commit_seconds = _histogram("commit", "Time spent committing one checkpoint.")
        self._clock = clock
        self._lock = Lock()
        self._partitions: dict[tuple[str, int], PartitionStatus] = {}
        self._totals = Totals()
        self._waits: dict[str, str] = {}
        self._beats: dict[str, float] = {}

    def partition(self, topic: str, partition: int) -> PartitionStatus:
        """A status for a newly owned partition, which starts as not yet recovered."""
        with self._lock:
            status = self._partitions[topic, partition] = PartitionStatus()
        return status

    def release(self, topic: str, partition: int) -> None:
        """Forget a partition that has been revoked, so that two workers never both report it."""
        with self._lock:
            self._partitions.pop((topic, partition), None)

    def count_records(self, topic: str, outcomes: Mapping[str, int], causes: Iterable[str] = ()) -> None:
        """Count committed input. `causes` has the cause of each dead letter."""
        dead = Counter(causes)
        with self._lock:
            self._totals.dead_letters.update(dead)
            for outcome, count in {**outcomes, "dead_letter": dead.total()}.items():
                self._totals.records[topic, outcome] += count

    def count_results(self, **counts: int) -> None:
        """Count what was committed: `final`, `provisional`, `incomplete`, `late` and `resent`."""
        with self._lock:
            self._totals.results.update(counts)

    def set_wait(self, reason: str, message: str | None) -> None:
        """Say that work waits on something outside the worker, or with None that it no longer does.

        `reason` is a short, fixed name. The message is logged when the wait begins.
        """
        with self._lock:
            was_waiting = self._waits.pop(reason, None) is not None
            if message:
                self._waits[reason] = message
            elif was_waiting and reason == "broker":
                self._beats = dict.fromkeys(self._beats, self._clock())
        if message and not was_waiting:
            log.warning("%s", message)
        elif was_waiting and not message:
            log.info("No longer waiting: %s", reason)

    def beat(self, task: str) -> None:
        """Show that `task` is getting on. From now on it must keep doing so, until it rests."""
        with self._lock:
            self._beats[task] = self._clock()

    def rest(self, task: str) -> None:
        """Expect no more beats from `task`."""
        with self._lock:
            self._beats.pop(task, None)

    @contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Expect beats from `task` for the length of a block."""
        self.beat(task)
        try:
            yield
        finally:
            self.rest(task)

    def why_stuck(self) -> list[str]:
        """Empty when healthy. While Kafka is away a worker is not stuck: a restart would not help it."""
        with self._lock:
            beats = {} if "broker" in self._waits else self._beats
            silences = {task: self._clock() - at for task, at in beats.items()}
        return [
            f"{task} has made no progress for {seconds:.0f} s"
            for task, seconds in silences.items()
            if seconds > STUCK_AFTER
        ]

    def why_not_ready(self) -> list[str]:
        """Empty when ready. These go to anyone who asks, so a wait shows its reason and not its message."""
        recovering = sum(not partition.recovered for partition in self.partitions().values())
        reasons = {
            "stopping": self.stopping,
            "compiling kernels": not self.compiled,
            "joining the group": not self.joined,
            f"recovering {recovering} of its partitions": recovering,
        }
        waits = [f"waiting: {reason}" for reason in self.waits()]
        return [reason for reason, holds in reasons.items() if holds] + waits + self.why_stuck()

    def partitions(self) -> dict[tuple[str, int], PartitionStatus]:
        with self._lock:
            return {place: replace(status) for place, status in sorted(self._partitions.items())}

    def totals(self) -> Totals:
        with self._lock:
            totals = self._totals
            return Totals(totals.records.copy(), totals.dead_letters.copy(), totals.results.copy())

    def waits(self) -> dict[str, str]:
        with self._lock:
            paused = next((each.paused for each in self._partitions.values() if each.paused), None)
            return self._waits | ({"registry": paused} if paused else {})


def _histogram(step: str, description: str) -> Histogram:
    return Histogram(f"mhui_{step}_duration_seconds", description, buckets=_BUCKETS, registry=None)
