"""`topics`: create the job's topics, check them, or print their definitions."""

import argparse
import json
import shlex
import sys

from mhui_stream.errors import JobError
from mhui_stream.job import Job, load_job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.topics import apply_topics, check_topics
from mhui_stream.kafka.topics.access import acl_arguments, grants
from mhui_stream.kafka.topics.checking import look_at
from mhui_stream.kafka.topics.definitions import SAFE_REPLICAS, define_topics, require_scope
from mhui_stream.kafka.topics.strimzi import kafka_topics
from mhui_stream.results.schemas import json_schema


def run(arguments: argparse.Namespace) -> int | None:
    return _ACTIONS[arguments.action](load_job(arguments.job, arguments.set), arguments)


def _apply(job: Job, _: argparse.Namespace) -> int:
    for change in apply_topics(job):
        print(change[0].upper() + change[1:], file=sys.stderr)
    # What is left as a warning must not hold up a deployment whose workers would run.
    return int("stop" in _report(job))


def _check(job: Job, _: argparse.Namespace) -> int:
    return int(bool(_report(job) - {"note"}))


def _report(job: Job) -> set[str]:
    """Print the problems, and return their severities."""
    problems = check_topics(job, least="note")
    openings = {"stop": "Topic", "warning": "Warning: topic", "note": "Note: topic"}
    for problem in problems:
        print(f"{openings[problem.severity]} {problem.topic} {problem.message}", file=sys.stderr)
    severities: set[str] = {problem.severity for problem in problems}
    if severities <= {"note"}:
        print(f"The topics are as job {job.name} needs them.", file=sys.stderr)
    return severities


def _export(job: Job, arguments: argparse.Namespace) -> None:
    if arguments.look_up:
        topics, cluster = look_at(job, connect(job), receipts=True)
        replicas = cluster.replicas_for(job)
    else:
        topics, replicas = define_topics(job, {}), job.topics.replication_factor or SAFE_REPLICAS
    require_scope(job, {topic.name: topic.partitions for topic in topics})
    if not (arguments.look_up or arguments.with_input):
        print(
            f"A changelog needs as many partitions as its input. This takes topics.partitions = "
            f"{job.topics.partitions}; --look-up asks the cluster.",
            file=sys.stderr,
        )
    # An operator that was handed an existing input topic would reset its configuration.
    wanted = [topic for topic in topics if arguments.with_input or topic.role != "input"]
    print(kafka_topics(wanted, arguments.cluster, replicas), end="")


def _acls(job: Job, arguments: argparse.Namespace) -> None:
    principal = arguments.principal or f"User:{job.name}"
    if ":" not in principal:
        raise JobError(f"--principal takes a type and a name, such as User:{principal}")
    print(f"# What `mhui-stream {arguments.user}` needs for job {job.name}.")
    print("# Run with sh, followed by --bootstrap-server and any other options for kafka-acls.sh.")
    print("set -e")
    for grant in grants(job, arguments.user):
        print(f'kafka-acls.sh "$@" {shlex.join(acl_arguments(grant, principal))}')


def _schema(_: Job, arguments: argparse.Namespace) -> None:
    print(json.dumps(json_schema(arguments.of), indent=2))


_ACTIONS = {"apply": _apply, "check": _check, "export": _export, "acls": _acls, "schema": _schema}
