"""The worker and `replay` on a real broker, beside consumers that do nothing but unpack the same records."""

import contextlib
import io
import itertools
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import Producer

from mhui_stream.cli.main import main
from mhui_stream.kafka.connection import producer_config
from scripts.benchmark.bench import Bench, Table, best_time, duration
from scripts.benchmark.cluster import SIZE, SLIDE, Run, broker, messages, outcome, windows_in

RECORDS = 2_000_000


def run(bench: Bench) -> None:
    full = Run(bench.folder).send(RECORDS)
    table = Table("row", "records a second", "peer", "its records a second", "ratio", "target")

    def compare(row: str, rate: float, peer: str, count: int, target: float, python: object) -> None:
        command = [python, "-I", Path(__file__).with_name("consumers.py"), peer, broker().address, full.topic]
        done = subprocess.run([*command, str(count)], cwd=bench.folder, capture_output=True, check=True)
        theirs = float(done.stdout.split()[-1])  # Faust draws a spinner before it
        met = outcome(f"{target}×", rate >= target * theirs)
        table.print(row, f"{rate:,.0f}", peer, f"{theirs:,.0f}", f"{rate / theirs:.1f}×", met)

    with full.worker():
        arrivals = full.arrivals(windows_in(RECORDS))
    rate = (RECORDS - SIZE) / (arrivals[-1] - arrivals[0])
    if bench.wants("worker"):
        compare("worker", rate, "faust", 60_000, 20, sys.executable)
        if bench.options.quix:
            compare("worker", rate, "quix", 600_000, 2, bench.options.quix)
    if bench.wants("replay"):
        compare("replay", RECORDS / replay_time(bench, full), "bare", RECORDS, 1, sys.executable)
        verdict = _quietly("replay", "--verify", *full.options)
        print(f"\nThe worker's results against a replay's: {'DIFFERENT' if verdict else 'equal'}")
        bench.differences += ["the worker, against a replay"] * bool(verdict)
    if bench.wants("latency"):
        _latency(bench, rate / 2)


def replay_time(bench: Bench, run: Run) -> float:
    def replay() -> None:
        if _quietly("replay", *run.options, "--out", str(bench.folder / "replay.jsonl")):
            raise SystemExit("the replay failed")

    return best_time(replay)


def _quietly(*words: str) -> int:
    with contextlib.redirect_stderr(io.StringIO()):
        return main(words)


def _latency(bench: Bench, rate: float) -> None:
    """From handing a window's last record to the producer until a consumer has the whole result."""
    live, count = Run(bench.folder).send(SIZE), 300 * SLIDE
    values = list(itertools.chain.from_iterable(messages(count, SIZE)))
    producer = Producer(producer_config(live.job) | {"compression.type": "lz4"})
    closed = []
    with live.worker(), ThreadPoolExecutor(1) as reader:
        live.arrivals(1)
        arrivals = reader.submit(live.arrivals, windows_in(SIZE + count))
        time.sleep(1)
        began = time.perf_counter()
        for start in range(0, count, 250):
            time.sleep(max(0, began + start / rate - time.perf_counter()))
            for value in values[start : start + 250]:
                producer.produce(live.topic, value)
            producer.poll(0)
            if (start + 250) % SLIDE == 0:
                closed.append(time.perf_counter())
        producer.flush()
        waits = [seen - sent for sent, seen in zip(closed, arrivals.result()[1:], strict=True)]
    slow = statistics.quantiles(waits, n=100)[-1]
    print()
    Table("row", "records a second", "windows", "median", "99%", "target").print(
        "latency, at half load",
        f"{count / (closed[-1] - began):,.0f}",
        len(waits),
        duration(statistics.median(waits)),
        duration(slow),
        outcome("250 ms", slow < 0.25),
    )
