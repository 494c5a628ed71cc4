"""Finds the linked pairs of a window, and keeps them up as it slides.

The pairs that begin with one item are counted together, in a cell for each other item. So memory goes by the
items and not by their square, and threads share nothing. Support alone screens out nearly every pair.
Those that are left are measured at once, and again whenever a basket with their first item moves.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed, unsigned
from mhui_stream.mining.bundles.chance import (
    LEAST_CUSTOMERS,
    SLACK,
    evidence_for,
    evidence_needed,
    excess_of,
    expected_of_pair,
    has_evidence,
    least_chances,
    may_diverge,
)
from mhui_stream.mining.bundles.counts import RECENT, Counts, basket_lines
from mhui_stream.mining.bundles.index import AHEAD, Index
from mhui_stream.mining.bundles.meetings import (
    Meetings,
    amount_of,
    by_items,
    fetch_figures,
    item_met,
    list_meetings,
)
from mhui_stream.mining.structured import Elements, Indexes, structured
from mhui_stream.mining.threads import run_all, split

PAIR = structured(
    utility=np.int64,
    largest=np.int64,  # the utility in its best basket, or 0
    excess=np.float64,
    last_customer=np.uint64,
    first=np.int32,
    second=np.int32,
    support=np.int32,
    recent=np.int32,  # the support in the window's recent part
    customers=np.int32,
    is_linked=np.bool_,
)

_STEPS_PER_TEST = 40
_ROWS_AT_ONCE = 16_384


class Pairs(NamedTuple):
    """The pairs that may be linked, by ascending first item."""

    firsts: Ints
    """Those that begin with item `i` are from `firsts[i]` up to `firsts[i + 1]`."""
    figures: Elements
    by_class: Codes
    """Each one's support in each size class."""


class _Cells(NamedTuple):
    """One thread's, for each item as the second of a pair."""

    tallies: Indexes
    """Supports, counted on from the first item's place in `Index.firsts`. No earlier item's pass that."""
    seconds: Indexes
    rows: Indexes
    """While a pair is measured, its row and 1 more; otherwise 0."""
    chances: Floats
    """This one is by size class: see `least_chances`."""


def screen_pairs(index: Index, least: Counts, most: Counts, room: int) -> Pairs | None:
    """The pairs that may be linked in any window that holds `least` and lies within `most`.

    They are measured in `most`. None if there are more than `room`.
    """
    count, classes, most_baskets = len(index.codes), len(most.classes), int(most.baskets.max(initial=0))

    def screen(items: Ints, meetings: Meetings) -> list[tuple[Elements, Codes]]:
        tallies, seconds, rows = np.zeros((3, count + 1), np.uint32)
        cells, left = _Cells(tallies, seconds, rows, np.empty(classes)), room
        found: list[tuple[Elements, Codes]] = []
        while not found or (len(items) and left >= 0):
            places = 2 * count + _ROWS_AT_ONCE
            figures, by_class = np.empty(places, PAIR), np.empty((places, classes), np.int32)
            done, size = _screen(index, least, most, most_baskets, items, meetings, cells, figures, by_class)
            found.append((figures[:size], by_class[:size]))
            items, left = items[done:], left - size
        return found

    everything = np.arange(count + 1)
    figures, by_class = zip(*chain.from_iterable(by_items(index, everything[:-1], screen)), strict=True)
    if sum(map(len, figures)) > room:
        return None
    joined = np.concatenate([each.view(np.uint8) for each in figures]).view(PAIR)  # far quicker as bytes
    most.is_stale[:] = False
    return Pairs(joined["first"].searchsorted(everything), joined, np.concatenate(by_class))


def link_pairs(index: Index, counts: Counts, pairs: Pairs) -> None:
    """Bring the pairs' figures up to the window of `counts`, and say which are linked."""
    stale = np.flatnonzero(counts.is_stale)
    counts.is_stale[stale] = False

    def measure(items: Ints, meetings: Meetings) -> None:
        _measure_again(index, counts, pairs, items, meetings, np.zeros(len(index.codes), np.uint32))

    by_items(index, stale, measure)
    size = len(pairs.figures)
    run_all(lambda run: _test(counts, pairs.figures[run]), split(size, size * _STEPS_PER_TEST))


@lean_kernel
def _screen(
    index: Index,
    least: Counts,
    most: Counts,
    most_baskets: int,
    items: Ints,
    meetings: Meetings,
    cells: _Cells,
    figures: Elements,
    by_class: Codes,
) -> tuple[int, int]:
    """Write the pairs that begin with `items`, while there is room. Returns how many items and pairs."""
    size = 0
    for done, item in enumerate(items):
        if size + len(index.codes) > len(figures):
            return done, size
        if most.baskets[item] >= LEAST_CUSTOMERS:
            met = meetings.each[: list_meetings(index, most, item, meetings)]
            stop = size + _screen_item(index, least, most, most_baskets, item, met, cells)
            for row in range(size, stop):
                figures[row].first, figures[row].second = item, cells.seconds[row - size]
            if stop > size:
                _measure(index, most, meetings, met, figures[size:stop], by_class[size:stop], cells.rows)
            size = stop
    return len(items), size


