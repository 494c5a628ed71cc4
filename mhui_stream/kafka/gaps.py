"""Passing over input that was deleted before the job read it."""

from contextlib import closing
from typing import NamedTuple

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import REQUEST_TIMEOUT, explained
from mhui_stream.kafka.worker.checkpoint import SKIP, Checkpoint
from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.kafka.worker.heads import stored_progress
from mhui_stream.kafka.worker.writer import Writer


class Missing(NamedTuple):
    """A half-open range of offsets that are gone."""

    place: Place
    start: int
    stop: int


def find_gaps(job: Job) -> list[Missing]:
    cluster, progress = Cluster(job), stored_progress(job)
    with explained("find where the input starts"):
        gaps = [Missing(place, each.offset, cluster.start(place)) for place, each in progress.items()]
    return [gap for gap in gaps if gap.start < gap.stop]


def allow_gaps(job: Job, gaps: list[Missing]) -> None:
    """Let the next owner of each partition skip its gap, however much wider that is by then, and no other.

    It fences that partition's owner, if it still has one, which then goes back to its last checkpoint.
    """
    cluster = Cluster(job)
    try:
        for gap in gaps:
            with closing(Writer(job, gap.place, cluster, REQUEST_TIMEOUT)) as writer:
                writer.take_over()
                writer.commit(Checkpoint(changes=[(SKIP, b"%d" % gap.start)]))
    except Interrupted as error:
        raise ClusterError(f"could not note every gap: {error}. Stop the workers and try again.") from None
