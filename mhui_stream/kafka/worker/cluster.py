"""The questions that the worker and `reset` put to the cluster. Each call blocks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]

from mhui_stream.job import Job
from mhui_stream.kafka.connection import Trouble, client_config
from mhui_stream.kafka.topics import changelog_topic, relay_topic
from mhui_stream.kafka.worker.fetch import Place

TIMEOUT = 10.0


class Shape(NamedTuple):
    """A topic's identity, which a new topic of the same name does not share, and its partition count."""

    id: str
    partitions: int


def consumed_topics(job: Job) -> dict[str, str]:
    """Each topic that workers consume, with its changelog."""
    topics = [*job.input.topics, *([relay_topic(job)] if job.window.scope == "global" else [])]
    return {topic: changelog_topic(job, topic) for topic in topics}


class Cluster:
    """Its methods raise KafkaException when there is no answer."""

    def __init__(self, job: Job) -> None:
        self.trouble = Trouble(job)
        self.admin = AdminClient(client_config(job, error_cb=self.trouble, reconnect_backoff_max_ms=1000))

    def shapes(self, topics: Iterable[str]) -> dict[str, Shape]:
        """Topics that do not exist are left out."""
        shapes = {}
        answers = self.admin.describe_topics(TopicCollection(list(topics)), request_timeout=TIMEOUT)
        for name, answer in answers.items():
            try:
                topic = answer.result()
            except KafkaException as failure:
                if failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    continue
                raise
            halves = topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits()
            shapes[name] = Shape("".join(f"{half % 2**64:016x}" for half in halves), len(topic.partitions))
        return shapes

    def start(self, place: Place) -> int:
        return self._offset(place, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end(self, place: Place, committed: bool = False) -> int:
        """With `committed`, the start of the first transaction that is still open, if there is one."""
        return self._offset(place, OffsetSpec.latest(), committed)  # type: ignore[no-untyped-call]

    def offset_at(self, place: Place, time: int) -> int:
        """Of the first record stamped at or after `time`, or else the end."""
        end = self.end(place, committed=True)
        offset = self._offset(place, OffsetSpec.for_timestamp(max(time, 0)))
        return end if offset < 0 else min(offset, end)

    def largest_record(self, topic: str) -> int:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        config = self.admin.describe_configs([resource], request_timeout=TIMEOUT)[resource].result()
        return int(config["max.message.bytes"].value)

    def _offset(self, place: Place, which: Any, committed: bool = False) -> int:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        request = {TopicPartition(*place): which}
        [answer] = self.admin.list_offsets(request, isolation_level=level, request_timeout=TIMEOUT).values()
        return int(answer.result().offset)
