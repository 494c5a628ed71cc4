"""What a worker does at each step of a rebalance and of its tables' recovery, which Faust runs."""

import logging
from collections.abc import Iterable

from aiokafka import errors

from mhui_stream.errors import ClusterError, DamagedStateError
from mhui_stream.kafka.worker.assignment import Assignment
from mhui_stream.kafka.worker.checkpoint import Recovered, own_key
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.group.app import App
from mhui_stream.kafka.worker.lifetime import Lifetime
from mhui_stream.kafka.worker.partition import Partition, State

FETCHES_AHEAD = 12
"""Shared among the partitions, each of which may have at least one and at most three."""

log = logging.getLogger(__name__)


class Membership:
    """The `Member` of the job's Faust app."""

    def __init__(self, context: Context, directory: DataDirectory, life: Lifetime, patience: float) -> None:
        self.former_id = directory.former_member()
        self.app = App(context.job, self, directory, context.topic_ids)
        self.assignment = Assignment(context, self.app, life, patience)
        self._partitions, self._status = self.assignment.partitions, context.status
        self._directory, self._life = directory, life
        self._recoveries: dict[Partition, Recovered] = {}

    def on_revoked(self) -> None:
        self._status.joined = self._status.is_fetching = False
        self._recoveries = {}
        self.assignment.suspend()

    def on_assigned(self, places: set[Place], member_id: str) -> None:
        self.on_revoked()
        self._directory.note_member(member_id)
        if self._life.is_ending:
            return
        owned = sorted(place for place in places if place.topic in self.app.changelogs)
        self.assignment.become(owned)
        self._status.joined = True
        self._status.beat("recovery")
        log.info("Assigned %s", ", ".join(map(str, owned)) or "no partition; standing by")

    async def take_over(self, changelogs: Iterable[Place]) -> dict[Place, int] | None:
        """Where each changelog that needs recovery ends, once fenced. None if a rebalance must come first."""
        if set(map(self.app.changelog, self._partitions)) != set(changelogs):
            return None
        new = [each for each in self._partitions.values() if each.state in (State.FENCING, State.RECOVERING)]
        await self.assignment.until(lambda: all(each.state is not State.FENCING for each in new))
        ends = {}
        for partition in new:
            if partition.state is State.REVOKED:
                return None
            changelog = self.app.changelog(partition.place)
            recovered = self.app.store(partition.place).begin_recovery(changelog)
            if recovered.read_to >= partition.fenced_at:
                self.assignment.on_failure(partition, DamagedStateError("it is ahead of the changelog"))
                return None
            self._recoveries[partition] = recovered
            partition.status.to_recover = partition.fenced_at - recovered.read_to
            ends[changelog] = partition.fenced_at + 1
        return ends

    def on_turn(self) -> None:
        """The consumer is alive. So is a recovery, if it has less left to read than before."""
        self._status.beat("fetching")
        for partition, recovered in self._recoveries.items():
            if (left := max(0, partition.fenced_at - recovered.read_to)) < partition.status.to_recover:
                partition.status.to_recover = left
                self._status.beat("recovery")

    def on_recovered(self) -> None:
        self._status.rest("recovery")
        self._status.is_fetching = True
        recoveries, self._recoveries = self._recoveries, {}
        for place, partition in self._partitions.items():
            if (position := partition.fetch_position) is not None:
                self.app.consumer.fetch_from(place, position)
            elif partition.state is State.RECOVERING and partition in recoveries:
                self.app.consumer.stop_fetching(self.app.changelog(place))
                self._hand_over(partition, recoveries[partition])

    def has_room(self, place: Place) -> bool:
        partition, share = self._partitions.get(place), FETCHES_AHEAD // max(1, len(self._partitions))
        return partition is not None and partition.backlog < min(3, max(1, share))

    def on_fetch(self, fetch: Fetch) -> None:
        self.assignment.deliver(fetch)

    def on_unwritable(self, place: Place, error: Exception) -> None:
        if partition := self._partitions.get(place):
            self.assignment.on_failure(partition, error)

    def on_refused(self, error: Exception) -> None:
        if isinstance(error, Interrupted):
            for partition in list(self._partitions.values()):
                self.assignment.on_failure(partition, error)
        elif getattr(error, "retriable", False):
            log.warning("Could not consume, and will try again: %s", error)
        else:
            self._life.fail(_explain_refusal(error))

    def _hand_over(self, partition: Partition, recovered: Recovered) -> None:
        place = partition.place
        partition.status.to_recover = 0
        try:
            # One further is the end of the take-over's own transaction; anything more is a successor's.
            if recovered.read_to - partition.fenced_at not in (0, 1):
                raise Interrupted("another writer took over")
            stored = self.app.store(place).entries(place.partition)
        except (Interrupted, DamagedStateError) as error:
            return self.assignment.on_failure(partition, error)
        recovered.entries = {own_key(key): value for key, value in stored.items()}
        partition.recovered(recovered)


def _explain_refusal(error: Exception) -> ClusterError:
    if isinstance(error, errors.InvalidSessionTimeoutError):
        return ClusterError("the broker does not allow this session.timeout.ms: set another in [kafka].")
    if isinstance(error, errors.InconsistentGroupProtocolError):
        return ClusterError("other consumers use the job's name as their group: change `name`.")
    advice = "`mhui-stream topics acls` lists the rights that the job needs"
    denied = "Authorization" in type(error).__name__
    return ClusterError(f"could not consume: {error}. {advice if denied else 'Start it again'}.")
