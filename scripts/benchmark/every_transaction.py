"""A slide for every transaction, against d2HUP, which has to mine each window again.

Our time is the whole stream's over its slides. d2HUP is timed, and the answers compared, on a few windows.
It has no top-k, so for that row it is told the k-th utility.
"""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from statistics import mean

from scripts.benchmark.bench import Bench, Peer, Ratios
from scripts.benchmark.datasets import dataset
from scripts.benchmark.spmf import read_itemsets, read_windows, same_top, time_spmf

SIZE = 5_000
SHARE = 0.009
SAMPLES = 3


def run(bench: Bench) -> None:
    name, ratios = "t10" if bench.options.data else "quest", Ratios(500)
    for key, value, target in (("min_share", SHARE, 500), ("top_k", 20, 200)):
        if bench.wants(row := f"{name} {key} {value}"):
            _compare(bench, ratios, name, row, {f"mine.{key}": value}, target)


def _compare(
    bench: Bench, ratios: Ratios, name: str, row: str, question: Mapping[str, float], target: int
) -> None:
    file = dataset(bench, name)
    ours = bench.mine(
        [file], {**question, "window.kind": "count", "window.size": SIZE, "output.emit": "changes"}
    )
    slides = len(file.read_text().splitlines()) - SIZE + 1
    windows = read_windows(ours.output)
    peers, verdicts = [], set()
    for heading, found in windows[len(windows) // SAMPLES // 2 :: len(windows) // SAMPLES][:SAMPLES]:
        end = int(heading.rpartition("/")[2])
        window = dataset(bench, name, end - SIZE, end)
        gross = sum(int(line.split(":")[1]) for line in window.read_text().splitlines())
        least = min(found.values()) if "mine.top_k" in question else Fraction(str(SHARE)) * gross
        peer = time_spmf(bench, "d2HUP", window, ceil(least), seconds=2)
        verdicts.add(bench.verdict(row, peer, lambda path, found=found: same_top(found, read_itemsets(path))))
        peers += [peer] if peer else []
    peer = Peer("d2HUP", mean(peer.seconds for peer in peers), peers[0].output) if peers else None
    ours = ours._replace(one_thread=ours.one_thread / slides, all_cores=ours.all_cores / slides)
    ratios.add(row, len(windows[-1][1]), ours, peer, min(verdicts), target)
