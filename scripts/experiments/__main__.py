"""Rerun the papers' experiments on one core, print their tables and draw their plots."""

import argparse
import functools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from mhui_stream.mining import warm_up
from mhui_stream.mining.classic.budget import unlimited
from mhui_stream.mining.classic.pairs import walk_pairs
from mhui_stream.mining.vertical import tid_lists
from scripts.experiments.plan import EXPERIMENTS, Experiment, mushroom
from scripts.experiments.report import Outcomes, plot, table
from scripts.experiments.runs import Outcome, Setting, item_lists, measure


@functools.cache
def measure_once(setting: Setting) -> Outcome | None:
    """On a new thread: `auto` keeps each thread's scratch memory, which a later run would get for free."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(measure, setting).result()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.experiments", description=__doc__)
    parser.add_argument("only", nargs="*", help="beginnings of names, such as thesis-4.2; default: all")
    parser.add_argument("--out", type=Path, default=Path("docs/plots"), help="the plots' folder")
    parser.add_argument("--mushroom", metavar="FILE", help="mushroom.dat; it gets a table but no plot")
    parser.add_argument("--t10i4", metavar="FILE", help="T10I4D100K.dat, to compare the generator with")
    arguments = parser.parse_args()
    for path in filter(None, (arguments.mushroom, arguments.t10i4)):
        if not Path(path).is_file():
            parser.error(f"{path} is not a file")
    known = [*EXPERIMENTS, *([mushroom(arguments.mushroom)] if arguments.mushroom else [])]
    chosen = [each for each in known if each.name.startswith(tuple(arguments.only or [""]))]
    if not chosen:
        parser.error(f"the experiments are {', '.join(each.name for each in known)}")
    if arguments.t10i4:
        print(compare_generator(arguments.t10i4), end="\n\n")
    warm_up()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for experiment in chosen:
        outcomes = run(experiment)
        print(table(experiment, outcomes), end="\n\n", flush=True)
        if experiment in EXPERIMENTS:
            plot(experiment, outcomes, arguments.out / f"{experiment.name}.png")
    print(f"{time.process_time():.0f} s of CPU in all")


def run(experiment: Experiment) -> Outcomes:
    """Measure every series at every point, and stop if two exact methods disagree."""
    outcomes: Outcomes = {}
    answers: dict[Setting, int] = {}
    for series in experiment.series:
        row = outcomes[series] = []
        for point in experiment.points:
            setting = experiment.at(point, series)
            hopeless = experiment.escalates and None in row
            row.append(None if hopeless else warm_and_measure(setting))
            checksum = row[-1].window.checksum if row[-1] else None
            if checksum is not None and answers.setdefault(replace(setting, method=""), checksum) != checksum:
                raise SystemExit(f"{experiment.name}: {series} disagrees with another method at {point}")
    return outcomes


def warm_and_measure(setting: Setting) -> Outcome | None:
    """Easy runs first, small and large, so that loading the kernels is not measured."""
    for data, window, slide in [("T3I2D600", 200, 1), ("T3I2D600", 200, 100), ("T10I4D50K", 30_000, 10_000)]:
        measure_once(Setting(setting.method, data, window, slide, "2", setting.weighted, whole=True))
    return measure_once(setting)


def compare_generator(path: str) -> str:
    ours, theirs = statistics("T10I4D100K"), statistics(path)
    rows = (f"{name:36}{ours[name]:12,g}{theirs[name]:12,g}" for name in ours)
    return "\n".join([f"{'T10I4D100K':36}{'generated':>12}{'the file':>12}", *rows])


def statistics(data: str) -> dict[str, float]:
    baskets = item_lists(data)
    lengths, lists = np.diff(baskets.starts), tid_lists(baskets)
    supports, ones = np.diff(lists.starts), np.ones(len(lengths), np.int64)
    pairs = walk_pairs(lists, np.arange(len(supports)), baskets, ones, 1, unlimited()).twu
    return {
        "mean basket length": lengths.mean().round(2),
        "its standard deviation": lengths.std().round(2),
        "longest basket": lengths.max(),
        "distinct baskets": len({row.tobytes() for row in np.split(baskets.items, baskets.starts[1:-1])}),
        "items that occur": len(supports),
        "median item's support": np.median(supports),
        "commonest item's support": supports.max(),
        "pairs that occur": len(pairs),
        **{f"pairs in {least} baskets or more": (pairs >= least).sum() for least in (100, 250, 500)},
    }


if __name__ == "__main__":
    main()
