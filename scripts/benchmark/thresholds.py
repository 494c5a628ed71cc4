"""One window, every itemset over a threshold, against the quickest of SPMF's miners on each row."""

from collections.abc import Iterable, Sequence

from scripts.benchmark.bench import Bench, Ratios
from scripts.benchmark.datasets import dataset, is_available
from scripts.benchmark.python_peers import time_python_peer
from scripts.benchmark.spmf import THRESHOLD_MINERS, read_itemsets, time_spmf

ROWS = (
    ("foodmart", 3_000, "ULB-Miner"),
    ("chess", 450_000, "EFIM"),
    ("mushroom", 150_000, "EFIM"),
    ("bms", 2_250_000, "HMiner"),
    ("t10", 50_000, "d2HUP"),
    ("retail", 30_000, "d2HUP"),
    ("quest", 50_000, "d2HUP"),
    ("survey", 190_000, "EFIM"),
)


def run(bench: Bench) -> None:
    compare(bench, ROWS, THRESHOLD_MINERS if bench.options.all_miners else (), bench.options.peers)


def compare(
    bench: Bench,
    rows: Iterable[tuple[str, int, str]],
    miners: Sequence[str] = (),
    packages: Sequence[str] = (),
) -> None:
    ratios, others = Ratios(3), []
    for name, min_utility, best_known in rows:
        row = f"{name} {min_utility:,}"
        if not (is_available(bench, name) and bench.wants(row)):
            continue
        file = dataset(bench, name)
        ours = bench.mine([file], {"mine.min_utility": min_utility, "mine.max_itemsets": 10_000_000})
        found = read_itemsets(ours.output)
        tried = filter(None, (time_spmf(bench, miner, file, min_utility) for miner in miners or [best_known]))
        best = min(tried, key=lambda peer: peer.seconds, default=None)
        lines = [
            (
                row,
                len(found),
                ours,
                peer,
                bench.verdict(row, peer, lambda path, found=found: read_itemsets(path) == found),
            )
            for peer in [best, *(time_python_peer(bench, package, file, min_utility) for package in packages)]
        ]
        ratios.add(*lines[0])
        others += lines[1:]
    ratios.print_mean(15)
    if others:
        print()
        ratios = Ratios(2)
        for line in others:
            ratios.add(*line)
