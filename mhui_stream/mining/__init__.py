"""Baskets in, itemsets out: exact mining of one sliding window."""

import numpy as np

from mhui_stream.job import Job, build_job
from mhui_stream.mining.bundles import mine_bundles
from mhui_stream.mining.categories import by_category
from mhui_stream.mining.interface import Baskets, Contents, Items, Miner, Particulars, Slides
from mhui_stream.mining.measuring import measure_found
from mhui_stream.mining.ordering import Candidates

__all__ = ["mine_bundles", "new_miner", "warm_up"]


def new_miner(job: Job, details: bool = True) -> Miner:
    """A miner for one source's window. Without `details`, bond and largest share are left at zero."""
    if job.conditions.algorithm != "auto":
        from mhui_stream.mining.classic import new_classic_miner

        return new_classic_miner(job, details)
    from mhui_stream.mining.auto import AutoMiner

    return AutoMiner(job, details)


def warm_up(job: Job | None = None) -> None:
    """Compile, or load from the cache, the kernels that `job` may need; or all but the classic ones."""
    mine = job.conditions if job else None
    codes = np.arange(512, dtype=np.int32)
    known = Items(codes, np.zeros(len(codes), np.bool_), codes)

    def pairs(count: int) -> Baskets:
        return Baskets(np.arange(0, 2 * count + 1, 2), np.resize(codes, 2 * count), np.full(2 * count, 1000))

    few = Contents(
        pairs(2), Particulars(np.ones(4, np.bool_), np.zeros(2, np.uint64), np.arange(2)), known, []
    )
    if not mine or mine.level == "category":
        by_category(few, known.wanted)
    if not mine or mine.bundles:
        asked = {"bundles": 1, "max_length": mine.max_length if mine else 3, "measure": "average_utility"}
        list(
            mine_bundles(build_job({"mine": asked}), few, Slides(np.array([2]), np.array([0])), np.array([0]))
        )
    if not mine or (not mine.bundles and mine.algorithm == "auto"):
        # Sparse baskets for a table of pairs, and enough of them for single slides to be worth tracking.
        miner = new_miner(build_job({"mine": {"top_k": 2, "min_support": 2, "measure": "average_utility"}}))
        many = np.ones(1000, np.int64)
        measure_found(
            pairs(1), Candidates(np.arange(len(many) + 1), np.zeros(len(many), np.int32), many, many), 2
        )
        for entering, leaving in ((2, 0), (30_000, 0), (1, 1), (1, 1)):
            list(miner.slide(pairs(entering), Slides(np.array([entering]), np.array([leaving])), known))
