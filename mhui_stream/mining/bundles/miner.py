"""Answers a run of windows with their bundles.

Nothing is kept between calls. Within one, slides that are small beside the window are taken as a stretch:
its transactions are indexed and its pairs screened once, and each slide only updates what is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Codes, Ints
from mhui_stream.job import Job
from mhui_stream.job.mine import LONGEST_BUNDLE, Mining
from mhui_stream.mining.base import TOO_LARGE, work_limit
from mhui_stream.mining.bundles.counts import Counts, count_window, move_window
from mhui_stream.mining.bundles.describing import describe_bundles, reasons
from mhui_stream.mining.bundles.extras import Movers, find_movers, find_partners, find_unconfirmed
from mhui_stream.mining.bundles.index import Index, build_index, sold_sizes
from mhui_stream.mining.bundles.longer import STEPS_PER_ITEMSET_KEPT, longer_itemsets
from mhui_stream.mining.bundles.measuring import measure_itemsets
from mhui_stream.mining.bundles.pairs import Pairs, link_pairs, screen_pairs
from mhui_stream.mining.bundles.picking import (
    POOL_PER_BUNDLE,
    Filters,
    Pool,
    allowed_links,
    among_greatest,
    as_itemsets,
    best_of,
    pick,
)
from mhui_stream.mining.criteria import MAX_WINDOW_AMOUNT, criteria_of
from mhui_stream.mining.interface import Answer, Contents, Extras, Particulars, Ranking, Slides
from mhui_stream.mining.ranking import NO_RANKING
from mhui_stream.mining.window import gains_and_losses, part

FULL_LIST = 5
"""A list with fewer bundles is filled up with unconfirmed pairs."""

_STRETCH_PARTS = 32
_SHORTEST_STRETCH = 16
"""A stretch moves a 32nd of the window, or 16 baskets. A longer one lets more pairs through the screen."""


_NO_EXTRAS = Extras(NO_RANKING, NO_RANKING, NO_RANKING, None)


@dataclass(frozen=True, slots=True)
class _Screened:
    """What the windows of some slides share."""

    index: Index
    pairs: Pairs
    filters: Filters
    advice: str | None = None


def mine_bundles(job: Job, contents: Contents, slides: Slides, recent_from: Ints) -> Iterator[Answer]:
    """Make each slide of a window that starts empty. `recent_from` is where each one's recent part starts."""
    firsts, stops = slides.leaving.cumsum(), slides.entering.cumsum()
    moved = np.maximum(slides.entering, slides.leaving).cumsum()
    slide = singly_until = 0
    while slide < len(stops):
        reach = max((stops[slide] - firsts[slide]) // _STRETCH_PARTS, _SHORTEST_STRETCH)
        end = slide + 1 if slide < singly_until else int(moved.searchsorted(moved[slide] + reach, "right"))
        origin = firsts[slide]
        run = slice(slide, end)
        answers = _answer_stretch(
            job,
            _part(contents, origin, stops[end - 1]),
            firsts[run] - origin,
            stops[run] - origin,
            recent_from[run],
        )
        start = slide
        for answer in answers:
            yield answer._replace(slide=slide)
            slide += 1
        if slide == start:
            singly_until = end


def _part(contents: Contents, first: int, stop: int) -> Contents:
    sold, customers, positions = contents.particulars
    particulars = Particulars(sold, customers[first:stop], positions[first:stop])
    return contents._replace(baskets=part(contents.baskets, first, stop), particulars=particulars)


def _answer_stretch(
    job: Job, contents: Contents, firsts: Ints, stops: Ints, recent_from: Ints
) -> Iterator[Answer]:
    """Answer every window; or none, if there are several and any of them might be over a limit."""
    baskets, is_single = contents.baskets, len(stops) == 1
    gains, losses = gains_and_losses(baskets)
    if gains + losses > MAX_WINDOW_AMOUNT:
        if is_single:
            yield Answer(0, NO_RANKING, gains - losses, gains, False, TOO_LARGE, 0, extras=_NO_EXTRAS)
        return
    stretch = _prepare(job.conditions, contents, range(firsts[-1], max(stops[0], firsts[-1])), is_single)
    if stretch is None:
        return
    counts = count_window(stretch.index, 0, 0)
    for first, stop, recent in zip(firsts.tolist(), stops.tolist(), recent_from.tolist(), strict=True):
        if not is_single:
            gains, losses = gains_and_losses(part(baskets, first, stop))
        move_window(stretch.index, counts, first, stop, recent)
        max_work = work_limit(job.conditions, int(baskets.starts[stop] - baskets.starts[first]))
        yield _answer(job, stretch, counts, max_work)._replace(utility=gains - losses, gross_utility=gains)


def _prepare(mine: Mining, contents: Contents, settled: range, is_single: bool) -> _Screened | None:
    """Index and screen. A single window that is too much work loses its largest baskets until it is not.

    The `settled` baskets are in all of the stretch's windows.
    """
    starts, sizes = contents.baskets.starts, sold_sizes(contents)
    max_work = work_limit(mine, int(starts[settled.stop] - starts[settled.start]))
    largest, kept, advice = int(sizes.max(initial=0)), sizes, None
    while True:
        room = (max_work - int((kept * (kept - 1) // 2).sum())) // STEPS_PER_ITEMSET_KEPT
        if room >= 0:
            index = build_index(contents, kept)
            most = count_window(index, 0, len(sizes))
            least = most if is_single else count_window(index, settled.start, settled.stop)
            if pairs := screen_pairs(index, least, most, room):
                return _Screened(index, pairs, _filters(mine, contents, index.codes), advice)
        if not is_single:
            return None
        largest = (1 << int(kept.max()).bit_length() - 1) - 1
        kept = np.where(sizes > largest, 0, sizes)
        advice = (
            f"Counting the pairs needs more than {max_work:,} steps, so the transactions that sold more than "
            f"{largest:,} items were left out: {np.count_nonzero(sizes > largest):,} of {len(sizes):,}. "
            "For a complete result, raise mine.max_work, or leave such transactions out of the input."
        )


def _filters(mine: Mining, contents: Contents, codes: Codes) -> Filters:
    items, criteria = contents.items, criteria_of(mine)
    return Filters(criteria, items.wanted[codes], items.category[codes] if criteria.across else codes)


def _answer(job: Job, stretch: _Screened, counts: Counts, max_work: int) -> Answer:
    index, pairs, filters, advice = stretch.index, stretch.pairs, stretch.filters, stretch.advice
    count, longest = job.conditions.bundles or 0, filters.criteria.max_length
    link_pairs(index, counts, pairs)
    allowed = allowed_links(counts, filters, pairs.figures)
    pool, length = _find_pool(stretch, counts, allowed, POOL_PER_BUNDLE * count, max_work)
    if length < longest:
        advice = (
            f"{advice or ''} The search needs more than {max_work:,} steps, so it stopped at itemsets of "
            f"length {length}. For a complete result, lower mine.max_length or raise mine.max_work."
        ).lstrip()
    bundles = pool.itemsets[pick(index, counts, pool, count)]
    has_customers = bool(index.is_named[counts.parts != 0].any())

    def described(itemsets: Codes, are_linked: bool = True, **more: NDArray[Any]) -> Ranking:
        if not len(itemsets):
            return NO_RANKING
        measured = measure_itemsets(index, counts, itemsets)
        if not are_linked:
            more["reason"] = reasons(measured.measures)
        return describe_bundles(job, index, measured, has_customers, more)

    def moving(movers: Movers) -> Ranking:
        figures = pairs.figures[movers.rows]
        return described(as_itemsets(figures, 2), recent=figures["recent"], due=movers.due.round(4))

    unconfirmed = NO_RANKING
    if (missing := min(FULL_LIST, count) - len(bundles)) > 0:
        unconfirmed = described(find_unconfirmed(index, counts, pairs, filters, missing), are_linked=False)
    rising, fading = map(moving, find_movers(counts, pairs, allowed, count))
    partners = (
        find_partners(index, counts, pairs.figures, job.output.partners) if job.output.partners else None
    )
    return Answer(
        0,
        described(bundles),
        0,
        0,
        advice=advice,
        exact_to_length=length if length < longest else None,
        extras=Extras(unconfirmed, rising, fading, partners),
    )


def _find_pool(
    stretch: _Screened, counts: Counts, allowed: Ints, size: int, max_work: int
) -> tuple[Pool, int]:
    """The `size` linked itemsets with the greatest excess, and the length that the work limit allowed."""
    index, pairs, filters = stretch.index, stretch.pairs, stretch.filters
    if filters.criteria.min_length > 2:
        allowed = allowed[:0]
    best = pairs.figures[allowed[among_greatest(pairs.figures["excess"][allowed], size)]]
    pool = best_of(
        Pool(as_itemsets(best, LONGEST_BUNDLE), best["excess"] / (2 if filters.criteria.average else 1)), size
    )
    for length in range(filters.criteria.max_length, 2, -1):
        excesses = np.concatenate((np.zeros(size - len(pool.excess)), pool.excess[::-1]))
        if longer := longer_itemsets(index, counts, pairs, filters, excesses, length, max_work):
            both = Pool(np.vstack((pool.itemsets, longer.itemsets)), np.append(pool.excess, longer.excess))
            return best_of(both, size), length
    return pool, 2
