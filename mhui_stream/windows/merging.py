"""The engine of the global scope, which mines what every partition has relayed."""

from collections.abc import Iterable
from dataclasses import replace

from mhui_stream.batch import Batch
from mhui_stream.digests import short_digests_of
from mhui_stream.job import Job
from mhui_stream.model import Source
from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Admission
from mhui_stream.windows.relay import Relayed
from mhui_stream.windows.rows import BEFORE_ALL, OLD_IDENTITY
from mhui_stream.windows.snapshot import EngineSnapshot, Extract, LastHeard
from mhui_stream.windows.timekeeper import LostSpan
from mhui_stream.windows.vocabulary import ItemFacts


class GlobalEngine(Engine):
    """One time window over every partition. Its stream time is the least of theirs."""

    def __init__(
        self,
        job: Job,
        partitions: Iterable[Source],
        *,
        facts: ItemFacts | None = None,
        run: int = 1,
        details: bool = True,
        since: int | None = None,
    ) -> None:
        super().__init__(job, facts=facts, run=run, details=details, since=since)
        self.standings: dict[Source, LastHeard] = {}
        self.expect(partitions)

    @property
    def holding_back(self) -> Source | None:
        """The partition that the next window waits for, if another has come further."""
        reached = self._reached()
        slowest = min(reached, key=reached.__getitem__, default=None)
        furthest = max((each.stream_time for each in self.standings.values()), default=BEFORE_ALL)
        return slowest if slowest is not None and reached[slowest] < furthest else None

    def expect(self, partitions: Iterable[Source]) -> None:
        """Wait for these partitions too. None is ever forgotten: a broker's list may be out of date."""
        for source in partitions:
            self.standings.setdefault(source, LastHeard())

    def merge(self, relayed: Relayed) -> Admission:
        admission = Admission(0, 0, [])
        if len(relayed.batch):
            flags = OLD_IDENTITY if relayed.from_format_1 else 0
            admission = self._admit(_own_lines(relayed), None, relayed.stream_times, flags)
        heard = self.standings.setdefault(relayed.source, LastHeard())
        heard.stream_time, heard.status = relayed.stream_time, relayed.status
        heard.newest, heard.gaps = relayed.newest, relayed.gaps
        standings = self.standings.values()
        greatest = max(each.stream_time for each in standings)
        if heard.status == "idle":
            active = (each.stream_time for each in standings if each.status == "active")
            heard.excused_to = max(heard.excused_to, min(min(active, default=greatest), relayed.idle_at))
        self._timekeeper.move_to(min(self._reached().values(), default=greatest))
        return admission

    def snapshot(self, *, whole: bool) -> EngineSnapshot:
        return super().snapshot(whole=whole)._replace(standings=list(self.standings.items()))

    def restore(self, saved: EngineSnapshot, rows: Iterable[Extract]) -> None:
        super().restore(saved, rows)
        topics = {source.topic for source in self.standings}  # the job may since have dropped one
        self.standings.update(entry for entry in saved.standings if entry[0].topic in topics)

    def _reached(self) -> dict[Source, int]:
        """How far each partition that may still send lets stream time go."""
        standings = self.standings.items()
        return {
            source: max(each.stream_time, each.excused_to)
            for source, each in standings
            if each.status != "ended"
        }

    def _place(self, origin: Source) -> str:
        return "global"

    def _gaps(self) -> list[LostSpan]:
        return [gap for each in self.standings.values() for gap in each.gaps] + super()._gaps()

    def _newest(self) -> int:
        """The least of the active partitions', or else the greatest."""
        standings = self.standings.values()
        active = (max(each.newest, each.excused_to) for each in standings if each.status == "active")
        greatest = max((each.newest for each in standings), default=BEFORE_ALL)
        return max(self._timekeeper.time, min(active, default=greatest))


def _own_lines(relayed: Relayed) -> Batch:
    """The batch with its line ids made its topic's own, as two tables may number their rows alike."""
    batch = relayed.batch
    if batch.line_ids is None:
        return batch
    return replace(batch, line_ids=batch.line_ids * short_digests_of([relayed.source.topic])[0])
