"""The top 100 of a window that slides in batches, against FHMDS."""

from pathlib import Path

from scripts.benchmark.bench import Bench, Ratios
from scripts.benchmark.datasets import dataset, is_available
from scripts.benchmark.spmf import read_windows, same_top, time_spmf

K = 100
ROWS = (  # data, transactions, window, slide
    ("t10", 30_000, 10_000, 1_000),
    ("retail", 30_000, 10_000, 1_000),
    ("mushroom", 8_000, 2_000, 500),
    ("foodmart", 4_100, 1_000, 100),
    ("quest", 30_000, 10_000, 1_000),
)


def run(bench: Bench) -> None:
    ratios = Ratios(30)
    for name, *sizes in ROWS:
        if is_available(bench, name) and bench.wants(name):
            _compare(bench, ratios, name, *sizes)


def _compare(bench: Bench, ratios: Ratios, name: str, transactions: int, size: int, slide: int) -> None:
    row, file = f"{name} {size:,}/{slide:,}", dataset(bench, name, 0, transactions)
    ours = bench.mine(
        [file], {"mine.top_k": K, "window.kind": "count", "window.size": size, "window.slide": slide}
    )
    windows = [itemsets for _, itemsets in read_windows(ours.output)]
    # FHMDS keeps its window in static fields, so it can run only once in a JVM.
    peer = time_spmf(bench, "FHMDS", file, K, size // slide, slide, seconds=0)

    def are_equal(path: Path) -> bool:
        theirs = [itemsets for _, itemsets in read_windows(path) if itemsets]
        return len(theirs) == len(windows) and all(map(same_top, windows, theirs))

    ratios.add(row, sum(map(len, windows)), ours, peer, bench.verdict(row, peer, are_equal))
