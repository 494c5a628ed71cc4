"""What a worker reports about itself, from any thread, for the probes, the metrics and the page."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock

from prometheus_client import Histogram

STUCK_AFTER = 300.0
"""Seconds without a sign of life after which a worker counts as stuck."""

OUTCOMES = ("accepted", "repeat", "tombstone", "dead_letter")
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)


@dataclass
class PartitionStatus:
    """One partition that this worker owns. The worker assigns to these fields as it goes."""

    recovered: bool = False
    to_recover: int = 0
    """Changelog records that are still to be read."""
    lag: int | None = None
    stream_time: int | None = None
    held: int = 0
    """Transactions in memory."""
    state_bytes: int = 0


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

    def __init__(self, stuck_after: float = STUCK_AFTER, clock: Callable[[], float] = time.monotonic) -> None:
        self.compiled = False
        self.joined = False
        """Whether the group has given this worker its share, which may be no partition at all."""
        self.stopping = False
        self.mining_seconds = _histogram("mining", "Time spent mining the windows of one checkpoint.")
        self.commit_seconds = _histogram("commit", "Time spent committing one checkpoint.")
        self._stuck_after = stuck_after
        self._clock = clock
        self._lock = Lock()
        self._partitions: dict[tuple[str, int], PartitionStatus] = {}
        self._totals = Totals()
        self._waits: dict[str, str] = {}
        self._beats: dict[str, float] = {}

    def partition(self, topic: str, partition: int) -> PartitionStatus:
        """The status of an owned partition. A new one starts as not yet recovered."""
        with self._lock:
            return self._partitions.setdefault((topic, partition), PartitionStatus())

    def release(self, topic: str, partition: int) -> None:
        """Forget a partition that has been revoked, so that two workers never both report it."""
        with self._lock:
            self._partitions.pop((topic, partition), None)

    def count_records(
        self, topic: str, accepted: int = 0, repeats: int = 0, tombstones: int = 0, causes: Iterable[str] = ()
    ) -> None:
        """Count committed input. `causes` has the cause of each dead letter."""
        dead = Counter(causes)
        with self._lock:
            self._totals.dead_letters.update(dead)
            for outcome, count in zip(OUTCOMES, (accepted, repeats, tombstones, dead.total()), strict=True):
                self._totals.records[topic, outcome] += count

    def count_results(self, final: int = 0, provisional: int = 0, incomplete: int = 0, late: int = 0) -> None:
        """Count committed results, the incomplete ones among them, and the finals' late transactions."""
        with self._lock:
            self._totals.results.update(
                final=final, provisional=provisional, incomplete=incomplete, late=late
            )

    def wait(self, reason: str, message: str) -> None:
        """Say that work waits on something outside the worker. `reason` is a short, fixed name."""
        with self._lock:
            self._waits[reason] = message

    def resume(self, reason: str) -> None:
        """End a wait, if there is one. Its length does not count towards being stuck."""
        with self._lock:
            if self._waits.pop(reason, None) is not None:
                self._beats = dict.fromkeys(self._beats, self._clock())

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
        """Empty when healthy. A worker that waits is not stuck, since a restart would not help it."""
        with self._lock:
            silences = {} if self._waits else {task: self._clock() - at for task, at in self._beats.items()}
        return [
            f"{task} has made no progress for {seconds:.0f} s"
            for task, seconds in silences.items()
            if seconds > self._stuck_after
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
            return dict(self._waits)


def _histogram(step: str, description: str) -> Histogram:
    return Histogram(f"mhui_{step}_duration_seconds", description, buckets=_BUCKETS, registry=None)
