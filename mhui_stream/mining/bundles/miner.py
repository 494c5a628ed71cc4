"""Answers a run of windows with their bundles.

Nothing is kept between calls. Within one, slides that are small beside the window are taken as a stretch:
its transactions are indexed and its pairs screened once, and each slide only updates what is left.
"""

from collections.abc import Iterator

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.mining.base import TOO_LARGE, work_limit
from mhui_stream.mining.bundles.answering import Answerer
from mhui_stream.mining.bundles.counts import count_window
from mhui_stream.mining.bundles.index import build_index, sold_sizes, with_lines_sorted
from mhui_stream.mining.bundles.longer import STEPS_PER_ITEMSET_KEPT
from mhui_stream.mining.bundles.pairs import screen_pairs
from mhui_stream.mining.criteria import MAX_WINDOW_AMOUNT, criteria_of
from mhui_stream.mining.interface import Answer, Contents, Extras, Particulars, Slides
from mhui_stream.mining.ranking import NO_RANKING
from mhui_stream.mining.window import gains_and_losses, part

_STRETCH_PARTS = 32
_SHORTEST_STRETCH = 16
"""A stretch moves a 32nd of the window, or 16 baskets. A longer one lets more pairs through the screen."""


_NO_EXTRAS = Extras(NO_RANKING, NO_RANKING, NO_RANKING, None)


def mine_bundles(job: Job, contents: Contents, slides: Slides, recent_from: Ints) -> Iterator[Answer]:
    """Make each slide of a window that starts empty. `recent_from` is where each one's recent part starts."""
    firsts, stops = slides.leaving.cumsum(), slides.entering.cumsum()
    moved = np.maximum(slides.entering, slides.leaving).cumsum()
    slide = singly_until = 0
    while slide < len(stops):
        reach = max((stops[slide] - firsts[slide]) // _STRETCH_PARTS, _SHORTEST_STRETCH)
        end = slide + 1 if slide < singly_until else int(moved.searchsorted(moved[slide] + reach, "right"))
        start, origin, run = slide, firsts[slide], slice(slide, end)
        bounds = (firsts[run] - origin).tolist(), (stops[run] - origin).tolist()
        answers = _answer_stretch(
            job, _part(contents, origin, stops[end - 1]), *bounds, recent_from[run].tolist()
        )
        for answer in answers:
            yield answer._replace(slide=slide)
            slide += 1
        if slide == start:  # only a window on its own can tell whether it is over a limit
            singly_until = end


def _part(contents: Contents, first: int, stop: int) -> Contents:
    sold, customers, positions = contents.particulars
    particulars = Particulars(sold, customers[first:stop], positions[first:stop])
    return contents._replace(baskets=part(contents.baskets, first, stop), particulars=particulars)


def _answer_stretch(
    job: Job, contents: Contents, firsts: list[int], stops: list[int], recent_from: list[int]
) -> Iterator[Answer]:
    """Answer every window; or none, if there are several and any of them might be over a limit."""
    baskets, answerer = contents.baskets, None
    if sum(gains_and_losses(baskets)) <= MAX_WINDOW_AMOUNT:
        settled = range(firsts[-1], max(stops[0], firsts[-1]))
        answerer = _prepare(job, contents, settled, recent_from[0], len(stops) == 1)
    if answerer is None and len(stops) > 1:
        return
    for first, stop, recent in zip(firsts, stops, recent_from, strict=True):
        gains, losses = gains_and_losses(part(baskets, first, stop))
        blank = Answer(0, NO_RANKING, gains - losses, gains, extras=_NO_EXTRAS)
        if answerer:
            max_work = work_limit(job.mine, int(baskets.starts[stop] - baskets.starts[first]))
            yield answerer.answer(range(first, stop), recent, max_work, blank)
        else:
            yield blank._replace(advice=TOO_LARGE, exact_to_length=0)


def _prepare(
    job: Job, contents: Contents, settled: range, recent_from: int, is_single: bool
) -> Answerer | None:
    """Index and screen. A single window that is too much work loses its largest baskets until it is not.

    The `settled` baskets are in all of the stretch's windows, so each window has at `least` their counts, and
    at `most` those of all the contents. What counting leaves of the work limit is `room` for screened pairs.
    """
    starts, sizes = contents.baskets.starts, sold_sizes(contents)
    max_work = work_limit(job.mine, int(starts[settled.stop] - starts[settled.start]))
    kept, advice = sizes, None
    while True:
        room = (max_work - int((kept.astype(np.int64) * (kept - 1)).sum()) // 2) // STEPS_PER_ITEMSET_KEPT
        if room >= 0:
            index = build_index(contents, kept)
            index = with_lines_sorted(index) if criteria_of(job.conditions).max_length > 2 else index
            most = count_window(index, 0, len(sizes), recent_from)
            least = most if is_single else count_window(index, settled.start, settled.stop)
            if pairs := screen_pairs(index, least, most, room):
                return Answerer(job, index, most, pairs, contents.items, advice)
        if not is_single:
            return None
        too_many = 2 ** (int(kept.max()).bit_length() - 1)  # where the largest size class starts
        kept = np.where(sizes < too_many, sizes, 0)
        advice = (
            f"Counting the pairs needs more than {max_work:,} steps, so the transactions that sold "
            f"{too_many:,} items or more were left out: {int((kept != sizes).sum()):,} of {len(sizes):,}. "
            "For a complete result, raise mine.max_work, or leave such transactions out of the input."
        )
