"""Several local brokers as one cluster."""

import contextlib
import signal
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from mhui_stream.demo.jars import KAFKA_VERSION
from mhui_stream.demo.local_broker import START_TIMEOUT, LocalBroker
from mhui_stream.errors import ClusterError


class LocalCluster:
    """Brokers numbered from 1, with the replicas that the guarantees ask for, for the length of a block.

    The first `voters`, by default all, are controllers too, and a majority of those must stay up.
    """

    def __init__(
        self,
        nodes: int = 3,
        properties: Mapping[str, object] | None = None,
        version: str = KAFKA_VERSION,
        voters: int | None = None,
    ) -> None:
        self.nodes = {number: LocalBroker(version=version) for number in range(1, nodes + 1)}
        self.address = ",".join(node.address for node in self.nodes.values())
        controllers = {
            number: self.nodes[number].addresses["CONTROLLER"] for number in range(1, (voters or nodes) + 1)
        }
        replicas, in_sync = min(3, nodes), min(2, nodes)
        shared = {
            "controller.quorum.voters": ",".join(f"{number}@{at}" for number, at in controllers.items()),
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.num.partitions": nodes,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": nodes,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            **(properties or {}),
        }
        for number, node in self.nodes.items():
            node.properties = {**shared, "node.id": number}
            if number not in controllers:
                node.properties |= {"process.roles": "broker", "listeners": f"PLAINTEXT://{node.address}"}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes.values():
            node.close()

    def start(self) -> None:
        with ThreadPoolExecutor(len(self.nodes)) as pool:  # none serves clients before there is a quorum
            list(pool.map(LocalBroker.start, self.nodes.values()))
        self.wait_in_sync()

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        for node in self.nodes.values():
            node.stop(how)

    def wait_in_sync(self) -> None:
        """Wait until every broker is listed, and every replica has caught up."""
        deadline = time.monotonic() + START_TIMEOUT
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        while time.monotonic() < deadline:
            with contextlib.suppress(KafkaException):
                listed = admin.list_topics(timeout=2)
                partitions = [each for topic in listed.topics.values() for each in topic.partitions.values()]
                if len(listed.brokers) == len(self.nodes) and all(
                    len(each.isrs) == len(each.replicas) for each in partitions
                ):
                    return
            time.sleep(0.2)
        raise ClusterError("the local cluster's replicas did not catch up")
