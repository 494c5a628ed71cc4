"""The miners that a Python user would try. Each runs in a process of its own, so that it can be cut off."""

import multiprocessing
import time
from pathlib import Path

from scripts.benchmark.bench import Bench, Peer


def _rusket(source: Path, output: Path, min_utility: int) -> None:
    from rusket import HUPM

    rows = [line.split(":") for line in source.read_text().splitlines()]
    items = [list(map(int, row[0].split())) for row in rows]
    utilities = [list(map(float, row[2].split())) for row in rows]
    found = HUPM(items, utilities, min_utility).mine()
    pairs = zip(found["itemset"], found["utility"], strict=True)
    output.write_text(
        "".join(f"{' '.join(map(str, itemset))} #UTIL: {utility}\n" for itemset, utility in pairs)
    )


def _pami(source: Path, output: Path, min_utility: int) -> None:
    from PAMI.highUtilityPattern.basic.EFIM import EFIM

    miner = EFIM(str(source), min_utility, " ")
    miner.mine()
    output.write_text(
        "".join(f"{items} #UTIL: {utility}\n" for items, utility in miner.getPatterns().items())
    )


PYTHON_PEERS = {"rusket": _rusket, "PAMI": _pami}
_MODULES = {"rusket": "rusket", "PAMI": "PAMI.highUtilityPattern.basic.EFIM"}


def time_python_peer(bench: Bench, name: str, source: Path, min_utility: int) -> Peer:
    output = bench.folder / f"{name}.txt"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(_load, (name,))
        try:
            seconds = pool.apply_async(_time, (name, source, output, min_utility)).get(bench.options.cut_off)
        except multiprocessing.TimeoutError:
            return Peer(name, bench.options.cut_off, None, is_cut_off=True)
    return Peer(name, seconds, output)


def _load(name: str) -> None:
    __import__("pandas")
    __import__(_MODULES[name])


def _time(name: str, source: Path, output: Path, min_utility: int) -> float:
    start = time.perf_counter()
    PYTHON_PEERS[name](source, output, min_utility)
    return time.perf_counter() - start
