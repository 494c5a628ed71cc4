"""Reads the output topic for the live page: new results as they come, and its past from the end backwards.

Previews far outnumber finals, and a quiet source's last result may be anywhere. So the past is read, once,
until every source has a full history, but only the results that the board lacks are decoded. Nothing lists
a job's keys, so in that scope it is read to its start.
"""

import logging
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import cast

import msgspec
from confluent_kafka import Message
from confluent_kafka.admin import AdminClient

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.reader import find_spans, read_spans
from mhui_stream.kafka.topics import count_partitions
from mhui_stream.model import source_id
from mhui_stream.pages.live.board import Board
from mhui_stream.pages.live.history import MOST_WINDOWS, Position
from mhui_stream.results.message import ResultJoiner

FIRST_PART, LARGEST_PART = 500, 200_000
"""Offsets of each partition. The first part is small, so that the page has something to show at once."""
OVERLAP = 200  # offsets, so that a result of many records is whole in one part or the other
_BATCH = 1000
_MOST_WAITING_BYTES = 16_000_000
_SMALL_QUEUE = {"queued.max.messages.kbytes": 8000, "fetch.queue.backoff.ms": 10}

log = logging.getLogger(__name__)


class NewestFirst:
    """Remembers what it has read, so that a page that is opened again reads only what has come since."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._followed_to: dict[int, int] = {}
        self._unread: dict[int, list[range]] = {}
        """Each partition's unread offsets, oldest first."""

    def fill(self, board: Board, wanted: Callable[[], bool]) -> None:
        admin, topic = connect(self._job), self._job.output.topic
        spans = find_spans(admin, topic)
        for _, partition, start, end in spans:
            followed = self._followed_to.get(partition, 0)
            unread = range(max(start, followed - OVERLAP) if followed <= end else start, end)
            self._unread.setdefault(partition, []).append(unread)
            self._followed_to[partition] = end
        ends = [span._replace(start=span.end) for span in spans]
        sieve = _Sieve(self._job, board, {}, new=True)
        with (
            closing(read_spans(self._job, ends, True, _BATCH, _SMALL_QUEUE)) as news,
            closing(self._read_past(board, admin)) as past,
        ):
            for records in news:
                sieve.take(records)
                sieve.flush()
                self._followed_to |= {place.partition: place.offset + 1 for place in map(_position, records)}
                if not wanted():
                    return
                next(past, None)

    def _read_past(self, board: Board, admin: AdminClient) -> Generator[None, None, None]:
        """Pauses after each batch of records, so that new results do not wait."""
        size = FIRST_PART
        short: dict[str, set[int]] = {source: set() for source in self._sources(admin)}
        may_stop = bool(short)
        while True:
            part, spans = [], find_spans(admin, self._job.output.topic)  # retention goes on while we read
            for span in spans:
                ranges = self._unread.get(span.partition, [])
                ranges[:] = filter(None, (range(max(each.start, span.start), each.stop) for each in ranges))
                if ranges:
                    offsets = ranges[-1][-size:]
                    part.append(span._replace(start=offsets.start, end=min(offsets.stop + OVERLAP, span.end)))
            sieve = _Sieve(self._job, board, short, new=False)
            with closing(read_spans(self._job, part, False, _BATCH, _SMALL_QUEUE)) as batches:
                for records in batches:
                    sieve.take(records)
                    yield
            sieve.flush()
            for span in part:
                self._unread[span.partition][-1] = self._unread[span.partition][-1][:-size]
            # With several partitions, a source's newest results may be in one that is behind the others.
            if may_stop and not short and len(spans) == 1:
                self._unread.clear()
            unread = sum(len(each) for ranges in self._unread.values() for each in ranges)
            board.finish_part(unread)
            if not unread:
                return
            size = min(4 * size, LARGEST_PART)

    def _sources(self, admin: AdminClient) -> list[str]:
        """The ids of all the job's sources; none if they cannot be known."""
        job = self._job
        if job.window.scope == "key":
            return []
        if job.window.scope == "global":
            return [source_id(job.name, "global", None)]
        return [
            source_id(job.name, f"{topic}/{partition}", None)
            for topic in job.input.topics
            for partition in range(count_partitions(admin, topic))
        ]


class _End(msgspec.Struct, gc=False):
    end: int


class _Head(msgspec.Struct, gc=False):
    """The little of a record that tells whether the rest is wanted."""

    id: str
    run: int
    window: _End
    final: bool
    part: int
    parts: int


_JSON, _MSGPACK = msgspec.json.Decoder(_Head), msgspec.msgpack.Decoder(_Head)


class _Sieve:
    """Holds results back undecoded, so that only the last of a window's many previews costs anything."""

    def __init__(self, job: Job, board: Board, short: dict[str, set[int]], *, new: bool) -> None:
        """`short` has the ends of the finals met so far, for each source until they fill its history."""
        self._prefix = f"{job.name}/".encode()  # jobs may share an output topic
        self._board, self._short, self._new = board, short, new
        self._waiting: dict[str, tuple[_Head, list[Message]]] = {}
        self._bytes = 0

    def take(self, records: Iterable[Message]) -> None:
        for record in records:
            value = record.value()
            if not (value and (record.key() or b"").startswith(self._prefix)):
                continue
            try:
                head = (_JSON if value.lstrip().startswith(b"{") else _MSGPACK).decode(value)
            except (ValueError, RecursionError):
                continue
            self._hold(head, record)
            if self._bytes > _MOST_WAITING_BYTES:
                self.flush()

    def _hold(self, head: _Head, record: Message) -> None:
        held, records = self._waiting.get(head.id, (head, []))
        if (head.run, head.final) < (held.run, held.final):
            return
        if head.part == 1:
            self._bytes -= sum(map(len, records))
            self._waiting[head.id] = head, [record]
        else:
            records.append(record)
        self._bytes += len(record)

    def flush(self) -> None:
        """Give the board the whole results that it lacks: the newest first, as it keeps only so many."""
        self._bytes = 0
        whole = [each for each in self._waiting.values() if len(each[1]) >= each[0].parts]
        for head, records in sorted(whole, key=lambda each: (each[0].run, each[0].window.end), reverse=True):
            del self._waiting[head.id]
            source, position = head.id.rpartition("/")[0], _position(records[-1])
            if head.final and source in self._short:
                self._short[source].add(head.window.end)
                if len(self._short[source]) > MOST_WINDOWS:
                    del self._short[source]
            if self._board.lacks(source, head.run, head.window.end, head.final, position):
                self._add(records, position)

    def _add(self, records: list[Message], position: Position) -> None:
        joiner = ResultJoiner()
        try:
            for record in records:
                if result := joiner.add(record.value() or b""):
                    self._board.add(result, position, new=self._new)
        except InputError as error:
            log.warning("The live page skipped partition %s, offset %s: %s", *position, error)


def _position(record: Message) -> Position:
    return Position(cast(int, record.partition()), cast(int, record.offset()))
