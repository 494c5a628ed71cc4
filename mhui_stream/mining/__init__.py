"""Baskets in, itemsets out: exact mining of one sliding window."""

from mhui_stream.job import Job
from mhui_stream.mining.interface import Miner

__all__ = ["new_miner"]


def new_miner(job: Job, details: bool = True) -> Miner:
    """A miner for one source's window. Without `details`, bond and largest share are left at zero."""
    if job.conditions.algorithm != "auto":
        from mhui_stream.mining.classic import new_classic_miner

        return new_classic_miner(job, details)
    from mhui_stream.mining.auto import AutoMiner

    return AutoMiner(job, details)
