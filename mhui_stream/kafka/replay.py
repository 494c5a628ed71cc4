"""Runs jobs over the input topics as they stand, storing and publishing nothing."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.batch import Batch, Reject
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import Denied, connect
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.history import InputHistory, Portion
from mhui_stream.kafka.reader import Span, find_spans
from mhui_stream.kafka.topics import receipts_topic, require_scope
from mhui_stream.mining.interface import Contents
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
    filtered: int = 0
    unfilled: int = 0
    key_warning: str | None = None
    rejects: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    """The place and message of each cause's first reject."""

    def reject(self, span: Span, offset: int, reject: Reject) -> None:
        self.rejects[reject.cause] += 1
        self.examples.setdefault(
            reject.cause, f"{span.topic}/{span.partition}, offset {offset}: {reject.message}"
        )


class Replay:
    """One pass over the input for several jobs that read it alike."""

    def __init__(
        self,
        jobs: Sequence[Job],
        catalog: Catalog,
        period: Period | None = None,
        details: bool = True,
        *,
        strict: bool = True,
    ) -> None:
        """Unless `strict`, it reads input with two readings as a worker does."""
        job, admin = jobs[0], connect(jobs[0])
        self._jobs, self._catalog, self._period, self._details = jobs, catalog, period or Period(), details
        self.spans = [span for topic in job.input.topics for span in find_spans(admin, topic)]
        """What will be read. A start above 0 means that older records have been deleted."""
        self._partitions = Counter(span.topic for span in self.spans)
        require_scope(job, self._partitions)
        try:
            receipts = Receipts(job, admin)
        except Denied:  # trying a job on history should need no more than the right to read that
            log.warning(
                "May not read %s: a dead letter that was sent again may count twice.", receipts_topic(job)
            )
            receipts = None
        self._history = InputHistory(job, catalog, receipts, strict)
        self.tallies = [Tally() for _ in jobs]
        self._runs: list[_JobReplay] = []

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
            for spans, portions in zip(groups, history, strict=True):
                partitions = {_source(span): self._partitions[span.topic] for span in spans}
                runs = self._runs = [
                    _JobReplay(job, partitions, self._catalog, self._details, self._period, tally)
                    for job, tally in zip(self._jobs, self.tallies, strict=True)
                ]
                for portion in portions:
                    if len(portion.decoded.batch):
                        observe(portion.decoded.batch, _source(portion.span))
                    for index, run in enumerate(runs):
                        if not run.done:
                            yield from zip(repeat(index), run.take(portion))
                    advance(len(portion.records))
                    if all(run.done for run in runs):
                        break
                for index, run in enumerate(runs):
                    yield from zip(repeat(index), run.finish())
        if warning := self.tallies[0].key_warning:
            log.warning(warning)
        if mistake := self._history.decoder.unseen_path():
            raise InputError(mistake)

    def contents(self, index: int, result: Result) -> Contents:
        """The transactions of the result that `results` gave last."""
        return self._runs[index].engine.contents(result)


class _JobReplay:
    """One job's engine over one partition, or in the global scope over them all."""

    def __init__(
        self,
        job: Job,
        partitions: Mapping[Source, int],
        catalog: Catalog,
        details: bool,
        period: Period,
        tally: Tally,
    ) -> None:
        """`partitions` has those to be read, each with the number that its topic has."""
        self._job, self._period, self._tally = job, period, tally
        sources = list(partitions)
        self.engine: Engine
        self._relays: dict[Source, Relay] = {}
        if job.window.scope == "global":
            self.engine = GlobalEngine(job, sources, facts=catalog, details=details, since=period.since)
            self._relays = {
                source: Relay(job, source, partitions=count) for source, count in partitions.items()
            }
        else:
            self.engine = Engine(
                job,
                sources[0],
                facts=catalog,
                details=details,
                since=period.since,
                partitions=partitions[sources[0]],
            )
        self._past_period = 0
        self.done = False
        """Whether every window of the period has been seen."""

    def take(self, portion: Portion) -> Iterator[Result]:
        batch, window = portion.decoded.batch, self._job.window
        self._tally.tombstones += portion.decoded.tombstones
        self._tally.filtered += portion.decoded.filtered
        for reject in portion.decoded.rejects:
            self._tally.reject(portion.span, portion.offset(reject.row), reject)
        if window.kind == "count" and self._period != Period():
            yield from self._take_counted(portion)
            return
        self._feed(portion, batch, portion.offsets())
        yield from self._within_period(self.engine.results())
        time = self.engine.stream_time
        self.done |= time is not None and time - window.grace_ms >= self._period.until

    def finish(self) -> Iterator[Result]:
        self._tally.unfilled += self.engine.unfilled
        self._tally.key_warning = self._tally.key_warning or self.engine.key_warning
        if self._job.window.size is None:
            yield from self.engine.finish()
        elif not self.done and self._job.output.preview_ms is not None:
            # Previews come source by source, so one past the period does not end them.
            yield from (
                result for result in self.engine.previews() if result.window.end <= self._period.until
            )

    def _within_period(self, finals: Iterator[Result]) -> Iterator[Result]:
        for result in finals:
            if result.window.end > self._period.until:
                self.done = True
                return
            yield result

    def _take_counted(self, portion: Portion) -> Iterator[Result]:
        """Feed the stretches before, in and after the period apart, to know which closed each window."""
        batch, offsets = portion.decoded.batch, portion.offsets()
        side = (batch.times > self._period.until).astype(np.int8) - (batch.times < self._period.since)
        edges = [0, *(np.flatnonzero(np.diff(side)) + 1).tolist(), len(batch)]
        for start, stop in pairwise(edges if len(batch) else []):
            self._past_period = self._past_period + stop - start if side[start] > 0 else 0
            if self._past_period >= LONGEST_DISORDER:
                self.done = True
                return
            self._feed(portion, batch.take(np.arange(start, stop)), offsets[start:stop])
            yield from (result for result in self.engine.results() if side[start] == 0)

    def _feed(self, portion: Portion, batch: Batch, offsets: Ints) -> None:
        if not isinstance(self.engine, GlobalEngine):
            if len(batch):
                self._count(portion.span, self.engine.feed(batch, offsets), offsets)
            return
        relay = self._relays[_source(portion.span)]
        if not portion.records:
            self.engine.merge(relay.ended())
        elif len(batch):
            admission, relayed = relay.feed(batch, offsets)
            self._count(portion.span, admission._replace(accepted=0), offsets)
            self._count(portion.span, self.engine.merge(relayed), relayed.offsets)

    def _count(self, span: Span, admission: Admission, offsets: Ints) -> None:
        self._tally.accepted += admission.accepted
        self._tally.repeats += admission.repeats
        for reject in admission.rejects:
            self._tally.reject(span, int(offsets[reject.row]), reject)


def _source(span: Span) -> Source:
    return Source(span.topic, span.partition)
