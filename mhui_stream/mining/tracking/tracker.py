"""Keeps a watchlist that holds every itemset that can be in a result, and answers slides from it.

The watchlist is found by searching the window together with the baskets about to enter, with losses left
out. No window among those slides gives an itemset more utility or support than that, and baskets that
leave never raise either. So an itemset that is not watched stays under the watched value until more arrive.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mhui_stream.mining.base import WindowMiner
from mhui_stream.mining.criteria import MAX_WINDOW_AMOUNT, Threshold
from mhui_stream.mining.interface import Answer, Baskets, Items, Ranking, Slides
from mhui_stream.mining.ordering import Candidates, join, take
from mhui_stream.mining.search import Census, Search
from mhui_stream.mining.tracking.following import WINDOW_TOTALS, Stretch, follow, running_totals
from mhui_stream.mining.tracking.narrowing import narrowed_to
from mhui_stream.mining.tracking.transcript import new_transcript, read_transcript
from mhui_stream.mining.tracking.watchlist import Watchlist, unwatched, watch
from mhui_stream.mining.window import gains_and_losses, part

_FEW_LINES = 100
"""For up to this many new lines, it is quicker to search their items alone than to start again."""


class Allowance(NamedTuple):
    """What a watchlist may cost."""

    margin: float
    """How far under the value that a result needs it starts, as a part of that value."""
    itemsets: int
    steps: int


class Tracker:
    """Answers a miner's slides from a watchlist, which it keeps between calls."""

    def __init__(self, miner: WindowMiner, skipping: bool) -> None:
        self._window, self._criteria, self._moving_threshold = (
            miner.window,
            miner.criteria,
            miner.moving_threshold,
        )
        self._details, self._skipping = miner.details, skipping
        self._watchlist: Watchlist | None = None
        self._is_new = True
        self._watched_from = 0
        self._searched = self._seen = 0
        """Baskets before these numbers were in the watchlist's searches, and are allowed for in `_risk`."""
        self._risk = 0
        """The most that the baskets between the two add to any itemset."""
        self._settled = range(0)
        """Baskets that stay as long as the watchlist is used. Bonds are bounded by these alone."""
        self.steps = 0

    def drop_unseen(self, items: Items) -> None:
        """Stop watching what no basket holds: between calls, such items' codes may have gone to others."""
        if self._watchlist and not (supports := self._watchlist.totals["support"]).all():
            self._watch(take(self._watchlist.itemsets, np.flatnonzero(supports)), items)

    def answer(
        self, slides: Slides, offset: int, items: Items, worst: int, allowance: Allowance
    ) -> list[Answer]:
        """Make as many of the slides as can be answered, perhaps none; their numbers start at `offset`.

        `worst` is the last value of a full top-k. If there is none, it is 0.
        """
        window = self._window
        entering, leaving = int(slides.entering.sum()), int(slides.leaving.sum())
        baskets, size = window.ahead(entering), len(window)
        gains, losses = gains_and_losses(part(baskets, size, size + entering))
        if window.gross_utility + window.losses + gains + losses > MAX_WINDOW_AMOUNT or leaving > size:
            return []
        windows = np.empty(len(slides.entering) + 1, WINDOW_TOTALS)
        windows[0] = size, window.gross_utility, window.utility
        running_totals(baskets, size, slides, windows)
        after = windows[1:]
        gross, utility = after["gross_utility"].tolist(), after["utility"].tolist()
        thresholds = self._moving_threshold.at_each(after["baskets"], after["gross_utility"])
        needed = max(int(thresholds["whole"].min()), worst)
        if not self._cover(baskets, leaving, needed, items, allowance):
            self._watchlist = None
            return []
        stretch = Stretch(baskets, size, window.passed, slides, thresholds, self._watched_from + self._risk)
        answers = [
            Answer(offset + slide, ranking, utility[slide], gross[slide], unchanged)
            for slide, unchanged, ranking in self._follow(stretch)
        ]
        done = answers[-1].slide - offset + 1 if answers else 0
        if done < len(thresholds):
            entering, leaving = int(slides.entering[:done].sum()), int(slides.leaving[:done].sum())
        window.move(entering, leaving)
        return answers

    def _cover(self, baskets: Baskets, leaving: int, needed: int, items: Items, allowance: Allowance) -> bool:
        """Make sure, in the cheapest way, that only watched itemsets reach `needed` in these baskets."""
        passed, size, count = self._window.passed, len(self._window), len(baskets.starts) - 1
        watchlist, criteria = self._watchlist, self._criteria._replace(keep=allowance.itemsets + 1)
        unsearched = part(baskets, min(max(self._searched - passed, 0), count), count)
        if self._watched_from > needed or (criteria.bonded and passed + leaving > self._settled.start):
            watchlist = None
        if watchlist and self._risk_is_small(baskets, unsearched, needed, items):
            return True
        if watchlist and unsearched.starts[-1] - unsearched.starts[0] <= _FEW_LINES:
            # Only subsets of the new baskets can have risen.
            settled = range(self._settled.start - passed, self._settled.stop - passed)
            baskets, settled = narrowed_to(baskets, unsearched, settled, len(items.rank))
        else:
            watchlist, settled = None, range(max(leaving, size // 8), size)
            self._watched_from = max(int(needed * (1 - allowance.margin)), 0 if criteria.average else 1)
            self._settled = range(passed + settled.start, passed + settled.stop)
        search = Search(baskets, items, criteria, Threshold(self._watched_from), allowance.steps)
        found = search.all_within(settled)
        self._searched = self._seen = passed + count
        self._risk, self.steps = 0, self.steps + search.steps
        if found is not None and watchlist:
            new = unwatched(watchlist, found)
            if not len(new.utility):
                return True
            found = join([watchlist.itemsets, new])
        if found is None or len(found.utility) > allowance.itemsets:
            return False
        self._watch(found, items)
        return True

    def _risk_is_small(self, baskets: Baskets, unsearched: Baskets, needed: int, items: Items) -> bool:
        """Whether the baskets since the last search are too few to lift anything up to `needed`."""
        passed, count = self._window.passed, len(baskets.starts) - 1
        if self._seen >= passed + count and not self._risk:
            return True
        if self._criteria.bonded or self._criteria.min_support > 1:
            return False  # one basket may let in an itemset of any utility
        slack = (needed - self._watched_from) * 3 // 4
        self._risk += gains_and_losses(part(baskets, min(self._seen - passed, count), count))[0]
        self._seen = max(self._seen, passed + count)
        if self._risk > slack:
            self._risk, self._seen = Census(unsearched, items).heaviest(), passed + count
            return self._risk <= slack * 3 // 4
        return True

    def _watch(self, found: Candidates, items: Items) -> None:
        window = self._window
        self._watchlist, self._is_new = watch(found, window.baskets, items.rank, self._criteria.average), True
        self.steps += window.lines + len(found.items) * (16 + len(window) // 256)

    def _follow(self, stretch: Stretch) -> Iterator[tuple[int, bool, Ranking]]:
        watchlist, criteria = self._watchlist, self._criteria
        assert watchlist
        transcript = new_transcript(watchlist, len(stretch.thresholds))
        count, is_of_use, steps = follow(
            watchlist, stretch, criteria, self._details, self._skipping, self._is_new, transcript
        )
        self.steps += steps
        self._watchlist, self._is_new = watchlist if is_of_use else None, False
        return read_transcript(transcript, count, watchlist, criteria.average, self._details)
