"""The global scope: each partition relays what it accepts to one engine, which mines it all.

Repeats and lateness are judged in the partition, by its own stream time. So the order in which the
partitions' batches happen to reach the engine changes no final result.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TRANSACTIONS, Batch, Reject
from mhui_stream.job import Job
from mhui_stream.model import Source
from mhui_stream.windows.admission import ACCEPTED, NEWEST, OPEN, STREAM_TIME
from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Admission, Intake
from mhui_stream.windows.rows import BEFORE_ALL

Status = Literal["active", "idle", "ended"]
_NONE = np.empty(0, np.int64)

MOST_NAME_BYTES = 700_000
"""Of one transaction's items in all, since it is relayed in one record. A thousand lines always fit."""


class Relayed(NamedTuple):
    """A partition's accepted transactions, and where it stands after them."""

    source: Source
    batch: Batch
    offsets: Ints
    """Each transaction's offset in the input."""
    stream_times: Ints
    """The partition's stream time at each transaction."""
    stream_time: int
    status: Status


class Relay(Intake):
    """One partition's side: it keeps stream time and ids, but no lines."""

    def __init__(self, job: Job, origin: Source) -> None:
        super().__init__(job, keep_lines=False)
        self._origin = origin

    def feed(self, batch: Batch, offsets: Ints | None = None) -> tuple[Admission, Relayed]:
        offsets = np.arange(len(batch)) if offsets is None else offsets
        if oversized := _oversized(batch):
            fitting = np.delete(np.arange(len(batch)), [reject.row for reject in oversized])
            admission, relayed = self.feed(batch.take(fitting), offsets[fitting])
            others = [reject._replace(row=int(fitting[reject.row])) for reject in admission.rejects]
            return admission._replace(rejects=sorted(oversized + others)), relayed
        admission, outcome = self._admit(batch)
        accepted = np.flatnonzero(outcome.verdicts == ACCEPTED)
        return admission, self._relayed("active")._replace(
            batch=batch if len(accepted) == len(batch) else batch.take(accepted),
            offsets=offsets[accepted],
            stream_times=outcome.stream_times[accepted],
        )

    def idle(self) -> Relayed:
        """Say that the log has no more just now, so that windows need not wait for this partition.

        It holds for the others' stream time as it stands, and no further: once a dead worker stops
        repeating it, its partition holds windows back again.
        """
        return self._relayed("idle")

    def ended(self) -> Relayed:
        """Say that no more will ever come, as at the end of a replay."""
        return self._relayed("ended")

    def _relayed(self, status: Status) -> Relayed:
        return Relayed(self._origin, NO_TRANSACTIONS, _NONE, _NONE, int(self.clock[STREAM_TIME]), status)


def _oversized(batch: Batch) -> list[Reject]:
    def size(row: int) -> int:
        codes = set(batch.items[batch.starts[row] : batch.starts[row + 1]].tolist())
        return sum(len(batch.names[code].encode()) for code in codes)

    message = (
        f"in the global scope, a transaction's item names can be {MOST_NAME_BYTES:,} bytes in all; split it"
    )
    long = np.flatnonzero(np.diff(batch.starts) > 1000).tolist()
    return [Reject(row, "TooLarge", message) for row in long if size(row) > MOST_NAME_BYTES]


@dataclass(slots=True)
class Standing:
    """What the engine has last heard from a partition."""

    stream_time: int = BEFORE_ALL
    status: Status = "active"
    excused_to: int = BEFORE_ALL
    """How far its idleness lets the others' time go on without it."""


class GlobalEngine(Engine):
    """One time window over every partition. Its stream time is the least of theirs."""

    def __init__(
        self,
        job: Job,
        partitions: Iterable[Source],
        *,
        weights: Mapping[str, int] | None = None,
        run: int = 1,
        details: bool = True,
        since: int | None = None,
    ) -> None:
        super().__init__(job, weights=weights, run=run, details=details, since=since)
        self._place = "global"
        self.standings: dict[Source, Standing] = {}
        self.expect(partitions)

    def expect(self, partitions: Iterable[Source]) -> None:
        """Wait for these partitions too. None is ever forgotten: a broker's list may be out of date."""
        for source in partitions:
            self.standings.setdefault(source, Standing())

    def merge(self, relayed: Relayed) -> Admission:
        admission = Admission(0, 0, [])
        if len(relayed.batch):
            admission, _ = self._admit(relayed.batch, relayed.stream_times if self.calendar else None)
        standing = self.standings.setdefault(relayed.source, Standing())
        standing.stream_time, standing.status = relayed.stream_time, relayed.status
        if self.calendar:
            self._move_clock(standing)
        return admission

    def _move_clock(self, heard: Standing) -> None:
        standings = self.standings.values()
        greatest = max(each.stream_time for each in standings)
        if heard.status == "idle":
            active = (each.stream_time for each in standings if each.status == "active")
            heard.excused_to = max(heard.excused_to, min(active, default=greatest))
        waited_for = (max(each.stream_time, each.excused_to) for each in standings if each.status != "ended")
        time = min(waited_for, default=greatest)
        if time > self.clock[STREAM_TIME]:
            self.clock[STREAM_TIME] = self.clock[NEWEST] = time
            self.clock[OPEN] = max(self.clock[OPEN], self.first_open(np.array([time]))[0])
