"""Ten times the window, the stream, the partitions or the keys."""

import time

from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.reader import find_spans
from scripts.benchmark.bench import Bench, Table, duration
from scripts.benchmark.cluster import SLIDE, Run, outcome, windows_in
from scripts.benchmark.streaming import replay_time


def run(bench: Bench) -> None:
    def window(size: int) -> float:
        return replay_time(bench, Run(bench.folder, {"window.size": size}).send(size + 20 * SLIDE))

    def stream(count: int) -> float:
        return replay_time(bench, Run(bench.folder).send(count))

    def partitions(count: int) -> float:
        job = Run(bench.folder, {"topics.partitions": count}).send(count * 100_000, keys=1000)
        results = sum(windows_in(span.end) for span in find_spans(connect(job.job), job.topic))
        began = time.perf_counter()
        with job.worker():
            return job.arrivals(results)[-1] - began

    def keys(count: int) -> float:
        settings = {"window.scope": "key", "window.size": 50, "window.slide": 25, "mine.top_k": 20}
        return replay_time(bench, Run(bench.folder, settings).send(count * 100, keys=count))

    rows = {
        "window, 21 slides": (window, 30_000),
        "stream": (stream, 200_000),
        "partitions, worker": (partitions, 3),
        "keys": (keys, 1_000),
    }
    table = Table("row", "from", "time", "ten times that", "ratio", "target")
    for row in filter(bench.wants, rows):
        measure, size = rows[row]
        small, large = measure(size), measure(10 * size)
        met = outcome("12×", large <= 12 * small)
        table.print(row, f"{size:,}", duration(small), duration(large), f"{large / small:.1f}×", met)
