"""The top 100 of a window that slides in batches, against FHMDS.

After a slide, FHMDS can report utilities that its window does not hold. So our last window is checked against
THUI, and the table only counts the windows on which FHMDS agrees.
"""

from scripts.benchmark.bench import Bench, Ratios
from scripts.benchmark.datasets import dataset, is_available
from scripts.benchmark.spmf import read_itemsets, read_windows, same_top, time_spmf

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

    last = dataset(bench, name, transactions - size, transactions)
    judge = time_spmf(bench, "THUI", last, K, seconds=0)
    verdict = bench.verdict(row, judge, lambda path: same_top(windows[-1], read_itemsets(path)))
    if peer and peer.output:
        agreeing = sum(map(same_top, windows, (itemsets for _, itemsets in read_windows(peer.output))))
        verdict += f" (FHMDS: {agreeing} of {len(windows)})"
    ratios.add(row, sum(map(len, windows)), ours, peer, verdict)
