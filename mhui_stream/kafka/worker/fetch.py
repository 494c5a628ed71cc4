"""What the consumer hands to the rest of the worker: one partition's records, a fetch at a time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

_ABORT = b"\0\0"
_OFFSET = attrgetter("offset")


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
    undone: Sequence[Record] = ()
    """For a changelog: the aborted records, and after each run of them its marker, which has no key."""
    unreadable: bool = False
    """`records` is empty, because one of them has a header that aiokafka cannot read."""
    out_of_range: bool = False
    """The log no longer has offset `start`, and nothing more will be fetched."""

    def pieces(self, most: int) -> Iterator["Fetch"]:
        """The same offsets, with at most so many records in each."""
        start = self.start
        for first in range(0, len(self.records) - most, most):
            stop = self.records[first + most].offset
            yield replace(self, start=start, stop=stop, records=self.records[first : first + most])
            start = stop
        yield replace(
            self, start=start, records=self.records[bisect_left(self.records, start, key=_OFFSET) :]
        )


def read_batches(
    batches: Any, aborted: Iterable[tuple[int, int]], start: int, keep_undone: bool = False
) -> tuple[list[Record] | None, list[Record], int]:
    """A response from offset `start` on: its committed records, its `Fetch.undone` and the next offset.

    The first is None if a record is unreadable. `batches` is aiokafka's MemoryRecords, and `aborted` has
    the producer and first offset of each aborted transaction.
    """
    to_begin = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    records: list[Record] = []
    undone: list[Record] = []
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
                if keep_undone:
                    undone.append(Record(batch.base_offset))
        elif batch.is_transactional and batch.producer_id in aborting:
            if keep_undone:
                undone += batch
        else:
            try:
                records += batch
            except UnicodeDecodeError:
                readable = False
    records, undone = (some[bisect_left(some, start, key=_OFFSET) :] for some in (records, undone))
    return records if readable else None, undone, stop


class Interrupted(Exception):
    """A partition cannot go on as it is, but could start again from its last checkpoint."""
