"""Why a run found nothing. For plain itemsets it mines the busiest window again, with fewer conditions."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from mhui_stream.batch import Batch
from mhui_stream.job import Job
from mhui_stream.job.mine import Mining
from mhui_stream.job.wsfi import Wsfi
from mhui_stream.model import Itemset, Result
from mhui_stream.reading.catalog import Catalog
from mhui_stream.results.text import bundle_name, counted, why_short
from mhui_stream.windows import Engine

_MOST_LINES = 5_000_000
_WORK = 100_000_000
# Those that say what a bundle is come first, so that the blame falls on a threshold and not on them.
_CONDITIONS = (
    *("exclude", "include", "min_length", "max_length", "closed", "across"),
    *("min_support", "min_bond", "min_utility", "min_share", "min_per_transaction"),
)


class EmptyRuns:
    """Keeps the start of the input, which may not be readable twice, until every job has found something."""

    def __init__(self, jobs: Sequence[Job], catalog: Catalog, in_tables: bool) -> None:
        """If results are shown `in_tables`, an empty list of bundles has said why already."""
        self._jobs = jobs
        self._catalog = catalog
        self._in_tables = in_tables
        self._batches: list[Batch] = []
        self._lines = 0
        self._has_input = self._overflowed = False
        self._busiest: dict[int, Result | None] = dict.fromkeys(range(len(jobs)))
        """For each job that has found nothing yet."""

    def observe(self, batch: Batch) -> None:
        self._overflowed = self._lines >= _MOST_LINES
        is_needed = any(not self._jobs[index].conditions.bundles for index in self._busiest)
        self._has_input |= bool(len(batch))
        if is_needed and not self._overflowed:
            self._batches.append(batch)
            self._lines += len(batch.items) + len(batch)

    def add(self, index: int, result: Result) -> None:
        if index not in self._busiest:
            return
        busiest = self._busiest[index]
        if result.itemsets or not result.complete:  # an incomplete result has advice of its own
            del self._busiest[index]
            if not self._busiest:
                self._batches.clear()
        elif not busiest or (
            result.window.transactions > busiest.window.transactions and not self._overflowed
        ):
            self._busiest[index] = result

    def explain(self, index: int) -> str | None:
        """None if the job found something, or has no window to look into."""
        if index not in self._busiest:
            return None
        if not self._has_input:
            return "Nothing was found: the input has no transactions."
        job, busiest = self._jobs[index], self._busiest[index]
        if busiest is None:
            return None
        place = "the input" if job.window.size is None else f"window {busiest.id}"
        if job.conditions.bundles:
            where = f" The busiest is {place}." if job.window.size else ""
            return None if self._in_tables else f"No bundle was found.{where} {why_short(busiest)}"
        if self._overflowed:
            place += f", going by the first {counted(sum(map(len, self._batches)), 'transaction')},"
        # Put the conditions back one at a time. Those that leave nothing are to blame.
        kept, blamed = Mining(), []
        best = self._best(job, kept, busiest)
        if best is None:
            return (
                f"Nothing was found: no item in {place} has a positive {job.mine.measure.replace('_', ' ')}."
            )
        for key in _CONDITIONS:
            stated = {key: getattr(job.conditions, key)}
            if Mining(**stated) == Mining():
                continue
            if found := self._best(job, structs.replace(kept, **stated), busiest):
                kept, best = structs.replace(kept, **stated), found
            else:
                blamed += Mining(**stated).stated()
        culprits = " and ".join(blamed) or "the settings in [wsfi]"
        name = bundle_name(best.items[:5], {}) + " + ..." * (len(best.items) > 5)
        return (
            f"Nothing was found, because of {culprits}. Otherwise the best itemset in {place} would be "
            f"{name}, with {job.mine.measure.replace('_', ' ')} {best.utility:,}, support {best.support:,} "
            f"and bond {best.bond}."
        )

    def _best(self, job: Job, conditions: Mining, window: Result) -> Itemset | None:
        """The top itemset of that window, or of its source's first count window, under other conditions."""
        mine = structs.replace(
            conditions, top_k=1, measure=job.mine.measure, level=job.mine.level, max_work=_WORK
        )
        probe = structs.replace(job, mine=mine, wsfi=Wsfi(), output=structs.replace(job.output, emit="every"))
        engine = Engine(probe, facts=self._catalog, since=window.window.end)
        for batch in self._batches:
            if job.window.scope == "key":
                is_ours = np.array([key == window.source.key for key in batch.key_names], np.bool_)
                batch = batch.take(np.flatnonzero(is_ours[batch.keys]))
            engine.feed(batch)
        result = next(engine.finish(), None)
        return result.itemsets[0] if result and result.itemsets else None
