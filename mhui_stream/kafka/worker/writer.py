"""The one producer that may commit for a partition, and its transactions."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import cluster_error, producer_config
from mhui_stream.kafka.topics import changelog_topic, transactional_id
from mhui_stream.kafka.worker.checkpoint import OWNER, SENT, Change, Checkpoint, Outgoing, stored_key
from mhui_stream.kafka.worker.cluster import PROMPT, Cluster
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.kafka.worker.markers import Unsettled

MARKER_WAIT = 3.0
"""Seconds that a take-over gives an open transaction to end, before it suspects that it is our own."""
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


def stalled(place: Place, seconds: float, reason: object) -> ClusterError:
    return ClusterError(
        f"no checkpoint of {place} could be committed for {seconds:.0f} s: {reason}. Nothing is lost: "
        "check the brokers and their replicas, and start the worker again."
    )


class Writer:
    """It waits `patience` seconds for each step.

    After each commit, `apply` is given the changelog records of the one before it, and their last offset.
    """

    def __init__(
        self,
        job: Job,
        place: Place,
        cluster: Cluster,
        patience: float,
        topic_ids: Mapping[str, str] | None = None,
        apply: Callable[[list[Change], int], None] = lambda changes, offset: None,
    ) -> None:
        self.cancelled = False
        """Any thread may set this, to end a wait for the cluster."""
        self.unsettled = Unsettled(topic_ids or {})
        self._place, self._cluster, self._patience, self._apply = place, cluster, patience, apply
        self._changelog = Place(changelog_topic(job, place.topic), place.partition)
        self._job = job
        self._refused: Message | None = None
        self._last_change = -1
        self._unapplied: list[Change] = []
        self._listed = self.unsettled.encode()
        self._warned_of = 0.0

    def take_over(self, outlets: Sequence[Place] = ()) -> int:
        """Fence every earlier writer, and end what they left open in the changelog and in `outlets`.

        Returns the offset of a record that follows all they wrote. Recovery can wait for that one: unlike
        the log's last offset, it is sure to be delivered.
        """
        self._producer = self._connect(self._job)  # here, since fetching a token can take a second
        self._persist(self._producer.init_transactions)
        self._end_open_transactions([self._changelog, *outlets])
        self._persist(lambda _: self._producer.begin_transaction())
        self._send_changes([(OWNER, b"%d" % time.time())])
        self._persist(self._producer.commit_transaction)
        if self._still_open({self._changelog: self._last_change + 1}, _LONG_WAIT):
            raise Interrupted(f"Kafka did not end a transaction in {self._changelog}")
        return self._last_change

    def commit(self, checkpoint: Checkpoint) -> None:
        """Make a checkpoint's output and state visible together, or not at all.

        Mining is over before this begins, so no search can make the transaction time out.
        """
        settled_to = self._last_change
        self._persist(lambda _: self._producer.begin_transaction())
        self._send_outputs(checkpoint.outputs)
        *entries, head = checkpoint.changes
        # The head comes last, so that a checkpoint which has one is known to have been written whole.
        changes = self._send_changes([*entries, *self._list_unsettled(), head])
        self._persist(self._producer.commit_transaction)
        # The disk may lag Kafka but must never lead it, so it stays a commit behind: see `markers`.
        self._apply(self._unapplied, settled_to)
        self._unapplied = changes

    def close(self) -> None:
        """Drop what is unsent. Whoever takes over next aborts a transaction that is still open."""
        if hasattr(self, "_producer"):
            self._producer.purge(blocking=False)
            del self._producer

    def _connect(self, job: Job) -> Producer:
        # A batch must fit the smallest record limit that the job's topics may have.
        config = producer_config(
            job, transactional_id=transactional_id(job, *self._place), batch_size=950_000
        )
        if "debug" not in config:
            config["logger"] = _UNHEARD  # at any log level it would print each fencing, and not as JSON
        # librdkafka refuses a request timeout that is longer than the transaction's.
        timeout = min(PROMPT["socket.timeout.ms"], int(config.get("transaction.timeout.ms", 60_000)))
        try:
            return Producer(PROMPT | {"socket.timeout.ms": timeout, "retry.backoff.ms": 10} | config)
        except KafkaException as failure:
            raise JobError(
                f"[kafka] does not suit a transactional producer: {failure.args[0].str()}"
            ) from None

    def _end_open_transactions(self, places: Sequence[Place]) -> None:
        """Fencing has ended ours, unless a marker was skipped. An abort in its partition ends that one."""
        started, wait = time.monotonic(), MARKER_WAIT
        ends: dict[Place, int] = {}
        while len(ends) < len(places):
            self._check_patience(started, "Kafka did not say where the job's topics end")
            ends = self._cluster.ends(places) | ends
        while blocked := self._still_open(ends, wait):
            self._check_patience(started, f"a transaction stays open in {blocked[0]}")
            self._persist(lambda _: self._producer.begin_transaction())
            for place in blocked:
                self._send(*place, OWNER, None, None, on_delivery=None)
            self._flush()
            self._persist(self._producer.abort_transaction)
            wait *= 2

    def _still_open(self, ends: Mapping[Place, int], seconds: float) -> list[Place]:
        """Wait for readers to be able to reach `ends`. Returns the partitions where they still cannot."""
        deadline, pause, blocked = time.monotonic() + seconds, 0.002, list(ends)
        while blocked and time.monotonic() < deadline and not self.cancelled:
            time.sleep(pause)
            stable, pause = self._cluster.ends(blocked, committed=True), min(2 * pause, 0.2)
            blocked = [place for place in blocked if stable.get(place, -1) < ends[place]]
        return blocked

    def _send_outputs(self, outputs: Sequence[Outgoing]) -> None:
        for topic, key, value, headers in outputs:
            self._send(topic, _ANY_PARTITION, key, value, headers, self._on_delivery)
        if outputs:
            self._flush()  # to learn their offsets

    def _list_unsettled(self) -> list[Change]:
        before, self._listed = self._listed, self.unsettled.encode()
        return [(SENT, self._listed)] if self._listed != before else []

    def _send_changes(self, changes: Iterable[Change]) -> list[Change]:
        records = [(stored_key(self._place.partition, key), value) for key, value in changes]
        for key, value in records:
            self._send(*self._changelog, key, value, None, self._on_delivery)
        return records

    def _send(
        self,
        topic: str,
        partition: int,
        key: bytes | None,
        value: bytes | None,
        headers: Any,
        on_delivery: Any,
    ) -> None:
        started = time.monotonic()
        while True:
            try:
                return self._producer.produce(
                    topic, value, key, partition, on_delivery=on_delivery, headers=headers
                )
            except BufferError:
                self._persist(lambda _: self._producer.poll(0.1))
                self._check_patience(started)
            except KafkaException as failure:
                raise self._explain(failure.args[0], topic) from None

    def _flush(self) -> None:
        started = time.monotonic()
        while self._persist(self._producer.flush):
            self._check_patience(started)

    def _on_delivery(self, error: KafkaError | None, record: Message) -> None:
        if error is not None:
            if self._refused is None and error.code() in _HOPELESS:
                self._refused = record
        elif (topic := record.topic() or "") == self._changelog.topic:
            self._last_change = max(self._last_change, record.offset() or 0)
        else:
            self.unsettled.add(Place(topic, record.partition() or 0), record.offset() or 0)

    def _persist(self, step: Callable[[float], object]) -> object:
        """Take a step of the transaction protocol, resuming it for as long as that is safe."""
        started = time.monotonic()
        while True:
            try:
                return step(1.0)
            except KafkaException as failure:
                error = failure.args[0]
            except SystemError:  # how the binding reports a fatal error that it met in a callback
                raise Interrupted("the producer was fenced, or has failed") from None
            if not error.retriable():
                raise self._explain(error)
            self._check_patience(started)

    def _check_patience(self, started: float, reason: str = "Kafka did not complete a transaction") -> None:
        waited = time.monotonic() - started
        if self.cancelled:
            raise Interrupted("cancelled")
        if waited > self._patience:
            raise stalled(self._place, self._patience, reason)
        if waited > _LONG_WAIT and self._warned_of != started:
            self._warned_of = started
            log.warning("%s: still waiting: %s", self._place, reason)

    def _explain(self, error: KafkaError, topic: str | None = None) -> Exception:
        with contextlib.suppress(KafkaException, SystemError):
            self._producer.poll(0)
            # An open transaction would hold up the topics' readers until it timed out.
            self._producer.abort_transaction(2.0)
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
