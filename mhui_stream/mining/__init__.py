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
    count = 400
    starts, items = np.arange(0, 2 * count + 1, 2), np.tile(np.arange(2, dtype=np.int32), count)
    baskets = Baskets(starts, items, np.tile(np.array([3, -1]), count))
    known = Items(np.arange(2, dtype=np.int32), np.zeros(2, np.bool_))
    slides = Slides(np.array([count - 8] + [1] * 8), np.array([0] + [1] * 8))
    for measure in ("utility", "average_utility"):
        miner = new_miner(build_job({"mine": {"top_k": 2, "measure": measure}}))
        for _ in range(2):
            list(miner.slide(baskets, slides, known))
