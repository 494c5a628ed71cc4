"""Fetches from the positions that checkpoints give. It runs on the consumer's event loop.

aiokafka's own fetcher makes an object of each record, fails on a marker that compaction has emptied, cannot
show aborted checkpoints, and lets a partition that is not being consumed hold up the others of its broker.
"""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest

from mhui_stream.kafka.worker.fetch import Fetch, Place

FETCH_WAIT = 0.1
"""A broker has one fetch open at a time, so this is how long quiet partitions can hold up a busy one."""
_ENOUGH_RECORDS, _LEAST_BYTES, _SHARED_BYTES = 8_000, 1 << 20, 48 << 20
"""A large fetch is cheaper by the record, but each partition holds two."""
_RETRY_DELAY = 0.1
_REPLICA_LIFE = 5.0
"""Seconds after which the leader is asked again, since a follower that is cut off just has no news."""
_READ_COMMITTED = 1
_MOVED = (errors.NotLeaderForPartitionError, errors.UnknownTopicOrPartitionError)

log = logging.getLogger(__name__)


class Limits(NamedTuple):
    partition_bytes: int
    response_bytes: int
    rack: str


class Fetcher:
    """Keeps one fetch ready for each partition that has a position."""

    def __init__(self, client: AIOKafkaClient, limits: Limits) -> None:
        self._client, self._limits = client, limits
        self._positions: dict[Place, int] = {}
        self._ready: dict[Place, Fetch] = {}
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._replicas: dict[Place, tuple[int, float]] = {}
        """The followers to which leaders have sent us, and until when we stay with each."""
        self._record_bytes: dict[Place, int] = {}
        """For each offset of the last fetch, as it was sent."""
        self._news = asyncio.Event()

    def seek(self, place: Place, offset: int) -> None:
        self.forget(place)
        self._positions[place] = offset
        self.wake()

    def forget(self, place: Place) -> None:
        self._positions.pop(place, None)
        self._ready.pop(place, None)

    def forget_all(self) -> None:
        self._positions.clear()
        self._ready.clear()

    def wake(self) -> None:
        self._news.set()

    async def collect(self, is_wanted: Callable[[Place], bool]) -> list[Fetch]:
        """The wanted fetches that have come, after a short wait if none has. Raises a broker's refusal."""
        self._news.clear()
        self._end_requests()
        self._send_requests()
        if not any(map(is_wanted, self._ready)):
            alarm = asyncio.get_running_loop().call_later(FETCH_WAIT, self.wake)
            await self._news.wait()
            alarm.cancel()
        self._end_requests()  # first, so that a refusal takes no fetch with it
        fetches = [self._ready.pop(place) for place in list(self._ready) if is_wanted(place)]
        for fetch in fetches:
            if fetch.out_of_range:
                self.forget(fetch.place)
            else:
                self._positions[fetch.place] = fetch.stop
        self._send_requests()
        return fetches

    def _end_requests(self) -> None:
        for node in [node for node, request in self._requests.items() if request.done()]:
            self._requests.pop(node).result()

    def _send_requests(self) -> None:
        wanted: defaultdict[int, dict[Place, int]] = defaultdict(dict)
        for place in self._positions.keys() - self._ready.keys():
            if (node := self._node_for(place)) is not None and node not in self._requests:
                wanted[node][place] = self._positions[place]
        for node, positions in wanted.items():
            self._requests[node] = asyncio.create_task(self._request(node, positions))
            self._requests[node].add_done_callback(lambda _: self.wake())

    def _node_for(self, place: Place) -> int | None:
        """None while it has no leader."""
        cluster, (replica, until) = self._client.cluster, self._replicas.get(place, (-1, 0.0))
        if time.monotonic() < until and cluster.broker_metadata(replica):
            return replica
        leader: int | None = cluster.leader_for_partition(TopicPartition(*place))
        if leader in (None, -1):
            self._client.force_metadata_update()
            return None
        return leader

    def _bytes_for(self, place: Place) -> int:
        share = _SHARED_BYTES // max(len(self._positions), 1)
        useful = min(_ENOUGH_RECORDS * self._record_bytes.get(place, 0), share)
        return min(max(useful, _LEAST_BYTES), self._limits.partition_bytes)

    async def _request(self, node: int, positions: dict[Place, int]) -> None:
        limits, topics = self._limits, defaultdict(list)
        for place in random.sample(list(positions), len(positions)):  # the last may find the response full
            topics[place.topic].append((place.partition, positions[place], self._bytes_for(place)))
        wait_ms, asked = int(FETCH_WAIT * 1000), list(topics.items())
        request = FetchRequest(wait_ms, 1, limits.response_bytes, _READ_COMMITTED, asked, limits.rack)
        unanswered = set(positions)
        try:
            response = await self._client.send(node, request)
        except errors.KafkaError as error:
            log.error("Could not fetch from broker %d: %s", node, error)
        else:
            for topic, answers in response.topics:
                for answer in answers:
                    fields = dict(zip(_field_names(response), answer, strict=True))
                    place = Place(topic, fields["partition"])
                    if self._positions.get(place) != positions[place] or self._accept(place, node, fields):
                        unanswered.remove(place)
        for place in unanswered:
            self._replicas.pop(place, None)
        if unanswered and self._ready.keys().isdisjoint(positions):
            await asyncio.sleep(_RETRY_DELAY)  # an error is answered at once, so we would spin

    def _accept(self, place: Place, node: int, answer: dict[str, Any]) -> bool:
        """Returns whether the broker has answered for the partition."""
        error = errors.for_code(answer["error_code"])
        if error is errors.NoError:
            return self._accept_records(place, answer)
        if error is errors.TopicAuthorizationFailedError:
            raise error(place.topic)
        if error is errors.OffsetOutOfRangeError:
            if node == self._client.cluster.leader_for_partition(TopicPartition(*place)):  # followers lag
                start = self._positions[place]
                self._ready[place] = Fetch(place, start, start, -1, out_of_range=True)
        elif error in _MOVED:
            self._client.force_metadata_update()
        else:
            log.warning("Could not fetch %s: %s (Kafka's error %d)", place, error(), answer["error_code"])
        return False

    def _accept_records(self, place: Place, answer: dict[str, Any]) -> bool:
        if (replica := answer.get("preferred_read_replica", -1)) >= 0:
            self._replicas[place] = replica, time.monotonic() + _REPLICA_LIFE
            return self._client.cluster.broker_metadata(replica) is not None
        if response := answer["message_set"]:
            start, aborted = self._positions[place], answer["aborted_transactions"] or []
            fetch = Fetch.read(place, start, answer["last_stable_offset"], response, aborted)
            if fetch.stop == start:  # part of a large batch; it comes whole when its partition is asked first
                return False
            self._ready[place], self._record_bytes[place] = fetch, len(response) // (fetch.stop - start)
        return True


def _field_names(response: Any) -> tuple[str, ...]:
    """Of a partition's answer. They depend on the version that the broker speaks."""
    names: tuple[str, ...] = response.SCHEMA.fields[-1].array_of.fields[-1].array_of.names
    return names
