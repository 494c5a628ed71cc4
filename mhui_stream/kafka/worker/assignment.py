"""The partitions that a worker owns: it drives each one, and decides what a failure leads to."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from confluent_kafka import KafkaException

from mhui_stream.errors import DamagedStateError, StateError
from mhui_stream.kafka.worker.checkpoint import Change
from mhui_stream.kafka.worker.context import THREADS_AS_NEEDED, Context
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.group.app import App
from mhui_stream.kafka.worker.lifetime import Lifetime
from mhui_stream.kafka.worker.partition import Partition, State
from mhui_stream.kafka.worker.watch import RESET
from mhui_stream.kafka.worker.writer import Writer, stalled

REJOIN_DELAY = 0.5

log = logging.getLogger(__name__)


class Assignment:
    """Used on the event loop, but for the methods of `partition.Host`."""

    def __init__(self, context: Context, app: App, life: Lifetime, patience: float) -> None:
        self.partitions: dict[Place, Partition] = {}
        self._context, self._app, self._life, self._patience = context, app, life, patience
        self._threads = ThreadPoolExecutor(THREADS_AS_NEEDED, "partition")
        self._wakes: dict[Partition, asyncio.Event] = {}
        self._stepped = asyncio.Condition()
        self._failing_since: dict[Place, float] = {}
        self._rebuilt: set[Place] = set()
        self._front = context.front

    def suspend(self) -> None:
        """A rebalance begins. A running partition keeps its window; if it moves, fencing stops it."""
        for partition in list(self.partitions.values()):
            if partition.state is not State.RUNNING:
                self._release(partition)

    def become(self, places: Iterable[Place]) -> None:
        self.suspend()
        owned = set(places)
        for place in self.partitions.keys() - owned:
            self._release(self.partitions[place])
        for place in sorted(owned - self.partitions.keys()):
            self._adopt(place)
        self._failing_since = {place: at for place, at in self._failing_since.items() if place in owned}

    def deliver(self, fetch: Fetch) -> None:
        if partition := self.partitions.get(fetch.place):
            try:
                partition.fetched(fetch)
            except Exception as error:
                self.on_failure(partition, error)

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait for something that the partitions' steps bring about."""
        async with self._stepped:
            await self._stepped.wait_for(condition)

    def spread_front(self) -> None:
        """Any thread may call this."""
        if self._front != (front := self._context.front):
            self._front = front
            for partition in list(self.partitions.values()):
                if partition.awaits_front():
                    self.wake(partition)

    def on_failure(self, partition: Partition, error: BaseException) -> None:
        """Start again from the last checkpoint where that can help, and otherwise stop."""
        place, now = partition.place, time.monotonic()
        if partition.state is State.REVOKED:
            return
        partition.revoke()
        partition.status.recovered = False
        if isinstance(error, DamagedStateError):
            if place in self._rebuilt:
                return self._life.fail(StateError(f"the changelog of {place} is damaged: {error}. {RESET}."))
            log.warning("The local state of %s is damaged, and will be rebuilt: %s", place, error)
            self._rebuilt.add(place)
            self._app.store(place).discard(place.partition)
        elif not isinstance(error, Interrupted | KafkaException):
            return self._life.fail(error)
        elif not self._life.is_ending:
            reason = error.args[0].str() if isinstance(error, KafkaException) else error
            if now - self._failing_since.setdefault(place, now) > self._patience:
                return self._life.fail(stalled(place, self._patience, reason))
            log.warning("%s: going back to the last checkpoint: %s", place, reason)
        self._life.loop.call_later(REJOIN_DELAY, self._rejoin, partition)

    def wake(self, partition: Partition) -> None:
        if (wake := self._wakes.get(partition)) and not wake.is_set():
            self._life.soon(wake.set)

    def fetch_from(self, partition: Partition, offset: int) -> None:
        def fetch() -> None:  # during a rebalance, its end does this
            if partition.state is State.RUNNING and self._context.status.is_fetching:
                self._app.consumer.fetch_from(partition.place, offset)

        self._life.soon(fetch)

    def on_consumed(self) -> None:
        self._app.consumer.wake()
        self.spread_front()

    def has_offset(self, place: Place) -> bool:
        asking = self._app.consumer.published(place)
        return asyncio.run_coroutine_threadsafe(asking, self._life.loop).result() is not None

    def _adopt(self, place: Place) -> None:
        def apply(changes: list[Change], offset: int) -> None:
            if partition.state is not State.REVOKED:
                self._failing_since.pop(place, None)
                self._rebuilt.discard(place)
                self._app.store(place).apply(place.partition, changes, offset)

        context, on_commit = self._context, partial(self._life.soon, apply)
        writer = Writer(context.job, place, context.cluster, self._patience, context.topic_ids, on_commit)
        partition = self.partitions[place] = Partition(self, context, place, writer)
        self._wakes[partition] = asyncio.Event()
        self._life.spawn(self._drive(partition))

    def _release(self, partition: Partition) -> None:
        partition.revoke()
        del self.partitions[partition.place]
        self._context.status.release(*partition.place)

    async def _drive(self, partition: Partition) -> None:
        """Lend the partition a thread whenever it has work."""
        loop, wake = self._life.loop, self._wakes[partition]
        while partition.state is not State.REVOKED:
            wake.clear()
            try:
                rest = await loop.run_in_executor(self._threads, _work_off, partition)
            except Exception as error:
                self.on_failure(partition, error)
                break
            await self._announce_step()
            alarm = loop.call_later(rest, wake.set)
            await wake.wait()
            alarm.cancel()
        del self._wakes[partition]
        await self._announce_step()
        await loop.run_in_executor(self._threads, partition.close)

    async def _announce_step(self) -> None:
        async with self._stepped:
            self._stepped.notify_all()

    def _rejoin(self, partition: Partition) -> None:
        """Only the group can say whether the partition is still ours to take over."""
        if self.partitions.get(partition.place) is partition and not self._life.is_ending:
            self._app.consumer.rejoin()


def _work_off(partition: Partition) -> float:
    while not (rest := partition.step()):
        pass
    return rest
