"""A worker: gives each partition that the group assigns an owner, and decides what a failure leads to."""

import asyncio
import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from aiokafka import errors
from confluent_kafka import KafkaException

from mhui_stream.errors import ClusterError, DamagedStateError, JobError, StateError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.worker import watch
from mhui_stream.kafka.worker.app import build_app
from mhui_stream.kafka.worker.checkpoint import Change, stalled, state_records
from mhui_stream.kafka.worker.cluster import Cluster, consumed_topics
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.owner import RESET, Owner
from mhui_stream.kafka.worker.setting import Setting
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.kafka.worker.store import Store
from mhui_stream.reading.catalog import Catalog

FINISH_TIMEOUT = 5.0
"""Seconds that a stopping worker gives its last commits, and then again its leaving the group."""
REJOIN_DELAY = 0.5
FETCHES_AHEAD = 12
"""Shared among the partitions, each of which may have at least one and at most three."""

log = logging.getLogger(__name__)


class Worker:
    """Checks the cluster when it is made. After `patience` seconds of failures or silence it gives up."""

    def __init__(
        self, job: Job, catalog: Catalog, directory: DataDirectory, status: WorkerStatus, patience: float
    ) -> None:
        connect(job)
        cluster = Cluster(job)
        self._watch = watch.Watch(job, cluster, status, patience)
        self.setting = Setting(job, catalog, cluster)
        self.status, self.patience, self.topic_ids = status, patience, self._watch.topic_ids
        self.decoders = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "decode")
        self.former_id = directory.former_member()
        self._directory = directory
        self._changelogs = consumed_topics(job)
        self._owners: dict[Place, Owner] = {}
        self._failing_since: dict[Place, float] = {}
        self._rebuilt: set[Place] = set()
        self._published: dict[Place, int] = {}
        self._unreachable_since: float | None = None
        self._error: BaseException | None = None

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, or raise what makes that impossible."""
        self._loop, self._stop = asyncio.get_running_loop(), stop
        stores = {changelog: partial(self._new_store, topic) for topic, changelog in self._changelogs.items()}
        self._app = build_app(self.setting.job, self, self._directory.path, stores, self._on_fetch)
        threading.Thread(target=self._keep_watch, name="watch", daemon=True).start()
        tasks = [asyncio.create_task(work) for work in (self._run_faust(), self._keep_publishing())]
        await stop.wait()
        self.status.stopping = True
        await self._finish()
        for task in tasks:
            task.cancel()
        if self._error:
            raise self._error

    # What Faust tells and asks: internals.Member

    def on_assigned(self, places: set[Place], member_id: str) -> None:
        self.on_revoked()
        self._directory.note_member(member_id)
        if self._stop.is_set():
            return
        owned = sorted(place for place in places if place.topic in self._changelogs)
        try:
            self._owners = {place: Owner(self, place) for place in owned}
        except JobError as error:
            return self._fail(error)
        self._failing_since = {place: at for place, at in self._failing_since.items() if place in places}
        self.status.joined = True
        self.status.beat("recovery")
        log.info("Assigned %s", ", ".join(map(str, owned)) or "no partition; standing by")

    def on_revoked(self) -> None:
        owners, self._owners = self._owners, {}
        self.status.joined, self._published = False, {}
        for place, owner in owners.items():
            owner.revoke()
            self.status.release(*place)

    async def take_over(self, changelogs: Iterable[Place]) -> dict[Place, int] | None:
        """Where each changelog ends, once its writers are fenced. None if a rebalance must come first."""
        owners = {self._changelog(place): owner for place, owner in self._owners.items()}
        if owners.keys() != set(changelogs):
            return None
        ends = {}
        for changelog, owner in owners.items():
            marker = await asyncio.wrap_future(owner.marker)
            if marker is None or owner.revoked:
                return None
            applied = self._store(owner.place).persisted_offset(changelog)
            if applied >= marker:
                self._handle(owner, DamagedStateError("it is ahead of the changelog"))
                return None
            ends[changelog], owner.status.to_recover = marker + 1, marker - applied
        return ends

    def on_recovered(self) -> None:
        self.status.rest("recovery")
        for place, owner in self._owners.items():
            if owner.recovered.done() or not owner.marker.done():
                continue
            owner.status.to_recover = 0
            store, changelog = self._store(place), self._changelog(place)
            self._app.consumer.stop_fetching(changelog)
            try:
                # One further is the end of the marker's own transaction; anything more is a successor's.
                if store.persisted_offset(changelog) - (owner.marker.result() or 0) not in (0, 1):
                    raise Interrupted("another writer took over")
                owner.recovered.set_result(state_records(place.partition, store.records(place.partition)))
            except (Interrupted, DamagedStateError) as error:
                self._handle(owner, error)

    def on_turn(self) -> None:
        """The consumer is alive. So is a recovery, if it has less left to read than before."""
        self.status.beat("fetching")
        for place, owner in self._owners.items():
            if owner.status.to_recover and not owner.recovered.done():
                applied = self._store(place).persisted_offset(self._changelog(place))
                if (left := max(0, (owner.marker.result() or 0) - applied)) < owner.status.to_recover:
                    owner.status.to_recover = left
                    self.status.beat("recovery")

    def has_room(self, place: Place) -> bool:
        owners = self._owners
        return place in owners and owners[place].backlog < min(3, max(1, FETCHES_AHEAD // len(owners)))

    def on_unreachable(self, error: Exception) -> None:
        """The consumer could not connect, although the cluster answered a moment ago."""
        if self._unreachable_since is None:
            self._unreachable_since = time.monotonic()
            log.warning("Cannot join the job's group yet: %s", error)
        elif time.monotonic() - self._unreachable_since > self.patience:
            self._fail(ClusterError(f"could not join the job's group: {error}. Check the job's [kafka]."))

    def on_refused(self, error: Exception) -> None:
        if isinstance(error, Interrupted):
            for owner in list(self._owners.values()):
                self._handle(owner, error)
        elif isinstance(error, errors.InvalidSessionTimeoutError):
            self._fail(
                ClusterError("the broker does not allow this session.timeout.ms: set another in [kafka].")
            )
        elif isinstance(error, errors.InconsistentGroupProtocolError):
            self._fail(ClusterError("other consumers use the job's name as their group: change `name`."))
        elif not getattr(error, "retriable", False):
            advice = "`mhui-stream topics acls` lists the rights that the job needs"
            denied = "Authorization" in type(error).__name__
            self._fail(ClusterError(f"could not consume: {error}. {advice if denied else 'Start it again'}."))

    # What owners ask, from their threads: owner.Host

    def fetch_from(self, owner: Owner, offset: int) -> None:
        self._for_owner(owner, lambda: self._app.consumer.fetch_from(owner.place, offset))

    def has_published(self, place: Place) -> bool:
        return bool(self._app.consumer.has_published(place))

    def on_room(self) -> None:
        self._app.consumer.wake()

    def apply(self, owner: Owner, changes: list[Change], offset: int) -> None:
        def apply() -> None:
            self._failing_since.pop(owner.place, None)
            self._rebuilt.discard(owner.place)
            self._store(owner.place).apply(owner.place.partition, changes, offset)

        self._for_owner(owner, apply)

    def on_failure(self, owner: Owner, error: BaseException) -> None:
        self._for_owner(owner, lambda: self._handle(owner, error))

    def _for_owner(self, owner: Owner, action: Callable[[], None]) -> None:
        """Act on the event loop, unless by then the partition is no longer that owner's."""
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(lambda: None if owner.revoked else action())

    def _on_fetch(self, fetch: Fetch) -> None:
        if (owner := self._owners.get(fetch.place)) and not self._stop.is_set():
            try:
                owner.accept(fetch)
            except Exception as error:
                self._handle(owner, error)

    def _handle(self, owner: Owner, error: BaseException) -> None:
        """Start again from the last checkpoint where that can help, and otherwise stop."""
        place, now = owner.place, time.monotonic()
        if owner.revoked:
            return
        owner.revoke()
        if isinstance(error, DamagedStateError):
            if place in self._rebuilt:
                return self._fail(StateError(f"the changelog of {place} is damaged: {error}. {RESET}."))
            log.warning("The local state of %s is damaged, and will be rebuilt: %s", place, error)
            self._rebuilt.add(place)
            self._store(place).discard(place.partition)
        elif not isinstance(error, Interrupted | KafkaException):
            return self._fail(error)
        elif not self._stop.is_set():
            reason = error.args[0].str() if isinstance(error, KafkaException) else error
            if now - self._failing_since.setdefault(place, now) > self.patience:
                return self._fail(stalled(place, self.patience, reason))
            log.warning("%s: going back to the last checkpoint: %s", place, reason)
        self._loop.call_later(REJOIN_DELAY, self._rejoin, owner)

    def _rejoin(self, owner: Owner) -> None:
        """Only the group can say whether the partition is still ours to take over."""
        if self._owners.get(owner.place) is owner and not self._stop.is_set():
            self._app.consumer.rejoin()

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._stop.set()

    def _fail_from_thread(self, error: BaseException) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._fail, error)

    def _new_store(self, topic: str, table: Any) -> Store:
        changelog = self._changelogs[topic]

        def fail(partition: int, error: Exception) -> None:
            if owner := self._owners.get(Place(topic, partition)):
                self._handle(owner, error)

        return Store(table, self._directory.table(changelog, self.topic_ids[changelog]), fail)

    def _changelog(self, place: Place) -> Place:
        return Place(self._changelogs[place.topic], place.partition)

    def _store(self, place: Place) -> Store:
        store: Store = self._app.tables[self._changelogs[place.topic]].data
        return store

    async def _run_faust(self) -> None:
        started = asyncio.create_task(self._app.start())
        crashed = asyncio.create_task(self._app.wait_until_stopped())
        try:
            await asyncio.gather(started, crashed)
            error = self._app.crash_reason
        except Exception as failure:
            error = failure
        if not self._stop.is_set():
            self._fail(error or RuntimeError("Faust has stopped"))

    def _keep_watch(self) -> None:
        try:
            while not self._stop.is_set():
                time.sleep(watch.INTERVAL)
                self._watch.look()
        except Exception as error:
            self._fail_from_thread(error)

    async def _keep_publishing(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self._publish_offsets()

    async def _publish_offsets(self) -> None:
        """The group's offsets are for those who monitor lag. No worker starts from them."""
        committed = {place: owner.committed_offset for place, owner in self._owners.items()}
        offsets = {place: offset for place, offset in committed.items() if offset is not None}
        if offsets and offsets != self._published and await self._app.consumer.publish_offsets(offsets):
            self._published = offsets

    async def _finish(self) -> None:
        for owner in self._owners.values():
            owner.finish()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FINISH_TIMEOUT):
                for owner in list(self._owners.values()):
                    await asyncio.wrap_future(owner.ended)
                await self._publish_offsets()
        self.on_revoked()
        self.decoders.shutdown(wait=False, cancel_futures=True)
        for table in self._app.tables.values():
            table.data.close()
        await asyncio.wait([asyncio.create_task(self._app.consumer.leave())], timeout=FINISH_TIMEOUT / 2)
