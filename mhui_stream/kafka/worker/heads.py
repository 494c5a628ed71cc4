"""Reads where a job stands from its changelogs and its output, without recovering anything."""

import contextlib
import threading
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from confluent_kafka import Message

from mhui_stream.errors import ClusterError, DamagedStateError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.reader import Span, find_spans, read_spans
from mhui_stream.kafka.worker.checkpoint import Progress, progress_in, stored_key
from mhui_stream.kafka.worker.cluster import consumed_topics
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.state import HEAD

RECENT_RESULTS = 10_000
"""How many offsets back each partition of the output is searched for signs of the job."""


def stored_progress(job: Job, partitions: int | None = None) -> dict[Place, Progress]:
    """The last checkpoint of each topic's first `partitions`, or all. Unreadable ones are left out."""
    admin, found = connect(job), {}
    for topic, changelog in consumed_topics(job).items():
        for span in find_spans(admin, changelog)[:partitions]:
            with contextlib.suppress(DamagedStateError):
                if head := _last_head(job, span):
                    found[Place(topic, span.partition)] = progress_in(head)
    return found


class JobHistory:
    """What a partition with no checkpoint needs to know of the job's past. Any thread may use it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._lock = threading.Lock()

    def current_run(self) -> tuple[int, int | None]:
        """The `run` and `since` of the other partitions, which may have been reset."""
        with self._asking():
            return self._run

    def has_results_of(self, place: Place) -> bool:
        """Whether the output has recent results that the owner of `place` published."""
        job = self._job
        if job.window.scope == "global" and place.topic in job.input.topics:
            return False
        with self._asking():
            source = f"{job.name}/{'global' if job.window.scope == 'global' else place}/".encode()
            return any(key.startswith(source) for key in self._published_sources)

    def has_accepted(self) -> bool:
        with self._asking():
            return any(progress.accepted for progress in stored_progress(self._job).values())

    @cached_property
    def _run(self) -> tuple[int, int | None]:
        heads = stored_progress(self._job, partitions=1).values()
        return next(((head.run, head.since) for head in heads), (1, None))

    @cached_property
    def _published_sources(self) -> set[bytes]:
        spans = find_spans(connect(self._job), self._job.output.topic)
        recent = [span._replace(start=max(span.start, span.end - RECENT_RESULTS)) for span in spans]
        return {(record.key() or b"") + b"/" for record in _records(self._job, recent, batch=100)}

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except ClusterError as error:
                raise Interrupted(str(error)) from None


def _last_head(job: Job, span: Span) -> bytes | None:
    """Only a few small entries and aborted records follow it, so it is looked for from the end."""
    key, end, reach = stored_key(span.partition, HEAD), span.end, 16
    while end > span.start:
        start = max(span.start, end - reach)
        records = _records(job, [span._replace(start=start, end=end)], batch=reach)
        if heads := [record.value() for record in records if record.key() == key]:
            return heads[-1]
        end, reach = start, reach * 8
    return None


def _records(job: Job, spans: list[Span], batch: int) -> Iterator[Message]:
    return chain.from_iterable(read_spans(job, spans, batch=batch))
