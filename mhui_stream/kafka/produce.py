"""Writing to the input topic, with every delivery checked."""

from collections.abc import Callable, Iterable, Sequence

from confluent_kafka import KafkaError, Message, Producer

from mhui_stream.errors import MhuiError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import Trouble, cluster_error, connect, explained, producer_config
from mhui_stream.kafka.topics import require_topic

Record = tuple[bytes | None, bytes]

_PREFERRED = {"compression.type": "lz4", "linger.ms": 20, "message.timeout.ms": 60_000}


def produce(
    job: Job,
    batches: Iterable[Sequence[Record]],
    advance: Callable[[int], None] = lambda sent: None,
    topic: str | None = None,
) -> int:
    """Send keys and values in order, by default to the first input topic. Returns how many were stored.

    Records take the present time: with their event's, retention could delete them at once.
    """
    topic = topic or job.input.topics[0]
    require_topic(connect(job), topic)
    failures: list[KafkaError] = []
    trouble = Trouble(job)

    def note_failure(error: KafkaError, _: Message) -> None:
        failures.append(error)

    config = _PREFERRED | producer_config(job, error_cb=trouble)
    producer = Producer(config | {"on_delivery": note_failure, "delivery.report.only.error": True})
    queued = 0
    try:
        with explained(f"write to topic {topic}"):
            for batch in batches:
                for key, value in batch:
                    while not failures:
                        try:
                            producer.produce(topic, value, key)
                            queued += 1
                            break
                        except BufferError:
                            producer.poll(0.02)
                producer.poll(0)
                if failures:
                    break
                advance(len(batch))
            _flush(producer)
            if failures and failures[0].code() == KafkaError._MSG_TIMED_OUT:
                raise trouble.error()
            if failures:
                raise cluster_error(f"write to topic {topic}", failures[0])
    except MhuiError as error:
        _flush(producer)
        if stored := queued - len(failures):
            error.args = (f"{error}\n{stored:,} records were stored in {topic} all the same.",)
        raise
    return queued


def _flush(producer: Producer) -> None:
    while producer.flush(0.1):  # in steps, so that Ctrl-C is heard
        pass
