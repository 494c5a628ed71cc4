"""Faust's consumer, made to deliver whole fetches from the positions that checkpoints give.

It reaches into aiokafka's coordinator to rejoin, to leave at once, and to read what was committed beside an
offset.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, Protocol, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.protocol.group import LeaveGroupRequest
from faust.tables.recovery import RebalanceAgain
from faust.transport.drivers import aiokafka as driver
from faust.types import Message

from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.group.client import Client
from mhui_stream.kafka.worker.group.fetcher import FETCH_WAIT, Fetcher

T = TypeVar("T")

_RECOVERY_BACKLOG = 8
_ANSWER_TIMEOUT = 30.0

log = logging.getLogger(__name__)


class Member(Protocol):
    """What Faust's machinery tells, and asks of, the worker. All but `has_room` run on the event loop."""

    former_id: str | None
    """The group's name for the last worker that used this data directory."""

    def on_assigned(self, places: set[Place], member_id: str) -> None: ...
    def on_revoked(self) -> None: ...
    async def take_over(self, changelogs: Iterable[Place]) -> dict[Place, int] | None: ...
    def on_recovered(self) -> None: ...
    def on_turn(self) -> None: ...
    def has_room(self, place: Place) -> bool: ...
    def on_fetch(self, fetch: Fetch) -> None: ...
    def on_unwritable(self, place: Place, error: Exception) -> None: ...
    def on_refused(self, error: Exception) -> None: ...


class _Listener(driver.ConsumerRebalanceListener):  # type: ignore[misc]
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> Any:
        self._thread.epoch += 1
        self._thread.fetcher.forget_all()
        return super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # aiokafka itself fetches nothing, and need not ask for the group's offsets.
        for place in assigned:
            self._thread.client.seek(place, 0)
            self._thread.client.pause(place)
        await super().on_partitions_assigned(assigned)


class _ConsumerThread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    """Runs aiokafka, with its heartbeats, on an event loop of its own."""

    epoch = 0
    """Counts revocations. The group's generation does not rise when one member rejoins alone."""

    @property
    def client(self) -> AIOKafkaConsumer:
        return self._ensure_consumer()

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        connection = self.app.connection | driver.credentials_to_aiokafka_auth(
            self.app.conf.broker_credentials
        )
        consumer = AIOKafkaConsumer(
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            **self.app.consuming,
            **connection,
        )
        consumer._client = client = Client(**connection)
        self.fetcher = Fetcher(client, self.app.fetch_limits)
        return consumer

    async def on_start(self) -> None:
        while True:
            try:
                await super().on_start()
                break
            except errors.KafkaError:  # it has logged why, and the worker's vitals see to patience
                await self.client.stop()
                await asyncio.sleep(1)
        if former := self.app.member.former_id:
            # We hold its data directory, so it is dead: spare the group the wait for its session to end.
            coordinator = self.client._coordinator
            with contextlib.suppress(errors.KafkaError):
                await coordinator.ensure_coordinator_known()
                await coordinator._send_req(LeaveGroupRequest(self.app.conf.id, former))

    def run(self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.thread_loop))

    def soon(self, action: Callable[[], object]) -> None:
        """Run `action` in this thread, unless a rebalance or the end comes first."""
        epoch = self.epoch
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.thread_loop.call_soon_threadsafe(lambda: self.epoch == epoch and action())

    def fetch_from(self, place: Place, offset: int) -> None:
        if place in self.client.assignment():
            self.fetcher.seek(place, offset)

    async def collect(self, is_wanted: Callable[[Place], bool]) -> tuple[int, list[Fetch]]:
        """The epoch, and the wanted fetches that have come."""
        with contextlib.suppress(TimeoutError):  # it would sit out a rebalance
            async with asyncio.timeout(FETCH_WAIT):
                await self.client.getmany()  # to raise the group's errors, and to show that we are alive
        fetches = await self.fetcher.collect(is_wanted)
        return self.epoch, fetches

    async def fetch_from_start(self, place: Place) -> None:
        epoch, partition = self.epoch, TopicPartition(*place)
        try:
            offset = (await self.client.beginning_offsets([partition]))[partition]
        except errors.KafkaError as error:
            log.warning("Could not learn where %s starts: %s", place, error)
            offset = 0  # which brings us here again, if it is gone too
        if self.epoch == epoch:
            self.fetch_from(place, offset)


