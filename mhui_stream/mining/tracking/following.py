"""Makes many slides in one call, updating the watched itemsets and writing down each result."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.criteria import Criteria, Threshold, least, least_utility
from mhui_stream.mining.figures import add_basket
from mhui_stream.mining.interface import Baskets, Slides
from mhui_stream.mining.ordering import compare_values
from mhui_stream.mining.structured import Elements, structured
from mhui_stream.mining.tracking.transcript import Transcript
from mhui_stream.mining.tracking.watchlist import Watchlist, match

WINDOW_TOTALS = structured(baskets=np.int64, gross_utility=np.int64, utility=np.int64)


class Stretch(NamedTuple):
    """Slides to make, and what is known of them beforehand."""

    baskets: Baskets
    """The window and what will enter it."""
    size: int
    passed: int
    """How many of those baskets are the window, and the number of the first."""
    slides: Slides
    thresholds: Elements
    """Each slide's own."""
    ceiling: int
    """No itemset that is not watched both reaches this value and meets the other conditions."""


@lean_kernel
def follow(
    watchlist: Watchlist,
    stretch: Stretch,
    criteria: Criteria,
    details: bool,
    skipping: bool,
    is_new: bool,
    transcript: Transcript,
) -> tuple[int, bool, int]:
    """Go on while there is room for transcript, and no itemset that is not watched could be in the result.

    Returns how many answers were noted, whether the watchlist is still of use, and the steps taken.
    """
    baskets, slides, answers = stretch.baskets, stretch.slides, transcript.answers
    first, stop = signed(0), stretch.size
    count = end = steps = 0
    for slide in range(len(slides.entering)):
        if end + len(watchlist.order) > len(transcript.rows):
            break
        for move in range(slides.entering[slide] + slides.leaving[slide]):
            is_entering = move < slides.entering[slide]
            steps += _count(watchlist, baskets, stop if is_entering else first, stretch.passed, is_entering)
            first, stop = first + int(not is_entering), stop + int(is_entering)
        steps += _reorder(watchlist, criteria.average)
        own = stretch.thresholds[slide]
        threshold = Threshold(own.whole, own.numerator, own.denominator, own.strict)
        chosen, is_unchanged = _choose(watchlist, criteria, threshold, transcript.rows[end:])
        is_unchanged &= slide > 0 or not is_new
        if threshold.whole < stretch.ceiling:
            if chosen < criteria.keep:
                return count, False, steps
            worst = transcript.rows[end + chosen - 1]
            length = watchlist.watched[worst].length if criteria.average else 1
            if watchlist.totals[worst].utility // length < stretch.ceiling:
                return count, False, steps
        if skipping and is_unchanged and count > 0 and answers[count - 1].is_unchanged:
            count, end = count - 1, end - chosen  # the last answer is not needed after all
            for index in range(chosen):
                transcript.rows[end + index] = transcript.rows[end + chosen + index]
        for index in range(end, end + chosen):
            row = transcript.rows[index]
            if details and watchlist.watched[row].is_stale:
                steps += _find_largest(watchlist, row, baskets, first, stop, stretch.passed)
            transcript.totals[index] = watchlist.totals[row]
        end += chosen
        answer = answers[count]
        answer.slide, answer.is_unchanged, answer.rows_end = slide, is_unchanged, end
        count += 1
    return count, True, steps


@inline
def _count(watchlist: Watchlist, baskets: Baskets, basket: int, passed: int, is_entering: bool) -> int:
    """Add a basket to the totals, or take it out of them."""
    start, stop, sign = baskets.starts[basket], baskets.starts[basket + 1], 1 if is_entering else -1
    count, steps = match(watchlist, baskets.items, baskets.utilities, start, stop)
    for index in range(count):
        row = np.uint32(watchlist.hit[index])
        watched, total = watchlist.watched[row], watchlist.totals[row]
        total.holding_any += sign
        if watched.hits == watched.length:
            if is_entering:
                add_basket(total, watched.amount)
                if watched.amount == total.largest:
                    watched.largest_at, watched.is_stale = passed + basket, False
            else:
                total.support -= 1
                total.utility -= watched.amount
                total.positive -= max(watched.amount, 0)
                if watched.amount == total.largest and passed + basket >= watched.largest_at:
                    watched.is_stale = True
        watched.hits = watched.amount = 0
    return int(steps + count + stop - start)


