"""A worker: its parts, their start and their orderly end."""

import asyncio
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from mhui_stream.job import Job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.topics import record_limit
from mhui_stream.kafka.worker import watch
from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.context import THREADS_AS_NEEDED, Context
from mhui_stream.kafka.worker.decoding import FetchDecoder
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.heads import JobHistory
from mhui_stream.kafka.worker.lifetime import Lifetime
from mhui_stream.kafka.worker.membership import Membership
from mhui_stream.kafka.worker.offsets import GroupOffsets
from mhui_stream.kafka.worker.partition import Partition, State
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.kafka.worker.vitals import Vitals
from mhui_stream.mining.threads import thread_count
from mhui_stream.reading.catalog import Catalog

FINISH_TIMEOUT = 5.0
"""Seconds that a stopping worker gives its last commits, and then half as many its leaving the group."""
REVIEW_INTERVAL = 1.0


class Worker:
    """Checks the cluster when it is made. After `patience` seconds of failures or silence it gives up."""

    def __init__(
        self, job: Job, catalog: Catalog, directory: DataDirectory, status: WorkerStatus, patience: float
    ) -> None:
        connect(job)
        cluster = Cluster(job, patience)
        self._watch = watch.Watch(job, cluster, status, patience)
        self._vitals = Vitals(job, status, patience)
        self._context = Context(
            job,
            catalog,
            cluster,
            JobHistory(job),
            # Only a run after a reset meets the originals of resent records, and a reset means a restart.
            FetchDecoder(job, catalog, Receipts(job, cluster.admin)),
            status,
            decoding=ThreadPoolExecutor(min(4, thread_count()), "decode"),
            committing=ThreadPoolExecutor(THREADS_AS_NEEDED, "commit"),
            topic_ids=self._watch.topic_ids,
            partition_counts=self._watch.partition_counts,
            dead_letter_limit=record_limit(cluster.admin, job.dead_letter_topic),
        )
        self.status = status
        self._directory, self._patience = directory, patience

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, or raise what makes that impossible."""
        life = Lifetime(stop)
        member = Membership(self._context, self._directory, life, self._patience)
        offsets = GroupOffsets(self._context, member.app.consumer, member.assignment)
        life.repeat(self._watch.look, watch.INTERVAL)
        life.repeat(lambda: self._review(list(member.assignment.partitions.values())), REVIEW_INTERVAL)
        for work in (member.app.serve(), offsets.keep_sharing(), offsets.keep_trimming()):
            life.spawn(work)
        await stop.wait()
        self.status.stopping = True
        await _finish(member, offsets)
        if life.error:
            raise life.error

    def _review(self, owned: list[Partition]) -> None:
        outlets = {outlet for partition in owned for outlet in partition.outlets()}
        ends = self._context.ends
        ends.look(self._context.cluster, outlets.union(partition.place for partition in owned))
        running = {each.place: each.status for each in owned if each.state is State.RUNNING}
        self._vitals.review(running, sorted(outlets), ends.of, time.monotonic())


async def _finish(member: Membership, offsets: GroupOffsets) -> None:
    partitions = list(member.assignment.partitions.values())
    for partition in partitions:
        partition.finish()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(FINISH_TIMEOUT):
            await member.assignment.until(lambda: all(each.state is State.REVOKED for each in partitions))
            await offsets.publish()
    for partition in partitions:
        partition.revoke()
    member.app.close_stores()
    await asyncio.wait([asyncio.create_task(member.app.consumer.leave())], timeout=FINISH_TIMEOUT / 2)
