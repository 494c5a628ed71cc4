"""Creating a job's topics, and mending those that are its own."""

import time
from collections.abc import Mapping
from functools import partial
from itertools import combinations

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import REQUEST_TIMEOUT, ask, cluster_error, connect, explained
from mhui_stream.kafka.topics.checking import Problem, look_at, problems_of
from mhui_stream.kafka.topics.definitions import (
    SAFE_REPLICAS,
    Topic,
    define_topics,
    durability,
    require_scope,
)
from mhui_stream.kafka.topics.survey import record_limit
from mhui_stream.results.text import counted

_REFUSED_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


def apply_topics(job: Job, admin: AdminClient | None = None) -> list[str]:
    """Create what is missing and mend the job's internal topics. Returns what was done."""
    admin = connect(job) if admin is None else admin
    _, cluster = look_at(job, admin, receipts=True)
    counts = {name: cluster.topics[name].partitions for name in job.input.topics if name in cluster.topics}
    topics = define_topics(job, counts, max((record_limit(admin, name) for name in counts), default=0))
    require_scope(job, {topic.name: topic.partitions for topic in topics})
    replicas = cluster.replicas_for(job)
    done, mended = [], set()
    for topic in topics:
        for problem in problems_of(topic, cluster, replicas):
            if change := _mend(job, admin, topic, problem, replicas):
                done.append(change)
                mended.add(problem)
    # A change is accepted some moments before the brokers know of it.
    deadline = time.monotonic() + REQUEST_TIMEOUT
    while mended and time.monotonic() < deadline:
        time.sleep(0.05)
        _, cluster = look_at(job, admin, receipts=True)
        mended &= {problem for topic in topics for problem in problems_of(topic, cluster, replicas)}
    return done


def _mend(job: Job, admin: AdminClient, topic: Topic, problem: Problem, replicas: int) -> str | None:
    """Returns what was done, if anything could be."""
    name = topic.name
    if problem.kind == "missing":
        return _create(admin, topic, job.topics.replication_factor or SAFE_REPLICAS, replicas)
    if problem.kind == "too few partitions":
        with explained(f"alter topic {name}"):
            grown = NewPartitions(name, topic.partitions)
            admin.create_partitions([grown], request_timeout=REQUEST_TIMEOUT)[name].result()
        return f"grew {name} to {topic.partitions} partitions"
    if not (topic.internal and problem.remedy):
        return None
    entry = ConfigEntry(*problem.remedy, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, name, incremental_configs=[entry])
    try:
        admin.incremental_alter_configs([resource], request_timeout=REQUEST_TIMEOUT)[resource].result()
    except KafkaException as failure:
        if failure.args[0].code() in _REFUSED_SETTING:
            return None  # the problem stays, and `check` reports it
        raise cluster_error(f"alter topic {name}", failure.args[0]) from None
    return f"set {'='.join(problem.remedy)} on {name}"


def _create(admin: AdminClient, topic: Topic, most: int, fewest: int) -> str:
    """Ask for the most replicas first: the controller counts the brokers that are down, which we cannot."""
    for replicas in range(most, fewest - 1, -1):
        config = {**topic.config, **durability(replicas)}
        error, left_out = _create_with_most_of(config, admin, topic, replicas)
        if error is None or error.code() == KafkaError.TOPIC_ALREADY_EXISTS:
            shape = f"{counted(topic.partitions, 'partition')}, {counted(replicas, 'replica')}"
            refused = f"; the cluster refused {', '.join(left_out)}" if left_out else ""
            return f"created {topic.name} ({topic.role}, {shape}){refused}"
        if error.code() != KafkaError.INVALID_REPLICATION_FACTOR:
            raise cluster_error(f"create topic {topic.name}", error)
    raise ClusterError(
        f"could not create topic {topic.name} with {counted(fewest, 'replica')}, as too few brokers are up. "
        "Start the others, or accept fewer replicas with topics.replication_factor."
    )


def _create_with_most_of(
    config: Mapping[str, str], admin: AdminClient, topic: Topic, replicas: int
) -> tuple[KafkaError | None, tuple[str, ...]]:
    """Returns the error, if any, and the settings that had to be left out.

    A service that refuses a setting names it only in prose, so the way to find it is to try.
    """
    optional = [name for name in config if name != "cleanup.policy"]
    for left_out in (some for size in range(len(optional) + 1) for some in combinations(optional, size)):
        kept = {name: value for name, value in config.items() if name not in left_out}
        try:
            ask(
                admin, partial(_request, admin, NewTopic(topic.name, topic.partitions, replicas, config=kept))
            )
            return None, left_out
        except KafkaException as failure:
            error = failure.args[0]
        if error.code() not in _REFUSED_SETTING:
            break
    return error, ()


def _request(admin: AdminClient, new: NewTopic, timeout: float) -> None:
    admin.create_topics([new], request_timeout=timeout)[new.topic].result()
