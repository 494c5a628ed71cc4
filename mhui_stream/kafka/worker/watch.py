"""Keeps an eye on the cluster while a worker runs."""

import logging
import time
from collections.abc import Mapping

from confluent_kafka import KafkaException

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import explained
from mhui_stream.kafka.topics import check_topics, require_scope
from mhui_stream.kafka.worker.cluster import Cluster, Shape, consumed_topics
from mhui_stream.kafka.worker.owner import RESET, recreated
from mhui_stream.kafka.worker.status import WorkerStatus

INTERVAL = 2.0
CONFIG_INTERVAL = 60.0

log = logging.getLogger(__name__)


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
        self._check_configs()
        with explained("look up the job's topics"):
            shapes = cluster.shapes(self._topics)
        self.topic_ids = {name: shape.id for name, shape in shapes.items()}
        self._heard_at = time.monotonic()
        self._missing: set[str] = set()
        self._check_counts(shapes)

    def look(self) -> None:
        """Blocks for as long as the cluster takes to answer."""
        try:
            shapes = self._cluster.shapes(self._topics)
        except KafkaException as failure:
            self._bear_silence(failure.args[0].str())
            return
        if "broker" in self._status.waits():
            log.info("Kafka is back")
        self._status.resume("broker")
        self._cluster.admin.poll(0)
        self._cluster.trouble.clear()
        self._heard_at = time.monotonic()
        # A broker that has just started may not know a topic yet, so one answer is not enough.
        missing, self._missing = self._missing - shapes.keys(), set(self._topics) - shapes.keys()
        if missing:
            raise ClusterError(f"topic {min(missing)} no longer exists. Run `mhui-stream topics apply`.")
        if not self._missing:
            self._check_identities(shapes)
            self._check_counts(shapes)
            if time.monotonic() > self._configs_due:
                self._check_configs(lenient=True)

    def _bear_silence(self, reason: str) -> None:
        trouble = self._cluster.trouble
        self._cluster.admin.poll(0)
        if trouble.refused:
            raise trouble.error()
        if time.monotonic() - self._heard_at > self._patience:
            raise ClusterError(f"gave up after {self._patience:.0f} s: {trouble.error()}")
        self._wait("broker", f"Kafka does not answer ({reason}); waiting up to {self._patience:.0f} s for it")

    def _check_configs(self, lenient: bool = False) -> None:
        self._configs_due = time.monotonic() + CONFIG_INTERVAL
        try:
            problems = check_topics(self._job, self._cluster.admin)
        except ClusterError:
            if lenient:
                return
            raise
        if problems := [problem for problem in problems if problem.kind != "too few partitions"]:
            raise ClusterError("\n".join(map(str, problems)))

    def _check_identities(self, shapes: Mapping[str, Shape]) -> None:
        for topic, changelog in self._changelogs.items():
            if shapes[topic].id != self.topic_ids[topic]:
                raise recreated(topic)
            if shapes[changelog].id != self.topic_ids[changelog]:
                raise ClusterError(f"topic {changelog} was deleted, and the job's state with it. {RESET}.")

    def _check_counts(self, shapes: Mapping[str, Shape]) -> None:
        require_scope(self._job, {name: shape.partitions for name, shape in shapes.items()})
        for topic, changelog in self._changelogs.items():
            if (needed := shapes[topic].partitions) > (has := shapes[changelog].partitions):
                self._wait(
                    "changelog_partitions",
                    f"{topic} has {needed} partitions and its changelog {has}; "
                    "the new ones wait until you run `mhui-stream topics apply`",
                )
                return
        self._status.resume("changelog_partitions")

    def _wait(self, reason: str, message: str) -> None:
        if reason not in self._status.waits():
            log.warning("%s", message)
        self._status.wait(reason, message)
