"""The methods of Huang's thesis and of the WSFI paper, behind the default miner's interface."""

from mhui_stream.job import Job
from mhui_stream.mining.classic.item_information import BitVectors, TidListing
from mhui_stream.mining.classic.mhui import Mhui
from mhui_stream.mining.classic.thui import ThuiMine
from mhui_stream.mining.classic.two_phase import TwoPhase
from mhui_stream.mining.classic.wsfi import WsfiMine
from mhui_stream.mining.interface import Miner

__all__ = ["new_classic_miner"]


def new_classic_miner(job: Job, details: bool = True) -> Miner:
    """The miner that `mine.algorithm` names."""
    algorithm = job.conditions.algorithm
    if algorithm in ("mhui-tid", "mhui-bit"):
        return Mhui(job, details, TidListing() if algorithm == "mhui-tid" else BitVectors())
    if algorithm == "thui":
        return ThuiMine(job, details)
    return WsfiMine(job, details) if algorithm == "wsfi" else TwoPhase(job, details)
