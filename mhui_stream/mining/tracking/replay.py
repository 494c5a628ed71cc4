"""Makes many slides in one call, updating the watched itemsets and noting each result."""

from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.interface import Baskets, Slides
from mhui_stream.mining.ordering import compare_values
from mhui_stream.mining.rules import Bar, Rules, least, least_utility
from mhui_stream.mining.tracking.notes import Notes
from mhui_stream.mining.tracking.watchlist import Watchlist, match


class Stretch(NamedTuple):
    """Slides to make, and what is known of them beforehand."""

    baskets: Baskets
    """The window and what will enter it."""
    size: int
    passed: int
    """How many of those baskets are the window, and the number of the first."""
    slides: Slides
    bars: Ints
    """A row with each slide's `Bar`."""
    ceiling: int
    """No itemset that is not watched both reaches this value and meets the other conditions."""


@lean_kernel
def replay(
    watchlist: Watchlist,
    stretch: Stretch,
    rules: Rules,
    details: bool,
    skipping: bool,
    is_new: bool,
    notes: Notes,
) -> tuple[int, bool, int]:
    """Go on while there is room for notes, and no itemset that is not watched could be in the result.

    Returns how many answers were noted, whether the watchlist is still of use, and the steps taken.
    """
    baskets, slides, answers = stretch.baskets, stretch.slides, notes.answers
    first, stop = signed(0), stretch.size
    count = end = steps = 0
    for slide in range(len(slides.entering)):
        if end + len(watchlist.order) > len(notes.rows):
            break
        for move in range(slides.entering[slide] + slides.leaving[slide]):
            is_entering = move < slides.entering[slide]
            steps += _count(watchlist, baskets, stop if is_entering else first, stretch.passed, is_entering)
            first, stop = first + int(not is_entering), stop + int(is_entering)
        steps += _reorder(watchlist, rules.average)
        bar = Bar(
            stretch.bars[slide, 0], stretch.bars[slide, 1], stretch.bars[slide, 2], stretch.bars[slide, 3]
        )
        chosen, is_unchanged = _choose(watchlist, rules, bar, notes.rows[end:])
        is_unchanged &= slide > 0 or not is_new
        if bar.whole < stretch.ceiling:
            if chosen < rules.keep:
                return count, False, steps
            worst = notes.rows[end + chosen - 1]
            length = watchlist.watched[worst].length if rules.average else 1
            if watchlist.figures[worst].utility // length < stretch.ceiling:
                return count, False, steps
        if skipping and is_unchanged and count > 0 and answers[count - 1, 1]:
            count, end = count - 1, end - chosen  # the last answer is not needed after all
            for index in range(chosen):
                notes.rows[end + index] = notes.rows[end + chosen + index]
        for index in range(end, end + chosen):
            row = notes.rows[index]
            if details and watchlist.watched[row].is_stale:
                steps += _find_largest(watchlist, row, baskets, first, stop, stretch.passed)
            notes.figures[index] = watchlist.figures[row]
        end += chosen
        answers[count, 0], answers[count, 1], answers[count, 2] = slide, is_unchanged, end
        count += 1
    return count, True, steps


@inline
def _count(watchlist: Watchlist, baskets: Baskets, basket: int, passed: int, is_entering: bool) -> int:
    """Add a basket to the figures, or take it out of them."""
    start, stop, sign = baskets.starts[basket], baskets.starts[basket + 1], 1 if is_entering else -1
    count, steps = match(watchlist, baskets.items, baskets.utilities, start, stop)
    for index in range(count):
        row = np.uint32(watchlist.hit[index])
        watched, figure = watchlist.watched[row], watchlist.figures[row]
        figure.holding_any += sign
        if watched.hits == watched.length:
            figure.support += sign
            figure.utility += sign * watched.amount
            figure.positive += sign * max(watched.amount, 0)
            if is_entering and watched.amount >= figure.largest:
                figure.largest, watched.largest_at, watched.is_stale = watched.amount, passed + basket, False
            elif watched.amount == figure.largest and passed + basket >= watched.largest_at:
                watched.is_stale = True
        watched.hits = watched.amount = 0
    return int(steps + count + stop - start)


@inline
def _reorder(watchlist: Watchlist, average: bool) -> int:
    """An insertion sort, since a slide moves few itemsets far. Ties go to the earlier row."""
    order, figures, watched = watchlist.order, watchlist.figures, watchlist.watched
    steps = len(order)
    for end in range(1, len(order)):
        row, place = np.uint32(order[end]), end
        utility, length = figures[row].utility, watched[row].length
        while place > 0:
            other = np.uint32(order[place - 1])
            lead = compare_values(utility, length, figures[other].utility, watched[other].length, average)
            if lead < 0 or (lead == 0 and row > other):
                break
            order[place] = other
            place -= 1
        order[place] = row
        steps += end - place
    return steps


@inline
def _choose(watchlist: Watchlist, rules: Rules, bar: Bar, rows: Ints) -> tuple[int, bool]:
    """Write the result's rows. Returns their number, and whether they are the last result's."""
    count, is_unchanged = 0, True
    for row in watchlist.order:
        watched, figure = watchlist.watched[np.uint64(row)], watchlist.figures[np.uint64(row)]
        is_reported = (
            count < rules.keep
            and figure.utility >= least_utility(bar, rules.average, watched.length)
            and figure.support >= rules.min_support
            and (not rules.bonded or figure.support >= least(rules.min_bond, figure.holding_any))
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
    watched, figure = watchlist.watched[row], watchlist.figures[row]
    members = watchlist.itemsets.items[watchlist.itemsets.starts[row] : watchlist.itemsets.starts[row + 1]]
    figure.largest, watched.is_stale = 0, False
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
        if hits == len(members) and amount >= figure.largest:
            figure.largest, watched.largest_at = amount, passed + basket
    return int(baskets.starts[stop] - baskets.starts[first]) // 2


@lean_kernel
def running_totals(baskets: Baskets, size: int, slides: Slides, totals: Ints) -> None:
    """From a first column of baskets, gross utility and utility, fill in one for after each slide."""
    first, stop = 0, size
    for slide in range(len(slides.entering)):
        gross, utility = totals[1, slide], totals[2, slide]
        for line in range(baskets.starts[stop], baskets.starts[stop + slides.entering[slide]]):
            gross, utility = gross + max(baskets.utilities[line], 0), utility + baskets.utilities[line]
        for line in range(baskets.starts[first], baskets.starts[first + slides.leaving[slide]]):
            gross, utility = gross - max(baskets.utilities[line], 0), utility - baskets.utilities[line]
        first, stop = first + slides.leaving[slide], stop + slides.entering[slide]
        totals[0, slide + 1], totals[1, slide + 1], totals[2, slide + 1] = stop - first, gross, utility
