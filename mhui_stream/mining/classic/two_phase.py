"""Two-Phase (Liu, Liao and Choudhary, 2005). It was made for a still database, so it starts afresh."""

from collections.abc import Iterator

from mhui_stream.arrays import Codes, Ints
from mhui_stream.mining.classic.budget import Budget, unlimited
from mhui_stream.mining.classic.levels import scan_last
from mhui_stream.mining.classic.two_scans import TwoScanMiner
from mhui_stream.mining.criteria import Threshold


class TwoPhase(TwoScanMiner):
    """Phase I is Apriori on TWU, with a scan of the window for each length. Phase II is the second scan."""

    def first_scan(self, threshold: Threshold, width: int, budget: Budget) -> Iterator[Codes]:
        levels: list[Codes] = []

        def weigh(level: Codes) -> tuple[Ints, Ints]:
            return scan_last([*levels, level], self.window.baskets, width, budget if levels else unlimited())

        levels.append(self.high_twu(self.window_items(), threshold, weigh))
        yield levels[0]
        for level in self.level_wise(levels[0], threshold, weigh, budget):
            levels.append(level)
            yield level
