"""The questions that the worker and `reset` put to the cluster. Each call blocks, but not for long."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from mhui_stream.job import Job
from mhui_stream.kafka.connection import Trouble, client_config, consumer_config
from mhui_stream.kafka.topics import changelog_topic, relay_topic
from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.kafka.worker.wire import Record

Answer = TypeVar("Answer")

TIMEOUT = 3.0
READ_TIMEOUT = 30.0
PROMPT: dict[str, Any] = {
    "socket.timeout.ms": 4000,
    "socket.connection.setup.timeout.ms": 4000,
    "api.version.request.timeout.ms": 4000,
    "topic.metadata.refresh.interval.ms": 2000,
    "metadata.max.age.ms": 900_000,
    "reconnect.backoff.max.ms": 1000,
}
"""For each librdkafka client of a worker. By default it would wait a minute for a broker that hangs."""
_FINAL = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._AUTO_OFFSET_RESET)


class TopicShape(NamedTuple):
    """A topic's partition count, and an identity that a new topic of the same name does not share."""

    id: str
    """Empty on a service that gives its topics none."""
    partitions: int


def same_topic(one_id: str, other_id: str) -> bool:
    """Whether two ids may be one topic's. State that was stored earlier has zeros where there is none."""
    return one_id == other_id or not one_id.strip("0") or not other_id.strip("0")


def consumed_topics(job: Job) -> dict[str, str]:
    """Each topic that workers consume, with its changelog."""
    topics = [*job.input.topics, *([relay_topic(job)] if job.window.scope == "global" else [])]
    return {topic: changelog_topic(job, topic) for topic in topics}


class Cluster:
    """Its methods raise KafkaException when there is no answer. Any thread may use it.

    Those that concern one partition keep asking for `patience` seconds; the others ask once.
    """

    def __init__(self, job: Job, patience: float = READ_TIMEOUT) -> None:
        self._job, self._patience = job, patience
        self.trouble = Trouble(job)
        self.admin = AdminClient(PROMPT | client_config(job, error_cb=self.trouble))

    def insist(self, question: Callable[..., Answer], *arguments: object) -> Answer:
        """Put a question until it is answered, or patience runs out."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return question(*arguments)
            except KafkaException as failure:
                error = failure.args[0]
                if error.code() in _FINAL or time.monotonic() > deadline:
                    raise
            with suppress(KafkaException):  # so that the next attempt goes to a broker that is alive
                self.partition_count(self._job.output.topic)
            time.sleep(0.1)

    def partition_count(self, topic: str) -> int:
        """0 if the topic is not listed. Any broker may answer, and the client learns which are alive."""
        return len(self.admin.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions)

    def shapes(self, topics: Iterable[str]) -> dict[str, TopicShape]:
        """Topics that do not exist are left out. One particular broker is asked, which may be dead."""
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
            topic_id = "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else ""
            shapes[name] = TopicShape(topic_id, len(topic.partitions))
        return shapes

    def start(self, place: Place) -> int:
        return self._offset(place, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end(self, place: Place, committed: bool = False) -> int:
        """With `committed`, the start of the first transaction that is still open, if there is one."""
        return self._offset(place, OffsetSpec.latest(), committed)  # type: ignore[no-untyped-call]

    def ends(self, places: Iterable[Place], committed: bool = False) -> dict[Place, int]:
        """As `end`, leaving out the partitions for which there is no answer."""
        ends = {}
        for place, answer in self._list_offsets(places, OffsetSpec.latest(), committed).items():  # type: ignore[no-untyped-call]
            with suppress(KafkaException):
                ends[place] = int(answer.result().offset)
        return ends

    def offset_at(self, place: Place, time: int) -> int:
        """Of the first record stamped at or after `time`, or else the end."""
        end = self.end(place, committed=True)
        offset = self._offset(place, OffsetSpec.for_timestamp(max(time, 0)))
        return end if offset < 0 else min(offset, end)

    def read(self, place: Place, start: int, stop: int, aborted_too: bool = False) -> list[Record]:
        """The records in a range of offsets, up to the first open transaction."""
        return self.insist(
            self._read, place, start, stop, "read_uncommitted" if aborted_too else "read_committed"
        )

    def delete_before(self, place: Place, offset: int) -> None:
        [answer] = self.admin.delete_records(
            [TopicPartition(*place, offset)], request_timeout=READ_TIMEOUT
        ).values()
        answer.result()

    def _read(self, place: Place, start: int, stop: int, level: str) -> list[Record]:
        config = consumer_config(self._job, isolation_level=level, enable_partition_eof=True)
        records: list[Record] = []
        with closing(Consumer(PROMPT | config | {"fetch.wait.max.ms": 10})) as consumer:
            consumer.assign([TopicPartition(*place, start)])
            heard_at, position = time.monotonic(), start
            while position < stop:
                message = consumer.poll(0.1)
                if message is None:
                    if time.monotonic() - heard_at > READ_TIMEOUT:
                        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
                elif (error := message.error()) is None:
                    records.append(_record(message))
                    heard_at, position = time.monotonic(), records[-1].offset + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    break
                elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # for a group that we never use
                    raise KafkaException(error)
        return [record for record in records if record.offset < stop]

    def _offset(self, place: Place, which: Any, committed: bool = False) -> int:
        return int(self.insist(lambda: self._list_offsets([place], which, committed)[place].result()).offset)

    def _list_offsets(self, places: Iterable[Place], which: Any, committed: bool) -> dict[Place, Any]:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        request = {TopicPartition(*place): which for place in places}
        answers = (
            self.admin.list_offsets(request, isolation_level=level, request_timeout=TIMEOUT)
            if request
            else {}
        )
        return {Place(asked.topic, asked.partition): answer for asked, answer in answers.items()}


def _record(message: Message) -> Record:
    try:
        headers: Any = message.headers()
    except (UnicodeDecodeError, SystemError):  # one has a name that is no text
        headers = None
    return Record(message.offset() or 0, message.timestamp()[1], message.key(), message.value(), headers)
