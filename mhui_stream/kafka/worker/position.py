"""Where a partition reads from: at its first start, after a recovery, and when its offset is gone."""

from collections.abc import Callable, Mapping

from mhui_stream.errors import ClusterError, StateError
from mhui_stream.kafka.worker.checkpoint import Progress, progress_in
from mhui_stream.kafka.worker.cluster import same_topic
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.kafka.worker.watch import RESET, recreated
from mhui_stream.state import HEAD


def starting_progress(
    context: Context, place: Place, entries: Mapping[bytes, bytes], has_offset: Callable[[Place], bool]
) -> Progress:
    """`has_offset` says whether the group has an offset for a partition."""
    topic_id = context.topic_ids[place.topic]
    if HEAD in entries:
        progress = progress_in(entries[HEAD])
        if not same_topic(progress.topic_id, topic_id):
            raise recreated(place.topic)
        return progress
    # A group's offsets expire after a week's pause, and results with their topic's retention.
    if not entries and (has_offset(place) or context.history.has_results_of(place)):
        raise StateError(
            f"the job has worked on {place}, but its changelog is empty; going on would publish "
            f"results a second time. {RESET}, as a new run."
        )
    start = context.cluster.start(place)
    return Progress(topic_id, start, start, *context.history.current_run())


def end_of_gap(context: Context, place: Place, progress: Progress, may_skip: bool) -> int:
    """The log no longer has the next offset. Returns where to go on, or raises why that cannot be."""
    cluster, offset = context.cluster, progress.offset
    if (shape := cluster.insist(cluster.shapes, [place.topic]).get(place.topic)) and not same_topic(
        shape.id, progress.topic_id
    ):
        raise recreated(place.topic)
    if offset < (start := cluster.start(place)):
        if may_skip:
            return start
        raise ClusterError(
            f"offsets {offset} to {start - 1} of {place} were deleted before the job read them. Raise that "
            "topic's retention.ms. `mhui-stream skip-gaps` goes on without them, and keeps the windows."
        )
    if offset > (end := cluster.end(place)):
        raise ClusterError(
            f"the job has read {place} up to offset {offset}, but it now ends at {end}: the cluster "
            f"has lost records. {RESET} from what is left."
        )
    raise Interrupted(f"offset {offset} was out of range for a moment")
