"""Checkpoints: all that a stretch of one partition's input caused, committed in one Kafka transaction."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from mhui_stream.errors import ClusterError, DamagedStateError, JobError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import cluster_error, producer_config
from mhui_stream.kafka.topics import changelog_topic, transactional_id
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.state import read_progress

Change = tuple[bytes, bytes | None]

_MARKER = b"owner"
_ANY_PARTITION = -1
_LONG_WAIT = 15.0
_HOPELESS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.POLICY_VIOLATION,
)
"""Refusals that only a person can cure."""

log = logging.getLogger(__name__)
_UNHEARD = logging.Logger("librdkafka", logging.CRITICAL + 1)


class Progress(msgspec.Struct):
    """What the worker keeps in a partition's head record. The counts are since the run began."""

    topic_id: str
    start: int
    """The input offset at which the run began."""
    offset: int
    """Of the next input record."""
    run: int = 1
    since: int | None = None
    """Time windows that end before this are not published."""
    consumed: int = 0
    accepted: int = 0
    repeats: int = 0
    tombstones: int = 0
    dead_letters: int = 0


class Output(NamedTuple):
    """A result's part, a dead letter or relayed transactions."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] | None = None


@dataclass
class Checkpoint:
    """What has happened since the last commit."""

    outputs: list[Output] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """Of the state, the head last."""
    size: int = 0
    """Bytes consumed and to be published."""
    accepted: int = 0
    repeats: int = 0
    tombstones: int = 0
    causes: list[str] = field(default_factory=list)
    """One for each dead letter."""
    results: Counter[str] = field(default_factory=Counter)
    mining_seconds: float = 0.0

    def publish(self, output: Output) -> None:
        self.outputs.append(output)
        self.size += len(output.value or b"")


def progress_in(head: bytes) -> Progress:
    try:
        return msgspec.convert(read_progress(head), Progress)
    except msgspec.ValidationError as error:
        raise DamagedStateError(f"the head record has no place in the input: {error}") from None


def stalled(place: Place, seconds: float, reason: object) -> ClusterError:
    return ClusterError(
        f"no checkpoint of {place} could be committed for {seconds:.0f} s: {reason}. Nothing is lost: "
        "check the brokers and their replicas, and start the worker again."
    )


def stored_key(partition: int, key: bytes) -> bytes:
    """A state record's key in the changelog."""
    return b"%d/%s" % (partition, key)


