"""The engine that the worker, `replay`, `mine` and the Python API all drive."""

import copy
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import Batch
from mhui_stream.job import Job
from mhui_stream.mining.interface import Contents
from mhui_stream.model import Result, Source
from mhui_stream.windows.contents import contents_of
from mhui_stream.windows.intake import Admission, Intake
from mhui_stream.windows.publishing import Publisher
from mhui_stream.windows.roster import Roster
from mhui_stream.windows.rows import BEFORE_ALL
from mhui_stream.windows.series import Guide, Series
from mhui_stream.windows.snapshot import EngineSnapshot, Extract, RowLog
from mhui_stream.windows.timekeeper import LostSpan, with_gap
from mhui_stream.windows.vocabulary import ItemFacts

MANY_KEYS = 2_000
"""From this many new keys on, it is worth a warning if nine records in ten bring one."""

_FILE = Source()


class Engine:
    """The windows of one partition or file.

    `feed` admits a batch and mines nothing; `results` then mines what is due, one window at a time.
    Between any two results the state is whole, and can be saved.
    """

    def __init__(
        self,
        job: Job,
        origin: Source = _FILE,
        *,
        facts: ItemFacts | None = None,
        run: int = 1,
        details: bool = True,
        since: int | None = None,
        partitions: int = 1,
    ) -> None:
        """Without `details`, bonds and shares are zero. Time windows that end before `since` are skipped.

        `partitions` is how many the origin's topic has.
        """
        self.job = job
        self._intake = intake = Intake(job, origin, facts, for_mining=True, partitions=partitions)
        self._kind, self._ledger, self._timekeeper = intake.kind, intake.ledger, intake.timekeeper
        self.rows = RowLog(intake)
        self._roster = Roster(intake, job.name, origin, self._place(origin))
        self._finals, self._previews = (
            Guide(
                self._kind,
                self._ledger,
                Publisher(job, self._ledger, run=run, details=details, final=final).results,
                final,
            )
            for final in (True, False)
        )
        self._since = BEFORE_ALL if since is None else self._kind.first_ending_from(since)
        self._running: Generator[Result, None, None] | None = None
        self._fed = self._new_keys = 0

    @property
    def stream_time(self) -> int | None:
        """The event time that has been confirmed, in a time window that has one."""
        time = self._timekeeper.time
        return None if time == BEFORE_ALL else time

    @property
    def held(self) -> int:
        """How many transactions are in memory."""
        return self._ledger.count

    @property
    def unfilled(self) -> int:
        """How many sources have a count window that has never been full."""
        arrived = self._ledger.sources.arrived
        return int(np.sum(arrived < self._kind.span)) if self._kind.by_count else 0

    @property
    def key_warning(self) -> str | None:
        """What to tell the user if nearly every record so far has had a new key."""
        if self._new_keys < max(MANY_KEYS, 0.9 * self._fed):
            return None
        return (
            f'{self._new_keys:,} of {self._fed:,} records had a new key, and window.scope = "key" keeps a '
            "window for each. If the key is an order or a customer, name the store in input.fields.key, or "
            'use window.scope = "global".'
        )

    def feed(self, batch: Batch, offsets: Ints | None = None) -> Admission:
        """Admit a batch. Messages name its records by their `offsets`."""
        known = self._ledger.next_source_serial
        admission = self._admit(batch, offsets)
        self._fed += len(batch)
        self._new_keys += self._ledger.next_source_serial - known
        return admission

    def note_gap(self) -> None:
        """Records were lost between the last batch and the next: mark the windows that may lack them."""
        if self._kind.by_count:
            for series, arrived in zip(
                self._roster.series, self._ledger.sources.arrived.tolist(), strict=True
            ):
                series.gaps = with_gap(series.gaps, LostSpan(arrived, arrived - 1))
                self._roster.note_change(series)
        else:
            self._timekeeper.note_gap()

    def results(self) -> Iterator[Result]:
        """Mine the final windows that are due: each source's in order, and time windows by end and key.

        The engine may be fed, previewed or saved between two of them.
        """
        while True:
            running = self._start(self._publish())
            yield from running
            if self._running is running:
                return

    def previews(self) -> Iterator[Result]:
        """Mine the open time windows that have changed since they were last previewed. Feeding ends this."""
        return self._start(self._preview())

    def contents(self, result: Result) -> Contents:
        """The transactions of the result that was given last."""
        passage = self._finals.passage or self._previews.passage
        if not passage or f"{passage.series.id}/{passage.window(passage.slide, 0, 0).end}" != result.id:
            raise ValueError(f"{result.id} is not the last result")
        contents = contents_of(self.job, self._ledger, passage.rows())
        baskets, particulars = copy.deepcopy(contents[:2])  # no longer views of the ledger
        return contents._replace(baskets=baskets, particulars=particulars)

    def finish(self) -> Iterator[Result]:
        """The input has ended: close every unit up to the last one with data."""
        ledger = self._ledger
        if self.job.window.size is None:
            source = ledger.source_numbers([] if ledger.count else [None])
            ledger.sources.due[source] = 0  # the one window is answered even if it is empty
            self._timekeeper.close_before(1)
        elif self._kind.by_time and ledger.count:
            self._timekeeper.close_before(int(ledger.rows.enters[: ledger.count].max()) + 1)
        return self.results()

    def tidy(self) -> None:
        """Free what no window needs any more. Feeding does so when it is worth while."""
        self._interrupt()
        self._roster.tidy()

    def snapshot(self, *, whole: bool) -> EngineSnapshot:
        sources = self._roster.snapshot(whole=whole)
        return EngineSnapshot(self._timekeeper.snapshot(), sources, self._ledger.next_source_serial, [])

    def restore(self, saved: EngineSnapshot, rows: Iterable[Extract]) -> None:
        self.rows.restore(saved, rows)
        self._roster.restore(saved.sources)
        self._work_out_due()

    def _work_out_due(self) -> None:
        """Each source's next window follows from its restored series and rows."""
        everyone, due, by_count = self._roster.series, self._ledger.sources.due, self._kind.by_count
        if not by_count:
            source, enters = self._ledger.rows.source[: self.held], self._ledger.rows.enters[: self.held]
            to_come = enters > np.array([series.last for series in everyone], np.int64)[source]
            np.minimum.at(due, source[to_come], enters[to_come])
        for number, series in enumerate(everyone):
            if series.showing or (by_count and series.last != BEFORE_ALL):
                due[number] = self._finals.next_window(series)

    def _place(self, origin: Source) -> str:
        """What the ids of results call the origin."""
        return "file" if origin.topic is None else f"{origin.topic}/{origin.partition}"

    def _gaps(self) -> list[LostSpan]:
        return self._timekeeper.gaps

    def _newest(self) -> int:
        return self._timekeeper.newest

    def _admit(
        self, batch: Batch, offsets: Ints | None, stream_times: Ints | None = None, flags: int = 0
    ) -> Admission:
        self._interrupt()
        if self._ledger.is_untidy:
            self.tidy()
        return self._intake.admit(batch, offsets, stream_times, flags)[0]

    def _start(self, running: Generator[Result, None, None]) -> Generator[Result, None, None]:
        self._interrupt()
        self._running = running
        self._finals.gaps = self._previews.gaps = self._gaps()
        return running

    def _interrupt(self) -> None:
        """End an iteration that was left unfinished, whose row numbers may be about to change."""
        if self._running:
            self._running.close()
        self._running = self._finals.passage = self._previews.passage = None

    def _publish(self) -> Generator[Result, None, None]:
        sources = self._ledger.sources
        stops = self._kind.closed_before(sources, self._timekeeper.first_open)
        while len(ready := np.flatnonzero(sources.due < stops)):
            self._roster.deal()
            in_step = self._kind.by_time and len(ready) > 1  # several keys take each unit in turn
            if in_step:
                earliest = int(sources.due[ready].min())
                ready = ready[sources.due[ready] == earliest]
            for number, series in self._roster.in_key_order(ready):
                start, stop = int(sources.due[number]), earliest + 1 if in_step else int(stops[number])
                for result in self._finals.advance(series, start, stop, self._since):
                    self._note_progress(number, series)
                    yield result
                self._note_progress(number, series)

    def _note_progress(self, number: int, series: Series) -> None:
        self._ledger.sources.due[number] = self._finals.next_window(series)
        self._roster.note_change(series)

    def _preview(self) -> Generator[Result, None, None]:
        newest = self._newest()
        if not self._kind.by_time or newest == BEFORE_ALL:
            return
        sources, stop = self._ledger.sources, int(self._kind.positions(np.array([newest]))[0]) + 1
        self._roster.deal()
        changed = np.flatnonzero(np.maximum(sources.due, sources.changed_from) < stop)
        for number, series in self._roster.in_key_order(changed):
            draft = replace(series, queue=series.queue.copy(), miner=None)
            start = int(sources.due[number])
            since = max(self._since, self._timekeeper.first_open, int(sources.changed_from[number]))
            while start < stop:
                yield from self._previews.advance(draft, start, stop, since)
                start = self._previews.next_window(draft)
            sources.changed_from[number] = stop
