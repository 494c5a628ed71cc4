"""A worker's status in Prometheus's terms. No item or key is ever a label."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from mhui_stream.job import Job
from mhui_stream.kafka.worker.status import OUTCOMES, WorkerStatus

# For each owned partition: the metric, the field of its status, what to divide that by, and the help.
_PARTITION_GAUGES = (
    ("lag_records", "lag", 1, "Input records that are still to be read."),
    ("stream_timestamp_seconds", "stream_time", 1000, "The event time that has been reached."),
    ("overdue_seconds", "overdue", 1, "For how long sales have come while a window should have closed."),
    ("held_transactions", "held", 1, "Transactions in memory."),
    ("state_bytes", "state_bytes", 1, "The size of the stored state."),
    ("recovery_remaining_records", "to_recover", 1, "Changelog records that are still to be read."),
    ("partition_recovered", "recovered", 1, "1 once the partition's state has been loaded."),
)


def metrics_registry(status: WorkerStatus, job: Job) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status, job))
    ProcessCollector(registry=registry)
    return registry


class _StatusCollector(Collector):
    def __init__(self, status: WorkerStatus, job: Job) -> None:
        self._status = status
        self._job = job
        self._reasons: set[str] = set()

    def collect(self) -> Iterator[Metric]:
        yield from self._health()
        yield from self._counters()
        partitions = self._status.partitions()
        for name, field, divisor, description in _PARTITION_GAUGES:
            gauge = GaugeMetricFamily(f"mhui_{name}", description, labels=["topic", "partition"])
            for (topic, number), partition in partitions.items():
                if (value := getattr(partition, field)) is not None:
                    gauge.add_metric([topic, str(number)], value / divisor)
            yield gauge
        for histogram in (self._status.mining_seconds, self._status.commit_seconds):
            for metric in histogram.collect():
                metric.samples = [sample for sample in metric.samples if not sample.name.endswith("_created")]
                yield metric

    def _health(self) -> Iterator[Metric]:
        status = self._status
        info = GaugeMetricFamily("mhui_job_info", "The job that this worker runs.", labels=["name"])
        info.add_metric([self._job.name], 1)
        yield info
        yield GaugeMetricFamily("mhui_ready", "1 when /readyz passes.", not status.why_not_ready())
        yield GaugeMetricFamily("mhui_stuck", "1 when /healthz fails.", bool(status.why_stuck()))
        waits = status.waits()
        self._reasons.update(waits)
        waiting = GaugeMetricFamily("mhui_waiting", "1 while work waits for this reason.", labels=["reason"])
        for reason in sorted(self._reasons):
            waiting.add_metric([reason], reason in waits)
        yield waiting
        description = "For how long this input partition has held the global window back."
        holding = GaugeMetricFamily("mhui_holding_back_seconds", description, labels=["topic", "partition"])
        if slowest := status.holding_back:
            holding.add_metric(list(map(str, slowest[0])), slowest[1])
        yield holding

    def _counters(self) -> Iterator[Metric]:
        """Known series start at zero, or `increase` would miss the first dead letter."""
        totals = self._status.totals()
        records = CounterMetricFamily("mhui_records", "Input records committed.", labels=["topic", "outcome"])
        for topic in sorted({*self._job.input.topics, *(topic for topic, _ in totals.records)}):
            for outcome in OUTCOMES:
                records.add_metric([topic, outcome], totals.records[topic, outcome])
        yield records
        dead_letters = CounterMetricFamily("mhui_dead_letters", "Records rejected.", labels=["cause"])
        for cause, count in sorted(totals.dead_letters.items()):
            dead_letters.add_metric([cause], count)
        yield dead_letters
        results = CounterMetricFamily("mhui_results", "Results published.", labels=["kind"])
        for kind in ("final", "provisional"):
            results.add_metric([kind], totals.results[kind])
        yield results
        yield CounterMetricFamily(
            "mhui_incomplete_results", "Results that a limit cut short.", totals.results["incomplete"]
        )
        yield CounterMetricFamily(
            "mhui_late_transactions", "Transactions counted after their unit closed.", totals.results["late"]
        )
        yield CounterMetricFamily(
            "mhui_resent_results", "Outputs written again after Kafka lost them.", totals.results["resent"]
        )