@lean_kernel
def _screen_item(
    index: Index, least: Counts, most: Counts, most_baskets: int, item: int, met: Elements, cells: _Cells
) -> int:
    """List in `cells.seconds` the items that may be linked with `item`, by three ever dearer tests."""
    (tallies, seconds, _, chances), zero, frequent = cells, index.firsts[item], 0
    for meeting in met:
        seconds[unsigned(frequent)] = other = item_met(index, meeting)
        tallies[other] = tally = max(signed(tallies[other]), zero) + 1
        frequent += int(tally == zero + LEAST_CUSTOMERS)
    if not frequent:
        return 0

    lines, likely, kept = basket_lines(least), 0, 0
    needed = evidence_needed(max(lines, 1), 2, float(most.baskets[item]) * most_baskets) / SLACK
    least_chances(least, most, item, chances)
    for other in seconds[:frequent]:
        support, expected = signed(tallies[other]) - zero, 0.0
        for size_class in range(1, len(chances)):
            expected += chances[size_class] * least.by_class[other, size_class]
        trials = max(support, min(least.baskets[item], least.baskets[other]))
        seconds[unsigned(likely)] = other
        likely += int((support > expected) & may_diverge(support, trials, expected, needed))

    for other in seconds[:likely]:
        seconds[unsigned(kept)] = other
        kept += int(_may_be_linked(least, most, lines, item, other, signed(tallies[other]) - zero))
    return kept


@inline
def _may_be_linked(least: Counts, most: Counts, lines: int, item: int, other: int, support: int) -> bool:
    """Evidence rises with support and customers, and falls with trials and expected support.

    So it is at its greatest with each of them at its bound, and with every basket another customer's.
    """
    expected = expected_of_pair(least, most, item, other)
    if expected == 0:
        return True
    trials = max(support, min(least.baskets[item], least.baskets[other]))
    needed = evidence_needed(lines, 2, float(most.baskets[item]) * most.baskets[other])
    return evidence_for(support, support, trials, expected) * SLACK >= needed


@lean_kernel
def _measure_again(
    index: Index, counts: Counts, pairs: Pairs, items: Ints, meetings: Meetings, rows: Indexes
) -> None:
    for item in items:
        first, stop = pairs.firsts[item], pairs.firsts[item + 1]
        if first < stop:
            met = meetings.each[: list_meetings(index, counts, item, meetings)]
            _measure(
                index, counts, meetings, met, pairs.figures[first:stop], pairs.by_class[first:stop], rows
            )


@lean_kernel
def _measure(
    index: Index,
    counts: Counts,
    meetings: Meetings,
    met: Elements,
    figures: Elements,
    by_class: Codes,
    rows: Indexes,
) -> None:
    """Fill in the figures of some pairs that begin with one item. Spoils `met`, that item's meetings."""
    for row, pair in enumerate(figures):
        pair.utility = pair.largest = pair.support = pair.recent = pair.customers = pair.last_customer = 0
        by_class[row] = 0
        rows[pair.second] = row + 1
    size = 0
    for meeting in met:
        is_wanted = rows[item_met(index, meeting)] != 0
        met[unsigned(size)] = meeting
        size += int(is_wanted)
    for turn, meeting in enumerate(met[:size]):
        fetch_figures(index, counts, meetings, met[unsigned(min(turn + 2 * AHEAD, size - 1))])
        row, basket = unsigned(rows[item_met(index, meeting)] - 1), meetings.holders[meeting.holder].basket
        pair, amount, customer = figures[row], amount_of(index, meetings, meeting), index.customers[basket]
        pair.utility += amount
        pair.largest = max(pair.largest, amount)
        pair.recent += int(counts.parts[basket] == RECENT)
        by_class[row, np.uint8(counts.size_classes[basket])] += 1
        if customer:  # one who comes back counts once; the support is added below
            pair.customers -= int(customer == pair.last_customer)
            pair.last_customer = customer
    for row, pair in enumerate(figures):
        for size_class in range(by_class.shape[1]):
            pair.support += by_class[row, size_class]
        pair.customers += pair.support
        rows[pair.second] = 0


@lean_kernel
def _test(counts: Counts, figures: Elements) -> None:
    lines = basket_lines(counts)
    for pair in figures:
        pair.is_linked = False
        if pair.customers >= LEAST_CUSTOMERS:
            first, second = unsigned(pair.first), unsigned(pair.second)
            ones, others = counts.baskets[first], counts.baskets[second]
            expected = expected_of_pair(counts, counts, first, second)
            pair.is_linked = has_evidence(pair.support, pair.customers, ones, others, expected, lines)
            pair.excess = excess_of(pair.utility, pair.largest, pair.support, expected)
