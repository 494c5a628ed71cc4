"""Answers one window, from pairs that have been screened for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.job.mine import LONGEST_BUNDLE
from mhui_stream.mining.bundles.counts import OUTSIDE, Counts, move_window
from mhui_stream.mining.bundles.describing import describe_bundles, reasons
from mhui_stream.mining.bundles.extras import Movers, find_movers, find_partners, find_unconfirmed
from mhui_stream.mining.bundles.index import Index
from mhui_stream.mining.bundles.longer import longer_itemsets
from mhui_stream.mining.bundles.pairs import Pairs, link_pairs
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
from mhui_stream.mining.bundles.weighing import Measured, measure_itemsets
from mhui_stream.mining.criteria import criteria_of
from mhui_stream.mining.interface import Answer, Extras, Items, Ranking
from mhui_stream.mining.ranking import NO_RANKING

FULL_LIST = 5
"""A list with fewer bundles is filled up with unconfirmed pairs."""


class Answerer:
    """Holds what the windows of one stretch share."""

    def __init__(
        self, job: Job, index: Index, counts: Counts, pairs: Pairs, items: Items, advice: str | None
    ) -> None:
        """The pairs were measured in `counts`. `advice` says which transactions the index lacks, if any."""
        self._job, self._index, self._pairs, self._advice = job, index, pairs, advice
        mine = job.conditions
        self._count, self._criteria = mine.bundles or 0, criteria_of(mine)
        category = items.category[index.codes] if self._criteria.across else index.codes
        self._filters = Filters(self._criteria, items.wanted[index.codes], category)
        self._counts = counts

    def answer(self, window: range, recent_from: int, max_work: int, blank: Answer) -> Answer:
        """Move to the transactions in `window`, and fill in their answer."""
        index, counts, pairs, advice = self._index, self._counts, self._pairs, self._advice
        move_window(index, counts, window.start, window.stop, recent_from)
        link_pairs(index, counts, pairs)
        allowed = allowed_links(counts, self._filters, pairs.figures)
        pool, length = self._find_pool(allowed, max_work)
        is_cut_short = length < self._criteria.max_length
        if is_cut_short:
            advice = (
                f"{advice or ''} The search needs more than {max_work:,} steps, so it stopped at itemsets of "
                f"length {length}. For a complete result, lower mine.max_length or raise mine.max_work."
            ).lstrip()
        bundles = pool.itemsets[pick(index, counts, pool, self._count)]
        rising, fading = map(self._moving, find_movers(counts, pairs, allowed, self._count))
        wanted = self._job.output.partners
        partners = find_partners(index, counts, pairs.figures, wanted) if wanted else None
        return blank._replace(
            ranking=self._described(measure_itemsets(index, counts, bundles)),
            advice=advice,
            exact_to_length=length if is_cut_short else None,
            extras=Extras(self._unconfirmed(len(bundles)), rising, fading, partners),
        )

    def _find_pool(self, allowed: Ints, max_work: int) -> tuple[Pool, int]:
        """The linked itemsets with the greatest excess, and the length that the work limit allowed."""
        size, criteria, figures = POOL_PER_BUNDLE * self._count, self._criteria, self._pairs.figures
        if criteria.min_length > 2:
            allowed = allowed[:0]
        best = figures.take(allowed[among_greatest(figures["excess"][allowed], size)])
        excess = best["excess"] / (2 if criteria.average else 1)
        pool = best_of(
            Pool(as_itemsets(best, LONGEST_BUNDLE if criteria.max_length > 2 else 2), excess), size
        )
        for length in range(criteria.max_length, 2, -1):
            excesses = np.concatenate((np.zeros(size - len(pool.excess)), pool.excess[::-1]))
            longer = longer_itemsets(
                self._index, self._counts, self._pairs, self._filters, excesses, length, max_work
            )
            if longer:
                both = Pool(
                    np.vstack((pool.itemsets, longer.itemsets)), np.append(pool.excess, longer.excess)
                )
                return best_of(both, size), length
        return pool, 2

    def _unconfirmed(self, listed: int) -> Ranking:
        missing = min(FULL_LIST, self._count) - listed
        if missing <= 0:
            return NO_RANKING
        itemsets = find_unconfirmed(self._index, self._counts, self._pairs, self._filters, missing)
        measured = measure_itemsets(self._index, self._counts, itemsets)
        return self._described(measured, reason=reasons(measured.measures))

    def _moving(self, movers: Movers) -> Ranking:
        if not len(movers.rows):
            return NO_RANKING
        figures = self._pairs.figures.take(movers.rows)
        measured = measure_itemsets(self._index, self._counts, as_itemsets(figures, 2))
        return self._described(measured, recent=figures["recent"], due=movers.due.round(4))

    def _described(self, measured: Measured, **more: NDArray[Any]) -> Ranking:
        if not len(measured.itemsets):
            return NO_RANKING
        has_customers = bool(self._index.customers[self._counts.parts != OUTSIDE].any())
        return describe_bundles(self._job, self._index, measured, has_customers, more)
