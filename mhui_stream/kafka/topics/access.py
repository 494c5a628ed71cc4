"""The least rights that each use of a job needs."""

from typing import Literal, NamedTuple

from mhui_stream.job import Job
from mhui_stream.kafka.topics.definitions import Role, define_topics, group_id

_LOOK = ("Describe", "DescribeConfigs")
_KEEP = ("Read", "Write", "DescribeConfigs")
_OWN = ("Create", "Alter", "AlterConfigs", *_LOOK)

# Read, Write and Alter each imply Describe.
_TOPIC_RIGHTS: dict[str, dict[Role, tuple[str, ...]]] = {
    "worker": {
        "input": ("Read",),
        "results": _KEEP,  # it reads back what the last owner published
        "dead letters": _KEEP,
        "changelog": _KEEP,
        "relay": (*_KEEP, "Delete"),  # of records that are merged
        "receipts": ("Read",),
    },
    "topics": {
        "input": ("Create", *_LOOK),
        "results": ("Create", *_LOOK),
        "dead letters": ("Create", *_LOOK),
        "changelog": _OWN,
        "relay": _OWN,
        "receipts": _OWN,
    },
    "produce": {"input": ("Write",)},
    "tail": {"results": ("Read",)},
    "replay": {"input": ("Read",), "receipts": ("Read",), "results": ("Read",), "changelog": ("Read",)},
    "dead-letters": {"dead letters": ("Read",), "receipts": ("Read", "Write"), "input": ("Write",)},
}


class Grant(NamedTuple):
    """Some operations on one resource, or on all whose names begin with `name`."""

    kind: Literal["topic", "group", "transactional-id"]
    name: str
    operations: tuple[str, ...]
    prefixed: bool = False


def grants(job: Job, command: str) -> list[Grant]:
    """What a principal needs to run `command` on this job."""
    rights = _TOPIC_RIGHTS[command]
    needed = [
        Grant("topic", topic.name, rights[topic.role])
        for topic in define_topics(job, {})
        if topic.role in rights
    ]
    if command == "worker":
        needed.append(Grant("group", group_id(job), ("Read",)))
        needed.append(Grant("transactional-id", f"{job.name}/", ("Write",), prefixed=True))
    elif command == "dead-letters":
        needed.append(Grant("transactional-id", f"{job.name}/resend", ("Write",)))
    return needed


def acl_arguments(grant: Grant, principal: str) -> list[str]:
    """The arguments of Kafka's `kafka-acls.sh` that give a grant."""
    return [
        *("--add", "--allow-principal", principal, f"--{grant.kind}", grant.name),
        *(("--resource-pattern-type", "prefixed") if grant.prefixed else ()),
        *(word for operation in grant.operations for word in ("--operation", operation)),
    ]
