"""The series of a ledger's sources: which there are, which rows are theirs, and when one is forgotten."""

from collections import OrderedDict
from itertools import compress, pairwise

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.model import Source, source_id
from mhui_stream.windows.intake import Intake
from mhui_stream.windows.movement import Listing
from mhui_stream.windows.series import Series
from mhui_stream.windows.snapshot import Extract, SourceSnapshot

MOST_RESTING = 1_000
"""How many sources with an empty window are remembered: those that emptied last."""


class Roster:
    """A series for each source, by the ledger's numbers.

    A source is forgotten in the order of publishing, which the log alone settles. Its memory is freed some
    time later, and that shows in no result: a series that has been forgotten is just like a new one.
    """

    def __init__(self, intake: Intake, job_name: str, origin: Source, place: str) -> None:
        self._intake, self._ledger, self._kind = intake, intake.ledger, intake.kind
        self._job_name, self._origin, self._place = job_name, origin, place
        self._series: list[Series] = []
        self._resting: OrderedDict[Series, None] = OrderedDict()
        """In the order that they emptied."""
        self._unsaved: set[Series] = set()
        self._dropped: set[int] = set()
        self._dealt = 0

    @property
    def series(self) -> list[Series]:
        for number in range(len(self._series), len(self._ledger.keys)):
            key, serial = self._ledger.keys[number], int(self._ledger.sources.serial[number])
            source = Source(self._origin.topic, self._origin.partition, key)
            self._series.append(Series(source, source_id(self._job_name, self._place, key), serial))
            self._unsaved.add(self._series[-1])
        return self._series

    def in_key_order(self, numbers: Ints) -> list[tuple[int, Series]]:
        series = self.series
        return sorted(((number, series[number]) for number in numbers.tolist()), key=lambda each: each[1].id)

    def deal(self) -> None:
        """Hand the new rows to their series. This waits for a due window, so a batch costs nothing by key."""
        series, first, self._dealt = self.series, self._dealt, self._ledger.count
        if len(series) == 1 and first < self._dealt:
            series[0].queue.incoming.append(np.arange(first, self._dealt))
        elif first < self._dealt:
            source = self._ledger.rows.source[first : self._dealt]
            order = source.argsort(kind="stable")
            numbers, starts = np.unique(source[order], return_index=True)
            order += first
            bounds = pairwise([*starts.tolist(), len(order)])
            for number, (start, stop) in zip(numbers.tolist(), bounds, strict=True):
                series[number].queue.incoming.append(order[start:stop])

    def note_change(self, series: Series) -> None:
        self._unsaved.add(series)
        if series.emptied is not None:
            return
        self._resting.pop(series, None)
        if not series.showing and series.first is not None and self._kind.by_time:
            series.emptied = series.last
            self._rest(series)

    def tidy(self) -> None:
        """Free the rows, sources and names that are no longer needed."""
        ledger = self._ledger
        self.deal()
        moved = ledger.keep(self._intake.live_rows())
        self._dealt = ledger.count
        kept = ledger.drop_sources(np.array([each.first is None for each in self._series], np.bool_))
        for series in compress(self._series, (~kept).tolist()):
            self._unsaved.discard(series)
            if series.is_stored:
                self._dropped.add(series.serial)
        self._series = list(compress(self._series, kept.tolist()))
        for series in self._series:
            series.queue.renumber(moved)
        if ledger.has_stale_names:
            self._forget_names()

    def snapshot(self, *, whole: bool) -> dict[int, SourceSnapshot | None]:
        everyone, store = self.series, self._kind.store
        saved: dict[int, SourceSnapshot | None] = dict.fromkeys(self._dropped)
        for series in everyone if whole else self._unsaved:
            series.is_stored = True
            saved[series.serial] = SourceSnapshot(
                series.source.key,
                store(series.first),
                store(series.last),
                series.showing,
                store(series.emptied),
                tuple(series.gaps),
                series.previous and Extract.of(self._ledger.vocabulary, series.previous._asdict()),
            )
        self._unsaved, self._dropped = set(), set()
        return saved

    def restore(self, sources: dict[int, SourceSnapshot | None]) -> None:
        """Once the ledger has its sources back."""
        load = self._kind.load
        for series in self.series:
            saved = sources[series.serial]
            assert saved
            series.first = None if saved.first is None else load(saved.first)
            series.emptied = None if saved.emptied is None else load(saved.emptied)
            series.last, series.showing, series.gaps = load(saved.last), saved.showing, list(saved.gaps)
            series.is_stored = True
            if previous := saved.previous:
                series.previous = Listing(
                    previous.columns["starts"], previous.codes_in(self._ledger.vocabulary)
                )
        resting = [(each.emptied, each.id, each) for each in self._series if each.emptied is not None]
        self._unsaved.clear()
        for _, _, series in sorted(resting):
            self._rest(series)

    def _rest(self, series: Series) -> None:
        self._resting[series] = None
        if len(self._resting) > MOST_RESTING:
            oldest, _ = self._resting.popitem(last=False)
            oldest.first = oldest.emptied = oldest.previous = None
            self._unsaved.add(oldest)

    def _forget_names(self) -> None:
        recoded = self._ledger.forget_names([each.previous.items for each in self._series if each.previous])
        if recoded is not None:
            for series in self._series:
                series.miner = None
                if series.previous:
                    series.previous = Listing(series.previous.starts, recoded[series.previous.items])
