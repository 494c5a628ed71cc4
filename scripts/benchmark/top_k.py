"""One window's top 1,000, against THUI."""

from scripts.benchmark.bench import Bench, Ratios
from scripts.benchmark.datasets import dataset, is_available
from scripts.benchmark.spmf import read_itemsets, same_top, time_spmf

K = 1000


def run(bench: Bench) -> None:
    ratios = Ratios(3)
    for name in ("t10", "retail", "mushroom", "quest", "survey"):
        if is_available(bench, name) and bench.wants(name):
            _compare(bench, name, ratios)
    ratios.print_mean(15)


def _compare(bench: Bench, name: str, ratios: Ratios) -> None:
    file = dataset(bench, name)
    ours = bench.mine([file], {"mine.top_k": K})
    found, peer = read_itemsets(ours.output), time_spmf(bench, "THUI", file, K)
    ratios.add(
        name,
        len(found),
        ours,
        peer,
        bench.verdict(name, peer, lambda path: same_top(found, read_itemsets(path))),
    )
