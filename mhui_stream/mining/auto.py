"""The default miner: it follows small slides from a watchlist while that pays, or else searches afresh."""

from collections.abc import Iterator

import numpy as np

from mhui_stream.job import Job
from mhui_stream.mining import small
from mhui_stream.mining.base import Findings, WindowMiner
from mhui_stream.mining.criteria import Threshold
from mhui_stream.mining.interface import Answer, Baskets, Items, Slides
from mhui_stream.mining.search import Search
from mhui_stream.mining.tracking import Allowance, Tracker

_CALL_STEPS = 100_000
"""What Python's share of a search, or of a stretch of tracked slides, costs in steps."""

_FEW_SLIDES = 4
"""So many slides pay for a watchlist, whatever follows them."""

_MARGIN = 0.12
_LASTING_MARGIN = 0.3
"""Slides that come a few at a time cannot be foreseen, so their watchlist starts lower, to last longer."""

_MOST_SETBACKS = 10


class AutoMiner(WindowMiner):
    def __init__(self, job: Job, details: bool) -> None:
        super().__init__(job, details)
        self._skipping = job.output.emit == "changes"
        self._tracker: Tracker | None = None
        self._worst = self._count = 0
        """The last result's lowest value, if it had `top_k` itemsets; and how many it had."""
        self._search_steps = 0
        """What the last fresh search cost; 0 while tracking is out of the question."""
        self._saved = 0
        """Steps that tracking has saved lately."""
        self._setbacks = self._pause = 0

    def slide(self, arriving: Baskets, slides: Slides, items: Items) -> Iterator[Answer]:
        self.window.queue(arriving)
        if self._tracker:
            self._tracker.drop_unseen(items)
        slide = 0
        while slide < len(slides.entering):
            answers = self._track(slides, slide, items)
            if not answers:
                self._tracker = None
                self.window.move(int(slides.entering[slide]), int(slides.leaving[slide]))
                answers = [self.answer(slide, items)]
            values = answers[-1].ranking.value
            self._count = len(values)
            self._worst = int(values[-1]) if self._count == self.conditions.top_k else 0
            if answers[-1].advice:
                self._search_steps = 0
            slide = answers[-1].slide + 1
            yield from answers

    def answer(self, slide: int, items: Items) -> Answer:
        window, conditions = self.window, self.conditions
        is_small = len(window) <= small.MOST_BASKETS and window.lines <= small.MOST_LINES
        if is_small and not (conditions.max_work or conditions.across):
            threshold = self.moving_threshold.at(len(window), window.gross_utility)
            ranking = small.mine_small(window.baskets, items, self.criteria, threshold, self.details)
            if ranking and len(ranking.value) <= conditions.max_itemsets:
                self._search_steps = 0 if self.criteria.closed else _CALL_STEPS // 4
                return Answer(slide, ranking, window.utility, window.gross_utility)
        return super().answer(slide, items)

    def search(self, threshold: Threshold, items: Items) -> Findings:
        search = Search(self.window.baskets, items, self.criteria, threshold, self.max_work)
        found, exact_to_length = search.top(self._worst) if self.conditions.top_k else search.every()
        # Any basket can end an itemset's being closed, which a watchlist does not see.
        self._search_steps = 0 if self.criteria.closed else search.steps + _CALL_STEPS
        return Findings(found, True, exact_to_length)

    def _track(self, slides: Slides, first: int, items: Items) -> list[Answer]:
        """Answer a stretch of slides from the watchlist; or none, if that is not likely to pay."""
        self._pause = max(self._pause - 1, 0)
        count = self._stretch(slides, first) if self._search_steps and not self._pause else 0
        if not count:
            return []
        tracker = self._tracker = self._tracker or Tracker(self, self._skipping)
        stretch = Slides(slides.entering[first : first + count], slides.leaving[first : first + count])
        lasting = _LASTING_MARGIN / (1 + self._setbacks) if count <= 4 * _FEW_SLIDES else 0
        allowance = Allowance(
            margin=max(_MARGIN, lasting),
            itemsets=min(self.conditions.max_itemsets, 2000 + 16 * self._count),
            steps=min(self.max_work, max(count, 8) * self._search_steps),
        )
        tracker.steps = _CALL_STEPS // 2
        answers = tracker.answer(stretch, first, items, self._worst, allowance)
        done = answers[-1].slide + 1 - first if answers else 0
        self._settle(done * self._search_steps - tracker.steps, bool(answers))
        return answers

    def _stretch(self, slides: Slides, first: int) -> int:
        """How many slides to track at once: enough for an eighth of the window; fewer after setbacks."""
        size = len(self.window)
        reach = min(max(size // (8 * 2**self._setbacks), 16), size)
        if max(slides.entering[first], slides.leaving[first]) * _FEW_SLIDES > max(reach, _FEW_SLIDES):
            return 0
        if len(slides.entering) - first == 1:
            count = int(reach > 0)
        else:
            ahead = slice(first, first + reach)
            moved = np.maximum(slides.entering[ahead], slides.leaving[ahead]).cumsum()
            count = int(moved.searchsorted(reach, "right"))
        is_costly = self._search_steps > 2 * _CALL_STEPS
        return count if count >= _FEW_SLIDES or is_costly else 0

    def _settle(self, saved: int, has_answered: bool) -> None:
        """Add up the steps that tracking has saved. After a large loss it pauses, each time for longer."""
        limit = 16 * self._search_steps
        self._saved = min(self._saved + saved, limit)
        if self._saved == limit and has_answered:
            self._setbacks = max(self._setbacks - 1, 0)
        elif self._saved < -limit // 2:
            self._saved, self._setbacks = 0, min(self._setbacks + 1, _MOST_SETBACKS)
            self._pause = 4 << self._setbacks
