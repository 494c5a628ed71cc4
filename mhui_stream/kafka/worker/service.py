"""A worker: drives each partition that the group assigns, and decides what a failure leads to."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from aiokafka import errors
from confluent_kafka import KafkaException

from mhui_stream.errors import ClusterError, DamagedStateError, StateError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.topics import record_limit
from mhui_stream.kafka.worker import watch
from mhui_stream.kafka.worker.checkpoint import Change, Recovered, own_key
from mhui_stream.kafka.worker.cluster import Cluster, consumed_topics
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.decoding import FetchDecoder
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.group.app import build_app
from mhui_stream.kafka.worker.group.store import Store
from mhui_stream.kafka.worker.heads import JobHistory
from mhui_stream.kafka.worker.offsets import GroupOffsets
from mhui_stream.kafka.worker.partition import Partition, State
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.kafka.worker.vitals import Vitals
from mhui_stream.kafka.worker.writer import Writer, stalled
from mhui_stream.mining.threads import thread_count
from mhui_stream.reading.catalog import Catalog

FINISH_TIMEOUT = 5.0
"""Seconds that a stopping worker gives its last commits, and then half as many its leaving the group."""
REJOIN_DELAY = 0.5
REVIEW_INTERVAL = 1.0
FETCHES_AHEAD = 12
"""Shared among the partitions, each of which may have at least one and at most three."""
_AS_NEEDED = 100_000
"""A pool starts a thread only when none is free. None may queue, as a step can wait for a commit."""

log = logging.getLogger(__name__)


class Worker:
    """Checks the cluster when it is made. After `patience` seconds of failures or silence it gives up."""

    def __init__(
        self, job: Job, catalog: Catalog, directory: DataDirectory, status: WorkerStatus, patience: float
    ) -> None:
        connect(job)
        cluster = Cluster(job, patience)
        self._watch = watch.Watch(job, cluster, status, patience)
        self._vitals = Vitals(job, status, patience)
        self._context = Context(
            job,
            catalog,
            cluster,
            JobHistory(job),
            # Only a run after a reset meets the originals of resent records, and a reset means a restart.
            FetchDecoder(job, catalog, cluster, Receipts(job, cluster.admin)),
            status,
            decoding=ThreadPoolExecutor(min(4, thread_count()), "decode"),
            committing=ThreadPoolExecutor(_AS_NEEDED, "commit"),
            topic_ids=self._watch.topic_ids,
            partition_counts=self._watch.partition_counts,
            dead_letter_limit=record_limit(cluster.admin, job.dead_letter_topic),
        )
        self.status, self.former_id = status, directory.former_member()
        self._job, self._directory, self._patience = job, directory, patience
        self._changelogs = consumed_topics(job)
        self._stepping = ThreadPoolExecutor(_AS_NEEDED, "partition")
        self._partitions: dict[Place, Partition] = {}
        self._wakes: dict[Partition, asyncio.Event] = {}
        self._recoveries: dict[Place, Recovered] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stepped = asyncio.Condition()
        self._failing_since: dict[Place, float] = {}
        self._rebuilt: set[Place] = set()
        self._front = self._context.front
        self._error: BaseException | None = None

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, or raise what makes that impossible."""
        self._loop, self._stop = asyncio.get_running_loop(), stop
        stores = {changelog: partial(self._new_store, topic) for topic, changelog in self._changelogs.items()}
        self._app = build_app(self._job, self, self._directory.path, stores, self._on_fetch)
        self._offsets = GroupOffsets(self._context, self._app.consumer, self._partitions, self._spread_front)
        self._repeat(self._watch.look, watch.INTERVAL)
        self._repeat(self._review, REVIEW_INTERVAL)
        for work in (self._run_faust(), self._offsets.keep_sharing(), self._offsets.keep_trimming()):
            self._spawn(work)
        await stop.wait()
        self.status.stopping = True
        await self._finish()
        if self._error:
            raise self._error

    # What Faust tells and asks: group.consumer.Member

    def on_revoked(self) -> None:
        """A running partition keeps its window, as it may well stay here. Fencing stops it if it does not."""
        self.status.joined = self.status.is_fetching = False
        for partition in list(self._partitions.values()):
            if partition.state is not State.RUNNING:
                self._release(partition)

    def on_assigned(self, places: set[Place], member_id: str) -> None:
        self.on_revoked()
        self._directory.note_member(member_id)
        owned = sorted(place for place in places if place.topic in self._changelogs)
        for place in self._partitions.keys() - owned:
            self._release(self._partitions[place])
        if self._stop.is_set():
            return
        self._failing_since = {place: at for place, at in self._failing_since.items() if place in places}
        for place in owned:
            if place not in self._partitions:
                self._adopt(place)
        self.status.joined = True
        self.status.beat("recovery")
        log.info("Assigned %s", ", ".join(map(str, owned)) or "no partition; standing by")

    async def take_over(self, changelogs: Iterable[Place]) -> dict[Place, int] | None:
        """Where each changelog that needs recovery ends, once fenced. None if a rebalance must come first."""
        if set(map(self._changelog, self._partitions)) != set(changelogs):
            return None
        new = [each for each in self._partitions.values() if each.state in (State.FENCING, State.RECOVERING)]
        async with self._stepped:
            await self._stepped.wait_for(lambda: all(each.state is not State.FENCING for each in new))
        ends, self._recoveries = {}, {}
        for partition in new:
            if partition.marker is None or partition.state is State.REVOKED:
                return None
            changelog = self._changelog(partition.place)
            recovered = self._recoveries[partition.place] = self._store(partition.place).begin_recovery(
                changelog
            )
            if recovered.read_to >= partition.marker:
                self._handle(partition, DamagedStateError("it is ahead of the changelog"))
                return None
            ends[changelog], partition.status.to_recover = (
                partition.marker + 1,
                partition.marker - recovered.read_to,
            )
        return ends

    def on_recovered(self) -> None:
        self.status.rest("recovery")
        self.status.is_fetching = True
        recoveries, self._recoveries = self._recoveries, {}
        for place, partition in self._partitions.items():
            if partition.state is State.RUNNING:
                self._app.consumer.fetch_from(place, partition.fetch_position)
            elif partition.state is State.RECOVERING and place in recoveries:
                self._app.consumer.stop_fetching(self._changelog(place))
                self._hand_over(partition, recoveries[place])

    def on_turn(self) -> None:
        """The consumer is alive. So is a recovery, if it has less left to read than before."""
        self.status.beat("fetching")
        for place, recovered in self._recoveries.items():
            partition = self._partitions[place]
            if (left := max(0, (partition.marker or 0) - recovered.read_to)) < partition.status.to_recover:
                partition.status.to_recover = left
                self.status.beat("recovery")

    def has_room(self, place: Place) -> bool:
        partition, share = self._partitions.get(place), FETCHES_AHEAD // max(1, len(self._partitions))
        return partition is not None and partition.backlog < min(3, max(1, share))

    def on_refused(self, error: Exception) -> None:
        if isinstance(error, Interrupted):
            for partition in list(self._partitions.values()):
                self._handle(partition, error)
        elif refusal := _explain_refusal(error):
            self._fail(refusal)

    # What partitions ask, from any thread: partition.Host

    def wake(self, partition: Partition) -> None:
        if wake := self._wakes.get(partition):
            self._soon(wake.set)

    def fetch_from(self, partition: Partition, offset: int) -> None:
        def fetch() -> None:  # in a rebalance, `on_recovered` does it
            if partition.state is State.RUNNING and self.status.is_fetching:
                self._app.consumer.fetch_from(partition.place, offset)

        self._soon(fetch)

    def on_consumed(self) -> None:
        self._app.consumer.wake()
        self._spread_front()

    def has_offset(self, place: Place) -> bool:
        asking = self._app.consumer.published(place)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result() is not None

    # The partitions' lives

    def _adopt(self, place: Place) -> None:
        context = self._context

        def apply(changes: list[Change], offset: int) -> None:
            if partition.state is not State.REVOKED:
                self._failing_since.pop(place, None)
                self._rebuilt.discard(place)
                self._store(place).apply(place.partition, changes, offset)

        writer = Writer(
            self._job, place, context.cluster, self._patience, context.topic_ids, partial(self._soon, apply)
        )
        partition = self._partitions[place] = Partition(self, context, place, writer)
        self._wakes[partition] = asyncio.Event()
        self._spawn(self._drive(partition))

    def _on_fetch(self, fetch: Fetch) -> None:
        """The Faust agent's work."""
        if partition := self._partitions.get(fetch.place):
            try:
                partition.fetched(fetch)
            except Exception as error:
                self._handle(partition, error)

    async def _drive(self, partition: Partition) -> None:
        """Lend the partition a thread whenever it has work."""
        wake = self._wakes[partition]
        while partition.state is not State.REVOKED:
            wake.clear()
            try:
                rest = await self._loop.run_in_executor(self._stepping, _work_off, partition)
            except Exception as error:
                self._handle(partition, error)
                rest = 0
            await self._announce_step()
            alarm = self._loop.call_later(rest, wake.set)
            await wake.wait()
            alarm.cancel()
        del self._wakes[partition]
        await self._announce_step()
        await self._loop.run_in_executor(self._stepping, partition.close)

    async def _announce_step(self) -> None:
        async with self._stepped:
            self._stepped.notify_all()

    def _hand_over(self, partition: Partition, recovered: Recovered) -> None:
        place, partition.status.to_recover = partition.place, 0
        try:
            # One further is the end of the marker's own transaction; anything more is a successor's.
            if recovered.read_to - (partition.marker or 0) not in (0, 1):
                raise Interrupted("another writer took over")
            stored = self._store(place).entries(place.partition)
        except (Interrupted, DamagedStateError) as error:
            return self._handle(partition, error)
        recovered.entries = {own_key(key): value for key, value in stored.items()}
        partition.recovered(recovered)

    def _release(self, partition: Partition) -> None:
        partition.revoke()
        del self._partitions[partition.place]
        self._recoveries.pop(partition.place, None)
        self.status.release(*partition.place)

    def _spread_front(self) -> None:
        if self._front != (front := self._context.front):
            self._front = front
            for partition in list(self._partitions.values()):
                if partition.awaits_front:
                    self.wake(partition)

    def _handle(self, partition: Partition, error: BaseException) -> None:
        """Start again from the last checkpoint where that can help, and otherwise stop."""
        place, now = partition.place, time.monotonic()
        if partition.state is State.REVOKED:
            return
        partition.revoke()
        partition.status.recovered = False
        if isinstance(error, DamagedStateError):
            if place in self._rebuilt:
                return self._fail(StateError(f"the changelog of {place} is damaged: {error}. {watch.RESET}."))
            log.warning("The local state of %s is damaged, and will be rebuilt: %s", place, error)
            self._rebuilt.add(place)
            self._store(place).discard(place.partition)
        elif not isinstance(error, Interrupted | KafkaException):
            return self._fail(error)
        elif not self._stop.is_set():
            reason = error.args[0].str() if isinstance(error, KafkaException) else error
            if now - self._failing_since.setdefault(place, now) > self._patience:
                return self._fail(stalled(place, self._patience, reason))
            log.warning("%s: going back to the last checkpoint: %s", place, reason)
        self._loop.call_later(REJOIN_DELAY, self._rejoin, partition)

    def _rejoin(self, partition: Partition) -> None:
        """Only the group can say whether the partition is still ours to take over."""
        if self._partitions.get(partition.place) is partition and not self._stop.is_set():
            self._app.consumer.rejoin()

    # The tables

    def _new_store(self, topic: str, table: Any) -> Store:
        changelog = self._changelogs[topic]

        def fail(number: int, error: Exception) -> None:
            if partition := self._partitions.get(Place(topic, number)):
                self._handle(partition, error)

        return Store(table, self._directory.table(changelog, self._context.topic_ids[changelog]), fail)

    def _changelog(self, place: Place) -> Place:
        return Place(self._changelogs[place.topic], place.partition)

    def _store(self, place: Place) -> Store:
        store: Store = self._app.tables[self._changelogs[place.topic]].data
        return store

    # The worker's own life

    async def _run_faust(self) -> None:
        await asyncio.gather(self._app.start(), self._app.wait_until_stopped())
        raise self._app.crash_reason or RuntimeError("Faust has stopped")

    def _review(self) -> None:
        context, owned = self._context, list(self._partitions.values())
        outlets = {outlet for partition in owned for outlet in partition.outlets()}
        context.ends.look(context.cluster, outlets.union(partition.place for partition in owned))
        running = {each.place: each.status for each in owned if each.state is State.RUNNING}
        self._vitals.review(running, sorted(outlets), context.ends.of, time.monotonic())

    def _repeat(self, look: Callable[[], None], interval: float) -> None:
        def keep_looking() -> None:
            try:
                while not self._stop.is_set():
                    time.sleep(interval)
                    look()
            except Exception as error:
                self._soon(self._fail, error)

        threading.Thread(target=keep_looking, name=look.__name__, daemon=True).start()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def on_done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self._stop.is_set():
                self._fail(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(on_done)

    def _soon(self, action: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(action, *arguments)

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._stop.set()

    async def _finish(self) -> None:
        partitions = list(self._partitions.values())
        for partition in partitions:
            partition.finish()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FINISH_TIMEOUT), self._stepped:
                await self._stepped.wait_for(lambda: all(each.state is State.REVOKED for each in partitions))
                await self._offsets.publish()
        for partition in partitions:
            partition.revoke()
        for table in self._app.tables.values():
            table.data.close()
        await asyncio.wait([asyncio.create_task(self._app.consumer.leave())], timeout=FINISH_TIMEOUT / 2)


def _work_off(partition: Partition) -> float:
    while not (rest := partition.step()):
        pass
    return rest


def _explain_refusal(error: Exception) -> ClusterError | None:
    """None if trying again may help."""
    if isinstance(error, errors.InvalidSessionTimeoutError):
        return ClusterError("the broker does not allow this session.timeout.ms: set another in [kafka].")
    if isinstance(error, errors.InconsistentGroupProtocolError):
        return ClusterError("other consumers use the job's name as their group: change `name`.")
    if getattr(error, "retriable", False):
        return None
    advice = "`mhui-stream topics acls` lists the rights that the job needs"
    denied = "Authorization" in type(error).__name__
    return ClusterError(f"could not consume: {error}. {advice if denied else 'Start it again'}.")
