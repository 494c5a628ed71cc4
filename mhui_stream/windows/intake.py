"""The admitting half of the engine: a ledger, its clock, and the rules for what gets in."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import Batch, Reject
from mhui_stream.job import Job
from mhui_stream.job.values import DAY
from mhui_stream.windows.admission import (
    NEWEST,
    OPEN,
    REPEAT,
    STREAM_TIME,
    TOO_LATE,
    Arrivals,
    Outcome,
    Rules,
    admit,
)
from mhui_stream.windows.calendar import calendar_for
from mhui_stream.windows.ledger import Ledger
from mhui_stream.windows.rows import AFTER_ALL, BEFORE_ALL, live_rows


class Admission(NamedTuple):
    """What became of a batch: every transaction is accepted, a dropped repeat or a reject."""

    accepted: int
    repeats: int
    rejects: list[Reject]


class Intake:
    """Admits transactions, and clears them out once no window needs them."""

    def __init__(self, job: Job, weights: Mapping[str, int] | None = None, *, keep_lines: bool) -> None:
        window = job.window
        self.job = job
        self.ledger = Ledger(job, weights)
        self.calendar = calendar_for(window.step, window.timezone) if window.by_time else None
        self.clock = np.full(NEWEST + 1, BEFORE_ALL)
        self._grace = window.grace_ms
        self._rules = Rules(
            span=self.ledger.span,
            by_count=window.kind == "count",
            longest_step=window.length + DAY if window.by_time else 0,
            match_ids=job.input.same_id != "keep",
            replace=job.input.same_id == "replace",
            keep_lines=keep_lines,
        )

    @property
    def stream_time(self) -> int | None:
        """The event time that has been reached, in a time window that has one."""
        time = int(self.clock[STREAM_TIME])
        return None if time == BEFORE_ALL else time

    @property
    def held(self) -> int:
        """How many transactions are in memory."""
        return self.ledger.count

    def live_rows(self, start: int = 0, most: int = AFTER_ALL) -> Ints:
        """The first `most` rows from `start` on that are still needed."""
        ledger = self.ledger
        return live_rows(ledger.rows, start, ledger.count, most, self._horizons(), ledger.span)

    def first_open(self, stream_times: Ints) -> Ints:
        """The first unit that each stream time has not closed."""
        assert self.calendar
        known = stream_times != BEFORE_ALL
        return np.where(known, self.calendar.units(stream_times * known - self._grace), BEFORE_ALL)

    def _admit(self, batch: Batch, stream_times: Ints | None = None) -> tuple[Admission, Outcome]:
        """Admit by our own clock, or by the `stream_times` that the records met in their partition."""
        if self.ledger.is_untidy:
            self._tidy()
        ledger, size = self.ledger, len(batch)
        with_ids = self._rules.match_ids and bool(batch.ids.any())
        rules = self._rules if stream_times is None else self._rules._replace(longest_step=0)
        if self.calendar:
            units = self.calendar.units(batch.times)
            opens = self.first_open(batch.times if stream_times is None else stream_times)
        else:
            units = opens = np.zeros(size, np.int64)
        codes = ledger.vocabulary.codes(batch.names)
        arrivals = Arrivals(
            starts=batch.starts,
            items=batch.items,
            amounts=batch.amounts,
            times=batch.times,
            stated=batch.stated,
            ids=batch.ids,
            sources=self._sources(batch),
            units=units,
            opens=opens,
            codes=codes,
            name_digests=ledger.vocabulary.digests if with_ids else batch.ids,  # unread without ids
            line_of_code=ledger.vocabulary.scratch,
        )
        outcome = Outcome(np.empty(size, np.uint8), np.empty(size, np.int64))
        ledger.reserve(size, len(batch.items), with_ids=with_ids)
        ledger.commit(
            admit(
                arrivals, rules, self.clock, ledger.rows, ledger.count, ledger.slots, ledger.sources, outcome
            )
        )
        if not outcome.verdicts.any():
            return Admission(size, 0, []), outcome
        repeats = int(np.count_nonzero(outcome.verdicts == REPEAT))
        rejects = [
            _too_late(row, int(batch.times[row]), int(outcome.stream_times[row]))
            for row in np.flatnonzero(outcome.verdicts == TOO_LATE).tolist()
        ]
        return Admission(size - repeats - len(rejects), repeats, rejects), outcome

    def _sources(self, batch: Batch) -> Codes:
        if self.job.window.scope != "key":
            return self.ledger.source_numbers([None]).repeat(len(batch))
        used, keys = np.unique(batch.keys, return_inverse=True)
        return self.ledger.source_numbers([batch.key_names[key] for key in used.tolist()])[keys]

    def _horizons(self) -> Ints:
        """For each source, the first window whose rows are still needed."""
        sources = self.ledger.sources
        return sources.arrived - 1 if self._rules.by_count else np.full(len(sources.due), self.clock[OPEN])

    def _tidy(self) -> None:
        self.ledger.keep(self.live_rows())
        if self.ledger.has_stale_names:
            self.ledger.forget_names([])


def _too_late(row: int, time: int, stream_time: int) -> Reject:
    return Reject(
        row,
        "TooLate",
        f"its time is {_spell(time)}, but the stream has reached {_spell(stream_time)} and every window that "
        "covers it is final; a longer window.grace waits for such records",
    )


def _spell(time: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time):%Y-%m-%dT%H:%M:%SZ}"
