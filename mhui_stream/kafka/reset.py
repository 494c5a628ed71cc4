"""Starting a job over."""

import contextlib
from typing import NamedTuple

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.job.values import HOUR
from mhui_stream.kafka.connection import REQUEST_TIMEOUT, connect, explained
from mhui_stream.kafka.reader import read_results
from mhui_stream.kafka.topics import check_topics, group_id
from mhui_stream.kafka.worker.checkpoint import Checkpoint, Progress
from mhui_stream.kafka.worker.cluster import Cluster, consumed_topics
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.kafka.worker.heads import stored_progress
from mhui_stream.kafka.worker.writer import Writer
from mhui_stream.results.text import counted
from mhui_stream.state import HEAD, blank_head


class Move(NamedTuple):
    """What a reset does to one partition. `before` is None where the job has no readable checkpoint."""

    place: Place
    before: Progress | None
    after: Progress


def plan_reset(job: Job, since: int | None = None) -> list[Move]:
    """How the job would start over, from the beginning or with the windows that end at `since` or later."""
    if problems := check_topics(job):
        raise ClusterError("\n".join(map(str, problems)))
    cluster, before = Cluster(job), stored_progress(job)
    # Where every changelog has been lost, the latest results still tell which run it was.
    runs = [each.run for each in before.values() or read_results(job, until_end=True, recent=10_000)]
    moves = []
    with explained("find where the job would start"):
        shapes = cluster.insist(cluster.shapes, consumed_topics(job))
        for topic in consumed_topics(job):
            for place in (Place(topic, number) for number in range(shapes[topic].partitions)):
                start = _first_offset(job, cluster, place, since)
                after = Progress(shapes[topic].id, start, start, max(runs, default=0) + 1, since)
                moves.append(Move(place, before.get(place), after))
    return moves


def running_workers(job: Job) -> int:
    admin, group = connect(job), group_id(job)
    with explained("look for running workers"):
        answer = admin.describe_consumer_groups([group], request_timeout=REQUEST_TIMEOUT)[group]
        return len(answer.result().members)


def reset(job: Job, since: int | None = None) -> list[Move]:
    """Start the job over as a new run. Refuses while workers run."""
    if workers := running_workers(job):
        raise ClusterError(
            f"job {job.name} has {counted(workers, 'running worker')}. Stop them first; "
            "one that was killed counts until its session has timed out."
        )
    try:
        with contextlib.ExitStack() as stack:
            cluster, writers = Cluster(job), {}
            # First, so that nothing of the old run, such as a frozen worker's commit, can follow the plan.
            for move in plan_reset(job, since):
                writer = Writer(job, move.place, cluster, REQUEST_TIMEOUT)
                writers[move.place] = stack.enter_context(contextlib.closing(writer))
                writer.take_over()
            moves = [move for move in plan_reset(job, since) if move.place in writers]
            # The relay's comes last: a worker that finds it behind the inputs knows that this did not finish.
            for place, _, after in moves:
                writers[place].commit(Checkpoint(changes=[(HEAD, blank_head(msgspec.structs.asdict(after)))]))
    except Interrupted as error:
        raise ClusterError(f"the reset did not finish: {error}. Stop the workers and run it again.") from None
    _publish_offsets(job, moves)
    return moves


def _first_offset(job: Job, cluster: Cluster, place: Place, since: int | None) -> int:
    if place.topic not in job.input.topics:
        return cluster.end(place)  # what has been relayed so far belongs to the old run
    if since is None:
        return cluster.start(place)
    if not job.window.by_time:
        return cluster.offset_at(place, since)
    # No record stamped before this can be in such a window. The hour is for a change of the clocks.
    return cluster.offset_at(place, since - job.window.length - job.input.max_future_ms - HOUR)


def _publish_offsets(job: Job, moves: list[Move]) -> None:
    offsets = [TopicPartition(*place, after.offset) for place, _, after in moves]
    admin, group = connect(job), group_id(job)
    with explained("move the group's offsets, although the job has been reset"):
        request = [ConsumerGroupTopicPartitions(group, offsets)]
        admin.alter_consumer_group_offsets(request, request_timeout=REQUEST_TIMEOUT)[group].result()
