"""Mines one source's windows in turn, and turns the answers into results."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import structs

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.mining import mine_bundles, new_miner
from mhui_stream.mining.interface import Answer, Partners, Ranking, Slides
from mhui_stream.mining.ranking import NO_RANKING
from mhui_stream.model import ItemLists, Itemset, Itemsets, Mover, Partner, Result, Row, Unconfirmed, Window
from mhui_stream.windows.contents import contents_of
from mhui_stream.windows.ledger import Ledger
from mhui_stream.windows.movement import NOTHING, Listing, compare
from mhui_stream.windows.series import Passage, Series

LARGE_WINDOW = 200_000
"""From this many transactions on, a miner's copy of the window is worth saving."""
_LARGE_SLIDES = 32
"""A slide is large if so many of them renew the window."""


class Publisher:
    """Publishes the final windows of any series of one ledger; or, if not `final`, the open ones."""

    def __init__(self, job: Job, ledger: Ledger, *, run: int, details: bool, final: bool) -> None:
        self._job = job if final else structs.replace(job, output=structs.replace(job.output, emit="every"))
        self._ledger = ledger
        self._run, self._details, self._final = run, details, final
        self._only_changes = self._job.output.emit == "changes"
        self._conditions = job.describe_conditions()
        self._asks_for_bundles = bool(job.conditions.bundles)
        self._scale = 10**job.input.decimals

    def results(self, passage: Passage) -> Iterator[Result]:
        series = passage.series
        for answer in self._bundles(passage) if self._asks_for_bundles else self._plain_itemsets(passage):
            before, now = series.previous, Listing(answer.ranking.starts, answer.ranking.items)
            passage.reach(answer.slide)
            if self._final:
                series.previous = now
            if series.last < passage.since or (self._only_changes and answer.unchanged and before):
                continue
            ranks, left = compare(before or NOTHING, now)
            is_the_same = before and not len(left.items) and len(now.starts) == len(before.starts)
            totals = answer.utility / self._scale, answer.gross_utility / self._scale
            window = passage.window(answer.slide, *totals)
            if window.gap or not (self._only_changes and is_the_same):
                yield self._result(series, window, answer, ranks, left)

    def _plain_itemsets(self, passage: Passage) -> Iterator[Answer]:
        """A miner that is left on the series, to follow the next passage too, needs baskets of its own."""
        ledger, plan, is_kept = self._ledger, passage.plan, self._keeps_miner(passage)
        if self._job.mine.level == "item":
            baskets = ledger.baskets(plan.arriving, may_lend=not (is_kept and self._final))
        else:
            baskets = contents_of(self._job, ledger, plan.arriving).baskets
        miner = passage.miner or new_miner(self._job, self._details)
        yield from miner.slide(baskets, Slides(plan.entering, plan.leaving), ledger.vocabulary.items)
        passage.series.miner = miner if is_kept and passage.series.showing else None

    def _keeps_miner(self, passage: Passage) -> bool:
        """Not if no window follows; nor for a threshold's search after a large slide, which starts afresh."""
        mine, kind = self._job.conditions, passage.kind
        if self._job.window.size is None:
            return False
        is_large = passage.plan.transactions[-1] >= LARGE_WINDOW and kind.step * _LARGE_SLIDES >= kind.span
        return not is_large or bool(mine.top_k) or mine.algorithm != "auto"

    def _bundles(self, passage: Passage) -> Iterator[Answer]:
        """No miner is left on the series, so every passage brings in its whole first window."""
        job, plan = self._job, passage.plan
        recent_from = np.array(passage.windows[: len(plan.entering)]) + 1 - job.recent_span
        contents = contents_of(job, self._ledger, plan.arriving)
        return mine_bundles(job, contents, Slides(plan.entering, plan.leaving), recent_from)

    def _result(self, series: Series, window: Window, answer: Answer, ranks: Ints, left: Listing) -> Result:
        vocabulary, extras = self._ledger.vocabulary, answer.extras
        if extras and not window.full:
            extras = extras._replace(rising=NO_RANKING, fading=NO_RANKING)
        return Result(
            f"{series.id}/{window.end}",
            self._job.name,
            self._run,
            series.source,
            window,
            self._final,
            complete=answer.advice is None,
            itemsets=self._itemsets(answer.ranking, Itemset, ranks),
            left=ItemLists(vocabulary.names, *left),
            advice=answer.advice,
            exact_to_length=answer.exact_to_length,
            candidates=answer.candidates or {},
            latent=self._itemsets(answer.latent, Itemset) if answer.latent else None,
            unconfirmed=self._itemsets(extras.unconfirmed, Unconfirmed) if extras else None,
            rising=self._itemsets(extras.rising, Mover) if extras else (),
            fading=self._itemsets(extras.fading, Mover) if extras else (),
            partners=self._partners(extras.partners) if extras and extras.partners else {},
            labels=self._labels(answer.ranking, left, answer.latent, *(extras or ()))
            if vocabulary.has_labels
            else {},
            conditions=self._conditions,
            measure=self._job.mine.measure,
        )

    def _itemsets(self, ranking: Ranking, kind: type[Row], ranks: Ints | None = None) -> Itemsets[Row]:
        figures = {"utility": ranking.value / self._scale, **ranking.figures}
        if ranks is not None:
            figures["previous_rank"] = ranks
        return Itemsets(
            ItemLists(self._ledger.vocabulary.names, ranking.starts, ranking.items), figures, kind
        )

    def _partners(self, links: Partners) -> dict[str, Sequence[Partner]]:
        names, partners = self._ledger.vocabulary.names, dict[str, list[Partner]]()
        for item, partner, confidence in zip(*(column.tolist() for column in links), strict=True):
            partners.setdefault(names[item], []).append(Partner(names[partner], confidence))
        return dict(partners)

    def _labels(self, *lists: Ranking | Listing | Partners | None) -> dict[str, str]:
        """Every partner is an item with partners too, since a link goes both ways."""
        vocabulary, codes = self._ledger.vocabulary, np.concatenate([each.items for each in lists if each])
        in_order = sorted(np.unique(codes).tolist(), key=vocabulary.names.__getitem__)
        return {vocabulary.names[code]: label for code in in_order if (label := vocabulary.label(code))}
