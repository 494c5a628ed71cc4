"""`[kafka]` and `[topics]`: how to reach the cluster, and how to create topics on it."""

from mhui_stream.job.values import Positive, Section

KafkaProperties = dict[str, str | int | float | bool]


class Topics(Section, frozen=True):
    """How `topics apply` creates what is missing."""

    partitions: Positive = 1
    replication_factor: Positive | None = None
