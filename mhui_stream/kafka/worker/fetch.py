"""What the consumer hands to the rest of the worker: one partition's records, a fetch at a time."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

_ABORT = b"\0\0"


class Place(NamedTuple):
    """A partition of a topic. It equals Faust's and aiokafka's tuples for the same."""

    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"


class Record(NamedTuple):
    """A consumed record. Those in a fetch are aiokafka's, which have the same fields."""

    offset: int
    timestamp: int | None = None
    key: bytes | None = None
    value: bytes | None = None
    headers: list[tuple[str, bytes | None]] | None = None


@dataclass(frozen=True, slots=True)
class Fetch:
    """Every committed record from offset `start` up to `stop`. There may be none among them."""

    place: Place
    start: int
    stop: int
    log_end: int
    """Where the partition's committed records ended at the time."""
    records: Sequence[Record]
    unreadable: bool = False
    """`records` is empty, because one of them has a header that aiokafka cannot read."""
    out_of_range: bool = False
    """The log no longer has offset `start`, and nothing more will be fetched."""


def committed_records(
    batches: Any, aborted: Iterable[tuple[int, int]], start: int
) -> tuple[list[Record] | None, int]:
    """The records of a response from offset `start` on, or None if one is unreadable, and the next offset.

    `batches` is aiokafka's MemoryRecords; `aborted` has the producer and first offset of each aborted
    transaction. aiokafka's own loop costs several times as much, and fails on a marker that compaction
    has emptied.
    """
    to_begin = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    records: list[Record] = []
    stop, readable = start, True
    while batches.has_next():
        batch = batches.next_batch()
        if not batch.validate_crc():
            raise Interrupted(f"the records at offset {stop} arrived damaged")
        stop = max(stop, batch.next_offset)
        while to_begin and to_begin[-1][1] < stop:
            aborting.add(to_begin.pop()[0])
        if batch.is_control_batch:
            if any(marker.key[2:4] == _ABORT for marker in batch):
                aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            try:
                records += batch
            except UnicodeDecodeError:
                readable = False
    return records[bisect_left(records, start, key=attrgetter("offset")) :] if readable else None, stop


class Interrupted(Exception):
    """A partition's owner cannot go on, but a new one could start from the last checkpoint."""
