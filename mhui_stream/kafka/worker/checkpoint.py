"""Checkpoints: all that a stretch of one partition's input caused, and how they stand in its changelog."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from mhui_stream.errors import DamagedStateError
from mhui_stream.kafka.worker.fetch import Fetch
from mhui_stream.kafka.worker.wire import Record
from mhui_stream.state import HEAD, read_progress

Change = tuple[bytes, bytes | None]
"""An entry to write, or with None to delete."""

# The worker's own entries, which stand beside the engine's.
OWNER = b"owner"
"""Written at each take-over, to give recovery an offset to reach."""
SENT = b"sent"
"""Where the outputs are that readers had not yet been seen to get; see `markers`."""
SKIP = b"skip"
"""The offset at which a person has allowed a gap in the input."""


class Progress(msgspec.Struct):
    """What the worker keeps in a partition's head entry. The counts are since the run began."""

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
    filtered: int = 0
    dead_letters: int = 0
    changelog_ids: dict[str, str] = {}
    """For the relay topic: the changelogs of the partitions that write to it."""


class Outgoing(NamedTuple):
    """A result's part, a dead letter or relayed transactions."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] | None = None


@dataclass
class Checkpoint:
    """What has happened since the last commit."""

    outputs: list[Outgoing] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """Of the state, the head last."""
    size: int = 0
    """Bytes consumed and to be published."""
    outcomes: Counter[str] = field(default_factory=Counter)
    """The records that were no dead letters."""
    causes: list[str] = field(default_factory=list)
    """One for each dead letter."""
    first_reject: str = ""
    results: Counter[str] = field(default_factory=Counter)
    mining_seconds: float = 0.0

    def publish(self, output: Outgoing) -> None:
        self.outputs.append(output)
        self.size += len(output.value or b"")


@dataclass
class Recovered:
    """What reading a changelog has found so far."""

    read_to: int
    """The last offset that was read."""
    undone: list[Record] = field(default_factory=list)
    """The aborted records after the last committed head, as `Fetch.undone` has them."""
    entries: dict[bytes, bytes] = field(default_factory=dict)
    """The table, once it is whole."""

    @property
    def settled_to(self) -> int:
        """How far the disk may say it has come: a later recovery must meet `undone` again."""
        return self.undone[0].offset - 1 if self.undone else self.read_to

    def note(self, fetch: Fetch) -> dict[bytes, bytes | None]:
        """Returns the fetch's changes to the table."""
        head, records = stored_key(fetch.place.partition, HEAD), list(fetch.records().each())
        last_head = max((record.offset for record in records if record.key == head), default=-1)
        self.undone = [record for record in (*self.undone, *fetch.undone()) if record.offset > last_head]
        self.read_to = fetch.stop - 1
        return {record.key: record.value for record in records if record.key is not None}


def progress_in(head: bytes) -> Progress:
    try:
        return msgspec.convert(read_progress(head), Progress)
    except msgspec.ValidationError as error:
        raise DamagedStateError(f"the head entry has no place in the input: {error}") from None


def stored_key(partition: int, key: bytes) -> bytes:
    """An entry's key in the changelog."""
    return b"%d/%s" % (partition, key)


def own_key(stored: bytes) -> bytes:
    return stored.partition(b"/")[2]


def engine_entries(entries: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    return {key: value for key, value in entries.items() if key not in (OWNER, SENT, SKIP)}
