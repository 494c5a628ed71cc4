"""What a result has beside its bundles: movers, partners and unconfirmed pairs."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Floats, Ints
from mhui_stream.compiled import kernel, lean_kernel
from mhui_stream.mining.bits import unsigned
from mhui_stream.mining.bundles.chance import divergence, may_diverge
from mhui_stream.mining.bundles.counts import Counts
from mhui_stream.mining.bundles.index import Index
from mhui_stream.mining.bundles.meetings import Meetings, amount_of, by_items, item_met, list_meetings
from mhui_stream.mining.bundles.pairs import Pairs
from mhui_stream.mining.bundles.picking import Filters, is_allowed_pair
from mhui_stream.mining.criteria import UNREACHABLE
from mhui_stream.mining.interface import Partners
from mhui_stream.mining.structured import Elements, structured

_FEWEST_TESTS = 20
_CLEAR_CHANGE = 1.5
"""A mover's recent pace is at least this many times its older pace, or at most one over that."""

_SUMS = structured(utility=np.int64, largest=np.int64, support=np.int64)


class Movers(NamedTuple):
    rows: Ints
    """Their rows among the pairs."""
    due: Floats


def find_movers(counts: Counts, pairs: Pairs, allowed: Ints, count: int) -> tuple[Movers, Movers]:
    """The rising and the fading among the `allowed` rows, by how far they are from earning their due."""
    tests = max(int(np.count_nonzero(pairs.figures["is_linked"])), _FEWEST_TESTS)
    shares = counts.classes["recent"] / np.maximum(counts.classes["baskets"], 1)
    rows, due = allowed.copy(), np.empty(len(allowed))
    size = _keep_moving(pairs, shares, math.log(tests), rows, due)
    rows, due = rows[:size], due[:size]
    if not size:
        return Movers(rows, due), Movers(rows, due)
    moving = pairs.figures.take(rows)
    change = moving["recent"] - due
    worth = abs(change) * (moving["utility"] - moving["largest"]) / (moving["support"] - 1)
    order = np.lexsort((moving["second"], moving["first"], -worth))
    rising, fading = order[change[order] > 0][:count], order[change[order] < 0][:count]
    return Movers(rows[rising], due[rising]), Movers(rows[fading], due[fading])


@lean_kernel
def _keep_moving(pairs: Pairs, shares: Floats, needed: float, rows: Ints, dues: Floats) -> int:
    """Each size class has its own recent share, so a week of large orders makes nothing rise."""
    size = 0
    for row in rows:
        pair, due = pairs.figures[row], 0.0
        for size_class in range(1, len(shares)):
            due += pairs.by_class[row, size_class] * shares[size_class]
        recent_pace, older_pace = pair.recent * (pair.support - due), (pair.support - pair.recent) * due
        is_clear = max(recent_pace, older_pace) >= _CLEAR_CHANGE * min(recent_pace, older_pace)
        if (
            0 < due < pair.support
            and is_clear
            and may_diverge(pair.recent, pair.support, due, needed)
            and pair.customers / pair.support * divergence(pair.recent, pair.support, due) >= needed
        ):
            rows[size], dues[size] = row, due
            size += 1
    return size


def find_partners(index: Index, counts: Counts, pairs: Elements, count: int) -> Partners:
    """Each linked item's `count` best. For one item, the order by confidence is the order by support."""
    linked = pairs[pairs["is_linked"]]
    items = np.concatenate((linked["first"], linked["second"]))
    partners, support = np.concatenate((linked["second"], linked["first"])), np.tile(linked["support"], 2)
    order = np.lexsort((partners, -support, items))
    ordered = items[order]
    order = order[np.arange(len(order)) - ordered.searchsorted(ordered) < count]
    confidence = (support[order] / counts.by_class[items[order]].sum(axis=1)).round(4)
    return Partners(index.codes[items[order]], index.codes[partners[order]], confidence)


def find_unconfirmed(index: Index, counts: Counts, pairs: Pairs, filters: Filters, count: int) -> Codes:
    """The best pairs that are not linked: by utility without their best basket, then utility, then names."""
    everything = np.arange(len(index.codes))
    found = by_items(
        index,
        everything,
        lambda own, meetings: _best_unlinked(
            index, counts, pairs, filters, own, meetings, count, np.zeros(len(everything), _SUMS)
        ),
    )
    best = sorted((entry for entries in found for entry in entries if entry[1] > 0), reverse=True)[:count]
    return -np.array([entry[2:] for entry in best], np.int32).reshape(-1, 2)


@kernel
def _best_unlinked(
    index: Index,
    counts: Counts,
    pairs: Pairs,
    filters: Filters,
    items: Ints,
    meetings: Meetings,
    count: int,
    sums: Elements,
) -> list[tuple[int, int, int, int]]:
    """A heap whose greatest entries are the best, and so have their items negated."""
    worst, touched = (-UNREACHABLE, 0, 0, 0), np.empty(len(sums) + 1, np.int64)
    best = [worst] * count
    for item in items:
        size = _sum_pairs(index, counts, item, meetings, sums, touched)
        for pair in pairs.figures[pairs.firsts[item] : pairs.firsts[item + 1]]:
            if pair.is_linked:
                sums[pair.second].utility = 0
        for other in touched[:size]:
            own = sums[other]
            entry, support = (own.utility - own.largest, own.utility, -item, -other), own.support
            if own.utility > 0 and entry > worst and is_allowed_pair(counts, filters, item, other, support):
                heapq.heapreplace(best, entry)
                worst = best[0]
            own.utility = own.largest = own.support = 0
    return best


@lean_kernel
def _sum_pairs(
    index: Index, counts: Counts, item: int, meetings: Meetings, sums: Elements, touched: Ints
) -> int:
    size = 0
    for meeting in meetings.each[: list_meetings(index, counts, item, meetings)]:
        touched[unsigned(size)] = other = item_met(index, meeting)
        own, amount = sums[other], amount_of(index, meetings, meeting)
        size += int(own.support == 0)
        own.support += 1
        own.utility += amount
        own.largest = max(own.largest, amount)
    return size
