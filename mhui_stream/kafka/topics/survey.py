"""What the cluster says of its topics. A service may hide any setting, so none is taken for granted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import (
    ATTEMPTS,
    NO_ANSWER,
    TRANSACTION_LOG,
    ask,
    cluster_error,
    explained,
)
from mhui_stream.kafka.topics.definitions import LARGEST_WRITE, SAFE_REPLICAS

_OFFSETS_LOG = "__consumer_offsets"


class Found(NamedTuple):
    """A topic as it is."""

    partitions: int
    replicas: int
    """Of the partition that has the fewest."""
    config: Mapping[str, str]


class Survey(NamedTuple):
    """One look at a cluster."""

    topics: Mapping[str, Found]
    """Those that exist, of the ones asked for."""
    transaction_log: Found | None
    """With no partitions if Kafka has yet to create it. None if we may not see it."""
    brokers_up: int
    brokers: int
    """How many the cluster is known to have, up or down."""

    def replicas_for(self, job: Job) -> int:
        """How many replicas the job's topics should have here."""
        return job.topics.replication_factor or min(SAFE_REPLICAS, self.brokers)


def survey(admin: AdminClient, names: Sequence[str], configured: Sequence[str]) -> Survey:
    """Look at the topics in `names`, and read the settings of those that are also in `configured`."""
    with explained("look up the job's topics"):
        cluster = ask(admin, lambda timeout: admin.describe_cluster(request_timeout=timeout).result())
        up = [node.id for node in cluster.nodes]
        placements = ask(admin, lambda timeout: _placements(admin, names, timeout))
        readable = [name for name in (*configured, TRANSACTION_LOG) if name in placements]
        configs = _configs(admin, ResourceType.TOPIC, readable)
        topics = {
            name: Found(len(partitions), min(map(len, partitions)), configs.get(name, {}))
            for name, partitions in placements.items()
        }
        log = topics.get(TRANSACTION_LOG) or _planned_transaction_log(admin, up)
    # Kafka lists only the brokers that are up. The others show in the replicas that they hold or will hold.
    holders = {broker for partitions in placements.values() for replicas in partitions for broker in replicas}
    return Survey(topics, log, len(up), max(len(holders.union(up)), log.replicas if log else 0))


def record_limit(admin: AdminClient, name: str) -> int:
    """The bytes in a topic's largest record; where that is hidden, the least that a job needs."""
    with explained(f"read the configuration of topic {name}"):
        config = _configs(admin, ResourceType.TOPIC, [name])[name]
    return int(config.get("max.message.bytes", LARGEST_WRITE))


def count_partitions(admin: AdminClient, name: str) -> int:
    """0 if the topic does not exist."""
    with explained(f"look up topic {name}"):
        topic = ask(admin, lambda timeout: admin.list_topics(name, timeout=timeout)).topics[name]
    if topic.error and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART and not topic.partitions:
        raise cluster_error(f"look up topic {name}", topic.error)
    return len(topic.partitions)


def require_topic(admin: AdminClient, name: str) -> int:
    """The number of partitions of a topic that must exist."""
    count = count_partitions(admin, name)
    if not count:
        raise ClusterError(f"topic {name} does not exist. Check its name, or run `mhui-stream topics apply`.")
    return count


def _placements(admin: AdminClient, names: Sequence[str], timeout: float) -> dict[str, list[list[int]]]:
    """For each topic that exists, the brokers that hold each partition. Kafka's own logs come along."""
    placements = {}
    asked = TopicCollection([*names, TRANSACTION_LOG, _OFFSETS_LOG])
    for name, answer in admin.describe_topics(asked, request_timeout=timeout).items():
        try:
            if partitions := answer.result().partitions:
                placements[name] = [[node.id for node in each.replicas] for each in partitions]
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() in NO_ANSWER:
                raise
            if name in names and error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise cluster_error(f"look up topic {name}", error) from None
    return placements


def _configs(
    admin: AdminClient, kind: ResourceType, names: list[str], timeouts: Sequence[float] = ATTEMPTS
) -> dict[str, dict[str, str]]:
    """The settings of each resource, less any that are refused, left out or blanked."""

    def read(timeout: float) -> dict[str, dict[str, str]]:
        configs: dict[str, dict[str, str]] = {name: {} for name in names}
        resources = [ConfigResource(kind, name) for name in names]
        for resource, answer in admin.describe_configs(resources, request_timeout=timeout).items():
            try:
                entries = answer.result().values()
            except KafkaException as failure:
                if failure.args[0].code() in NO_ANSWER:
                    raise
            else:
                configs[resource.name] = {
                    each.name: each.value
                    for each in entries
                    if each.value or (each.name, each.value) == ("cleanup.policy", "")  # which means none
                }
        return configs

    return ask(admin, read, timeouts) if names else {}


def _planned_transaction_log(admin: AdminClient, brokers: list[int]) -> Found | None:
    """What a broker would create at the cluster's first transaction."""
    for broker in brokers[:2]:
        with suppress(KafkaException):  # this one may be dead, and not yet known to be
            [config] = _configs(admin, ResourceType.BROKER, [str(broker)], ATTEMPTS[:1]).values()
            if replicas := config.get("transaction.state.log.replication.factor"):
                in_sync = config.get("transaction.state.log.min.isr", "2")
                return Found(0, int(replicas), {"min.insync.replicas": in_sync})
            break
    return None