class Consumer(driver.Consumer):  # type: ignore[misc]
    """Its events are `Fetch` objects. The methods without a Faust namesake may be called from any thread."""

    RebalanceListener = _Listener

    def fetch_from(self, place: Place, offset: int) -> None:
        self._thread.soon(lambda: self._thread.fetch_from(place, offset))

    def stop_fetching(self, place: Place) -> None:
        self._thread.soon(lambda: self._thread.fetcher.forget(place))

    def wake(self) -> None:
        """Have `Member.has_room` asked again now."""
        self._thread.soon(self._thread.fetcher.wake)

    def rejoin(self) -> None:
        self._thread.soon(self._thread.client._coordinator.request_rejoin)

    async def published(self, place: Place) -> tuple[int, str] | None:
        """The group's offset for `place` and the note beside it, if there is one.

        librdkafka's admin client can answer that too, but crashes while a coordinator is moving.
        """
        partition = TopicPartition(*place)
        asking = self._thread.client._coordinator.fetch_committed_offsets([partition])
        try:
            answer = (await asyncio.wait_for(self._thread.run(asking), _ANSWER_TIMEOUT)).get(partition)
        except (errors.KafkaError, TimeoutError) as error:
            raise Interrupted(f"the group's coordinator did not answer: {error!r}") from None
        return None if answer is None or answer.offset < 0 else (answer.offset, answer.metadata or "")

    async def publish(self, offsets: Mapping[Place, tuple[int, str]]) -> bool:
        """Commit the group's offsets, each with a note. Returns whether that worked."""
        try:
            await self._thread.run(
                self._thread.client.commit({TopicPartition(*place): at for place, at in offsets.items()})
            )
        except errors.KafkaError:
            return False
        return True

    async def leave(self) -> None:
        """Leave the group, so that the others need not wait for our session to end."""
        if (
            self._thread._consumer
            and self._thread.client._coordinator
            and self._thread.thread_loop.is_running()
        ):
            await self._thread.run(self._thread.client._coordinator.close())

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def on_started(self) -> None:
        self.add_future(self._deliver())

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        self.app.member.on_revoked()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        places = {Place(*partition) for partition in assigned}
        self.app.member.on_assigned(places, self._thread.client._coordinator.member_id)
        await super().on_partitions_assigned(assigned, generation_id)

    async def highwaters(self, *changelogs: Any) -> Mapping[Place, int]:
        """Faust asks this first when it recovers, and then reads up to the answer."""
        ends = await self.app.member.take_over(Place(*changelog) for changelog in changelogs)
        if ends is None:
            raise RebalanceAgain
        self._recovering = set(ends)
        return {changelog: ends.get(changelog, 0) for changelog in changelogs}

    async def earliest_offsets(self, *changelogs: Any) -> Mapping[Place, int]:
        return dict.fromkeys(changelogs, 0)  # a table's store knows better

    async def seek_wait(self, offsets: Mapping[Any, int]) -> None:
        for changelog, offset in offsets.items():
            if changelog in self._recovering:
                self.fetch_from(Place(*changelog), offset)

    async def perform_seek(self) -> None:
        """Each partition seeks for itself, to the offset that is stored with its window."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would take a paused partition for a fault."""

    def verify_recovery_event_path(self, now: float, tp: Any) -> None:
        """Faust would log that aiokafka fetches nothing. The worker's vitals watch the recovery."""

    async def _drain_messages(self, fetcher: Any) -> None:
        """`_deliver` does this, and from the start, so that a failure to join is noticed too."""

    async def _deliver(self) -> None:
        while not self.should_stop:
            self.app.member.on_turn()
            try:
                epoch, fetches = await self._thread.run(self._thread.collect(self._is_wanted))
            except (errors.KafkaError, Interrupted) as error:
                self.app.member.on_refused(error)
                await self.sleep(1)
                continue
            for fetch in fetches:
                if epoch != self._thread.epoch or not self.flow_active:
                    break
                if fetch.out_of_range and fetch.place.topic in self.app.tables.changelog_topics:
                    # What is missing then shows when the state is loaded.
                    self._thread.run(self._thread.fetch_from_start(fetch.place))
                else:
                    await self.callback(self._message(fetch))

    def _is_wanted(self, place: Place) -> bool:
        if place not in self._active_partitions:
            return False
        if place.topic in self.app.tables.changelog_topics:
            return bool(self.app.tables.changelog_queue.qsize() < _RECOVERY_BACKLOG)
        return bool(self.app.member.has_room(place))

    def _message(self, fetch: Fetch) -> Message:
        return Message(
            *fetch.place,
            offset=fetch.stop - 1,
            timestamp=0.0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=fetch,
            checksum=None,
            serialized_value_size=0,
            generation_id=self.app.consumer_generation_id,
        )


class Transport(driver.Transport):  # type: ignore[misc]
    Consumer = Consumer
