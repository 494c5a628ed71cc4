"""Makes good a transaction whose commit marker Kafka has skipped.

A coordinator that finds a partition without a leader can end a transaction without telling that partition
(Kafka 4.3 and 4.4 do). Its records there stay open, blocking readers, until the same producer's next marker.
If that is an abort, they are lost although the rest of their transaction counts.

So each checkpoint lists the outputs that readers have not yet been seen to pass. A new owner first ends
whatever is still open (`Writer.take_over`). Aborted records stay in the log, so it can then copy the lost
part, whichever that is: the outputs, or the checkpoint's own entries.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal

import msgspec
from confluent_kafka import KafkaError, KafkaException

from mhui_stream.kafka.worker.checkpoint import SENT, Checkpoint, Outgoing, Recovered, own_key
from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.kafka.worker.wire import Record
from mhui_stream.state import HEAD

Changes = dict[bytes, bytes | None]

log = logging.getLogger(__name__)


class Sent(msgspec.Struct, array_like=True):
    """One writer's records in one partition. Those that get lost are always the last of them."""

    topic: str
    partition: int
    topic_id: str
    runs: list[tuple[int, int]]
    """Half-open ranges of offsets, in order."""

    @property
    def place(self) -> Place:
        return Place(self.topic, self.partition)

    @property
    def last(self) -> int:
        return self.runs[-1][1] - 1


class Unsettled:
    """The outputs of a writer that readers have not yet been seen to pass."""

    def __init__(self, topic_ids: Mapping[str, str]) -> None:
        self._topic_ids = topic_ids
        self._runs: dict[Place, list[tuple[int, int]]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._runs.values()))

    def add(self, place: Place, offset: int) -> None:
        runs = self._runs.setdefault(place, [])
        start = runs.pop()[0] if runs and runs[-1][1] == offset else offset
        runs.append((start, offset + 1))

    def settle(self, stable: Mapping[Place, int]) -> None:
        """Forget what lies before the partitions' first open transactions."""
        left = {
            place: [run for run in runs if run[1] > stable.get(place, 0)]
            for place, runs in self._runs.items()
        }
        self._runs = {place: runs for place, runs in left.items() if runs}

    def places(self) -> list[Place]:
        return list(self._runs)

    def has(self, place: Place, offset: int) -> bool:
        return any(start <= offset < stop for start, stop in self._runs.get(place, ()))

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(
            [Sent(*place, self._topic_ids[place.topic], runs) for place, runs in self._runs.items()]
        )


def mend(recovered: Recovered, cluster: Cluster, topic_ids: Mapping[str, str]) -> Checkpoint | None:
    """Put lost entries back into `recovered`. Returns what must be committed again, if anything was lost."""
    entries = recovered.entries
    outputs = _listed(entries.get(SENT))
    known = {(sent.place, sent.last) for sent in outputs}
    lost_entries: Changes = {}
    for changes in _undone_checkpoints(recovered.undone):
        its_own = (sent for sent in _listed(changes.get(SENT)) if (sent.place, sent.last) not in known)
        # Readers have some of its output, so it counts, whatever the changelog says.
        if any(_fate(sent, cluster, topic_ids) == "read" for sent in its_own):
            lost_entries, outputs = changes, _listed(changes[SENT])
    lost = [sent for sent in outputs if _fate(sent, cluster, topic_ids) == "aborted"]
    if not (lost_entries or lost):
        return None
    for key, value in lost_entries.items():
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = value
    lost_entries.pop(HEAD, None)
    again = [output for sent in lost for output in _aborted(sent, cluster)]
    return Checkpoint(again, [*lost_entries.items(), (HEAD, entries[HEAD])])


def _listed(entry: bytes | None) -> list[Sent]:
    return msgspec.msgpack.decode(entry, type=list[Sent]) if entry else []


def _fate(
    sent: Sent, cluster: Cluster, topic_ids: Mapping[str, str]
) -> Literal["read", "aborted", "unknown"]:
    """What became of the last of the records. One that has expired, or whose topic is gone, is unknown."""
    place = sent.place
    if topic_ids.get(sent.topic) != sent.topic_id or not cluster.start(place) <= sent.last < cluster.end(
        place
    ):
        return "unknown"
    try:
        return "read" if cluster.read(place, sent.last, sent.last + 1) else "aborted"
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise
    log.warning(
        "May not read %s, so a record that Kafka has lost there would go unnoticed. "
        "`mhui-stream topics acls` lists the rights that the job needs",
        sent.topic,
    )
    return "unknown"


def _undone_checkpoints(undone: Sequence[Record]) -> Iterator[Changes]:
    """What each aborted checkpoint that was written whole changed, since the last committed one."""
    for _, run in groupby(undone, key=lambda record: record.key is None):
        changes: Changes = {}
        for record in run:
            key = own_key(record.key or b"")
            changes[key] = record.value
            if key == HEAD:
                yield changes.copy()


def _aborted(sent: Sent, cluster: Cluster) -> Iterator[Outgoing]:
    place, stop = sent.place, sent.last + 1
    start = max(sent.runs[0][0], cluster.start(place))
    visible = {record.offset for record in cluster.read(place, start, stop)}
    lost = {offset for run in sent.runs for offset in range(*run)} - visible
    for record in cluster.read(place, start, stop, aborted_too=True):
        if record.offset in lost:
            yield Outgoing(sent.topic, record.key, record.value, record.headers)
