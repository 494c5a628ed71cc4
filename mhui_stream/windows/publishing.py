"""Mines one source's windows in turn, and turns the answers into results."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import structs

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.mining import new_miner
from mhui_stream.mining.interface import Answer, Miner, Ranking, Slides
from mhui_stream.model import ItemLists, Itemset, Itemsets, Result, Source, Window
from mhui_stream.windows.calendar import Calendar
from mhui_stream.windows.ledger import Ledger
from mhui_stream.windows.movement import NOTHING, Listing, compare
from mhui_stream.windows.queue import Plan, RowQueue
from mhui_stream.windows.rows import ALWAYS

LONGEST_RUN = 20_000
"""The most windows that are planned at once."""


@dataclass(slots=True, eq=False)
class Series:
    """One source's sequence of windows, and how far it has been published."""

    source: Source
    id: str
    first: int | None = None
    """The first window that was published."""
    last: int = ALWAYS
    """The last window that was looked at."""
    showing: bool = False
    """Whether that one held any transaction."""
    previous: Listing | None = None
    """The itemsets of the last final window."""
    queue: RowQueue = field(default_factory=RowQueue)
    miner: Miner | None = None


class Publisher:
    """Publishes the final windows of any series of one ledger; or, if not `final`, the open ones."""

    def __init__(
        self, job: Job, ledger: Ledger, calendar: Calendar | None, *, run: int, details: bool, final: bool
    ) -> None:
        self._job = job if final else structs.replace(job, output=structs.replace(job.output, emit="every"))
        self._ledger, self._calendar = ledger, calendar
        self._run, self._details, self._final = run, details, final
        self._only_changes = self._job.output.emit == "changes"
        self._by_count = job.window.kind == "count"
        self._step = job.window.step if self._by_count else 1
        self._conditions = job.describe_conditions()
        self._scale = 10**job.input.decimals

    def next_window(self, series: Series) -> int:
        """The window to look at next. A gap is passed over after its first empty window."""
        if series.showing or self._by_count:
            return series.last + self._step
        return max(series.last + 1, series.queue.next_entry(self._ledger.rows))

    def advance(self, series: Series, start: int, stop: int, since: int = ALWAYS) -> Iterator[Result]:
        """Move `series` through one or more of the windows from `start` up to `stop`.

        Windows before `since` give no result, and are mined only if a later one is compared with them.
        """
        mined_from = since - 1 if self._final else since
        unmined = start < mined_from
        windows = range(start, min(stop, mined_from) if unmined else stop, self._step)[:LONGEST_RUN]
        # The series is without its miner until the run ends, so a run that is cut short costs only a restart.
        miner, series.miner = series.miner, None
        rows, queue = self._ledger.rows, series.queue
        plan = queue.plan(rows, windows) if miner else None
        if plan is None:
            miner = None
            queue.restart(rows, start)
            plan = queue.plan(rows, windows)
            assert plan
        in_gap = self._calendar and not series.showing and not plan.transactions[0]
        if not in_gap and series.first is None:
            series.first = start
        if unmined or in_gap:
            series.last, series.showing = windows[len(plan.entering) - 1], bool(plan.transactions[-1])
            if self._final and not in_gap:
                series.previous = NOTHING
        else:
            miner = miner or new_miner(self._job, self._details)
            yield from self._mine(series, miner, plan, windows, since)
            series.miner = miner if series.showing else None
        queue.follow(plan)

    def _mine(self, series: Series, miner: Miner, plan: Plan, windows: range, since: int) -> Iterator[Result]:
        ledger = self._ledger
        slides = Slides(plan.entering, plan.leaving)
        for answer in miner.slide(ledger.baskets(plan.arriving), slides, ledger.vocabulary.items):
            before, now = series.previous, Listing(answer.ranking.starts, answer.ranking.items)
            series.last, series.showing = windows[answer.slide], bool(plan.transactions[answer.slide])
            if self._final:
                series.previous = now
            if series.last < since or (self._only_changes and answer.unchanged and before):
                continue
            ranks, left = compare(before or NOTHING, now)
            if (
                self._only_changes
                and before
                and not len(left.items)
                and len(now.starts) == len(before.starts)
            ):
                continue
            yield self._result(series, self._window(series, plan, answer), answer, ranks, left)

    def _window(self, series: Series, plan: Plan, answer: Answer) -> Window:
        transactions = int(plan.transactions[answer.slide])
        start, end = series.last + 1 - self._ledger.span, series.last + 1
        full = True
        if self._calendar:
            full = series.first is not None and start >= series.first
            start, end = self._calendar.start(start), self._calendar.start(end)
        elif not self._by_count:
            end = transactions
        return Window(
            "time" if self._calendar else "count",
            start,
            end,
            full,
            transactions,
            answer.utility / self._scale,
            answer.gross_utility / self._scale,
            int(plan.late[answer.slide]),
        )

    def _result(self, series: Series, window: Window, answer: Answer, ranks: Ints, left: Listing) -> Result:
        latent = answer.latent
        return Result(
            id=f"{series.id}/{window.end}",
            job=self._job.name,
            run=self._run,
            source=series.source,
            window=window,
            final=self._final,
            complete=answer.advice is None,
            itemsets=self._itemsets(answer.ranking, previous_rank=ranks),
            left=ItemLists(self._ledger.vocabulary.names, *left),
            advice=answer.advice,
            exact_to_length=answer.exact_to_length,
            candidates=answer.candidates or {},
            latent=self._itemsets(latent) if latent else None,
            conditions=self._conditions,
            measure=self._job.mine.measure,
        )

    def _itemsets(self, ranking: Ranking, **more: Ints) -> Itemsets[Itemset]:
        items = ItemLists(self._ledger.vocabulary.names, ranking.starts, ranking.items)
        return Itemsets(items, {"utility": ranking.value / self._scale, **ranking.figures, **more})
