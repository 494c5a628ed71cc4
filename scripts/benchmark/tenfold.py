"""The engine and its journal with a week of a million sales, and with ten times the sales and the items."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mhui_stream.batch import Batch
from mhui_stream.job import build_job
from mhui_stream.job.values import DAY
from mhui_stream.state import Journal
from mhui_stream.windows import Engine
from scripts.benchmark.bench import Bench, Table, duration
from scripts.benchmark.cluster import outcome

SALES = 1_000_000
FIRST_TIME = 1_767_225_600_000


def run(bench: Bench) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:  # each has its own peak
        sizes = (SALES // 10, SALES, 10 * SALES)  # the first only compiles
        _, (small, _), (large, peak) = (pool.apply(measure, (sales, bench.folder)) for sales in sizes)
    table = Table("row", f"{SALES:,} sales", "ten times that", "ratio", "target")
    for row, seconds in small.items():
        met = outcome("12×", large[row] <= 12 * seconds)
        table.print(row, duration(seconds), duration(large[row]), f"{large[row] / seconds:.1f}×", met)
    table.print("peak memory", "", f"{peak / 1e9:.1f} GB", "", outcome("3 GB", peak <= 3e9))


def measure(sales: int, folder: Path) -> tuple[dict[str, float], int]:
    """CPU seconds for each step, and the most bytes held before the reload."""
    job, seconds = build_job({"window": {"size": "7d", "slide": "1d"}}), {}
    engine = Engine(job, since=FIRST_TIME + 7 * DAY)
    journal, shop = Journal(engine, {}), _Shop(sales)
    files: dict[bytes, Path] = {}

    def trade_until(days: float) -> None:
        while shop.sold < sales * days / 7:
            engine.feed(shop.next_batch())
            list(engine.results())
            for key, value in journal.changes({}):
                path = files.pop(key, folder / key.hex())
                if value is None:
                    path.unlink(missing_ok=True)
                else:
                    path.write_bytes(value)
                    files[key] = path

    def timed(row: str, step: Callable[[], object]) -> None:
        began = time.process_time()
        step()
        seconds[row] = time.process_time() - began

    trade_until(7.1)
    timed("a day's sales and their slide", lambda: trade_until(8.1))
    timed("a preview", lambda: list(engine.previews()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    stored = {key: path.read_bytes() for key, path in files.items()}
    timed("a reload", lambda: Journal(Engine(job), stored))
    return seconds, peak


class _Shop:
    """Sales of ten lines, from an item for each ten sales a week. Some are far more popular than others."""

    def __init__(self, weekly_sales: int) -> None:
        self._weekly_sales, self._random = weekly_sales, np.random.default_rng(1)
        self._names = np.array([f"sku{number:07}" for number in range(weekly_sales // 10)], object)
        self._prices = self._random.integers(1, 50, len(self._names)) * 10_000
        self.sold = 0

    def next_batch(self) -> Batch:
        random, items, count = self._random, len(self._names), min(self._weekly_sales // 70, 50_000)
        firsts = (items ** random.random((count, 5))).astype(np.int64) - 1
        strangers = random.integers(0, items, firsts.shape) * (random.random(firsts.shape) < 0.5)
        codes = np.hstack((firsts, (firsts + 1 + strangers) % items)).ravel()
        used, lines = np.unique(codes, return_inverse=True)
        numbers = np.arange(self.sold, self.sold + count)
        self.sold += count
        return Batch(
            names=self._names[used].tolist(),
            starts=np.arange(count + 1) * 10,
            items=lines.astype(np.int32),
            amounts=self._prices[codes],
            times=FIRST_TIME + numbers * 7 * DAY // self._weekly_sales,
            stated=np.ones(count, np.bool_),
            ids=random.integers(1, 2**63, (count, 2)).astype(np.uint64),
            key_names=[None],
            keys=np.zeros(count, np.int32),
        )
