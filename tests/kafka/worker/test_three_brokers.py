"""A cluster of three, on a release of Kafka that can skip a transaction's marker."""

import asyncio
import signal
import time
from contextlib import ExitStack

import pytest
from aiokafka.protocol.fetch import FetchRequest

from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.kafka.worker.group.client import Client
from mhui_stream.kafka.worker.group.fetcher import Fetcher, Limits
from scripts.faults.audit import audit
from scripts.faults.cluster import LocalCluster
from scripts.faults.feed import Feed
from scripts.faults.injections import BROKER_GAP
from scripts.faults.markers import AFFECTED_VERSION, VICTIMS, abort_next, confined_rigs, skip_markers
from scripts.faults.onlooker import Onlooker
from scripts.faults.rig import Rig, wait_for
from scripts.faults.rounds import JOBS
from tests.kafka.worker.helpers import sale, send


@pytest.fixture(scope="module")
def broker():
    selector = {"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}
    cluster = LocalCluster(3, selector, AFFECTED_VERSION)
    for number, node in cluster.nodes.items():
        node.properties["broker.rack"] = f"rack-{number}"
    with cluster:
        yield cluster


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "hung"])
def test_results_go_on_without_one_broker(broker, tmp_path, how):
    with Rig(broker, tmp_path, *JOBS["global"], default_timers=True) as rig:
        feed, worker, node = Feed(rig.job), rig.add_worker(), broker.nodes[2]
        with feed.flowing(300), Onlooker(rig) as onlooker:
            wait_for(lambda: len(onlooker.finals_at) > 3, "the first finals")
            node.stop(how) if how == signal.SIGKILL else node.send(how)
            try:
                time.sleep(2)  # for what was on its way
                before = len(onlooker.finals_at)
                # Left to their own timeouts the clients take over a minute. The long run holds the target.
                wait_for(lambda: len(onlooker.finals_at) > before + 10, "more finals", 2 * BROKER_GAP)
                assert "Kafka does not answer" not in worker.log
            finally:
                node.start() if how == signal.SIGKILL else node.send(signal.SIGCONT)
            broker.wait_in_sync()
        feed.level()
        assert audit(rig).finals > 13


def test_records_are_fetched_from_the_workers_own_rack(broker, tmp_path):
    senders, offsets = set(), []

    class Observed(Client):
        async def send(self, node, request, **options):
            response = await super().send(node, request, **options)
            if isinstance(request, FetchRequest) and any(each[-1] for each in response.topics[0][1]):
                senders.add(node)
            return response

    async def fetch(topic):
        client = Observed(bootstrap_servers=broker.address)
        await client.bootstrap()
        fetcher = Fetcher(client, Limits(1 << 20, 16 << 20, "rack-3"))
        for partition in range(3):
            fetcher.seek(Place(topic, partition), 1)
        while len(offsets) < 6:
            for each in await fetcher.collect(lambda _: True):
                offsets.extend(each.records().offsets.tolist())
        await client.close()

    with Rig(broker, tmp_path, *JOBS["global"]) as rig:
        for partition in range(3):  # each has another leader
            send(rig, map(sale, range(3)), partition)
        asyncio.run(asyncio.wait_for(fetch(rig.job.input.topics[0]), 30))
    assert (senders, sorted(offsets)) == ({3}, [1, 1, 1, 2, 2, 2])


def test_a_skipped_marker_loses_and_doubles_nothing(broker, tmp_path):
    with ExitStack() as stack:
        *jobs, (undisturbed, feed) = confined_rigs(stack, broker, tmp_path, [*VICTIMS, "output"])
        skip_markers(broker, [*jobs, (undisturbed, feed)])
        for victim, (rig, its_feed) in zip(VICTIMS, jobs, strict=True):
            assert abort_next(rig, its_feed).finals > 5
            assert "Kafka lost part" in rig.workers[0].log, victim

        # With no further commit, readers would wait for ever.
        worker = undisturbed.workers[0]
        worker.wait_for_log("which blocks its readers")
        worker.wait_for_log("Kafka lost part")
        assert worker.metric("mhui_resent_results_total") > 0
        assert audit(undisturbed).finals > 3
