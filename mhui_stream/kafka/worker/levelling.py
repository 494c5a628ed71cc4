"""Keeps the partitions of a global job level in event time.

The merged window must hold whatever a partition relays ahead of the slowest one. So a partition that is
well ahead waits, and its input stays in Kafka. The slowest never waits, so the window always moves on.
"""

from collections import deque
from typing import NamedTuple

from mhui_stream.job import Job

TRANSACTIONS_AHEAD = 50_000
"""What all partitions together may relay ahead in any case, so that a small window does not slow them."""
_SMALLEST_SHARE = 1_000
_NO_TIME = -(2**62)


class Front(NamedTuple):
    """How far the merged window has come. Its owner tells the other workers, beside the group's offset."""

    time: int = _NO_TIME
    reachable: int = _NO_TIME
    """Where it will be once the idle partitions have said again that they are."""

    def as_note(self) -> str:
        return f"{self.time},{self.reachable}"

    @classmethod
    def from_note(cls, note: str) -> "Front":
        try:
            time, reachable = map(int, note.split(","))
        except ValueError:  # someone has moved the group's offsets
            return cls()
        return cls(time, reachable)

    def distance(self, other: "Front") -> int:
        return max(abs(self.time - other.time), abs(self.reachable - other.reachable))


def lead_ms(job: Job) -> int:
    """How far any partition may be ahead of the front."""
    return job.window.length // 4


class Leveller:
    """Says when one partition must wait."""

    def __init__(self, job: Job, partitions: int) -> None:
        self.piece = max(TRANSACTIONS_AHEAD // partitions, _SMALLEST_SHARE) // 2
        """The most records to relay at once: half the partition's share."""
        self._lead = lead_ms(job)
        self._waits_for = self._before_recent = _NO_TIME
        self._relayed: deque[tuple[int, int]] = deque()
        """The stream time after each of the latest pieces, and its transactions."""
        self._recent = 0

    def note(self, stream_time: int | None, transactions: int) -> None:
        """Work out how far the front must come before another piece may follow this one."""
        if stream_time is None:
            return
        self._relayed.append((stream_time, transactions))
        self._recent += transactions
        while self._recent > self.piece:  # or else the next piece could overrun the partition's share
            self._before_recent, count = self._relayed.popleft()
            self._recent -= count
        self._waits_for = min(self._before_recent, stream_time - self._lead)

    def must_wait(self, front: Front) -> bool:
        """Any thread may ask."""
        return front.time < self._waits_for
