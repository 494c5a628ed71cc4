"""Keeps a watchlist that holds every itemset that can be in a result, and answers slides from it.

The watchlist is found by searching the window together with the baskets about to enter, with losses left
out. No window among those slides gives an itemset more utility or support than that, and baskets that
leave never raise either. So an itemset that is not watched stays under the floor until more arrive.
"""

from collections.abc import Iterator

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import lean_kernel
from mhui_stream.mining.base import WindowMiner
from mhui_stream.mining.figures import FIGURES
from mhui_stream.mining.interface import Answer, Baskets, Items, Ranking, Slides
from mhui_stream.mining.ordering import Candidates, join, take
from mhui_stream.mining.ranking import describe
from mhui_stream.mining.rules import MAX_WINDOW_AMOUNT, Bar
from mhui_stream.mining.search import Census, Search
from mhui_stream.mining.slots import VACANT, new_slots, slot_of
from mhui_stream.mining.tracking.replay import Notes, Stretch, replay, running_totals
from mhui_stream.mining.tracking.watchlist import Watchlist, unwatched, watch
from mhui_stream.mining.window import gains_and_losses, part

FLOOR = 0.88
"""The watchlist's floor, as a part of the value that a result needs."""

_FEW_LINES = 64
"""For up to this many new lines, it is quicker to search their items alone than to start again."""

_NOTED_ROWS = 1 << 15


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
        self, slides: Slides, offset: int, items: Items, worst: int, most: int, max_work: int
    ) -> list[Answer]:
        """Make as many of the slides as can be answered, perhaps none; their numbers start at `offset`.

        `worst` is the last value of a full top-k. The watchlist may take `most` itemsets and `max_work` steps.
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
        sizes, gross, utility = totals[:, 1:].tolist()
        bars = self._threshold.bars(sizes, gross)
        needed = max(int(bars[:, 0].min()), worst)
        if not self._cover(baskets, leaving, needed, items, most, max_work):
            self._watchlist = None
            return []
        stretch = Stretch(baskets, size, window.passed, slides, bars, self._floor + self._risk)
        answers = [
            Answer(offset + slide, ranking, utility[slide], gross[slide], unchanged)
            for slide, unchanged, ranking in self._replay(stretch)
        ]
        done = answers[-1].slide - offset + 1 if answers else 0
        if done < len(sizes):
            entering, leaving = int(slides.entering[:done].sum()), int(slides.leaving[:done].sum())
        window.move(entering, leaving)
        return answers

    def _cover(
        self, baskets: Baskets, leaving: int, needed: int, items: Items, most: int, max_work: int
    ) -> bool:
        """Make sure, in the cheapest way, that only watched itemsets reach `needed` in these baskets."""
        passed, size, count = self._window.passed, len(self._window), len(baskets.starts) - 1
        rules = self._rules._replace(keep=most + 1)
        is_current = not rules.bonded or passed + leaving <= self._settled.start
        if self._watchlist and is_current and self._floor <= needed and len(self._watchlist.order) <= most:
            unsearched = part(baskets, min(max(self._searched - passed, 0), count), count)
            if self._risk_is_small(baskets, unsearched, needed, items):
                return True
            if unsearched.starts[-1] - unsearched.starts[0] <= _FEW_LINES:
                narrowed = _gains_in(baskets, _items_of(unsearched, items))
                found = self._search(Search(narrowed, items, rules, Bar(self._floor), max_work), count)
                if found is not None and len((new := unwatched(self._watchlist, found)).utility):
                    self._watch(join([self._watchlist.itemsets, new]), items)
                return found is not None
        self._floor = max(int(needed * FLOOR), 0 if rules.average else 1)
        self._settled = range(passed + max(leaving, size // 8), passed + size)
        if self._window.losses or gains_and_losses(part(baskets, size, count))[1]:
            baskets = _gains_in(baskets, _items_of(baskets, items))
        found = self._search(Search(baskets, items, rules, Bar(self._floor), max_work), count)
        if found is not None:
            self._watch(found, items)
        return found is not None

    def _risk_is_small(self, baskets: Baskets, unsearched: Baskets, needed: int, items: Items) -> bool:
        """Whether the baskets since the last search are too few to lift anything from the floor to `needed`."""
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

    def _search(self, search: Search, count: int) -> Candidates | None:
        passed = self._window.passed
        found = search.all_within(range(self._settled.start - passed, self._settled.stop - passed))
        self._searched = self._seen = passed + count
        self._risk = 0
        self.steps += search.steps
        return found

    def _watch(self, found: Candidates, items: Items) -> None:
        window = self._window.baskets
        self._watchlist, self._is_new = watch(found, window, items.rank, self._rules.average), True
        self.steps += int(window.starts[-1] - window.starts[0]) + len(found.items) * (
            16 + len(self._window) // 256
        )

    def _replay(self, stretch: Stretch) -> Iterator[tuple[int, bool, Ranking]]:
        watchlist, slides = self._watchlist, len(stretch.bars)
        assert watchlist
        watched = len(watchlist.order)
        room = min(watched * slides, _NOTED_ROWS) + watched
        notes = Notes(np.empty((slides, 3), np.int64), np.empty(room, np.int64), np.empty(room, FIGURES))
        count, is_of_use, steps = replay(
            watchlist, stretch, self._rules, self._details, self._skipping, self._is_new, notes
        )
        self.steps += steps
        self._watchlist, self._is_new = watchlist if is_of_use else None, False
        answers = notes.answers[:count].tolist()
        figures = notes.figures[: answers[-1][2] if answers else 0]
        lists = take(watchlist.itemsets, notes.rows[: len(figures)])
        found = Candidates(lists.starts, lists.items, figures["utility"].copy(), figures["support"].copy())
        starts, codes, value, support, bond, share = describe(
            found, figures if self._details else None, self._rules.average
        )
        first = 0
        for slide, unchanged, stop in answers:
            rows, start = slice(first, stop), starts[first]
            own_starts, own_codes = starts[first : stop + 1] - start, codes[start : starts[stop]]
            yield (
                slide,
                bool(unchanged),
                Ranking(own_starts, own_codes, value[rows], support[rows], bond[rows], share[rows]),
            )
            first = stop


def _items_of(baskets: Baskets, items: Items) -> Codes:
    codes = baskets.items[baskets.starts[0] : baskets.starts[-1]]
    slots = new_slots(16 * len(codes), len(items.rank))  # roomy, so that most other codes miss at once
    _fill(slots, codes)
    return slots


def _gains_in(baskets: Baskets, slots: Codes) -> Baskets:
    """The baskets with only the items in `slots`, and zeros for their losses."""
    lines = baskets.starts[-1] - baskets.starts[0]
    kept = Baskets(
        np.empty(len(baskets.starts), np.int64), np.empty(lines, np.int32), np.empty(lines, np.int64)
    )
    _copy_gains(baskets, slots, kept)
    return kept


@lean_kernel
def _fill(slots: Codes, codes: Codes) -> None:
    for code in codes:
        slots[slot_of(slots, code)] = code


@lean_kernel
def _copy_gains(baskets: Baskets, slots: Codes, kept: Baskets) -> None:
    starts: Ints = baskets.starts
    end = basket = 0
    for line in range(starts[0], starts[-1]):
        code = baskets.items[np.uint64(line)]
        if slots[slot_of(slots, code)] != VACANT:
            while starts[np.uint64(basket)] <= line:
                kept.starts[np.uint64(basket)] = end
                basket += 1
            kept.items[end], kept.utilities[end] = code, max(baskets.utilities[line], 0)
            end += 1
    for rest in range(basket, len(starts)):
        kept.starts[rest] = end
