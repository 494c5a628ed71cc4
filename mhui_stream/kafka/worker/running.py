"""A running partition's work: consume a fetch, mine what is due, commit."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from mhui_stream.kafka.worker.checkpoint import SKIP, Progress, engine_entries
from mhui_stream.kafka.worker.commits import Commits
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.position import end_of_gap
from mhui_stream.kafka.worker.stages import stage_for
from mhui_stream.kafka.worker.status import PartitionStatus
from mhui_stream.kafka.worker.writer import Writer
from mhui_stream.reading.messages import RegistryUnavailable
from mhui_stream.state import HEAD

LONGEST_REST = 0.5
REGISTRY_RETRY = 1.0

log = logging.getLogger(__name__)


class Calls(NamedTuple):
    """What the work tells and asks of its partition, from any thread."""

    wake: Callable[[], None]
    fetch_from: Callable[[int], None]
    on_consumed: Callable[[], None]
    on_committed: Callable[[int], None]
    should_stop: Callable[[], bool]


class Running:
    """Loads the window from `entries`. `accept` is called on the event loop, and the rest by the step."""

    def __init__(
        self,
        context: Context,
        place: Place,
        progress: Progress,
        entries: Mapping[bytes, bytes],
        writer: Writer,
        status: PartitionStatus,
        calls: Calls,
    ) -> None:
        self._context, self._place, self._progress = context, place, progress
        self._status, self._calls = status, calls
        self._stage = stage_for(context.job, place.topic)(context, place, progress, engine_entries(entries))
        self.commits = Commits(
            context, place, writer, self._stage.journal, progress, calls.on_committed, calls.wake
        )
        self.fetch_position = progress.offset
        """The offset at which the next fetch must start."""
        self.inbox: deque[tuple[Fetch, Future[Any]]] = deque()
        self._may_skip_at = int(entries.get(SKIP, -1))
        self._log_end = context.cluster.end(place, committed=True)
        self._first_backlog = 0 if HEAD in entries else self._log_end
        """Where the log ended when the job began. That starts at the edge of retention, and may expire."""
        self._has_finals = True  # the last owner may have committed in the middle of a batch
        self._preview_due = self._retry_due = 0.0
        self._stage.report(status)

    def accept(self, fetch: Fetch) -> None:
        """Start to decode a fetch, and queue it."""
        if not fetch.out_of_range:
            if fetch.start != self.fetch_position:
                raise Interrupted(f"offset {fetch.start} came when {self.fetch_position} was due")
            self.fetch_position = fetch.stop
        for piece in fetch.pieces(self._stage.piece):
            self.inbox.append((piece, self._decode(piece)))
        self._status.is_hungry = False

    def awaits_front(self) -> bool:
        """Whether the latest news of the global window gives it something to do."""
        return self._stage.awaits_front(has_input=bool(self.inbox))

    def work(self) -> float:
        """Returns the seconds until there may be more to do, unless something happens sooner."""
        commits, stage, now = self.commits, self._stage, time.monotonic()
        commits.resume()
        if not self.inbox:
            stage.rest(commits.open)
        elif self._may_consume() and not self._has_finals:
            self._consume()
        if self._has_finals:
            self._mine(final=True)
        interval = self._context.job.output.preview_ms
        if interval and self._is_caught_up() and now >= self._preview_due:
            commits.commit_if_due(at_leisure=True)  # finals must not wait for previews
            if self._mine(final=False):
                self._preview_due = time.monotonic() + interval / 1000
        stage.report(self._status)
        self._status.is_ahead = stage.must_wait()
        rest = min(commits.commit_if_due(self._is_at_leisure()), LONGEST_REST)
        if self._preview_due > now:
            rest = min(rest, self._preview_due - now)
        self._status.is_hungry = not self.inbox
        return 0.0 if self.inbox and self._may_consume() else rest

    def _decode(self, fetch: Fetch) -> Future[Any]:
        return self._context.decoding.submit(self._stage.prepare, fetch)

    def _may_consume(self) -> bool:
        return not (self._stage.must_wait() or self.commits.is_full or time.monotonic() < self._retry_due)

    def _is_caught_up(self) -> bool:
        return self._progress.offset >= self._log_end

    def _is_at_leisure(self) -> bool:
        return self._is_caught_up() or self._status.is_ahead

    def _consume(self) -> None:
        fetch, decoding = self.inbox[0]
        if fetch.out_of_range:
            return self._pass_gap()
        try:
            prepared = decoding.result()
        except RegistryUnavailable as error:
            return self._pause(error)
        self._status.paused = None
        self.inbox.popleft()
        self._progress.offset, self._log_end = fetch.stop, fetch.log_end
        self.commits.is_dirty = self._has_finals = True
        if not fetch.is_empty:
            self._stage.consume(prepared, self.commits.open)
        self._stage.report(self._status)
        self._calls.on_consumed()

    def _pause(self, error: RegistryUnavailable) -> None:
        if not self._status.paused:
            log.warning("%s: paused: %s", self._place, error)
        self._status.paused = str(error)
        self._retry_due = time.monotonic() + REGISTRY_RETRY
        fetch, _ = self.inbox[0]
        self.inbox[0] = fetch, self._decode(fetch)

    def _pass_gap(self) -> None:
        self.commits.flush()
        first_lost = self._progress.offset
        may_skip = first_lost == self._may_skip_at or first_lost < self._first_backlog
        start = end_of_gap(self._context, self._place, self._progress, may_skip)
        log.warning("%s: going on without offsets %d to %d", self._place, first_lost, start - 1)
        self._stage.note_gap(self.commits.open)
        self.inbox.clear()
        self._progress.offset = self.fetch_position = start
        self.commits.is_dirty = True
        self._calls.fetch_from(start)

    def _mine(self, final: bool) -> bool:
        """Returns whether there were results. One fetch can close many windows, so it commits as it goes."""
        commits, started, any_result = self.commits, time.monotonic(), False
        for result in self._stage.mine(final):
            commits.open.mining_seconds += time.monotonic() - started
            self._stage.publish(result, commits.open)
            commits.is_dirty = any_result = True
            commits.commit_if_due(at_leisure=False)
            if self._calls.should_stop() or commits.is_full:
                return True
            self._context.status.beat(str(self._place))
            started = time.monotonic()
        if final:
            self._has_finals = False
        return any_result
