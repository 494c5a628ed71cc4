"""What the consumer hands to the rest of the worker: one partition's records, a fetch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mhui_stream.kafka.worker.wire import NO_BATCHES, Batches, Damaged, Record, Records


class Place(NamedTuple):
    """A partition of a topic. It equals Faust's and aiokafka's tuples for the same."""

    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"


class Interrupted(Exception):
    """A partition cannot go on as it is, but could start again from its last checkpoint."""


@dataclass(frozen=True, slots=True)
class Fetch:
    """Every committed record from offset `start` up to `stop`. There may be none among them."""

    place: Place
    start: int
    stop: int
    log_end: int
    """Where the partition's committed records ended at the time."""
    committed: Batches = NO_BATCHES
    aborted: Batches = NO_BATCHES
    """With their markers."""
    out_of_range: bool = False
    """The log does not have offset `start`, and nothing more will be fetched."""

    @classmethod
    def read(
        cls, place: Place, start: int, log_end: int, response: bytes, aborted: list[tuple[int, int]]
    ) -> "Fetch":
        """`aborted` has the producer and the first offset of each aborted transaction in the response."""
        try:
            batches = Batches.read(response)
            undone = batches.in_transactions(aborted)
        except Damaged:
            raise Interrupted(f"the records of {place} from offset {start} on arrived damaged") from None
        stop, committed = int(batches.stops.max(initial=start)), ~(undone | batches.are_markers)
        return cls(place, start, stop, log_end, batches.where(committed), batches.where(undone))

    @property
    def is_empty(self) -> bool:
        return not self.committed.bodies

    def records(self) -> Records:
        """Unpacked at each call: a decoded fetch is kept for its dead letters, and is smaller packed."""
        return self._unpack(self.committed)

    def undone(self) -> list[Record]:
        """The aborted records, and after each run of them its marker, which has no key."""
        markers = set(self.aborted.heads["first_offset"][self.aborted.are_markers].tolist())
        records = self._unpack(self.aborted).each()
        return [Record(each.offset) if each.offset in markers else each for each in records]

    def pieces(self, size: int) -> Iterator["Fetch"]:
        """The same offsets, in even pieces of about `size` records or fewer. Two may share a batch."""
        firsts, stops = self.committed.heads["first_offset"], self.committed.stops
        counts = self.committed.heads["count"].cumsum()
        if not len(counts) or (number := round(counts[-1] / size)) <= 1:
            yield self
            return
        cuts = np.interp(np.arange(1, number) * counts[-1] / number, [0, *counts], [self.start, *stops])
        for start, stop in pairwise(sorted({self.start, *cuts.astype(np.int64).tolist(), self.stop})):
            overlapping = self.committed.where((firsts < stop) & (stops > start))
            yield replace(self, start=start, stop=stop, committed=overlapping)

    def _unpack(self, batches: Batches) -> Records:
        """Batches are whole, so they may reach beyond our offsets."""
        try:
            records = batches.records()
        except Damaged:
            raise Interrupted(
                f"the records of {self.place} from offset {self.start} on are damaged"
            ) from None
        return records.take(slice(*records.offsets.searchsorted([self.start, self.stop])))
