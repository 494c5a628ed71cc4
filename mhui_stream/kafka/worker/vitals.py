"""Holds what a worker is doing against what the brokers say, so that no stall goes unnoticed."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.kafka.worker.log_ends import LogEnd
from mhui_stream.kafka.worker.status import PartitionStatus, WorkerStatus

BLOCKED_AFTER = 20.0
"""Seconds for which a transaction in an output may stay open. A broker's failure is over sooner."""
UPSTREAM_AFTER = 60.0
"""The same in the input, where transactions are other programs'."""
STARVED_AFTER = 30.0
"""Seconds for which records may be in the log without being fetched."""
HELD_BACK_AFTER = 15.0
"""Seconds beyond `window.idle` after which a partition that holds the global window back is named."""
LONGEST_LULL = 300.0
"""A longer pause between two sales counts as this long towards a window's being overdue."""

log = logging.getLogger(__name__)


@dataclass
class _Past:
    """How a partition stood at the last review."""

    offset: int | None = None
    fed_at: float = 0.0
    accepted: int = 0
    accepted_at: float | None = None
    unit: int | None = None
    selling: float = 0.0
    """Seconds of sales since stream time last entered another unit."""


class Vitals:
    """Works out the lag and the waits. Raises ClusterError when a stall has lasted `patience` seconds."""

    def __init__(self, job: Job, status: WorkerStatus, patience: float) -> None:
        self._job, self._status, self._patience = job, status, patience
        self._pasts: dict[Place, _Past] = {}
        self._member_at: float | None = None
        self._held_back: tuple[Place, float] | None = None
        self._named: Place | None = None

    def review(
        self,
        partitions: Mapping[Place, PartitionStatus],
        outlets: Iterable[Place],
        ends: Mapping[Place, LogEnd],
        now: float,
    ) -> None:
        """`partitions` are those that are running, and `outlets` those that the job writes to."""
        self._pasts = {place: self._pasts.get(place) or _Past(fed_at=now) for place in partitions}
        for place, status in partitions.items():
            if (seen := ends.get(place)) and status.offset is not None:
                status.lag = max(0, seen.end - status.offset)
            if self._job.window.scope != "global" or place.topic not in self._job.input.topics:
                self._note_sales(self._pasts[place], status, now)
        self._review_membership(now)
        self._review_fetching(partitions, ends, now)
        inputs = [place for place in partitions if place.topic in self._job.input.topics]
        self._review_blocks("upstream_transaction", inputs, ends, now - UPSTREAM_AFTER)
        self._review_blocks("readers_blocked", outlets, ends, now - BLOCKED_AFTER)
        self._review_window(
            next(filter(None, (each.held_back_by for each in partitions.values())), None), now
        )

    def _note_sales(self, past: _Past, status: PartitionStatus, now: float) -> None:
        """A time window is overdue when sales have kept coming for longer than it should take to close."""
        window = self._job.window
        unit = None if status.stream_time is None else status.stream_time // window.step
        if status.accepted > past.accepted or status.held_back_by:  # then the sales may be waiting in Kafka
            past.selling += min(now - (past.accepted_at or now), LONGEST_LULL)
            past.accepted, past.accepted_at = status.accepted, now
        if unit != past.unit or not window.by_time:
            past.unit, past.selling = unit, 0.0
        status.overdue = max(0.0, past.selling - (window.step + window.grace_ms) / 1000)

    def _review_membership(self, now: float) -> None:
        if self._member_at is None or self._status.joined or "broker" in self._status.waits():
            self._member_at = now
        elif now - self._member_at > self._patience:
            raise ClusterError(
                f"could not join the job's group for {self._patience:.0f} s, although Kafka answers. "
                "Check the job's [kafka], and the addresses that the brokers advertise."
            )

    def _review_fetching(
        self, partitions: Mapping[Place, PartitionStatus], ends: Mapping[Place, LogEnd], now: float
    ) -> None:
        excused = not self._status.is_fetching or "broker" in self._status.waits()
        for place, status in partitions.items():
            past, seen = self._pasts[place], ends.get(place)
            has_more = seen is not None and seen.stable > (status.offset or 0)
            if excused or not has_more or not status.is_hungry or status.offset != past.offset:
                past.offset, past.fed_at = status.offset, now
        starved, worst = max(
            ((now - past.fed_at, place) for place, past in self._pasts.items()), default=(0, None)
        )
        if starved > max(self._patience, STARVED_AFTER):
            raise ClusterError(
                f"{worst} has records that could not be fetched for {starved:.0f} s. Nothing is lost: check "
                "its leader and the addresses that the brokers advertise, and start the worker again."
            )
        message = f"{worst} has records that do not arrive"
        self._status.set_wait("fetching", message if starved > STARVED_AFTER else None)

    def _review_blocks(
        self, reason: str, places: Iterable[Place], ends: Mapping[Place, LogEnd], opened_before: float
    ) -> None:
        blocks = (
            f"Readers of {place} are blocked at offset {seen.stable} by a transaction that stays open. "
            "If it outlasts its timeout, `kafka-transactions.sh find-hanging` finds it"
            for place in places
            if (seen := ends.get(place)) and seen.blocked_for(opened_before) > 0
        )
        self._status.set_wait(reason, next(blocks, None))

    def _review_window(self, slowest: Place | None, now: float) -> None:
        if slowest is None:
            self._held_back = self._named = self._status.holding_back = None
            return
        if self._held_back is None or self._held_back[0] != slowest:
            self._held_back = slowest, now
        seconds = now - self._held_back[1]
        self._status.holding_back = slowest, seconds
        if seconds > self._job.window.idle_ms / 1000 + HELD_BACK_AFTER and self._named != slowest:
            self._named = slowest
            log.warning(
                "%s has held the window back for %.0f s: it lags, has no worker, or has old times",
                *(slowest, seconds),
            )
