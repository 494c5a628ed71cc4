"""The topics that a job needs: one definition, to create them from and to hold a cluster against."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job import Job
from mhui_stream.job.values import HOUR
from mhui_stream.kafka.connection import REQUEST_TIMEOUT, cluster_error, connect, explained

Role = Literal["input", "results", "dead letters", "changelog", "relay", "receipts"]

LARGEST_WRITE = 1_000_000
"""Bytes in the largest batch of results or state."""
_KAFKAS_LIMIT = 1_048_588
_HEADER_ROOM = 65_536
_APPLY = "Run `mhui-stream topics apply`."


@dataclass(frozen=True)
class Topic:
    """A topic as the job needs it."""

    name: str
    role: Role
    partitions: int
    config: Mapping[str, str] = field(default_factory=dict)

    @property
    def internal(self) -> bool:
        """Whether it is the job's alone, so that `apply` may alter it."""
        return self.role in ("changelog", "relay", "receipts")


class Problem(NamedTuple):
    """A way in which the cluster keeps the job from running safely."""

    topic: str
    kind: Literal["missing", "too few partitions", "too many partitions", "config"]
    message: str

    def __str__(self) -> str:
        return f"topic {self.topic} {self.message}"


def group_id(job: Job) -> str:
    return job.name


def transactional_id(job: Job, topic: str, partition: int) -> str:
    # No topic or job has a slash in its name, so an ACL on the prefix covers this job alone.
    return f"{job.name}/{topic}/{partition}"


def relay_topic(job: Job) -> str:
    """In the global scope, it carries every partition's transactions to the stage that mines."""
    return f"{job.name}-relay"


def changelog_topic(job: Job, input_topic: str) -> str:
    if input_topic == relay_topic(job):
        return f"{input_topic}-changelog"
    return f"{job.name}-{input_topic}-changelog"


def receipts_topic(job: Job) -> str:
    """It records which dead letters have been sent again."""
    return f"{job.name}-resent"


def define_topics(job: Job, counts: Mapping[str, int], input_limit: int = _KAFKAS_LIMIT) -> list[Topic]:
    """Every topic of the job, given the partition counts and largest record of the inputs that exist."""
    log = {"cleanup.policy": "delete", "max.message.bytes": str(_KAFKAS_LIMIT)}
    # The segment being written is never compacted, and a recovery reads it all: keep it small.
    state = log | {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "segment.ms": str(4 * HOUR)}
    inputs = {name: counts.get(name, job.topics.partitions) for name in job.input.topics}
    topics = [
        *(Topic(name, "input", count) for name, count in inputs.items()),
        Topic(job.output.topic, "results", 1, log),
        Topic(
            job.dead_letter_topic,
            "dead letters",
            1,
            log | {"max.message.bytes": str(max(input_limit, _KAFKAS_LIMIT) + _HEADER_ROOM)},
        ),
        Topic(receipts_topic(job), "receipts", 1, state),
        *(Topic(changelog_topic(job, name), "changelog", count, state) for name, count in inputs.items()),
    ]
    if job.window.scope == "global":
        topics.append(Topic(relay_topic(job), "relay", 1, log))
        topics.append(Topic(changelog_topic(job, relay_topic(job)), "changelog", 1, state))
    names = [topic.name for topic in topics]
    for name in names:
        if names.count(name) > 1 or len(name) > 249:
            raise JobError(f"the job's own topic {name} clashes with another or is too long: change `name`")
    return topics


def require_scope(job: Job, counts: Mapping[str, int]) -> None:
    """Refuse to guess whose windows are meant when the input has several partitions."""
    partitions = sum(counts.get(name, 0) for name in job.input.topics)
    if partitions > 1 and job.window.scope is None:
        raise JobError(
            f"the input has {partitions} partitions, so window.scope must say whose sales make a window:\n"
            '  scope = "global"     one answer over all the partitions (time windows only)\n'
            '  scope = "key"        an answer for each record key, such as a store\n'
            '  scope = "partition"  an answer for each partition; a bundle whose sales are spread over '
            "the partitions may show in none"
        )


def partition_counts(job: Job, admin: AdminClient | None = None) -> dict[str, int]:
    """The number of partitions of each input topic; those that do not exist are left out."""
    admin = connect(job) if admin is None else admin
    return {name: count for name in job.input.topics if (count := count_partitions(admin, name))}


def count_partitions(admin: AdminClient, name: str) -> int:
    """0 if the topic does not exist."""
    with explained(f"look up topic {name}"):
        topic = admin.list_topics(name, timeout=REQUEST_TIMEOUT).topics[name]
    if topic.error and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART and not topic.partitions:
        raise cluster_error(f"look up topic {name}", topic.error)
    return len(topic.partitions)


