"""What the consumer hands to the rest of the worker: one partition's records, a fetch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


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
    out_of_range: bool = False
    """The log no longer has offset `start`, and nothing more will be fetched."""


class Interrupted(Exception):
    """A partition's owner cannot go on, but a new one could start from the last checkpoint."""
