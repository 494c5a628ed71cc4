"""Baskets in, itemsets out: exact mining of one sliding window."""

import numpy as np

from mhui_stream.job import Job, build_job
from mhui_stream.mining.interface import Baskets, Items, Miner, Slides

__all__ = ["new_miner", "warm_up"]


def new_miner(job: Job, details: bool = True) -> Miner:
    """A miner for one source's window. Without `details`, bond and largest share are left at zero."""
    if job.conditions.algorithm != "auto":
        from mhui_stream.mining.classic import new_classic_miner

        return new_classic_miner(job, details)
    from mhui_stream.mining.auto import AutoMiner

    return AutoMiner(job, details)


def warm_up() -> None:
    """Compile, or load from the cache, every kernel that the default miner may need."""
    # Sparse baskets for a table of pairs, and enough of them for single slides to be worth tracking.
    known = Items(np.arange(512, dtype=np.int32), np.zeros(512, np.bool_))
    miner = new_miner(build_job({"mine": {"top_k": 2, "min_support": 2, "measure": "average_utility"}}))
    for entering, leaving in ((2, 0), (30_000, 0), (1, 1), (1, 1)):
        items = np.resize(known.rank, 2 * entering)
        baskets = Baskets(np.arange(0, 2 * entering + 1, 2), items, np.full(2 * entering, 1000))
        list(miner.slide(baskets, Slides(np.array([entering]), np.array([leaving])), known))
