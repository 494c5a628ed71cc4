"""The Faust app: an agent for the consumed topics, and a table for each of them."""

import logging
from collections.abc import AsyncIterable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import faust
from faust.assignor import PartitionAssignor

from mhui_stream.job import Job
from mhui_stream.kafka.connection import bootstrap_servers, client_config, faust_credentials
from mhui_stream.kafka.topics import group_id
from mhui_stream.kafka.worker.cluster import consumed_topics
from mhui_stream.kafka.worker.fetch import Fetch
from mhui_stream.kafka.worker.internals import App, Member
from mhui_stream.kafka.worker.store import Store

SESSION_TIMEOUT_MS = 10_000
METADATA_AGE_MS = 5_000


def build_app(
    job: Job,
    member: Member,
    directory: Path,
    stores: Mapping[str, Callable[[Any], Store]],
    on_fetch: Callable[[Fetch], None],
) -> App:
    """`stores` makes the store of each changelog's table, and `on_fetch` is given the input."""
    # They log each attempt to reach a broker. What matters reaches the worker, which says it once.
    if not logging.getLogger("mhui_stream").isEnabledFor(logging.DEBUG):
        for library in ("aiokafka", "faust", "mode", App.__module__):
            logging.getLogger(library).setLevel(logging.CRITICAL)
    changelogs = consumed_topics(job)
    app = App(
        group_id(job),
        member,
        _client_settings(job),
        env={},  # BROKER_URL and the like are meant for other programs
        broker_credentials=faust_credentials(job),
        datadir=directory,
        tabledir=directory / "tables",
        canonical_url="mhui-stream://worker",
        PartitionAssignor=partial(_PairingAssignor, changelogs),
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
    app.boot_strategy = faust.app.BootStrategy(app, enable_kafka_producer=False)
    for name in changelogs.values():
        changelog = app.topic(name, acks=False)
        app.Table(name, changelog_topic=changelog, recovery_buffer_size=1, options={"store": stores[name]})

    @app.agent(app.topic(*changelogs, acks=False), name="transactions")  # type: ignore[untyped-decorator]
    async def transactions(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            on_fetch(fetch)

    return app


def _client_settings(job: Job) -> dict[str, Any]:
    """aiokafka's settings, with those of `[kafka]` that concern a group's consumer."""
    stated = client_config(job)
    session = int(stated.get("session.timeout.ms", SESSION_TIMEOUT_MS))
    return {
        "bootstrap_servers": bootstrap_servers(job),
        "client_id": stated["client.id"],
        "client_rack": stated.get("client.rack"),
        "session_timeout_ms": session,
        "heartbeat_interval_ms": int(stated.get("heartbeat.interval.ms", min(1000, session // 5))),
        "rebalance_timeout_ms": session + 10_000,
        "request_timeout_ms": session + 20_000,
        "metadata_max_age_ms": int(stated.get("metadata.max.age.ms", METADATA_AGE_MS)),
        "max_partition_fetch_bytes": int(stated.get("max.partition.fetch.bytes", 1 << 20)),
        "fetch_max_bytes": int(stated.get("fetch.max.bytes", 16 << 20)),
    }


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
