"""Watches a job from outside, as its readers and its liveness probe do."""

import threading
import time
from itertools import pairwise

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from mhui_stream.kafka.connection import consumer_config
from mhui_stream.kafka.worker.cluster import PROMPT


class _Kind(msgspec.Struct):
    final: bool


class Onlooker:
    """Leaving the `with` block asserts that no worker was ever called stuck."""

    def __init__(self, rig):
        self.finals_at = []
        """When each final result could first be read."""
        self._rig, self._alarms, self._stop = rig, [], threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._read, self._probe)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join(30)
        assert kind or not self._alarms, f"/healthz failed: {self._alarms[:3]}"

    def longest_gap(self, since):
        moments = [since, *(at for at in self.finals_at if at > since), time.monotonic()]
        return max(later - earlier for earlier, later in pairwise(moments))

    def _read(self):
        consumer = Consumer(PROMPT | consumer_config(self._rig.job))
        consumer.assign([TopicPartition(self._rig.job.output.topic, 0, OFFSET_BEGINNING)])
        while not self._stop.is_set():
            values = [record.value() for record in consumer.consume(1000, 0.1) if not record.error()]
            self.finals_at += [
                time.monotonic() for value in values if msgspec.msgpack.decode(value, type=_Kind).final
            ]
        consumer.close()

    def _probe(self):
        while not self._stop.wait(1):
            for worker in self._rig.running:
                status, text = worker.get("/healthz", timeout=1)
                if status == 503:  # one that is dead or frozen does not answer at all
                    self._alarms.append(f"{worker.name}: {text}")
