"""The threshold rows through `mhui_stream.mine`, from the file to every itemset with every figure."""

from mhui_stream import mine
from scripts.benchmark.bench import Bench, Ours, Ratios, best_time, mining_threads
from scripts.benchmark.datasets import dataset, is_available
from scripts.benchmark.spmf import read_itemsets, time_spmf
from scripts.benchmark.thresholds import ROWS


def run(bench: Bench) -> None:
    ratios = Ratios(3)
    for name, min_utility, miner in ROWS:
        if is_available(bench, name) and bench.wants(row := f"{name} {min_utility:,}"):
            _compare(bench, ratios, row, name, min_utility, miner)


def _compare(bench: Bench, ratios: Ratios, row: str, name: str, min_utility: int, miner: str) -> None:
    file = dataset(bench, name)

    def run_ours():
        return mine(file, min_utility=min_utility, max_itemsets=10_000_000)

    with mining_threads(1):
        one_thread = best_time(run_ours)
    ours, peer = Ours(one_thread, best_time(run_ours), file), time_spmf(bench, miner, file, min_utility)
    found = {frozenset(itemset.items): itemset.utility for itemset in run_ours().itemsets}
    ratios.add(
        row, len(found), ours, peer, bench.verdict(row, peer, lambda path: read_itemsets(path) == found)
    )
