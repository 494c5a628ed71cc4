"""Keeps a watchlist that holds every itemset that can be in a result, and answers slides from it.

The watchlist is found by searching the window together with the baskets about to enter, with losses left
out. No window among those slides gives an itemset more utility or support than that, and baskets that
leave never raise either. So an itemset that is not watched stays under the floor until more arrive.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mhui_stream.mining.base import WindowMiner
from mhui_stream.mining.interface import Answer, Baskets, Items, Ranking, Slides
from mhui_stream.mining.ordering import Candidates, join, take
from mhui_stream.mining.rules import MAX_WINDOW_AMOUNT, Bar
from mhui_stream.mining.search import Census, Search
from mhui_stream.mining.tracking.narrowing import narrowed_to
from mhui_stream.mining.tracking.notes import new_notes, read_notes
from mhui_stream.mining.tracking.replay import Stretch, replay, running_totals
from mhui_stream.mining.tracking.watchlist import Watchlist, unwatched, watch
from mhui_stream.mining.window import gains_and_losses, part

_FEW_LINES = 100
"""For up to this many new lines, it is quicker to search their items alone than to start again."""


class Allowance(NamedTuple):
    """What a watchlist may cost."""

    margin: float
    """How far its floor is under the value that a result needs, as a part of that value."""
    itemsets: int
    steps: int


class Tracker:
    """Answers a miner's slides from a watchlist, which it keeps between calls."""

    def __init__(self, miner: WindowMiner, skipping: bool) -> None:
        self._window, self._rules, self._threshold = miner.window, miner.rules, miner.threshold
        self._details, self._skipping = miner.details, skipping
        self._watchlist: Watchlist | None = None
        self._is_new = True
        self._floor = 0
        self._searched = self._seen = 0
        """Baskets before these numbers were in the watchlist's searches, and are allowed for in `_risk`."""
        self._risk = 0
        """The most that the baskets between the two add to any itemset."""
        self._settled = range(0)
        """Baskets that stay as long as the watchlist is used. Bonds are bounded by these alone."""
        self.steps = 0

    def drop_unseen(self, items: Items) -> None:
        """Stop watching what no basket holds: between calls, such items' codes may have gone to others."""
        if self._watchlist and not (supports := self._watchlist.figures["support"]).all():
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
        totals = np.empty((3, len(slides.entering) + 1), np.int64)
        totals[:, 0] = size, window.gross_utility, window.utility
        running_totals(baskets, size, slides, totals)
        gross, utility = totals[1:, 1:].tolist()
        bars = self._threshold.bars(totals[0, 1:], totals[1, 1:])
        needed = max(int(bars[:, 0].min()), worst)
        if not self._cover(baskets, leaving, needed, items, allowance):
            self._watchlist = None
            return []
        stretch = Stretch(baskets, size, window.passed, slides, bars, self._floor + self._risk)
        answers = [
            Answer(offset + slide, ranking, utility[slide], gross[slide], unchanged)
            for slide, unchanged, ranking in self._replay(stretch)
        ]
        done = answers[-1].slide - offset + 1 if answers else 0
        if done < len(bars):
            entering, leaving = int(slides.entering[:done].sum()), int(slides.leaving[:done].sum())
        window.move(entering, leaving)
        return answers

    def _cover(self, baskets: Baskets, leaving: int, needed: int, items: Items, allowance: Allowance) -> bool:
        """Make sure, in the cheapest way, that only watched itemsets reach `needed` in these baskets."""
        passed, size, count = self._window.passed, len(self._window), len(baskets.starts) - 1
        watchlist, rules = self._watchlist, self._rules._replace(keep=allowance.itemsets + 1)
        unsearched = part(baskets, min(max(self._searched - passed, 0), count), count)
        if self._floor > needed or (rules.bonded and passed + leaving > self._settled.start):
            watchlist = None
        if watchlist and self._risk_is_small(baskets, unsearched, needed, items):
            return True
        if watchlist and unsearched.starts[-1] - unsearched.starts[0] <= _FEW_LINES:
            # Only subsets of the new baskets can have risen.
            settled = range(self._settled.start - passed, self._settled.stop - passed)
            baskets, settled = narrowed_to(baskets, unsearched, settled, len(items.rank))
        else:
            watchlist, settled = None, range(max(leaving, size // 8), size)
            self._floor = max(int(needed * (1 - allowance.margin)), 0 if rules.average else 1)
            self._settled = range(passed + settled.start, passed + settled.stop)
        search = Search(baskets, items, rules, Bar(self._floor), allowance.steps)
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
        if self._rules.bonded or self._rules.min_support > 1:
            return False  # one basket may let in an itemset of any utility
        slack = (needed - self._floor) * 3 // 4
        self._risk += gains_and_losses(part(baskets, min(self._seen - passed, count), count))[0]
        self._seen = max(self._seen, passed + count)
        if self._risk > slack:
            self._risk, self._seen = Census(unsearched, items).heaviest(), passed + count
            return self._risk <= slack * 3 // 4
        return True

    def _watch(self, found: Candidates, items: Items) -> None:
        window = self._window
        self._watchlist, self._is_new = watch(found, window.baskets, items.rank, self._rules.average), True
        self.steps += window.lines + len(found.items) * (16 + len(window) // 256)

    def _replay(self, stretch: Stretch) -> Iterator[tuple[int, bool, Ranking]]:
        watchlist, rules = self._watchlist, self._rules
        assert watchlist
        notes = new_notes(watchlist, len(stretch.bars))
        count, is_of_use, steps = replay(
            watchlist, stretch, rules, self._details, self._skipping, self._is_new, notes
        )
        self.steps += steps
        self._watchlist, self._is_new = watchlist if is_of_use else None, False
        return read_notes(notes, count, watchlist, rules.average, self._details)
