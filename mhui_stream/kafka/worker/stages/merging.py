"""The relay topic's one partition, from which the global windows are mined."""

from collections.abc import Iterable
from typing import Any

from mhui_stream.errors import DamagedStateError, StateError
from mhui_stream.kafka.topics import changelog_topic
from mhui_stream.kafka.worker.checkpoint import Checkpoint
from mhui_stream.kafka.worker.cluster import same_topic
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.levelling import Front
from mhui_stream.kafka.worker.stages.base import Stage
from mhui_stream.kafka.worker.status import PartitionStatus
from mhui_stream.kafka.worker.wire import Record
from mhui_stream.model import Source
from mhui_stream.state import decode_relayed
from mhui_stream.windows import GlobalEngine, Relayed

_WAY_OUT = "Stop the workers and run `mhui-stream reset`."


class MergeStage(Stage[list[Relayed]]):
    engine: GlobalEngine

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._check_changelogs()
        self._tell_front()

    def prepare(self, fetch: Fetch) -> list[Relayed]:
        return [relayed for record in fetch.records().each() if (relayed := self._read(record))]

    def consume(self, prepared: list[Relayed], checkpoint: Checkpoint) -> None:
        # Asked after the fetch, so that no window closes without a partition that existed by then.
        self.engine.expect(self._partitions())
        for relayed in prepared:
            admission = self.engine.merge(relayed)
            self._progress.consumed += len(relayed.batch)
            self._progress.accepted += admission.accepted
            self._progress.repeats += admission.repeats
            checkpoint.size += relayed.batch.amounts.nbytes
            if rejects := {int(relayed.offsets[reject.row]): reject for reject in admission.rejects}:
                place = _place_of(relayed.source)
                for record in self._originals(place, rejects):
                    self._reject(place, record, rejects[record.offset], checkpoint)
        self._tell_front()

    def report(self, status: PartitionStatus) -> None:
        super().report(status)
        slowest, reached = self.engine.holding_back, self._context.front.time
        furthest = max(each.stream_time for each in self.engine.standings.values())
        has_cost_a_window = furthest - reached > self._job.window.step
        status.held_back_by = _place_of(slowest) if slowest and has_cost_a_window else None

    def _new_engine(self) -> GlobalEngine:
        return GlobalEngine(self._job, self._partitions(), **self._engine_options())

    def _check_changelogs(self) -> None:
        """A partition that has lost its state would relay all its input again."""
        known, changelogs = self._progress.changelog_ids, {}
        for topic in self._job.input.topics:
            name = changelog_topic(self._job, topic)
            changelogs[name] = self._context.topic_ids[name]
            if not same_topic(known.get(name, ""), changelogs[name]):
                raise StateError(f"topic {name} was deleted, and the job's state with it. {_WAY_OUT}")
        self._progress.changelog_ids = changelogs

    def _tell_front(self) -> None:
        standings = self.engine.standings.values()
        active = [each.stream_time for each in standings if each.status == "active"]
        reachable = min(active) if active else max(each.stream_time for each in standings)
        time = self.engine.stream_time
        self._context.front = Front(reachable=reachable) if time is None else Front(time, reachable)

    def _partitions(self) -> list[Source]:
        cluster, partitions = self._context.cluster, []
        for topic in self._job.input.topics:
            if not (count := cluster.insist(cluster.partition_count, topic)):
                raise Interrupted(f"topic {topic} is not listed")  # if that lasts, the watch stops the job
            partitions += [Source(topic, number) for number in range(count)]
        return partitions

    def _read(self, record: Record) -> Relayed | None:
        """None for a record of an earlier run."""
        try:
            run, relayed = int(record.key or b""), decode_relayed(record.value or b"")
        except (ValueError, DamagedStateError):
            raise StateError(f"no worker wrote offset {record.offset} of {self._place}. {_WAY_OUT}") from None
        if run > self._progress.run:
            raise StateError(f"the reset to run {run} did not finish. {_WAY_OUT}")
        return relayed if run == self._progress.run else None

    def _originals(self, place: Place, offsets: Iterable[int]) -> Iterable[Record]:
        """Read input records again, for their dead letters. One that has since been deleted is empty."""
        cluster, originals = self._context.cluster, {offset: Record(offset) for offset in sorted(offsets)}
        start = max(min(originals), cluster.start(place))
        for record in cluster.read(place, start, max(originals) + 1):
            if record.offset in originals:
                originals[record.offset] = record
        return originals.values()


def _place_of(source: Source) -> Place:
    return Place(str(source.topic), source.partition or 0)
