"""Keeps an eye on the cluster, the job's topics and its catalog while a worker runs."""

import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress

from confluent_kafka import KafkaException

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import explained
from mhui_stream.kafka.topics import check_topics, require_scope
from mhui_stream.kafka.worker.cluster import Cluster, TopicShape, consumed_topics, same_topic
from mhui_stream.kafka.worker.status import WorkerStatus

INTERVAL = 2.0
CONFIG_INTERVAL = 60.0
SILENT_AFTER = 15.0
"""Seconds with no broker's answer before the worker says so. One broker's failure is over sooner."""
RESET = "`mhui-stream reset` starts the job over"

log = logging.getLogger(__name__)


def recreated(topic: str) -> ClusterError:
    return ClusterError(
        f"topic {topic} was deleted and created again, so the job's place in it means nothing. {RESET}."
    )


class Watch:
    """Raises ClusterError, from the start on, when the job cannot safely go on."""

    def __init__(self, job: Job, cluster: Cluster, status: WorkerStatus, patience: float) -> None:
        self._job, self._cluster, self._status, self._patience = job, cluster, status, patience
        self._changelogs = consumed_topics(job)
        self._topics = [
            *self._changelogs,
            *self._changelogs.values(),
            job.output.topic,
            job.dead_letter_topic,
        ]
        self.topic_ids: dict[str, str] = {}
        self.partition_counts: dict[str, int] = {}
        self._warned_of: set[str] = set()
        self._missing: set[str] = set()
        self._catalog_stamp = self._stamp_catalog()
        self._check_configs()
        with explained("look up the job's topics"):
            self._check_shapes(cluster.insist(self._shapes))
        self._heard_at = time.monotonic()

    def look(self) -> None:
        """Blocks for as long as the cluster takes to answer."""
        self._check_catalog()
        try:
            shapes = self._shapes()
        except KafkaException as failure:
            self._bear_silence(failure.args[0].str())
            return
        # A broker that has just started may not know a topic yet, so one answer is not enough.
        missing, self._missing = self._missing - shapes.keys(), set(self._topics) - shapes.keys()
        if missing:
            raise ClusterError(f"topic {min(missing)} no longer exists. Run `mhui-stream topics apply`.")
        if not self._missing:
            self._check_shapes(shapes)
            if time.monotonic() > self._configs_due:
                self._check_configs(lenient=True)

    def _shapes(self) -> dict[str, TopicShape]:
        self._cluster.partition_count(self._job.output.topic)  # any broker's answer is a sign of life
        self._heard_at = time.monotonic()
        self._status.set_wait("broker", None)
        self._cluster.admin.poll(0)
        self._cluster.trouble.clear()
        return self._cluster.shapes(self._topics)

    def _bear_silence(self, reason: str) -> None:
        trouble, silence = self._cluster.trouble, time.monotonic() - self._heard_at
        self._cluster.admin.poll(0)
        if trouble.refused:
            raise trouble.error()
        if silence > max(self._patience, 2 * INTERVAL):
            raise ClusterError(f"gave up after {self._patience:.0f} s: {trouble.error()}")
        if silence > SILENT_AFTER:
            message = f"Kafka does not answer ({reason}); waiting up to {self._patience:.0f} s for it"
            self._status.set_wait("broker", message)

    def _check_configs(self, lenient: bool = False) -> None:
        self._configs_due = time.monotonic() + CONFIG_INTERVAL
        try:
            problems = check_topics(self._job, self._cluster.admin, least="warning")
        except ClusterError:
            if lenient:
                return
            raise
        problems = [problem for problem in problems if problem.kind != "too few partitions"]
        if grave := [problem for problem in problems if problem.severity == "stop"]:
            raise ClusterError("\n".join(map(str, grave)))
        for warning in sorted(set(map(str, problems)) - self._warned_of):
            self._warned_of.add(warning)
            log.warning("%s", warning[0].upper() + warning[1:])

    def _check_shapes(self, shapes: Mapping[str, TopicShape]) -> None:
        for topic, changelog in self._changelogs.items():
            if not same_topic(shapes[topic].id, self.topic_ids.get(topic, "")):
                raise recreated(topic)
            if not same_topic(shapes[changelog].id, self.topic_ids.get(changelog, "")):
                raise ClusterError(f"topic {changelog} was deleted, and the job's state with it. {RESET}.")
        for name, shape in shapes.items():
            self.topic_ids[name], self.partition_counts[name] = shape
        counts = self.partition_counts
        require_scope(self._job, counts)
        short = (
            f"{topic} has {counts[topic]} partitions and its changelog {counts[changelog]}; "
            "the new ones wait until you run `mhui-stream topics apply`"
            for topic, changelog in self._changelogs.items()
            if counts[topic] > counts[changelog]
        )
        self._status.set_wait("changelog_partitions", next(short, None))

    def _stamp_catalog(self) -> tuple[int, int] | None:
        if self._job.input.catalog:
            with suppress(OSError):
                found = os.stat(self._job.input.catalog)
                return found.st_mtime_ns, found.st_size
        return None

    def _check_catalog(self) -> None:
        before, self._catalog_stamp = self._catalog_stamp, self._stamp_catalog()
        if self._catalog_stamp not in (before, None):
            log.warning(
                "The catalog %s has changed. This worker keeps the one that it read at its start; "
                "restart the workers to apply it",
                self._job.input.catalog,
            )
