"""The Faust app: an agent for the consumed topics, and a table for each of them."""

import asyncio
import logging
from collections.abc import AsyncIterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import faust
from faust.assignor import PartitionAssignor
from faust.tables.recovery import Recovery

from mhui_stream.job import Job
from mhui_stream.kafka.connection import bootstrap_servers, client_config, faust_credentials
from mhui_stream.kafka.topics import group_id
from mhui_stream.kafka.worker.cluster import consumed_topics
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.fetch import Fetch, Place
from mhui_stream.kafka.worker.group.consumer import Member, Transport
from mhui_stream.kafka.worker.group.fetcher import Limits
from mhui_stream.kafka.worker.group.store import Store

SESSION_TIMEOUT_MS = 10_000
METADATA_AGE_MS = 1_000
"""How soon a broker that the cluster has given up is noticed."""


class App(faust.App):  # type: ignore[misc]
    """A Faust app that consumes whole fetches for `member`."""

    def __init__(
        self, job: Job, member: Member, directory: DataDirectory, topic_ids: Mapping[str, str]
    ) -> None:
        logging.getLogger(__package__).setLevel(logging.WARNING)  # Faust logs as the module of its subclass
        self.member = member
        self.changelogs = consumed_topics(job)
        self.connection, self.consuming, self.fetch_limits = _client_settings(job)
        super().__init__(
            group_id(job),
            env={},  # BROKER_URL and the like are meant for other programs
            broker_credentials=faust_credentials(job),
            datadir=directory.path,
            tabledir=directory.path / "tables",
            canonical_url="mhui-stream://worker",
            PartitionAssignor=partial(_PairingAssignor, self.changelogs),
            TableManager=_TableManager,
            Table=_Table,
            key_serializer="raw",
            value_serializer="raw",
            stream_recovery_delay=0,
            stream_wait_empty=False,
            recovery_consistency_check=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self.boot_strategy = faust.app.BootStrategy(self, enable_kafka_producer=False)
        for topic, changelog in self.changelogs.items():
            self._add_table(topic, directory.table(changelog, topic_ids[changelog]))

        @self.agent(self.topic(*self.changelogs, acks=False), name="transactions")  # type: ignore[untyped-decorator]
        async def transactions(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                member.on_fetch(fetch)

    async def serve(self) -> None:
        """It returns only by raising what stopped it."""
        await asyncio.gather(self.start(), self.wait_until_stopped())
        raise self.crash_reason or RuntimeError("Faust has stopped")

    def changelog(self, place: Place) -> Place:
        return Place(self.changelogs[place.topic], place.partition)

    def store(self, place: Place) -> Store:
        store: Store = self.tables[self.changelogs[place.topic]].data
        return store

    def close_stores(self) -> None:
        for table in self.tables.values():
            table.data.close()

    def _add_table(self, topic: str, folder: Path) -> None:
        def fail(partition: int, error: Exception) -> None:
            self.member.on_unwritable(Place(topic, partition), error)

        name, options = self.changelogs[topic], {"store": partial(Store, folder=folder, fail=fail)}
        self.Table(
            name, changelog_topic=self.topic(name, acks=False), recovery_buffer_size=1, options=options
        )

    def _new_transport(self) -> Any:
        return Transport(self.conf.broker_consumer, self)


class _Table(faust.Table):  # type: ignore[misc]
    def _new_store(self) -> Any:
        """Faust's RocksDB store cannot write many entries and their offset as one."""
        return self.options["store"](self)


class _TableManager(faust.tables.TableManager):  # type: ignore[misc]
    async def on_start(self) -> None:
        """As Faust's, without the second of sleep that would be two fifths of a restart."""
        self._recovery = _Recovery(self.app, self, beacon=self.beacon, loop=self.loop)
        await self._update_channels()
        await self.recovery.start()


class _Recovery(Recovery):  # type: ignore[misc]
    async def _wait(self, coro: Any, timeout: float | None = None) -> None:
        # Faust takes a timeout for a request to stop, and would then never recover again.
        await super()._wait(coro)

    async def on_recovery_completed(self, generation_id: int = 0) -> None:
        # Faust empties the agents' queues in there, so no input may flow before it returns.
        await super().on_recovery_completed(generation_id)
        if not self.signal_recovery_start.is_set():
            self.app.member.on_recovered()


def _client_settings(job: Job) -> tuple[dict[str, Any], dict[str, Any], Limits]:
    """For connecting, for the group and for fetching, with those of `[kafka]` that concern them."""
    stated = client_config(job)
    session = int(stated.get("session.timeout.ms", SESSION_TIMEOUT_MS))
    connection = {
        "bootstrap_servers": bootstrap_servers(job),
        "client_id": stated["client.id"],
        "request_timeout_ms": session + 20_000,
        "metadata_max_age_ms": int(stated.get("metadata.max.age.ms", METADATA_AGE_MS)),
    }
    consuming = {
        "session_timeout_ms": session,
        "heartbeat_interval_ms": int(stated.get("heartbeat.interval.ms", min(1000, session // 5))),
        "rebalance_timeout_ms": session + 10_000,
    }
    limits = Limits(
        partition_bytes=int(stated.get("max.partition.fetch.bytes", 4 << 20)),
        response_bytes=int(stated.get("fetch.max.bytes", 8 << 20)),
        rack=stated.get("client.rack", ""),
    )
    return connection, consuming, limits


class _PairingAssignor(PartitionAssignor):  # type: ignore[misc]
    """Faust keeps topics together only while their partition counts are equal.

    So a new input partition is left out until its changelog has grown too, and the others work on.
    """

    def __init__(self, changelogs: Mapping[str, str], app: App, replicas: int) -> None:
        super().__init__(app, replicas)
        self._partners = {**changelogs, **{changelog: topic for topic, changelog in changelogs.items()}}

    def assign(self, cluster: Any, members: Any) -> Any:
        self._cluster = cluster
        return super().assign(self, members)

    def partitions_for_topic(self, topic: str) -> set[int]:
        pair = (topic, self._partners.get(topic, topic))
        return set.intersection(*(set(self._cluster.partitions_for_topic(name) or ()) for name in pair))
