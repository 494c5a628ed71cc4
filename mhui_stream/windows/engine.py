"""The engine that the worker, `replay`, `mine` and the Python API all drive."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import EARLIEST_TIME, LATEST_TIME, Batch
from mhui_stream.job import Job
from mhui_stream.model import Result, Source, source_id
from mhui_stream.windows.admission import JUMP, NEWEST, OPEN, Outcome
from mhui_stream.windows.intake import Admission, Intake
from mhui_stream.windows.kinds import kind_of
from mhui_stream.windows.movement import Listing
from mhui_stream.windows.publishing import Publisher
from mhui_stream.windows.rows import BEFORE_ALL
from mhui_stream.windows.series import Guide, Series

_FILE = Source()


class Engine(Intake):
    """The windows of one partition or file.

    `feed` admits a batch and mines nothing; `results` then mines what is due, one window at a time.
    Between any two results the state is whole, and can be saved.
    """

    def __init__(
        self,
        job: Job,
        origin: Source = _FILE,
        *,
        weights: Mapping[str, int] | None = None,
        run: int = 1,
        details: bool = True,
        since: int | None = None,
    ) -> None:
        """Without `details`, bonds and shares are zero. Time windows that end before `since` are skipped."""
        super().__init__(job, weights, keep_lines=True)
        self.series: list[Series] = []
        """One for each of the ledger's sources."""
        self.unsaved: set[int] = set()
        """The series that have moved since whoever saves them last cleared this."""
        self._origin, self._kind = origin, kind_of(job.window)
        self._place = "file" if origin.topic is None else f"{origin.topic}/{origin.partition}"
        self._finals, self._previews = (
            Guide(
                self._kind,
                self.ledger,
                Publisher(job, self.ledger, run=run, details=details, final=final).results,
                final,
            )
            for final in (True, False)
        )
        self._since = BEFORE_ALL
        if since is not None and self.calendar:
            self._since = self.calendar.unit(min(max(since, EARLIEST_TIME), LATEST_TIME) - 1)
        self._dealt = 0
        self._running: Generator[Result, None, None] | None = None

    @property
    def unfilled(self) -> int:
        """How many sources have a count window that has never been full."""
        return int(np.sum(self.ledger.sources.arrived < self.ledger.span)) if self._rules.by_count else 0

    def feed(self, batch: Batch) -> Admission:
        return self._admit(batch)[0]

    def results(self) -> Iterator[Result]:
        """Mine the final windows that are due: each source's in order, and time windows by end and key."""
        self._interrupt()
        self._running = self._publish()
        return self._running

    def previews(self) -> Iterator[Result]:
        """Mine the open time windows that have changed since they were last previewed."""
        self._interrupt()
        self._running = self._preview()
        return self._running

    def finish(self) -> Iterator[Result]:
        """The input has ended: close every unit up to the last one with data."""
        ledger = self.ledger
        if self.job.window.size is None and not ledger.count:
            source = ledger.source_numbers([None])  # the one window is answered even if it is empty
            ledger.sources.due[source] = 0
        if not self._rules.by_count:
            last = ledger.rows.enters[: ledger.count].max(initial=BEFORE_ALL if self.calendar else 0)
            self.clock[OPEN] = max(self.clock[OPEN], last + 1)
        return self.results()

    def resume(self) -> None:
        """Work out what is due, once the ledger and the series have been restored."""
        rows, due = self.ledger.rows, self.ledger.sources.due
        if not self._rules.by_count:
            source, enters = rows.source[: self.held], rows.enters[: self.held]
            to_come = enters > np.array([series.last for series in self.series], np.int64)[source]
            np.minimum.at(due, source[to_come], enters[to_come])
        for number, series in enumerate(self.series):
            if series.showing or (self._rules.by_count and series.last != BEFORE_ALL):
                due[number] = self._finals.next_window(series)

    def name_series(self) -> None:
        """Give each new source of the ledger its series."""
        new = len(self.ledger.keys) - len(self.series)
        for key in reversed(list(islice(reversed(self.ledger.keys), new))):
            source = Source(self._origin.topic, self._origin.partition, key)
            self.series.append(Series(source, source_id(self.job.name, self._place, key)))

    def _publish(self) -> Generator[Result, None, None]:
        sources, by_count = self.ledger.sources, self._rules.by_count
        while len(ready := np.flatnonzero(sources.due < (sources.arrived if by_count else self.clock[OPEN]))):
            self._deal()
            stop = int(self.clock[OPEN])
            if len(ready) > 1 and not by_count:
                stop = int(sources.due[ready].min()) + 1
                ready = ready[sources.due[ready] < stop]
            for number in self._by_key(ready):
                series, start = self.series[number], int(sources.due[number])
                until = int(sources.arrived[number]) if by_count else stop
                for result in self._finals.advance(series, start, until, self._since):
                    self._note_progress(number)
                    yield result
                self._note_progress(number)

    def _note_progress(self, number: int) -> None:
        self.ledger.sources.due[number] = self._finals.next_window(self.series[number])
        self.unsaved.add(number)

    def _preview(self) -> Generator[Result, None, None]:
        newest = int(self.clock[JUMP] if self.stream_time is None else self.clock[NEWEST])
        if not self.calendar or newest == BEFORE_ALL:
            return
        sources, stop = self.ledger.sources, self.calendar.unit(newest) + 1
        self._deal()
        for number in self._by_key(np.flatnonzero(np.maximum(sources.due, sources.changed_from) < stop)):
            series = self.series[number]
            draft = replace(series, queue=series.queue.copy(), miner=None)
            start, since = int(sources.due[number]), max(self._since, int(sources.changed_from[number]))
            while start < stop:
                yield from self._previews.advance(draft, start, stop, since)
                start = self._previews.next_window(draft)
            sources.changed_from[number] = stop

    def _by_key(self, numbers: Ints) -> list[int]:
        return sorted(numbers.tolist(), key=lambda number: self.series[number].id)

    def _deal(self) -> None:
        """Hand the new rows to their series. This waits for a due window, so a batch costs nothing by key."""
        self.name_series()
        first, self._dealt = self._dealt, self.ledger.count
        if len(self.series) == 1 and first < self._dealt:
            self.series[0].queue.incoming.append(np.arange(first, self._dealt))
        elif first < self._dealt:
            source = self.ledger.rows.source[first : self._dealt]
            order = source.argsort(kind="stable")
            numbers, starts = np.unique(source[order], return_index=True)
            order += first
            bounds = pairwise([*starts.tolist(), len(order)])
            for number, (start, stop) in zip(numbers.tolist(), bounds, strict=True):
                self.series[number].queue.incoming.append(order[start:stop])

    def _interrupt(self) -> None:
        """End an iteration that was left unfinished, whose row numbers may be about to change."""
        if self._running:
            self._running.close()

    def _admit(self, batch: Batch, stream_times: Ints | None = None) -> tuple[Admission, Outcome]:
        self._interrupt()
        return super()._admit(batch, stream_times)

    def _horizons(self) -> Ints:
        return np.minimum(super()._horizons(), self.ledger.sources.due)

    def _tidy(self) -> None:
        self._deal()
        moved = self.ledger.keep(self.live_rows())
        self._dealt = self.ledger.count
        for series in self.series:
            series.queue.renumber(moved)
        if not self.ledger.has_stale_names:
            return
        recoded = self.ledger.forget_names([each.previous.items for each in self.series if each.previous])
        if recoded is not None:
            for series in self.series:
                series.miner = None
                if series.previous:
                    series.previous = Listing(series.previous.starts, recoded[series.previous.items])
