"""One source's sequence of windows, and how it moves from each to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mhui_stream.arrays import Ints
from mhui_stream.mining.interface import Miner
from mhui_stream.model import Result, Source, Window
from mhui_stream.windows.kinds import WindowKind
from mhui_stream.windows.ledger import Ledger
from mhui_stream.windows.movement import NOTHING, Listing
from mhui_stream.windows.queue import RowQueue, SlidePlan
from mhui_stream.windows.rows import BEFORE_ALL
from mhui_stream.windows.timekeeper import LostSpan

LONGEST_PASSAGE = 20_000
"""The most windows that are planned at once."""


@dataclass(slots=True, eq=False)
class Series:
    """One source's sequence of windows, and how far it has been published."""

    source: Source
    id: str
    serial: int
    is_stored: bool = False
    first: int | None = None
    """The first window that was published."""
    last: int = BEFORE_ALL
    """The last window that was looked at."""
    showing: bool = False
    """Whether that one held any transaction."""
    emptied: int | None = None
    """The window at which it last became empty, if it has held nothing since."""
    gaps: list[LostSpan] = field(default_factory=list)
    """Among its ordinals, in a count window."""
    previous: Listing | None = None
    """The itemsets of the last final window."""
    queue: RowQueue = field(default_factory=RowQueue)
    miner: Miner | None = None


@dataclass(slots=True, eq=False)
class Passage:
    """Consecutive windows of one series that one miner can slide through."""

    series: Series
    kind: WindowKind
    plan: SlidePlan
    windows: range
    """Each slide's window; it may go on past the plan."""
    miner: Miner | None
    """The one that holds the window before. With None, the first slide brings in the whole first window."""
    since: int
    """Windows before this one give no result."""
    gaps: list[LostSpan]
    slide: int = 0
    """The last one that was reached."""

    def reach(self, slide: int) -> None:
        """Move the series on to one of the windows."""
        self.slide = slide
        self.series.last, self.series.showing = self.windows[slide], bool(self.plan.transactions[slide])

    def window(self, slide: int, utility: float, gross_utility: float) -> Window:
        kind, first, number = self.kind, self.series.first, self.windows[slide]
        transactions, late = int(self.plan.transactions[slide]), int(self.plan.late[slide])
        start, end = kind.bounds(number, transactions)
        full = not kind.by_time or (first is not None and number + 1 - kind.span >= first)
        gap = bool(self.gaps) and any(gap.touches(start, end) for gap in self.gaps)
        return Window(
            "time" if kind.by_time else "count",
            start,
            end,
            full,
            transactions,
            utility,
            gross_utility,
            late,
            gap,
        )

    def rows(self) -> Ints:
        """The rows of the window that was last reached."""
        gone = int(self.plan.leaving[: self.slide + 1].sum())
        return self.plan.passing[gone : gone + self.plan.transactions[self.slide]]


@dataclass(slots=True)
class Guide:
    """Takes series through their final windows; or, if not `final`, copies of them through the open ones."""

    kind: WindowKind
    ledger: Ledger
    publish: Callable[[Passage], Iterator[Result]]
    final: bool
    gaps: list[LostSpan] = field(default_factory=list)
    """Those that touch every series."""
    passage: Passage | None = None
    """The last one that was published."""

    def next_window(self, series: Series) -> int:
        """The window to look at next. A lull is passed over after its first empty window."""
        if series.showing or self.kind.by_count:
            return series.last + self.kind.step
        return max(series.last + 1, series.queue.next_entry(self.ledger.rows))

    def advance(self, series: Series, start: int, stop: int, since: int) -> Iterator[Result]:
        """Move `series` through one or more of the windows from `start` up to `stop`.

        Windows before `since` give no result, and are mined only if a later one is compared with them.
        """
        mined_from = since - 1 if self.final else since
        skipped = start < mined_from
        windows = range(start, min(stop, mined_from) if skipped else stop, self.kind.step)
        passage = self._plan(series, windows[:LONGEST_PASSAGE], since)
        if self.kind.by_time and not series.showing and not passage.plan.transactions[0]:
            passage.reach(0)  # still in a lull: whatever was to enter has been withdrawn
        else:
            series.first, series.emptied = start if series.first is None else series.first, None
            if skipped:
                passage.reach(len(passage.plan.entering) - 1)
                series.previous = NOTHING if self.final else series.previous
            else:
                self.passage = passage
                yield from self.publish(passage)
        series.queue.follow(passage.plan)

    def _plan(self, series: Series, windows: range, since: int) -> Passage:
        # The series is without its miner until the passage ends, so one that is cut short only restarts.
        miner, series.miner = series.miner, None
        rows, queue = self.ledger.rows, series.queue
        plan = queue.plan(rows, windows) if miner else None
        if plan is None:
            miner = None
            queue.restart(rows, windows.start)
            plan = queue.plan(rows, windows)
            assert plan
        return Passage(series, self.kind, plan, windows, miner, since, series.gaps + self.gaps)
