"""An input partition in the global scope: what it accepts goes to the relay topic."""

import time
from collections.abc import Iterator
from typing import Any

from mhui_stream.kafka.topics import relay_topic
from mhui_stream.kafka.worker.checkpoint import Checkpoint, Outgoing
from mhui_stream.kafka.worker.decoding import DecodedFetch
from mhui_stream.kafka.worker.fetch import Fetch
from mhui_stream.kafka.worker.levelling import Leveller, lead_ms
from mhui_stream.kafka.worker.stages.base import Stage
from mhui_stream.model import Result, Source
from mhui_stream.state import encode_relayed
from mhui_stream.windows import Relay, Relayed

LEASE_RENEWAL = 2.0
"""Seconds between an idle partition's saying so."""


class RelayStage(Stage[DecodedFetch]):
    """It is idle once it has had no sale for `window.idle`, whatever other records have come."""

    engine: Relay

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        counts = self._context.partition_counts
        self._leveller = Leveller(self._job, sum(counts[topic] for topic in self._job.input.topics))
        self.piece = self._leveller.piece
        self._idle = self._job.window.idle_ms / 1000
        self._sold_at = time.monotonic()
        self._lease_due = 0.0
        self._leased_for = self._context.front.reachable
        self._asked: tuple[int, float] | None = None
        """Where the log ended when we asked, and when that was."""

    def prepare(self, fetch: Fetch) -> DecodedFetch:
        return self._context.decoder.decode(fetch)

    def consume(self, prepared: DecodedFetch, checkpoint: Checkpoint) -> None:
        admission, relayed = self.engine.feed(prepared.decoded.batch, prepared.offsets)
        self._account(prepared, admission, checkpoint)
        if admission.accepted:
            self._relay(relayed, checkpoint)
            self._leveller.note(self.engine.stream_time, admission.accepted)
            self._sold_at, self._asked = self._arrival(int(prepared.offsets[-1])), None
        else:
            self.rest(checkpoint)

    def note_gap(self, checkpoint: Checkpoint) -> None:
        self._relay(self.engine.note_gap(), checkpoint)

    def must_wait(self) -> bool:
        return self._leveller.must_wait(self._context.front)

    def rest(self, checkpoint: Checkpoint) -> None:
        now, front = time.monotonic(), self._context.front
        # In a backlog the others wait for each renewal, so it cannot go by the clock.
        is_awaited = front.reachable > max(self._leased_for, front.time + lead_ms(self._job))
        if now - self._sold_at < self._idle or not (now >= self._lease_due or is_awaited):
            return
        if (at_end_ms := self._time_at_end()) is not None:
            self._lease_due, self._leased_for = now + min(self._idle, LEASE_RENEWAL), front.reachable
            self._relay(self.engine.idle(at_end_ms), checkpoint)

    def mine(self, final: bool) -> Iterator[Result]:
        return iter(())

    def _new_engine(self) -> Relay:
        return Relay(
            self._job, Source(*self._place), partitions=self._context.partition_counts[self._place.topic]
        )

    def _arrival(self, offset: int) -> float:
        """A time by which a record was in the log. For a backlog, that is long before it is consumed."""
        seen = self._context.ends.of.get(self._place)
        return seen.grew_at if seen and offset < seen.end else time.monotonic()

    def _time_at_end(self) -> int | None:
        """A real time, a moment ago, at which the log had no more than we have consumed.

        Silence proves nothing: the broker may be away, or this process may have been frozen. And tombstones
        may keep coming, so an answer is kept until we have reached it.
        """
        if self._asked is None or abs(time.time() - self._asked[1]) > LEASE_RENEWAL / 2:
            asked_at, ends = time.time(), self._context.cluster.ends([self._place])
            self._asked = (ends[self._place], asked_at) if ends else None
        if self._asked is None or self._progress.offset < self._asked[0]:
            return None
        (_, asked_at), self._asked = self._asked, None
        return int(asked_at * 1000)

    def _relay(self, relayed: Relayed, checkpoint: Checkpoint) -> None:
        for value in encode_relayed(relayed):
            checkpoint.publish(Outgoing(relay_topic(self._job), b"%d" % self._progress.run, value))
