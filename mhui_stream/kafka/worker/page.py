"""Gives the live page the output topic and this worker's status."""

from functools import partial
from typing import Any

from mhui_stream.job import Job
from mhui_stream.kafka.newest_first import NewestFirst
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.pages.live import LivePage
from mhui_stream.reading.catalog import Catalog


def live_page(job: Job, catalog: Catalog, status: WorkerStatus, share_page: bool) -> LivePage:
    return LivePage(job, catalog.labels, NewestFirst(job).fill, partial(_describe, status), share_page)


def _describe(status: WorkerStatus) -> dict[str, Any]:
    partitions, totals = status.partitions().values(), status.totals()
    lags = [partition.lag for partition in partitions if partition.lag is not None]
    times = [partition.stream_time for partition in partitions if partition.stream_time is not None]
    return {
        "notReady": status.why_not_ready(),
        "waits": list(status.waits().values()),
        "partitions": len(partitions),
        "lag": sum(lags) if lags else None,
        "streamTime": min(times, default=None),
        "records": totals.records.total(),
        "deadLetters": totals.dead_letters.most_common(),
    }
