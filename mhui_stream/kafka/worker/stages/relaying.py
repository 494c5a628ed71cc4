"""An input partition in the global scope: what it accepts goes to the relay topic."""

import time
from collections.abc import Iterator
from typing import Any

from mhui_stream.batch import EARLIEST_TIME
from mhui_stream.kafka.topics import relay_topic
from mhui_stream.kafka.worker.checkpoint import Checkpoint, Outgoing
from mhui_stream.kafka.worker.decoding import DecodedFetch
from mhui_stream.kafka.worker.fetch import Fetch
from mhui_stream.kafka.worker.levelling import Leveller, lead_ms
from mhui_stream.kafka.worker.stages.base import Stage
from mhui_stream.model import Result, Source
from mhui_stream.state import encode_relayed
from mhui_stream.windows import Relay, Relayed
from mhui_stream.windows.calendar import calendar_for

LEASE_RENEWAL = 30.0
"""Seconds after which an idle partition says so again, even if no window waits for that."""
ANSWER_LIFE = 1.0
"""Seconds for which the log's end is taken to be where a broker said."""


class RelayStage(Stage[DecodedFetch]):
    """It is idle once it has had no sale for `window.idle`, whatever other records have come."""

    engine: Relay

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        counts = self._context.partition_counts
        self._leveller = Leveller(self._job, sum(counts[topic] for topic in self._job.input.topics))
        self.piece = min(self.piece, self._leveller.turn)
        self._idle = self._job.window.idle_ms / 1000
        self._sold_at = time.monotonic()
        self._lease_due = 0.0
        self._leased_to = EARLIEST_TIME
        """How far our last saying that we are idle lets the window go."""
        self._asked: tuple[int, float] | None = None
        """Where the log ended when we asked, and when that was."""

    def prepare(self, fetch: Fetch) -> DecodedFetch:
        return self._context.decoder.decode(fetch)

    def consume(self, prepared: DecodedFetch, checkpoint: Checkpoint) -> None:
        admission, relayed = self.engine.feed(prepared.decoded.batch, prepared.offsets)
        self._account(prepared, admission, checkpoint)
        if admission.accepted:
            self._relay(relayed, checkpoint)
            self._leveller.note(relayed.stream_times)
            self._sold_at, self._asked, self._lease_due = self._arrival(int(prepared.offsets[-1])), None, 0.0
        else:
            self.rest(checkpoint)

    def note_gap(self, checkpoint: Checkpoint) -> None:
        self._relay(self.engine.note_gap(), checkpoint)

    def must_wait(self) -> bool:
        return self._leveller.must_wait(self._context.front)

    def awaits_front(self, has_input: bool) -> bool:
        return not self.must_wait() if has_input else time.monotonic() - self._sold_at >= self._idle

    def rest(self, checkpoint: Checkpoint) -> None:
        now = time.monotonic()
        if now - self._sold_at < self._idle or not (now >= self._lease_due or self._is_awaited()):
            return
        reachable = self._context.front.reachable
        if (at_end_ms := self._time_at_end()) is not None:
            self._lease_due, self._leased_to = now + LEASE_RENEWAL, min(reachable, at_end_ms)
            self._relay(self.engine.idle(at_end_ms), checkpoint)

    def mine(self, final: bool) -> Iterator[Result]:
        return iter(())

    def _new_engine(self) -> Relay:
        return Relay(
            self._job, Source(*self._place), partitions=self._context.partition_counts[self._place.topic]
        )

    def _is_awaited(self) -> bool:
        """Whether saying now that we are idle would close a window, or let a waiting partition go on."""
        window = self._job.window
        reachable = min(self._context.front.reachable, int(time.time() * 1000))
        # It falls when a slow partition becomes active again, and our lease may then have counted for less.
        leased_to = self._leased_to = max(min(self._leased_to, reachable), EARLIEST_TIME)
        if reachable <= leased_to:
            return False
        unit = calendar_for(window.step, window.timezone).unit
        closes_a_window = unit(reachable - window.grace_ms) > unit(leased_to - window.grace_ms)
        return closes_a_window or reachable > leased_to + lead_ms(self._job)

    def _arrival(self, offset: int) -> float:
        """A time by which a record was in the log. For a backlog, that is long before it is consumed."""
        seen = self._context.ends.of.get(self._place)
        return seen.grew_at if seen and offset < seen.end else time.monotonic()

    def _time_at_end(self) -> int | None:
        """A real time, a moment ago, at which the log had no more than we have consumed.

        Silence proves nothing: the broker may be away, or this process may have been frozen. And tombstones
        may keep coming, so an answer is kept until we have reached it.
        """
        if self._asked is None or abs(time.time() - self._asked[1]) > ANSWER_LIFE:
            asked_at, ends = time.time(), self._context.cluster.ends([self._place])
            self._asked = (ends[self._place], asked_at) if ends else None
        if self._asked is None or self._progress.offset < self._asked[0]:
            return None
        (_, asked_at), self._asked = self._asked, None
        return int(asked_at * 1000)

    def _relay(self, relayed: Relayed, checkpoint: Checkpoint) -> None:
        for value in encode_relayed(relayed):
            checkpoint.publish(Outgoing(relay_topic(self._job), b"%d" % self._progress.run, value))
