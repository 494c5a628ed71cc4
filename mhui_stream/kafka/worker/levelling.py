"""Keeps the partitions of a global job level in event time.

The merged window must hold whatever a partition relays ahead of the slowest one. So a partition that is
well ahead waits, and its input stays in Kafka. The slowest never waits, so the window always moves on.
"""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.job import Job

TRANSACTIONS_AHEAD = 120_000
"""What all partitions together may relay ahead in any case, so that a small window does not slow them."""
SMALLEST_SHARE = 5_000
"""Each turn costs a Kafka transaction, which takes as long as a thousand records."""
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
    """Lets one partition relay in turns. Its next turn comes when the front has nearly caught up."""

    def __init__(self, job: Job, partitions: int) -> None:
        share = max(TRANSACTIONS_AHEAD // partitions, SMALLEST_SHARE)
        self._overlap = share // 5
        """How many may still be ahead when a turn begins, so that several partitions take theirs at once."""
        self.turn = share - self._overlap
        self._lead = lead_ms(job)
        self._waits_for = _NO_TIME
        self._latest = np.empty(0, np.int64)
        """The stream times of the last transactions, as many as overlap."""
        self._in_this_turn = 0

    def note(self, stream_times: Ints) -> None:
        """Count some relayed transactions. The turn ends where that comes nearest to its proper size."""
        self._latest = np.concatenate((self._latest, stream_times))[-self._overlap :]
        self._in_this_turn += len(stream_times)
        if self._in_this_turn + len(stream_times) // 2 >= self.turn:
            self._in_this_turn = 0
            self._waits_for = min(int(self._latest[0]), int(self._latest[-1]) - self._lead)

    def must_wait(self, front: Front) -> bool:
        """Any thread may ask."""
        return front.time < self._waits_for