def state_records(partition: int, stored: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """The state among a table's records, under its own keys."""
    prefix = stored_key(partition, b"")
    return {key.removeprefix(prefix): value for key, value in stored.items() if key != prefix + _MARKER}


class Writer:
    """The one producer that may commit for an input partition.

    It waits `patience` seconds for each step. After each commit, `apply` is given the changelog records of
    the one before it, and the offset of their last.
    """

    def __init__(
        self,
        job: Job,
        place: Place,
        patience: float,
        apply: Callable[[list[Change], int], None] = lambda changes, offset: None,
    ) -> None:
        self.cancelled = False
        """Any thread may set this, to end a wait for the cluster."""
        self._place = place
        self._changelog = changelog_topic(job, place.topic)
        self._patience = patience
        self._apply = apply
        self._refused: Message | None = None
        self._last_change = -1
        self._unapplied: list[Change] = []
        self._warned_of = 0.0
        preferred = {"reconnect.backoff.max.ms": 1000, "retry.backoff.ms": 10}
        # A batch must fit the smallest record limit that the job's topics may have.
        config = producer_config(job, transactional_id=transactional_id(job, *place), batch_size=950_000)
        if "debug" not in config:
            config["logger"] = _UNHEARD  # at any log level it would print each fencing, and not as JSON
        try:
            self._producer = Producer(preferred | config)
        except KafkaException as failure:
            raise JobError(
                f"[kafka] does not suit a transactional producer: {failure.args[0].str()}"
            ) from None

    def take_over(self) -> int:
        """Fence every earlier writer, and return the offset of a marker that follows all they committed.

        Recovery can wait for that record: unlike the log's last offset, it is sure to be delivered.
        """
        self._persist(self._producer.init_transactions)
        self._transact([], [(stored_key(self._place.partition, _MARKER), b"%d" % time.time())])
        return self._last_change

    def commit(self, checkpoint: Checkpoint) -> None:
        """Make a checkpoint's output and state visible together, or not at all."""
        changes = [(stored_key(self._place.partition, key), value) for key, value in checkpoint.changes]
        settled_to = self._last_change
        self._transact(checkpoint.outputs, changes)
        # The disk may lag Kafka but must never lead it, so it stays a commit behind: a broker that restarts
        # can lose the markers of a commit that it has acknowledged, and the next abort then undoes that too.
        self._apply(self._unapplied, settled_to)
        self._unapplied = changes

    def close(self) -> None:
        """Drop what is unsent. Whoever takes over next aborts a transaction that is still open."""
        self._producer.purge(blocking=False)
        del self._producer

    def _transact(self, outputs: Iterable[Output], changes: Iterable[Change]) -> None:
        """Mining is over before this begins, so no search can make the transaction time out."""
        self._persist(lambda _: self._producer.begin_transaction())
        for topic, key, value, headers in outputs:
            self._send(topic, _ANY_PARTITION, key, value, headers)
        for key, value in changes:  # the head, with the input's offset, is the last
            self._send(self._changelog, self._place.partition, key, value, None)
        self._persist(self._producer.commit_transaction)

    def _send(self, topic: str, partition: int, key: bytes | None, value: bytes | None, headers: Any) -> None:
        started = time.monotonic()
        while True:
            try:
                return self._producer.produce(
                    topic, value, key, partition, on_delivery=self._on_delivery, headers=headers
                )
            except BufferError:
                self._persist(lambda _: self._producer.poll(0.1))
                self._check_patience(started)
            except KafkaException as failure:
                raise self._explain(failure.args[0], topic) from None

    def _on_delivery(self, error: KafkaError | None, record: Message) -> None:
        if error is None:
            if record.topic() == self._changelog:
                self._last_change = max(self._last_change, record.offset() or 0)
        elif self._refused is None and error.code() in _HOPELESS:
            self._refused = record

    def _persist(self, step: Callable[[float], object]) -> None:
        """Take a step of the transaction protocol, resuming it for as long as that is safe."""
        started = time.monotonic()
        while True:
            try:
                step(1.0)
                return
            except KafkaException as failure:
                error = failure.args[0]
            except SystemError:  # how the binding reports a fatal error that it met in a callback
                raise Interrupted("the producer was fenced, or has failed") from None
            if not error.retriable():
                raise self._explain(error)
            self._check_patience(started)

    def _check_patience(self, started: float) -> None:
        waited = time.monotonic() - started
        if self.cancelled:
            raise Interrupted("cancelled")
        if waited > self._patience:
            raise stalled(self._place, self._patience, "Kafka did not complete a transaction")
        if waited > _LONG_WAIT and self._warned_of != started:
            self._warned_of = started
            log.warning("%s: still waiting for Kafka to complete a transaction", self._place)

    def _explain(self, error: KafkaError, topic: str | None = None) -> Exception:
        try:
            self._producer.poll(0)
            # An open transaction would hold up the topics' readers until it timed out.
            self._producer.abort_transaction(2.0)
        except (KafkaException, SystemError):
            pass
        if self._refused is not None:
            error, topic = self._refused.error() or error, self._refused.topic()
        if error.code() not in _HOPELESS:
            return Interrupted(
                "another writer took over" if error.code() == KafkaError._FENCED else error.str()
            )
        refusal = cluster_error(f"write to topic {topic}" if topic else f"commit for {self._place}", error)
        return type(refusal)(
            f"{refusal} Nothing is lost: mend what `mhui-stream topics check` or the broker's log reports, "
            "and start the worker again."
        )
