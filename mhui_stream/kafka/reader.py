"""Reading topics from outside the job: committed records only, with no group and no offsets stored."""

import logging
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, cast

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from mhui_stream.errors import ClusterError, InputError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import (
    REQUEST_TIMEOUT,
    Trouble,
    cluster_error,
    connect,
    consumer_config,
    explained,
)
from mhui_stream.kafka.topics import require_topic
from mhui_stream.model import Result
from mhui_stream.results.message import ResultJoiner

BATCH = 10_000
GROWTH_CHECK = 10.0
"""Seconds between a follower's looks for partitions that have been added."""

log = logging.getLogger(__name__)


class Span(NamedTuple):
    """A half-open range of one partition's offsets."""

    topic: str
    partition: int
    start: int
    end: int


def find_spans(admin: AdminClient, topic: str) -> list[Span]:
    """What each partition of a topic holds now, up to its first transaction that is still open."""
    count = require_topic(admin, topic)

    def offsets(which: OffsetSpec) -> list[int]:
        found = admin.list_offsets(
            {TopicPartition(topic, partition): which for partition in range(count)},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=REQUEST_TIMEOUT,
        )
        return [found[TopicPartition(topic, partition)].result().offset for partition in range(count)]

    with explained(f"find the ends of topic {topic}"):
        starts, ends = offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest())  # type: ignore[no-untyped-call]
    return [Span(topic, partition, starts[partition], ends[partition]) for partition in range(count)]


def read_spans(
    job: Job,
    spans: Sequence[Span],
    follow: bool = False,
    batch: int = BATCH,
    tuning: Mapping[str, int] | None = None,
) -> Generator[list[Message], None, None]:
    """The records of some spans of one topic, in lists that may be empty.
    With `follow` it goes on past the ends, in all the topic's partitions.

    The first list is always empty, and comes at once: taking it sets the fetching going.
    """
    ends = {span.partition: span.end for span in spans if follow or span.start < span.end}
    if not ends:
        return
    topic, trouble = spans[0].topic, Trouble(job)
    # The last offsets may be transaction markers or aborted records, so only the broker can tell the end.
    config = {**(tuning or {}), **consumer_config(job, error_cb=trouble, enable_partition_eof=not follow)}
    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(*span[:3]) for span in spans if span.partition in ends])
        yield []
        left = sum(span.end - span.start for span in spans)
        heard = looked = time.monotonic()
        warned = False
        while ends:
            if follow and time.monotonic() - looked > GROWTH_CHECK:
                _follow_new_partitions(consumer, topic, ends)
                looked = time.monotonic()
            # Asking for more than is left would only wait out the timeout.
            records = consumer.consume(batch if left <= 0 else min(batch, left), 0.02)
            left -= len(records)
            if records:
                heard, warned = time.monotonic(), False
                trouble.clear()
            elif trouble.refused or (not follow and time.monotonic() - heard > REQUEST_TIMEOUT):
                raise trouble.error()
            elif follow and trouble.all_down and not warned:
                log.warning("Kafka is away; waiting for it.")
                warned = True
            if any(map(Message.error, records)) or (not follow and _may_end(records, ends)):
                records = list(_sift(records, topic, ends, follow))
            yield records
            heard = time.monotonic() if records else heard  # the caller's time is not the broker's silence


def _follow_new_partitions(consumer: Consumer, topic: str, ends: dict[int, int]) -> None:
    with suppress(KafkaException):  # the cluster is away, and the next look will do
        for partition in (
            consumer.list_topics(topic, timeout=0.5).topics[topic].partitions.keys() - ends.keys()
        ):
            consumer.incremental_assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
            ends[partition] = 0


def _may_end(records: list[Message], ends: dict[int, int]) -> bool:
    """A quick test that spares most batches a look at each record."""
    if not records or len(ends) > 1 or set(map(Message.partition, records)) != ends.keys():
        return bool(records)
    return cast(int, records[-1].offset()) + 1 >= min(ends.values())


def _sift(records: list[Message], topic: str, ends: dict[int, int], follow: bool) -> Iterator[Message]:
    """Drop events and records past the end, and take the partitions that are done out of `ends`."""
    for record in records:
        partition, offset, error = cast(int, record.partition()), cast(int, record.offset()), record.error()
        if error is None:
            if follow or offset < ends.get(partition, 0):
                yield record
            if not follow and offset + 1 >= ends.get(partition, 0):
                ends.pop(partition, None)
        elif error.code() == KafkaError._PARTITION_EOF:
            ends.pop(partition, None)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise ClusterError(
                f"records of {topic}, partition {partition}, were deleted before they were read"
            )
        elif (
            error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED
        ):  # librdkafka asks for a group we never use
            raise cluster_error(f"read topic {topic}", error)


def read_results(
    job: Job,
    from_start: bool = False,
    until_end: bool = False,
    stop: threading.Event | None = None,
    recent: int = 0,
    every_job: bool = False,
) -> Iterator[Result]:
    """The job's published results: whole, each once, and none that a final has superseded.

    Unless `from_start`, it begins `recent` offsets before the end of each partition.
    Jobs may share an output topic; `every_job` gives the others' results too.
    """
    spans = find_spans(connect(job), job.output.topic)
    if not from_start:
        spans = [span._replace(start=max(span.start, span.end - recent)) for span in spans]
    yield from results_in(job, spans, not until_end, stop, every_job)


def results_in(
    job: Job,
    spans: Sequence[Span],
    follow: bool = False,
    stop: threading.Event | None = None,
    every_job: bool = False,
) -> Iterator[Result]:
    topic, joiner, prefix = job.output.topic, ResultJoiner(), f"{job.name}/".encode()
    for records in read_spans(job, spans, follow):
        if stop is not None and stop.is_set():
            return
        for record in records:
            value = record.value()
            if value is None or not (every_job or (record.key() or b"").startswith(prefix)):
                continue
            try:
                result = joiner.add(value, record.partition() or 0)
            except InputError as error:
                log.warning(
                    "Skipped %s/%s at offset %s: %s", topic, record.partition(), record.offset(), error
                )
                continue
            if result is not None:
                yield result
