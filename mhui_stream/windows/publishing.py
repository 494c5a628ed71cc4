"""Mines one source's windows in turn, and turns the answers into results."""

from collections.abc import Iterator

from msgspec import structs

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.mining import new_miner
from mhui_stream.mining.interface import Answer, Ranking, Slides
from mhui_stream.model import ItemLists, Itemset, Itemsets, Result, Window
from mhui_stream.windows.ledger import Ledger
from mhui_stream.windows.movement import NOTHING, Listing, compare
from mhui_stream.windows.series import Passage, Series


class Publisher:
    """Publishes the final windows of any series of one ledger; or, if not `final`, the open ones."""

    def __init__(self, job: Job, ledger: Ledger, *, run: int, details: bool, final: bool) -> None:
        self._job = job if final else structs.replace(job, output=structs.replace(job.output, emit="every"))
        self._ledger = ledger
        self._run, self._details, self._final = run, details, final
        self._only_changes = self._job.output.emit == "changes"
        self._conditions = job.describe_conditions()
        self._scale = 10**job.input.decimals

    def results(self, passage: Passage) -> Iterator[Result]:
        """Mine a passage's windows. A miner that is left on the series gets the next passage too."""
        ledger, series, plan = self._ledger, passage.series, passage.plan
        miner = passage.miner or new_miner(self._job, self._details)
        slides = Slides(plan.entering, plan.leaving)
        for answer in miner.slide(ledger.baskets(plan.arriving), slides, ledger.vocabulary.items):
            before, now = series.previous, Listing(answer.ranking.starts, answer.ranking.items)
            passage.reach(answer.slide)
            if self._final:
                series.previous = now
            if series.last < passage.since or (self._only_changes and answer.unchanged and before):
                continue
            ranks, left = compare(before or NOTHING, now)
            if (
                self._only_changes
                and before
                and not len(left.items)
                and len(now.starts) == len(before.starts)
            ):
                continue
            totals = answer.utility / self._scale, answer.gross_utility / self._scale
            yield self._result(series, passage.window(answer.slide, *totals), answer, ranks, left)
        series.miner = miner if series.showing else None

    def _result(self, series: Series, window: Window, answer: Answer, ranks: Ints, left: Listing) -> Result:
        latent = answer.latent
        return Result(
            id=f"{series.id}/{window.end}",
            job=self._job.name,
            run=self._run,
            source=series.source,
            window=window,
            final=self._final,
            complete=answer.advice is None,
            itemsets=self._itemsets(answer.ranking, previous_rank=ranks),
            left=ItemLists(self._ledger.vocabulary.names, *left),
            advice=answer.advice,
            exact_to_length=answer.exact_to_length,
            candidates=answer.candidates or {},
            latent=self._itemsets(latent) if latent else None,
            conditions=self._conditions,
            measure=self._job.mine.measure,
        )

    def _itemsets(self, ranking: Ranking, **more: Ints) -> Itemsets[Itemset]:
        items = ItemLists(self._ledger.vocabulary.names, ranking.starts, ranking.items)
        return Itemsets(items, {"utility": ranking.value / self._scale, **ranking.figures, **more})
