"""The topics that a job needs: one definition, to create them from and to hold a cluster against."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.job.values import HOUR

Role = Literal["input", "results", "dead letters", "changelog", "relay", "receipts"]

LARGEST_WRITE = 1_000_000
"""Bytes in the largest batch of results or state."""
SAFE_REPLICAS = 3
_KAFKAS_LIMIT = 1_048_588
_HEADER_ROOM = 65_536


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
    # The segment being written is neither compacted nor deleted, and a recovery reads it all.
    small_segments = {"segment.bytes": str(64 << 20), "segment.ms": str(4 * HOUR)}
    state = log | small_segments | {"cleanup.policy": "compact"}
    # Only the worker knows which relay records it has no more use for, and it deletes those itself.
    relay = log | small_segments | {"retention.ms": "-1", "retention.bytes": "-1"}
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
        topics.append(Topic(relay_topic(job), "relay", 1, relay))
        topics.append(Topic(changelog_topic(job, relay_topic(job)), "changelog", 1, state))
    names = [topic.name for topic in topics]
    for name in names:
        if names.count(name) > 1 or len(name) > 249:
            raise JobError(f"the job's own topic {name} clashes with another or is too long: change `name`")
    return topics


def durability(replicas: int) -> dict[str, str]:
    """The settings with which so many replicas keep an acknowledged write, and bear one broker's absence."""
    clean = {"unclean.leader.election.enable": "false"}
    if replicas == 2:  # they can do one or the other, and the cluster's default says which
        return clean
    return clean | {"min.insync.replicas": str(min(replicas, 2))}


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
