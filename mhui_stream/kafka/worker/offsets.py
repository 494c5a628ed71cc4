"""What a worker tells the rest of its job through the group's offsets. No worker starts from them.

They are for those who monitor lag. In the global scope, the note beside the relay topic's offset also
carries the front to the workers that do not own that topic.
"""

import asyncio
import contextlib
import logging
import time

from confluent_kafka import KafkaException

from mhui_stream.kafka.topics import relay_topic
from mhui_stream.kafka.worker.assignment import Assignment
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.kafka.worker.group.consumer import Consumer
from mhui_stream.kafka.worker.levelling import Front, lead_ms

INTERVAL = 1.0
BACKLOG_INTERVAL = 0.05
"""While a backlog is worked off, partitions wait for news of the front."""
BACKLOG_LASTS = 3.0
TRIM_INTERVAL = 600.0
"""Merged records stay in the relay topic for at least this long, since a new owner may read them back."""

log = logging.getLogger(__name__)


class GroupOffsets:
    """Used on the event loop only."""

    def __init__(self, context: Context, consumer: Consumer, assignment: Assignment) -> None:
        self._context, self._consumer, self._assignment = context, consumer, assignment
        self._partitions = assignment.partitions
        self._is_global = context.job.window.scope == "global"
        self._relay = Place(relay_topic(context.job), 0)
        self._published: dict[Place, tuple[int, str]] = {}

    async def keep_sharing(self) -> None:
        shared, shared_at, leapt_at = Front(), 0.0, 0.0
        while True:
            await asyncio.sleep(BACKLOG_INTERVAL if self._is_global else INTERVAL)
            now, front = time.monotonic(), self._context.front
            is_due = now >= shared_at + INTERVAL
            has_leapt = front.distance(shared) > lead_ms(self._context.job)
            leapt_at = now if has_leapt else leapt_at
            if is_due or has_leapt:
                shared, shared_at = front, now
                await self.publish()
            is_awaited = any(partition.status.is_ahead for partition in self._partitions.values())
            if is_due or is_awaited or now < leapt_at + BACKLOG_LASTS:
                await self._learn_front()

    async def publish(self) -> None:
        offsets = {
            place: (offset, self._context.front.as_note() if place == self._relay else "")
            for place, partition in self._partitions.items()
            if (offset := partition.committed_offset) is not None
        }
        if offsets and offsets != self._published and await self._consumer.publish(offsets):
            self._published = offsets

    async def keep_trimming(self) -> None:
        """The relay topic never expires, so that a pause loses nothing. Its owner deletes what is merged."""
        merged = None
        while self._is_global:
            await asyncio.sleep(TRIM_INTERVAL)
            partition = self._partitions.get(self._relay)
            if partition and merged:
                try:
                    await asyncio.to_thread(self._context.cluster.delete_before, self._relay, merged)
                except KafkaException as failure:
                    log.warning(
                        "Could not delete the merged records of %s, which will grow: %s. "
                        "`mhui-stream topics acls` lists the rights that the job needs",
                        *(self._relay.topic, failure.args[0].str()),
                    )
            merged = partition and partition.committed_offset

    async def _learn_front(self) -> None:
        if not self._is_global or not self._partitions or self._relay in self._partitions:
            return
        with contextlib.suppress(Interrupted):
            if published := await self._consumer.published(self._relay):
                self._context.front = Front.from_note(published[1])
                self._assignment.spread_front()
