"""The job that people run: JSON orders on many partitions, one global window, and the default question."""

import contextlib
import itertools
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from mhui_stream.demo.jars import KAFKA_VERSION
from mhui_stream.demo.local_broker import HOST, free_ports
from mhui_stream.job import load_job
from mhui_stream.kafka.produce import produce
from mhui_stream.kafka.reader import read_results
from mhui_stream.kafka.topics import apply_topics
from scripts.benchmark.bench import Bench, Table, as_options
from scripts.benchmark.cluster import broker, outcome
from scripts.benchmark.orders import SCHEMAS, orders
from scripts.jars import class_path
from tests.reading.registry import CREDENTIALS, serving

HOURS = 200
SETTLING_SECONDS, IDLE_SECONDS = 65, 30
# By row: the records' shape, the partitions, and the target as a share of the JSON row's rate.
_BESIDE_JSON = {
    "60 partitions": ("json", 60, 0.9),
    "70,000 products": ("catalog", 12, None),
    "avro": ("avro", 12, 0.75),
    "protobuf": ("protobuf", 12, 0.5),
    "a record a line": ("lines", 12, 0.5),
}


class Timed(NamedTuple):
    rate: float
    """Records a second."""
    cpu: float
    """The worker's microseconds for each record."""
    answers: list[object]


class Shop:
    """A job with topics of its own, and `hours` of orders in them."""

    def __init__(self, folder: Path, shape: str, partitions: int, hours: int, registry: str = "") -> None:
        name = f"{shape}-{partitions}-{hours}"
        settings: dict[str, object] = {
            "name": name,
            "kafka.bootstrap.servers": broker().address,
            "topics.partitions": partitions,
            "input.topics": [f"{name}-orders"],
            "input.format": shape if shape in ("avro", "protobuf") else "json",
            "input.records": "lines" if shape == "lines" else "orders",
            "window.size": "3h",
            "window.slide": "1h",
            "window.scope": "global",
            "output.topic": f"{name}-itemsets",
        }
        if shape in ("avro", "protobuf"):
            settings |= {
                f"input.registry.{key}": value for key, value in {"url": registry, **CREDENTIALS}.items()
            }
        self._address = f"{HOST}:{free_ports(1)[0]}"
        self._options = as_options(settings)
        self.job, self.hours, self.folder = load_job(None, self._options[1::2]), hours, folder / name
        apply_topics(self.job)
        hourly = orders(shape, hours + 1)
        self.records = produce(self.job, itertools.islice(hourly, hours))
        produce(self.job, hourly)  # one more hour closes the last window, and is not counted

    @property
    def command(self) -> list[str]:
        places = ["--data-dir", str(self.folder), "--http", self._address, "--log-level", "warning"]
        return [sys.executable, "-m", "mhui_stream", "worker", *self._options, *places]

    @contextlib.contextmanager
    def ready_worker(self) -> Iterator[psutil.Process]:
        with psutil.Popen(self.command) as process:
            try:
                while self._get("readyz") is None:
                    if process.poll() is not None:
                        raise SystemExit("the worker stopped")
                    time.sleep(0.02)
                yield process
            finally:
                process.kill()

    def time_worker(self) -> Timed:
        """From readiness to the last window. What it had committed before it was ready does not count."""
        with (
            contextlib.closing(read_results(self.job, from_start=True)) as results,
            self.ready_worker() as process,
        ):
            began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
            count = self.records - self.metric("mhui_records_total")
            finals = list(itertools.islice((each for each in results if each.final), self.hours))
            seconds, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
        answers = [[(each.items, each.utility) for each in final.itemsets] for final in finals]
        return Timed(count / seconds, 1e6 * cpu / count, answers)

    def metric(self, name: str) -> float:
        """The sum over its labels."""
        values = re.findall(rf"^{name}(?:{{.*}})? (.*)", self._get("metrics") or "", re.MULTILINE)
        if not values:
            raise SystemExit(f"the worker has no metric {name}")
        return sum(map(float, values))

    def _get(self, path: str) -> str | None:
        with contextlib.suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://{self._address}/{path}", timeout=30).read().decode()
        return None


def run(bench: Bench) -> None:
    rows = list(filter(bench.wants, _BESIDE_JSON))
    if rows or bench.wants("json"):
        with serving(SCHEMAS) as registry:
            _rates(bench, rows, registry.url)
    if bench.wants("idle"):
        _idle(bench)


def _rates(bench: Bench, rows: list[str], registry: str) -> None:
    table = Table("row", "records a second", "CPU for each", "against", "its rate", "ratio", "target")

    def show(row: str, ours: Timed, peer: str, theirs: float | None, target: float | None) -> None:
        compared = [""] * 4
        if theirs:
            met = outcome(f"{target}×", ours.rate >= target * theirs) if target else ""
            compared = [peer, f"{theirs:,.0f}", f"{ours.rate / theirs:.2f}×", met]
        table.print(row, f"{ours.rate:,.0f}", f"{ours.cpu:.1f} µs", *compared)

    shop = Shop(bench.folder, "json", 12, HOURS)
    json = shop.time_worker()
    show("json, 12 partitions", json, "Streams", _streams_rate(shop) if bench.wants("json") else None, 2)
    for row in rows:
        shape, partitions, target = _BESIDE_JSON[row]
        hours = max(HOURS // 5, 1) if shape == "lines" else HOURS
        timed = Shop(bench.folder, shape, partitions, hours, registry).time_worker()
        show(row, timed, "json", json.rate, target)
        if (shape != "catalog" and timed.answers != json.answers[:hours]) or not all(timed.answers):
            bench.differences.append(f"{row}, against JSON on 12 partitions")


def _streams_rate(shop: Shop) -> float | None:
    """None without a JDK."""
    if not shutil.which("javac"):
        return None
    command = [
        *("java", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"),
        *("-cp", class_path(f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}")),
        str(Path(__file__).with_name("ParseOrders.java")),
        *(broker().address, shop.job.input.topics[0], str(shop.records), f"{shop.folder}-streams"),
    ]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=600).stdout)


def _idle(bench: Bench) -> None:
    """What a worker costs once its partitions have been quiet for longer than `window.idle`."""
    shop = Shop(bench.folder, "json", 60, 1)
    with shop.ready_worker() as process:
        time.sleep(SETTLING_SECONDS)
        commits, cpu = shop.metric("mhui_commit_duration_seconds_count"), sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        commits, cpu = (
            shop.metric("mhui_commit_duration_seconds_count") - commits,
            sum(process.cpu_times()[:2]) - cpu,
        )
        print()
        Table("row", "transactions a second", "threads", "open files", "of a core").print(
            "60 idle partitions",
            f"{commits / IDLE_SECONDS:.1f}",
            process.num_threads(),
            process.num_fds(),
            f"{cpu / IDLE_SECONDS:.1%}",
        )
