"""The thesis's TimeSW experiment: `mhui-tid` against SPMF's best miner, which mines each window afresh."""

from pathlib import Path

from mhui_stream.demo.quest import Quest
from mhui_stream.demo.quest_files import write_sales
from scripts.benchmark.bench import Bench, Peer, Ratios
from scripts.benchmark.spmf import THRESHOLD_MINERS, read_itemsets, read_windows, time_spmf

DATA, SIZE, SLIDE, ONE_IN = "T10I6D100K", 30_000, 10_000, 200


def run(bench: Bench) -> None:
    quest, file = Quest.named(DATA), bench.folder / f"{DATA}.txt"
    with file.open("wb") as out:
        for sales in quest.sales():
            write_sales(quest, sales, "spmf", out)
    lines = file.read_text().splitlines(keepends=True)
    windows = [lines[first : first + SIZE] for first in range(0, len(lines) - SIZE + 1, SLIDE)]
    peer = _time_best_miner(bench, windows) if bench.options.jar else None
    ratios = Ratios(2)
    for method in ("mhui-tid", "auto"):
        settings = {"window.kind": "count", "window.size": SIZE, "window.slide": SLIDE}
        ours = bench.mine([file], settings | {"mine.min_share": 1 / ONE_IN, "mine.algorithm": method})
        found = [itemsets for _, itemsets in read_windows(ours.output)]

        def are_equal(folder: Path, found: object = found) -> bool:
            return found == [read_itemsets(folder / str(number)) for number in range(len(windows))]

        ratios.add(method, sum(map(len, found)), ours, peer, bench.verdict(method, peer, are_equal))


def _time_best_miner(bench: Bench, windows: list[list[str]]) -> Peer:
    """The miner that is quickest on the first window, over all of them. Its output is a folder."""
    folder = bench.folder / "thesis"
    folder.mkdir()

    def timed(miner: str, window: list[str]) -> Peer:
        (folder / "input").write_text("".join(window))
        total = sum(int(line.split(":")[1]) for line in window)
        peer = time_spmf(bench, miner, folder / "input", -(-total // ONE_IN), seconds=4)
        assert peer
        return peer

    best = min((timed(miner, windows[0]) for miner in THRESHOLD_MINERS), key=lambda peer: peer.seconds).name
    seconds = 0.0
    for number, window in enumerate(windows):
        peer = timed(best, window)
        seconds += peer.seconds
        if not peer.output:
            return Peer(best, seconds, None)
        peer.output.rename(folder / str(number))
    return Peer(best, seconds, folder)