@inline
def _reorder(watchlist: Watchlist, average: bool) -> int:
    """An insertion sort, since a slide moves few itemsets far. Ties go to the earlier row."""
    order, totals, watched = watchlist.order, watchlist.totals, watchlist.watched
    steps = len(order)
    for end in range(1, len(order)):
        row, place = np.uint32(order[end]), end
        utility, length = totals[row].utility, watched[row].length
        while place > 0:
            other = np.uint32(order[place - 1])
            lead = compare_values(utility, length, totals[other].utility, watched[other].length, average)
            if lead < 0 or (lead == 0 and row > other):
                break
            order[place] = other
            place -= 1
        order[place] = row
        steps += end - place
    return steps


@inline
def _choose(watchlist: Watchlist, criteria: Criteria, threshold: Threshold, rows: Ints) -> tuple[int, bool]:
    """Write the result's rows. Returns their number, and whether they are the last result's."""
    count, is_unchanged = 0, True
    for row in watchlist.order:
        watched, total = watchlist.watched[np.uint64(row)], watchlist.totals[np.uint64(row)]
        is_reported = (
            count < criteria.keep
            and total.utility >= least_utility(threshold, criteria.average, watched.length)
            and total.support >= criteria.min_support
            and (not criteria.bonded or total.support >= least(criteria.min_bond, total.holding_any))
        )
        is_unchanged &= is_reported == watched.is_reported
        watched.is_reported = is_reported
        if is_reported:
            rows[count] = row
            count += 1
    return count, is_unchanged


@inline
def _find_largest(
    watchlist: Watchlist, row: int, baskets: Baskets, first: int, stop: int, passed: int
) -> int:
    """Read the window for an itemset's best basket. Taking the newest puts off the next reading."""
    watched, total = watchlist.watched[row], watchlist.totals[row]
    members = watchlist.itemsets.items[watchlist.itemsets.starts[row] : watchlist.itemsets.starts[row + 1]]
    total.largest, watched.is_stale = 0, False
    basket, leading = first, members[0]
    for line in range(baskets.starts[first], baskets.starts[stop]):
        if baskets.items[np.uint64(line)] != leading:
            continue
        while baskets.starts[basket + 1] <= line:
            basket += 1
        hits = amount = 0
        for other in range(baskets.starts[basket], baskets.starts[basket + 1]):
            for member in members:
                if baskets.items[other] == member:
                    hits, amount = hits + 1, amount + baskets.utilities[other]
        if hits == len(members) and amount >= total.largest:
            total.largest, watched.largest_at = amount, passed + basket
    return int(baskets.starts[stop] - baskets.starts[first]) // 2


@lean_kernel
def running_totals(baskets: Baskets, size: int, slides: Slides, windows: Elements) -> None:
    """From the `WINDOW_TOTALS` before the slides, fill in those after each."""
    first, stop = 0, size
    for slide in range(len(slides.entering)):
        gross, utility = windows[slide].gross_utility, windows[slide].utility
        for line in range(baskets.starts[stop], baskets.starts[stop + slides.entering[slide]]):
            gross, utility = gross + max(baskets.utilities[line], 0), utility + baskets.utilities[line]
        for line in range(baskets.starts[first], baskets.starts[first + slides.leaving[slide]]):
            gross, utility = gross - max(baskets.utilities[line], 0), utility - baskets.utilities[line]
        first, stop = first + slides.leaving[slide], stop + slides.entering[slide]
        after = windows[slide + 1]
        after.baskets, after.gross_utility, after.utility = stop - first, gross, utility
