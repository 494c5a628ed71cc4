"""What all of a worker's partitions share."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field

from mhui_stream.job import Job
from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.decoding import FetchDecoder
from mhui_stream.kafka.worker.heads import JobHistory
from mhui_stream.kafka.worker.levelling import Front
from mhui_stream.kafka.worker.log_ends import LogEnds
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.reading.catalog import Catalog

THREADS_AS_NEEDED = 100_000
"""A pool starts a thread only when none is free. Ours may queue nothing, as a step can wait for a commit."""


@dataclass
class Context:
    """Any thread may use it."""

    job: Job
    catalog: Catalog
    cluster: Cluster
    history: JobHistory
    decoder: FetchDecoder
    status: WorkerStatus
    decoding: Executor
    """Decodes fetches ahead of their turn."""
    committing: Executor
    topic_ids: Mapping[str, str]
    partition_counts: Mapping[str, int]
    dead_letter_limit: int
    """The largest record that their topic takes."""
    ends: LogEnds = field(default_factory=LogEnds)
    front: Front = field(default_factory=Front)
    """In the global scope, how far the merged window has come."""
    has_accepted: bool = False
    """Whether the job is known to have accepted a record in this run."""
