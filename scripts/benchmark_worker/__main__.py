"""The worker's speed, end to end with checkpoints on: `python -m scripts.benchmark_worker`."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np
import psutil
from confluent_kafka import Producer
from msgspec import Raw
from msgspec.msgpack import Encoder

from mhui_stream.kafka.connection import producer_config
from mhui_stream.kafka.local_broker import LocalBroker
from mhui_stream.kafka.reader import read_results
from mhui_stream.quest import Quest
from scripts.faults.feed import START
from scripts.faults.rig import Rig, wait_for

SLIDE = 10_000
JOB = {
    "window.kind": "count",
    "window.size": 30_000,
    "window.slide": SLIDE,
    "window.scope": "partition",
    "mine.min_share": 0.005,
    # The defaults, which the fault harness shortens.
    "kafka.session.timeout.ms": 10_000,
    "kafka.heartbeat.interval.ms": 1000,
    "kafka.metadata.max.age.ms": 5000,
}
GLOBAL = {"window.kind": "time", "window.size": "30s", "window.slide": "10s", "window.grace": "0s"}
ROWS = ("throughput", "latency", "restart", "partitions", "global")


class Bench:
    def __init__(self, broker, folder, records):
        self.broker, self.folder, self.records = broker, folder, records
        quest, self._encode, self._baskets = Quest.named("T10I4D200K", seed=1), Encoder().encode, []
        prices = quest.prices.tolist()
        for sales in quest.sales(50_000):
            pairs = zip(sales.items.tolist(), sales.quantities.tolist(), strict=True)
            lines = [
                {"item": quest.names[item], "quantity": count, "price": prices[item]} for item, count in pairs
            ]
            self._baskets += [Raw(self._encode(lines[a:b])) for a, b in pairwise(sales.starts.tolist())]

    def values(self, count):
        for number, items in enumerate(islice(cycle(self._baskets), count)):
            yield self._encode({"id": number, "time": START + number, "items": items})

    def filled(self, count, **settings):
        rig = Rig(self.broker, self.folder, JOB | settings)
        job = rig.job
        producer, topic = Producer(producer_config(job, linger_ms=50)), job.input.topics[0]
        for number, value in enumerate(self.values(count)):
            producer.produce(topic, value, partition=number % job.topics.partitions)
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()
        return rig

    def work_off(self, rig, finals):
        """Seconds from the first partition's start to the last result, and the worker's CPU seconds."""
        worker = rig.add_worker()
        wait_for(lambda: "at work" in worker.log, "the worker", interval=0.005)
        process, started = psutil.Process(worker.pid), time.perf_counter()
        cpu = sum(process.cpu_times()[:2])
        for _ in islice((each for each in read_results(rig.job, from_start=True) if each.final), finals):
            pass
        return time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu

    def throughput(self, quix=None):
        with self.filled(self.records) as rig:
            seconds, cpu = self.work_off(rig, self.records // SLIDE - 2)
        rate = self.records / seconds
        print(f"worker: {rate:,.0f} records a second, {cpu / self.records * 1e6:.2f} µs of CPU each")
        for peer, python, count in (("quix", quix, self.records // 4), ("faust", sys.executable, 50_000)):
            if python:
                place = [self.broker.address, rig.job.input.topics[0], str(count), self.folder]
                line = [python, Path(__file__).with_name("peers.py"), peer, *place]
                theirs = float(
                    subprocess.run(line, capture_output=True, check=True, timeout=300).stdout.split()[-1]
                )
                print(
                    f"{peer}, only unpacking: {theirs:,.0f} a second; the worker is {rate / theirs:.1f}× that"
                )
        return rate

    def latency(self, rate):
        """From handing the closing record to the producer until a read_committed consumer has the result."""
        values, sent, delays = list(self.values(self.records)), {}, []
        with Rig(self.broker, self.folder, JOB) as rig:
            job, stop = rig.job, threading.Event()
            rig.add_worker().wait_for_log("at work")

            def listen():
                for result in read_results(job, from_start=True, stop=stop):
                    delays.append(time.perf_counter() - sent[result.window.end])

            listener = threading.Thread(target=listen)
            listener.start()
            producer, topic = Producer(producer_config(job)), job.input.topics[0]
            producer.list_topics(topic)
            time.sleep(1)
            started = time.perf_counter()
            for first in range(0, len(values), 500):
                time.sleep(max(0, started + first / rate - time.perf_counter()))
                sent[first + 500] = time.perf_counter()
                for value in values[first : first + 500]:
                    producer.produce(topic, value)
                producer.poll(0)
            reached = len(values) / (time.perf_counter() - started)
            producer.flush()
            wait_for(lambda: len(delays) >= len(values) // SLIDE - 2, "the last result")
            stop.set()
            listener.join()
        median, high, most = np.percentile(delays, [50, 99, 100]) * 1000
        print(f"latency at {reached:,.0f}/s: median {median:.0f} ms, 99% {high:.0f} ms, most {most:.0f} ms")

    def restart(self):
        size, step = 1_000_000, 100_000
        with self.filled(2 * size, **{"window.size": size, "window.slide": step}) as rig:
            job = rig.job
            self.work_off(rig, size // step + 1)
            worker, producer = rig.workers[0], Producer(producer_config(job))
            print(f"a window of a million: {peak_memory(worker.pid):,.0f} MB at the most")
            worker.terminate()
            line = [sys.executable, "-m", "mhui_stream", "worker", *rig.options, "--http", "off"]
            results = read_results(job, from_start=True)
            for _ in islice(results, size // step + 1):
                pass
            for after in ("SIGTERM", "SIGKILL", "SIGKILL and a lost disk"):
                for value in self.values(step):  # their ids have long left the window
                    producer.produce(job.input.topics[0], value.replace(b"\xa2id", b"\xa2no", 1))
                    producer.poll(0)
                producer.flush()
                if "disk" in after:
                    shutil.rmtree(worker.data)
                started = time.perf_counter()
                with subprocess.Popen(
                    [*line, "--data-dir", worker.data], stderr=subprocess.DEVNULL
                ) as process:
                    try:
                        next(results)
                        seconds, memory = time.perf_counter() - started, peak_memory(process.pid)
                    finally:
                        process.kill()
                print(f"after {after}: the next result {seconds:.1f} s after the start, in {memory:,.0f} MB")

    def partitions(self):
        each, seconds = 50_000, {}
        for count in (4, 40):
            with self.filled(each * count, **{"topics.partitions": count}) as rig:
                seconds[count] = self.work_off(rig, (each // SLIDE - 2) * count)[0]
        print(f"40 partitions take {seconds[40]:.1f} s, {seconds[40] / seconds[4]:.1f}× the time of 4")

    def global_scope(self):
        with self.filled(self.records, **GLOBAL, **{"window.scope": "global", "topics.partitions": 6}) as rig:
            seconds, cpu = self.work_off(rig, self.records // SLIDE - 1)
        rate, cost = self.records / seconds, cpu / self.records * 1e6
        print(f"global over 6 partitions: {rate:,.0f} records a second, {cost:.2f} µs of CPU each")


def peak_memory(pid):
    """In MB; the present figure where the system keeps no peak."""
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return psutil.Process(pid).memory_info().rss / 1e6
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark_worker", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--records", type=int, default=2_000_000)
    parser.add_argument("--quix", metavar="PYTHON", help="an interpreter that has quixstreams and msgpack")
    parser.add_argument(
        "--rate", type=float, help="records a second for latency (default: half of full load)"
    )
    arguments = parser.parse_args()
    rows, rate = arguments.rows, arguments.rate
    with LocalBroker() as broker, tempfile.TemporaryDirectory() as folder:
        bench = Bench(broker, folder, arguments.records)
        if "throughput" in rows or ("latency" in rows and not rate):
            full_load = bench.throughput(arguments.quix)
            rate = rate or full_load / 2
        for row, measure in {
            "latency": lambda: bench.latency(rate),
            "restart": bench.restart,
            "partitions": bench.partitions,
            "global": bench.global_scope,
        }.items():
            if row in rows:
                measure()


if __name__ == "__main__":
    main()