def require_topic(admin: AdminClient, name: str) -> int:
    """The number of partitions of a topic that must exist."""
    count = count_partitions(admin, name)
    if not count:
        raise ClusterError(f"topic {name} does not exist. Check its name, or run `mhui-stream topics apply`.")
    return count


def check_topics(job: Job, admin: AdminClient | None = None) -> list[Problem]:
    """How the cluster differs from what a worker needs."""
    admin = connect(job) if admin is None else admin
    counts = partition_counts(job, admin)
    require_scope(job, counts)
    topics = [topic for topic in define_topics(job, counts) if topic.role != "receipts"]
    return [problem for topic in topics for problem in _problems(admin, topic)]


def apply_topics(job: Job, admin: AdminClient | None = None) -> list[str]:
    """Create what is missing and mend the job's internal topics. Returns what was done."""
    admin = connect(job) if admin is None else admin
    counts = partition_counts(job, admin)
    limit = max((int(_config(admin, name)["max.message.bytes"]) for name in counts), default=0)
    topics = define_topics(job, counts, limit)
    require_scope(job, {topic.name: topic.partitions for topic in topics})
    done, mending = [], []
    for topic in topics:
        for kind in dict.fromkeys(problem.kind for problem in _problems(admin, topic)):
            if kind == "missing" or (topic.internal and kind != "too many partitions"):
                done.append(_mend(job, admin, topic, kind))
                mending.append((topic, kind))
    # A change is accepted some moments before the brokers know of it.
    deadline = time.monotonic() + REQUEST_TIMEOUT
    for topic, kind in mending:
        while any(each.kind == kind for each in _problems(admin, topic)) and time.monotonic() < deadline:
            time.sleep(0.05)
    return done


def _problems(admin: AdminClient, topic: Topic) -> Iterator[Problem]:
    name, count = topic.name, count_partitions(admin, topic.name)
    if not count:
        yield Problem(name, "missing", f"({topic.role}) does not exist. {_APPLY}")
        return
    if topic.role == "input":
        return
    if topic.internal and count != topic.partitions:
        counts = f"has {count} partition{'s' * (count > 1)} and needs {topic.partitions}."
        if count < topic.partitions:
            yield Problem(name, "too few partitions", f"{counts} {_APPLY}")
        else:
            advice = "Stop the workers, delete it and run `mhui-stream topics apply`; the job starts afresh."
            yield Problem(name, "too many partitions", f"{counts} {advice}")
    config = _config(admin, name)
    advice = _APPLY if topic.internal else "Change that, or name another topic in [output]."
    policy, needed = config["cleanup.policy"], topic.config["cleanup.policy"]
    if policy != needed and (policy or needed == "compact"):
        loss = "compaction would drop records" if needed == "delete" else "the state would not be kept"
        yield Problem(name, "config", f"has cleanup.policy={policy} and needs {needed}, or {loss}. {advice}")
    if int(limit := config["max.message.bytes"]) < LARGEST_WRITE:
        yield Problem(name, "config", f"has max.message.bytes={limit} and needs {LARGEST_WRITE}. {advice}")


def _config(admin: AdminClient, name: str) -> dict[str, str]:
    resource = ConfigResource(ResourceType.TOPIC, name)
    with explained(f"read the configuration of topic {name}"):
        entries = admin.describe_configs([resource], request_timeout=REQUEST_TIMEOUT)[resource].result()
    return {key: entry.value for key, entry in entries.items()}


def _mend(job: Job, admin: AdminClient, topic: Topic, kind: str) -> str:
    name = topic.name
    if kind == "missing":
        create_topic(job, admin, topic)
        return f"created {name} ({topic.role}, {topic.partitions} partition{'s' * (topic.partitions > 1)})"
    with explained(f"alter topic {name}"):
        if kind == "too few partitions":
            admin.create_partitions([NewPartitions(name, topic.partitions)])[name].result()
            return f"grew {name} to {topic.partitions} partitions"
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            for key, value in topic.config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, name, incremental_configs=entries)
        admin.incremental_alter_configs([resource])[resource].result()
    return f"set {', '.join(map('='.join, topic.config.items()))} on {name}"


def create_topic(job: Job, admin: AdminClient, topic: Topic) -> None:
    """Create a topic, unless someone else has just done so."""
    try:
        brokers = admin.describe_cluster(request_timeout=REQUEST_TIMEOUT).result().nodes
        replicas = job.topics.replication_factor or min(3, len(brokers))
        new = NewTopic(topic.name, topic.partitions, replicas, config=dict(topic.config))
        admin.create_topics([new], request_timeout=REQUEST_TIMEOUT)[topic.name].result()
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise cluster_error(f"create topic {topic.name}", failure.args[0]) from None
