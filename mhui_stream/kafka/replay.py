"""Runs jobs over the input topics as they stand, storing and publishing nothing."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import Batch, Reject
from mhui_stream.job import Job
from mhui_stream.kafka.connection import Denied, connect
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.history import Chunk, History
from mhui_stream.kafka.reader import Span, find_spans
from mhui_stream.kafka.topics import receipts_topic, require_scope
from mhui_stream.model import Result, Source
from mhui_stream.reading.catalog import Catalog
from mhui_stream.windows import Admission, Engine, GlobalEngine, Relay

LONGEST_DISORDER = 10_000
"""A count window's replay ends after this many transactions in a row that are past its period."""

log = logging.getLogger(__name__)


class Period(NamedTuple):
    """Inclusive bounds on the windows' ends. A count window ends at its last transaction's time."""

    since: int = -(2**63)
    until: int = 2**63 - 1


@dataclass
class Tally:
    """What became of the records that one job read."""

    accepted: int = 0
    repeats: int = 0
    tombstones: int = 0
    unfilled: int = 0
    rejects: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    """The place and message of each cause's first reject."""

    def reject(self, chunk: Chunk, rejects: Iterable[Reject], rows: Ints | None = None) -> None:
        """`rows` says where the rejects' transactions are among the chunk's records."""
        for row, cause, message in rejects:
            self.rejects[cause] += 1
            if cause not in self.examples:
                offset = chunk.records[row if rows is None else rows[row]].offset()
                self.examples[cause] = (
                    f"{chunk.span.topic}/{chunk.span.partition}, offset {offset}: {message}"
                )


class Replay:
    """One pass over the input for several jobs that read it alike."""

    def __init__(
        self, jobs: Sequence[Job], catalog: Catalog, period: Period | None = None, details: bool = True
    ) -> None:
        job, admin = jobs[0], connect(jobs[0])
        self._jobs, self._catalog, self._period, self._details = jobs, catalog, period or Period(), details
        self.spans = [span for topic in job.input.topics for span in find_spans(admin, topic)]
        """What will be read. A start above 0 means that older records have been deleted."""
        require_scope(job, Counter(span.topic for span in self.spans))
        try:
            receipts = Receipts(job, admin)
        except Denied:  # trying a job on history should need no more than the right to read that
            log.warning(
                "May not read %s: a dead letter that was sent again may count twice.", receipts_topic(job)
            )
            receipts = None
        self._history = History(job, catalog, receipts)
        self.tallies = [Tally() for _ in jobs]

    def start_from(self, offsets: Mapping[tuple[str, int], int]) -> set[Source]:
        """Skip what is before these offsets. Returns the partitions whose records begin only later."""
        wanted = [offsets.get(span[:2], 0) for span in self.spans]
        pairs = list(zip(self.spans, wanted, strict=True))
        self.spans = [span._replace(start=max(span.start, start)) for span, start in pairs]
        return {_source(span) for span, start in pairs if span.start > start}

    def results(
        self,
        observe: Callable[[Batch, Source], None] = lambda batch, source: None,
        advance: Callable[[int], None] = lambda offsets: None,
    ) -> Iterator[tuple[int, Result]]:
        """Each result with the index of its job: a partition's finals in order, then its open windows."""
        groups = [self.spans] if self._jobs[0].window.scope == "global" else [[span] for span in self.spans]
        with closing(self._history.read(groups)) as history:
            for spans, chunks in zip(groups, history, strict=True):
                runs = [
                    _Run(job, spans, self._catalog, self._details, self._period, tally)
                    for job, tally in zip(self._jobs, self.tallies, strict=True)
                ]
                for chunk in chunks:
                    if len(chunk.decoded.batch):
                        observe(chunk.decoded.batch, _source(chunk.span))
                    for index, run in enumerate(runs):
                        if not run.done:
                            yield from zip(repeat(index), run.take(chunk))
                    advance(len(chunk.records))
                    if all(run.done for run in runs):
                        break
                for index, run in enumerate(runs):
                    yield from zip(repeat(index), run.finish())


class _Run:
    """One job's engine over one partition, or in the global scope over them all."""

    def __init__(
        self,
        job: Job,
        spans: Sequence[Span],
        catalog: Catalog,
        details: bool,
        period: Period,
        tally: Tally,
    ) -> None:
        self._job, self._period, self._tally = job, period, tally
        sources = list(map(_source, spans))
        self._engine: Engine
        self._relays: dict[Source, Relay] = {}
        if job.window.scope == "global":
            self._engine = GlobalEngine(job, sources, facts=catalog, details=details, since=period.since)
            self._relays = {source: Relay(job, source) for source in sources}
        else:
            self._engine = Engine(job, sources[0], facts=catalog, details=details, since=period.since)
        self._past_period = 0
        self.done = False
        """Whether every window of the period has been seen."""

    def take(self, chunk: Chunk) -> Iterator[Result]:
        batch, window = chunk.decoded.batch, self._job.window
        self._tally.tombstones += chunk.decoded.tombstones
        self._tally.reject(chunk, chunk.decoded.rejects)
        if window.kind == "count" and self._period != Period():
            yield from self._take_counted(chunk)
            return
        self._feed(chunk, batch, chunk.decoded.rows)
        yield from self._within_period(self._engine.results())
        time = self._engine.stream_time
        self.done |= time is not None and time - window.grace_ms >= self._period.until

    def finish(self) -> Iterator[Result]:
        self._tally.unfilled += self._engine.unfilled
        if self._job.window.size is None:
            yield from self._engine.finish()
        elif not self.done and self._job.output.preview_ms is not None:
            # Previews come source by source, so one past the period does not end them.
            yield from (
                result for result in self._engine.previews() if result.window.end <= self._period.until
            )

    def _within_period(self, finals: Iterator[Result]) -> Iterator[Result]:
        for result in finals:
            if result.window.end > self._period.until:
                self.done = True
                return
            yield result

    def _take_counted(self, chunk: Chunk) -> Iterator[Result]:
        """Feed the stretches before, in and after the period apart, to know which closed each window."""
        batch = chunk.decoded.batch
        side = (batch.times > self._period.until).astype(np.int8) - (batch.times < self._period.since)
        edges = [0, *(np.flatnonzero(np.diff(side)) + 1).tolist(), len(batch)]
        for start, stop in pairwise(edges if len(batch) else []):
            self._past_period = self._past_period + stop - start if side[start] > 0 else 0
            if self._past_period >= LONGEST_DISORDER:
                self.done = True
                return
            self._feed(chunk, batch.take(np.arange(start, stop)), chunk.decoded.rows[start:stop])
            yield from (result for result in self._engine.results() if side[start] == 0)

    def _feed(self, chunk: Chunk, batch: Batch, rows: Ints) -> None:
        if not isinstance(self._engine, GlobalEngine):
            if len(batch):
                self._count(chunk, self._engine.feed(batch), rows)
            return
        relay = self._relays[_source(chunk.span)]
        if not chunk.records:
            self._engine.merge(relay.ended())
        elif len(batch):
            admission, relayed = relay.feed(batch, rows)
            self._count(chunk, admission._replace(accepted=0), rows)
            self._count(chunk, self._engine.merge(relayed), relayed.offsets)

    def _count(self, chunk: Chunk, admission: Admission, rows: Ints) -> None:
        self._tally.accepted += admission.accepted
        self._tally.repeats += admission.repeats
        self._tally.reject(chunk, admission.rejects, rows)


def _source(span: Span) -> Source:
    return Source(span.topic, span.partition)
