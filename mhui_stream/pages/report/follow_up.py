"""Judges a window's list on the period after it.

That period is a later window of the same source: the first that shares no transaction with the list's own.
So only the lists wait, and none of the input is held.
"""

from collections import deque
from collections.abc import Callable, Iterator

import msgspec

from mhui_stream.job import Job
from mhui_stream.mining.bundles import Assessor
from mhui_stream.mining.interface import Contents
from mhui_stream.model import Result
from mhui_stream.pages.snapshots import TOP

# Judging a list takes a pass over a whole window, so of windows that slide finely only some are judged.
# These limits leave every list of a month that slides daily, for a year.
MOST_IN_ONE_LENGTH = 31
THINNED_AFTER = 400
"""Each time that so many lists have been taken, only half as many of the later ones are."""


class Judgement(msgspec.Struct, gc=False):
    """How the list of the window that ends at `end` did in the next period."""

    end: int
    beyond_chance: float
    sales: float
    held: int
    bundles: int


class FollowUp:
    """Takes one source's results, in order."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._waiting: deque[tuple[int, bytes]] = deque()
        self._stride = -(-job.window.length // (job.window.step * MOST_IN_ONE_LENGTH))
        self._seen = self._taken = 0

    def judge(self, result: Result, contents: Callable[[Result], Contents]) -> Iterator[Judgement]:
        """Judge the lists whose next period is this result's window. The input must cover all of it."""
        window, assessor = result.window, None
        # Only empty time windows are passed over, and a period with no sales says nothing of a list.
        must_adjoin = window.kind == "time" and self._job.output.emit == "every"
        while self._waiting and self._waiting[0][0] <= window.start:
            end, packed = self._waiting.popleft()
            if not window.transactions or (must_adjoin and end < window.start):
                continue
            if listed := msgspec.msgpack.decode(packed):
                assessor = assessor or Assessor(self._job, contents(result))
                outcome = assessor.judge(listed)
                yield Judgement(end, outcome.beyond_chance, outcome.sales, sum(outcome.held), len(listed))
            else:
                yield Judgement(end, 0, window.gross_utility, 0, 0)
        if window.full:
            self._take(result)

    def _take(self, result: Result) -> None:
        if self._seen % self._stride == 0:
            listed = [row.items for row in result.itemsets[:TOP]]
            self._waiting.append((result.window.end, msgspec.msgpack.encode(listed)))
            self._taken += 1
            self._stride *= 1 if self._taken % THINNED_AFTER else 2
        self._seen += 1
