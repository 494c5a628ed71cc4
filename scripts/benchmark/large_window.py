"""A worker with a window of a million transactions: its memory, and how soon it is back after a crash."""

import shutil
import time

import psutil

from scripts.benchmark.bench import Bench, Table, duration
from scripts.benchmark.cluster import Run, outcome, windows_in

SIZE, SLIDE = 1_000_000, 100_000


def run(bench: Bench) -> None:
    large = Run(bench.folder, {"window.size": SIZE, "window.slide": SLIDE}).send(3 * SIZE)
    table = Table("row", "until its result", "target", "peak memory", "target ")
    for row, limit in (("3 million records", None), ("after SIGKILL", 15), ("and with its disk lost", 30)):
        if "disk" in row:
            shutil.rmtree(large.data_dir)
        if limit:
            large.send(SLIDE)
        began = time.perf_counter()
        with large.worker() as process:
            seconds = large.arrivals(windows_in(large.sent, SIZE, SLIDE))[-1] - began
            peak = _peak_memory(process.pid)
        timely = outcome(f"{limit} s", seconds < limit) if limit else ""
        table.print(row, duration(seconds), timely, f"{peak / 1e6:,.0f} MB", outcome("1 GB", peak < 1e9))


def _peak_memory(pid: int) -> int:
    if not psutil.LINUX:
        return psutil.Process(pid).memory_info().rss  # the present, for want of the peak
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
