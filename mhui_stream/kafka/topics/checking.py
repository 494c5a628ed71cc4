"""How a cluster differs from what a job needs, and how much each difference matters."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from confluent_kafka.admin import AdminClient

from mhui_stream.job import Job
from mhui_stream.kafka.connection import TRANSACTION_LOG, connect
from mhui_stream.kafka.topics.definitions import (
    LARGEST_WRITE,
    Topic,
    define_topics,
    durability,
    require_scope,
)
from mhui_stream.kafka.topics.survey import Found, Survey, survey
from mhui_stream.results.text import counted

Severity = Literal["stop", "warning", "note"]
"""The job cannot run; it runs, but a fault could lose records; something could not be checked."""

_APPLY = "Run `mhui-stream topics apply`."


class Problem(NamedTuple):
    """One way in which a topic is not what the job needs."""

    topic: str
    kind: Literal["missing", "too few partitions", "too many partitions", "config", "replicas", "hidden"]
    message: str
    severity: Severity = "stop"
    remedy: tuple[str, str] | None = None
    """The setting and the value that would mend it."""

    def __str__(self) -> str:
        return f"topic {self.topic} {self.message}"


def check_topics(job: Job, admin: AdminClient | None = None, least: Severity = "stop") -> list[Problem]:
    """How the cluster differs from what a worker needs, down to the `least` severity that is of interest."""
    topics, cluster = look_at(job, connect(job) if admin is None else admin, receipts=False)
    require_scope(job, {name: found.partitions for name, found in cluster.topics.items()})
    replicas = cluster.replicas_for(job)
    problems = [problem for topic in topics for problem in problems_of(topic, cluster, replicas)]
    problems += _of_transaction_log(cluster, replicas)
    wanted = {"stop": ("stop",), "warning": ("stop", "warning"), "note": ("stop", "warning", "note")}[least]
    return [problem for problem in problems if problem.severity in wanted]


def look_at(job: Job, admin: AdminClient, receipts: bool) -> tuple[list[Topic], Survey]:
    """The topics that the job needs on this cluster, and what is there."""
    needed = [topic for topic in define_topics(job, {}) if receipts or topic.role != "receipts"]
    names = [topic.name for topic in needed]
    cluster = survey(admin, names, [topic.name for topic in needed if topic.role != "input"])
    counts = {name: found.partitions for name, found in cluster.topics.items()}
    return [topic for topic in define_topics(job, counts) if topic.name in names], cluster


def problems_of(topic: Topic, cluster: Survey, replicas: int) -> Iterator[Problem]:
    found = cluster.topics.get(topic.name)
    if found is None:
        yield Problem(topic.name, "missing", f"({topic.role}) does not exist. {_APPLY}")
    elif topic.role != "input":
        advice = _APPLY if topic.internal else "Change that, or name another topic in [output]."
        yield from _of_partitions(topic, found)
        yield from _of_settings(topic, found, advice)
        yield from _of_durability(topic.name, found, replicas, advice)


def _of_partitions(topic: Topic, found: Found) -> Iterator[Problem]:
    count = found.partitions
    counts = f"has {counted(count, 'partition')} and needs {topic.partitions}."
    if topic.internal and count < topic.partitions:
        yield Problem(topic.name, "too few partitions", f"{counts} {_APPLY}")
    elif topic.internal and count > topic.partitions:
        advice = "Stop the workers, delete it and run `mhui-stream topics apply`; the job starts afresh."
        yield Problem(topic.name, "too many partitions", f"{counts} {advice}")


def _of_settings(topic: Topic, found: Found, advice: str) -> Iterator[Problem]:
    def differs(setting: str, loss: str, severity: Severity = "stop") -> Problem:
        remedy = setting, topic.config[setting]
        return _misconfigured(topic.name, found, remedy, f"{loss}. {advice}", severity)

    policy, needed = found.config.get("cleanup.policy"), topic.config["cleanup.policy"]
    if policy is None:
        message = f"does not show its settings. Make sure that it has cleanup.policy={needed}."
        yield Problem(topic.name, "hidden", message, "note")
    elif needed == "compact" and policy != needed:
        yield differs("cleanup.policy", "the state would not be kept")
    elif needed == "delete" and "compact" in policy:
        yield differs("cleanup.policy", "compaction would drop records")
    if int(found.config.get("max.message.bytes", LARGEST_WRITE)) < LARGEST_WRITE:
        yield differs("max.message.bytes", "large writes would be refused")
    for limit in ("retention.ms", "retention.bytes"):
        if limit in topic.config and int(found.config.get(limit, -1)) >= 0:
            yield differs(limit, "unread records could expire while the job rests", "warning")


def _of_durability(name: str, found: Found, replicas: int, advice: str) -> Iterator[Problem]:
    if 0 < found.replicas < replicas:  # a service may list none
        message = (
            f"has {counted(found.replicas, 'replica')} and needs {replicas}, or it could go "
            "with a broker. Add replicas with kafka-reassign-partitions.sh, or accept fewer with "
            "topics.replication_factor."
        )
        yield Problem(name, "replicas", message, "warning")
    # Go by the replicas that there are: to want more of them in sync would stop every write.
    for setting, value in durability(min(found.replicas, replicas)).items():
        actual = found.config.get(setting, value)
        if int(actual) < int(value) if value.isdigit() else (actual != value and found.replicas > 1):
            loss = f"an acknowledged write could be lost. {advice}"
            yield _misconfigured(name, found, (setting, value), loss, "warning")


def _of_transaction_log(cluster: Survey, replicas: int) -> Iterator[Problem]:
    log = cluster.transaction_log
    if log is None:
        message = "(Kafka's transaction log) is hidden from this user, so its replicas were not checked."
        yield Problem(TRANSACTION_LOG, "hidden", message, "note")
        return
    if not log.partitions and log.replicas > cluster.brokers_up:
        message = (
            f"(Kafka's transaction log) needs {log.replicas} brokers, and {cluster.brokers_up} can be seen. "
            "Start the others, or lower the brokers' transaction.state.log.replication.factor."
        )
        yield Problem(TRANSACTION_LOG, "replicas", message, "warning")
    advice = "It is Kafka's transaction log, made from the brokers' transaction.state.log settings."
    yield from _of_durability(TRANSACTION_LOG, log, replicas, advice)


def _misconfigured(
    name: str, found: Found, remedy: tuple[str, str], otherwise: str, severity: Severity
) -> Problem:
    setting, value = remedy
    message = f"has {setting}={found.config[setting]} and needs {value}, or {otherwise}"
    return Problem(name, "config", message, severity, remedy)
