"""Reads where a job stands from its changelogs, without recovering them."""

import contextlib
from itertools import chain

from mhui_stream.errors import DamagedStateError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.reader import Span, find_spans, read_spans
from mhui_stream.kafka.worker.checkpoint import Progress, progress_in, stored_key
from mhui_stream.kafka.worker.cluster import consumed_topics
from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.state import HEAD


def stored_progress(job: Job, partitions: int | None = None) -> dict[Place, Progress]:
    """The last checkpoint of each topic's first `partitions`, or all. Unreadable ones are left out."""
    admin, found = connect(job), {}
    for topic, changelog in consumed_topics(job).items():
        for span in find_spans(admin, changelog)[:partitions]:
            with contextlib.suppress(DamagedStateError):
                if head := _last_head(job, span):
                    found[Place(topic, span.partition)] = progress_in(head)
    return found


def _last_head(job: Job, span: Span) -> bytes | None:
    """Only markers and aborted records follow it, so it is looked for from the end."""
    key, end, reach = stored_key(span.partition, HEAD), span.end, 16
    while end > span.start:
        start = max(span.start, end - reach)
        records = chain.from_iterable(read_spans(job, [span._replace(start=start, end=end)]))
        if heads := [record.value() for record in records if record.key() == key]:
            return heads[-1]
        end, reach = start, reach * 8
    return None
