"""Dead letters: their headers, reading them back, and sending each of them again at most once."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, cast

from confluent_kafka import KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from mhui_stream.job import Job
from mhui_stream.kafka.connection import REQUEST_TIMEOUT, connect, explained, producer_config
from mhui_stream.kafka.reader import find_spans, read_spans
from mhui_stream.kafka.topics import count_partitions, receipts_topic, require_topic

if TYPE_CHECKING:
    from mhui_stream.batch import Reject

PREFIX = "__streams.errors."
"""Kafka Streams' own, so that tools made for its dead letters read ours."""
CUT_HEADER = "__mhui.cut"
"""Marks a dead letter that is only the start of its original, and gives the size of the whole value."""
LONGEST_MESSAGE = 2000
LETTERS_PER_TRANSACTION = 500

Header = tuple[str, bytes | None]


def dead_letter_headers(
    original: Iterable[Header] | None,
    reject: "Reject",
    topic: str,
    partition: int,
    offset: int,
    timestamp: int | None = None,
) -> list[Header]:
    """A rejected record's own headers, then why it was rejected and where it was."""
    added = {
        "exception": reject.cause,
        "message": reject.message[:LONGEST_MESSAGE],
        "topic": topic,
        "partition": partition,
        "offset": offset,
        **({} if timestamp is None else {"timestamp": timestamp}),
    }
    return [
        *(original or ()),
        *((PREFIX + name, str(value).encode(errors="backslashreplace")) for name, value in added.items()),
    ]


class DeadLetter(NamedTuple):
    """A rejected record as it was, and why it was rejected."""

    cause: str
    message: str
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[Header]
    resent: bool = False

    @property
    def whole(self) -> bool:
        """False if the original was too large to keep, or was gone by the time that it was rejected."""
        return self.value is not None and all(name != CUT_HEADER for name, _ in self.headers)


class Receipts:
    """The input records that have been sent again. A replay counts the copy and not the original."""

    def __init__(self, job: Job, admin: AdminClient) -> None:
        topic = receipts_topic(job)
        spans = find_spans(admin, topic) if count_partitions(admin, topic) else []
        self.keys = {record.key() or b"" for record in chain.from_iterable(read_spans(job, spans))}
        self._places = {key.rpartition(b"/")[0].decode() for key in self.keys}

    def without_originals(self, records: list[Message]) -> list[Message]:
        if not self.keys:
            return records
        return [
            each
            for each in records
            if not self.covers(each.topic(), each.partition(), each.offset(), each.value())
        ]

    def covers(
        self, topic: str | None, partition: int | None, offset: int | None, value: bytes | None
    ) -> bool:
        place = f"{topic}/{partition}/{offset}"
        return place in self._places and _receipt(place, value) in self.keys


def read_dead_letters(job: Job) -> Iterator[DeadLetter]:
    """The dead letters of the job's input topics. One that a reset has repeated is given once."""
    admin = connect(job)
    spans = find_spans(admin, job.dead_letter_topic)
    resent, seen = Receipts(job, admin).keys, set()
    for record in chain.from_iterable(read_spans(job, spans)):
        letter = _parse(record)
        if letter and letter.topic in job.input.topics and (receipt := _receipt_for(letter)) not in seen:
            seen.add(receipt)
            yield letter._replace(resent=receipt in resent)


def resend(job: Job, causes: Iterable[str] = ()) -> tuple[int, int]:
    """Send dead letters, of any cause by default, to their own partitions again.

    Returns how many were sent, and how many could not be because they are not whole.
    Each is committed together with its receipt, so neither a second run nor a crash repeats one.
    """
    require_topic(connect(job), receipts_topic(job))
    producer = Producer(producer_config(job, transactional_id=f"{job.name}/resend"))
    wanted, sent, partial = set(causes), 0, 0
    with explained("send dead letters again"):
        producer.init_transactions(REQUEST_TIMEOUT)  # first, to settle and fence any earlier run
        waiting = (letter for letter in read_dead_letters(job) if not letter.resent)
        letters = (letter for letter in waiting if not wanted or letter.cause in wanted)
        while some := list(islice(letters, LETTERS_PER_TRANSACTION)):
            whole = [letter for letter in some if letter.whole]
            producer.begin_transaction()
            try:
                for letter in whole:
                    _send(producer, letter)
                    producer.produce(receipts_topic(job), b"", _receipt_for(letter))
                producer.commit_transaction(REQUEST_TIMEOUT)
            except BaseException:
                # Left open, it would hide all newer input from the workers until it timed out.
                with contextlib.suppress(KafkaException):
                    producer.abort_transaction(REQUEST_TIMEOUT)
                raise
            sent, partial = sent + len(whole), partial + len(some) - len(whole)
    return sent, partial


def _send(producer: Producer, letter: DeadLetter) -> None:
    producer.produce(
        letter.topic,
        letter.value,
        letter.key,
        partition=letter.partition,
        timestamp=max(letter.timestamp, 0),  # it is the event time of a transaction that states none
        headers=[*letter.headers],
    )


def _parse(record: Message) -> DeadLetter | None:
    """None for a record that is no dead letter."""
    headers = cast(list[Header], record.headers() or [])
    # The original may have had such headers itself; ours begin at the last cause.
    ours = max((at for at, (name, _) in enumerate(headers) if name == f"{PREFIX}exception"), default=0)
    fields = {
        name.removeprefix(PREFIX): (value or b"").decode(errors="replace") for name, value in headers[ours:]
    }
    try:
        return DeadLetter(
            fields["exception"],
            fields["message"],
            fields["topic"],
            int(fields["partition"]),
            int(fields["offset"]),
            int(fields.get("timestamp", record.timestamp()[1])),
            record.key(),
            record.value(),
            headers[:ours],
        )
    except (KeyError, ValueError):
        return None


def _receipt_for(letter: DeadLetter) -> bytes:
    return _receipt(f"{letter.topic}/{letter.partition}/{letter.offset}", letter.value)


def _receipt(place: str, value: bytes | None) -> bytes:
    """The digest tells apart the records that a recreated topic has at the same offset."""
    return f"{place}/{hashlib.blake2b(value or b'', digest_size=8).hexdigest()}".encode()
