"""A partition's side of the global scope: it relays what it accepts to one engine, which mines it all.

Repeats and lateness are judged here, by the partition's own stream time. So the order in which the
partitions' batches happen to reach that engine changes no final result.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TRANSACTIONS, Batch, Reject
from mhui_stream.job import Job
from mhui_stream.model import Source
from mhui_stream.windows.admission import ACCEPTED
from mhui_stream.windows.intake import Admission, Intake
from mhui_stream.windows.rows import AFTER_ALL, BEFORE_ALL
from mhui_stream.windows.snapshot import EngineSnapshot, Extract, RowLog, SourceSnapshot, Status
from mhui_stream.windows.timekeeper import LostSpan

MOST_NAME_BYTES = 700_000
"""Of one transaction's items in all, since it is relayed in one record. A thousand lines always fit."""

_NONE = np.empty(0, np.int64)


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
    newest: int
    gaps: tuple[LostSpan, ...]
    idle_at: int = AFTER_ALL
    """The real time at which it was found idle."""
    from_format_1: bool = False


class Relay:
    """Keeps one partition's stream time and ids, but no lines. All that it returns must be relayed."""

    def __init__(self, job: Job, origin: Source, *, partitions: int = 1) -> None:
        """`partitions` is how many the origin's topic has."""
        self.job, self._origin = job, origin
        self._intake = Intake(job, origin, None, for_mining=False, partitions=partitions)
        self._ledger, self._timekeeper = self._intake.ledger, self._intake.timekeeper
        self.rows = RowLog(self._intake)
        self._source_is_saved = False

    @property
    def stream_time(self) -> int | None:
        time = self._timekeeper.time
        return None if time == BEFORE_ALL else time

    @property
    def held(self) -> int:
        return self._ledger.count

    def feed(self, batch: Batch, offsets: Ints | None = None) -> tuple[Admission, Relayed]:
        offsets = np.arange(len(batch)) if offsets is None else offsets
        if oversized := _oversized(batch):
            fitting = np.delete(np.arange(len(batch)), [reject.row for reject in oversized])
            admission, relayed = self.feed(batch.take(fitting), offsets[fitting])
            others = [reject._replace(row=int(fitting[reject.row])) for reject in admission.rejects]
            return admission._replace(rejects=sorted(oversized + others)), relayed
        if self._ledger.is_untidy:
            self._ledger.keep(self._intake.live_rows())
        admission, verdicts = self._intake.admit(batch, offsets)
        accepted = np.flatnonzero(verdicts.verdict == ACCEPTED)
        return admission, self._relayed("active")._replace(
            batch=batch if len(accepted) == len(batch) else batch.take(accepted),
            offsets=offsets[accepted],
            stream_times=verdicts.stream_time[accepted],
        )

    def idle(self, now: int = AFTER_ALL) -> Relayed:
        """Say that the log has no more at the real time `now`, so that windows need not wait for it.

        It holds for the others' stream time as it stands, and no further: once a dead worker stops repeating
        it, its partition holds windows back again. Nor does it hold past `now`, or a partition whose tills
        are fast would close the windows of the quiet ones.
        """
        if now != AFTER_ALL:
            self._timekeeper.end_gap(now)
        return self._relayed("idle")._replace(idle_at=now)

    def ended(self) -> Relayed:
        """Say that no more will ever come, as at the end of a replay."""
        return self._relayed("ended")

    def note_gap(self) -> Relayed:
        """Records were lost between the last batch and the next: mark the windows that may lack them."""
        self._timekeeper.note_gap()
        return self._relayed("active")

    def snapshot(self, *, whole: bool) -> EngineSnapshot:
        count = self._ledger.next_source_serial
        is_news = count > 0 and (whole or not self._source_is_saved)
        self._source_is_saved = count > 0
        return EngineSnapshot(
            self._timekeeper.snapshot(), {0: SourceSnapshot(None)} if is_news else {}, count, []
        )

    def restore(self, saved: EngineSnapshot, rows: Iterable[Extract]) -> None:
        self.rows.restore(saved, rows)

    def _relayed(self, status: Status) -> Relayed:
        keeper = self._timekeeper
        standing = keeper.time, status, keeper.newest, tuple(keeper.gaps)
        return Relayed(self._origin, NO_TRANSACTIONS, _NONE, _NONE, *standing)


def _oversized(batch: Batch) -> list[Reject]:
    def size(row: int) -> int:
        codes = set(batch.items[batch.starts[row] : batch.starts[row + 1]].tolist())
        return sum(len(batch.names[code].encode()) for code in codes)

    message = (
        f"in the global scope, a transaction's item names can be {MOST_NAME_BYTES:,} bytes in all; split it"
    )
    long = np.flatnonzero(np.diff(batch.starts) > 1000).tolist()
    return [Reject(row, "TooLarge", message) for row in long if size(row) > MOST_NAME_BYTES]
