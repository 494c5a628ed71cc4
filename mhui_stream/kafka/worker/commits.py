"""When a running partition commits. One commit is under way while the next checkpoint grows."""

import time
from collections.abc import Callable
from concurrent.futures import Future

import msgspec

from mhui_stream.errors import JobError
from mhui_stream.kafka.worker.checkpoint import Checkpoint, Progress
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.fetch import Interrupted, Place
from mhui_stream.kafka.worker.vitals import BLOCKED_AFTER
from mhui_stream.kafka.worker.writer import Writer
from mhui_stream.state import Journal

CHECKPOINT_BYTES = 32 << 20
"""Of input and output, after which a checkpoint is committed at once."""
STATE_DELAY = 1.0
"""Seconds between commits while nobody waits for one: a crash only repeats that much work."""
BACKLOG_DELAY = 0.5
"""Seconds of work that go into a checkpoint with output, while there is more to do."""
OUTPUT_DELAY = 0.02
"""Seconds between commits with output when there is not."""
TRIAL = 10.0
"""Seconds that a job which has only met rejects waits for a record that it can accept."""
MOST_UNSETTLED = 20_000
"""Runs of output that readers have not passed. Each checkpoint lists them, so beyond this we wait."""


class Commits:
    """Only the partition's own step may use it.

    From another thread, `on_committed` is given each commit's input offset, and `on_done` is called after
    each, even one that failed.
    """

    def __init__(
        self,
        context: Context,
        place: Place,
        writer: Writer,
        journal: Journal,
        progress: Progress,
        on_committed: Callable[[int], None],
        on_done: Callable[[], None],
    ) -> None:
        self.open = Checkpoint()
        """The one that grows."""
        self.is_dirty = False
        """Whether the state has changed since the last commit began."""
        self._context, self._place, self._writer = context, place, writer
        self._on_committed, self._on_done = on_committed, on_done
        self._journal, self._progress = journal, progress
        self._under_way: Future[None] | None = None
        self._begun_at = self._opened_at = time.monotonic()
        self._trial_ends: float | None = None

    @property
    def is_full(self) -> bool:
        return self.open.size >= CHECKPOINT_BYTES

    def resume(self) -> None:
        """Work may be about to begin. The rest before it does not count towards a checkpoint's age."""
        if not (self.open.outputs or self.is_dirty):
            self._opened_at = time.monotonic()

    def commit_if_due(self, at_leisure: bool) -> float:
        """Returns the seconds until one may be due. Raises what made the last commit fail."""
        if self._under_way and not (self._under_way.done() or self.is_full):
            return STATE_DELAY
        self._await_last()
        if self._is_on_trial():
            self._judge(at_leisure)
            return STATE_DELAY
        self._check_readers()
        if not (self.open.outputs or self.is_dirty) or len(self._writer.unsettled) > MOST_UNSETTLED:
            return STATE_DELAY
        if not self.open.outputs:
            due = self._begun_at + STATE_DELAY
        else:
            due = self._begun_at + OUTPUT_DELAY if at_leisure else self._opened_at + BACKLOG_DELAY
        if (left := due - time.monotonic()) > 0 and not self.is_full:
            return left
        self._begin()
        return STATE_DELAY

    def flush(self) -> None:
        """Commit all that has been done, and wait for that."""
        self._await_last()
        if (self.open.outputs or self.is_dirty) and not self._is_on_trial():
            self._begin()
            self._await_last()

    def abandon(self) -> None:
        """Wait until the writer is no longer in use."""
        if self._under_way:
            self._under_way.exception()

    def _await_last(self) -> None:
        if self._under_way:
            self._under_way.result()  # nothing may follow a commit that failed
            self._under_way = None

    def _begin(self) -> None:
        if self._writer.cancelled:
            raise Interrupted("revoked")
        checkpoint, self.open = self.open, Checkpoint()
        checkpoint.changes = self._journal.changes(msgspec.structs.asdict(self._progress))
        self.is_dirty = False
        self._begun_at = self._opened_at = time.monotonic()
        self._under_way = self._context.committing.submit(self._commit, checkpoint, self._progress.offset)
        self._under_way.add_done_callback(lambda _: self._on_done())

    def _commit(self, checkpoint: Checkpoint, offset: int) -> None:
        status, started = self._context.status, time.monotonic()
        self._writer.commit(checkpoint)
        self._on_committed(offset)
        status.commit_seconds.observe(time.monotonic() - started)
        if checkpoint.results:
            status.mining_seconds.observe(checkpoint.mining_seconds)
            status.count_results(**checkpoint.results)
        if checkpoint.outcomes or checkpoint.causes:
            status.count_records(self._place.topic, checkpoint.outcomes, checkpoint.causes)

    def _check_readers(self) -> None:
        """A committed output at which readers stay blocked has lost its marker. A take-over mends that."""
        ends, unsettled, now = self._context.ends, self._writer.unsettled, time.monotonic()
        unsettled.settle(ends.stable())
        for place in unsettled.places():
            seen = ends.of.get(place)
            if seen and seen.blocked_for(now) > BLOCKED_AFTER and unsettled.has(place, seen.stable):
                raise Interrupted(
                    f"Kafka has not ended a committed transaction in {place}, which blocks its readers"
                )

    def _is_on_trial(self) -> bool:
        """A wrong format or mapping would turn a whole topic into dead letters, so none is committed yet."""
        if self._progress.accepted:
            self._context.has_accepted = True
        return bool(self.open.causes) and not self._context.has_accepted

    def _judge(self, at_leisure: bool) -> None:
        self._trial_ends = self._trial_ends or time.monotonic() + TRIAL
        if time.monotonic() < self._trial_ends or not (at_leisure or self.is_full):
            return
        if not self._context.history.has_accepted():
            raise JobError(
                f"the job has accepted no record, and rejects the {len(self.open.causes):,} that it has read "
                f"from {self._place}, so it has committed none. The first is {self.open.first_reject}. "
                f'Check input.format, which is "{self._context.job.input.format}", and [input.fields]. '
                "If only the oldest records are bad, `mhui-stream reset --from` starts after them."
            )
        self._context.has_accepted = True
