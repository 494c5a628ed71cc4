"""Starts the demo's Kafka, worker and tills, and leaves nothing of them behind."""

import http.client
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from mhui_stream.demo import shop
from mhui_stream.demo.jars import KAFKA_VERSION, jar_folder
from mhui_stream.demo.local_broker import HOST, LocalBroker, free_ports
from mhui_stream.demo.tether import Tethered
from mhui_stream.errors import JobError, MhuiError
from mhui_stream.job import Job, load_job
from mhui_stream.job.values import DAY, HOUR
from mhui_stream.kafka.produce import Record, produce
from mhui_stream.kafka.reader import read_results
from mhui_stream.kafka.topics import apply_topics
from mhui_stream.model import Result

HISTORY = 7 * DAY + 2 * HOUR
"""The sales that are there from the start, so that the first window shown is a full one."""

JOB = """\
name = "demo"

[kafka]
"bootstrap.servers" = "{address}"

[topics]
partitions = 3

[input]
topics = ["sales"]
catalog = "products.csv"
max_future = "36500d"  # the shop's clock soon overtakes ours

[window]
size = "7d"
slide = "1d"
scope = "global"

[output]
topic = "bundles"
preview = "1s"

[mine]
{conditions}
"""

Step = Callable[[str], AbstractContextManager[object]]


class Demo(NamedTuple):
    job: Job
    job_file: Path
    page: str
    results: Iterator[Result]


@contextmanager
def running_demo(
    conditions: dict[str, object], settings: Sequence[str], day_seconds: float, port: int | None, step: Step
) -> Iterator[Demo]:
    """Start everything. `step` is told of each wait."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mhui-demo-")))
        broker, job_file = LocalBroker(), folder / "job.toml"
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in conditions.items())
        job_file.write_text(JOB.format(address=broker.address, conditions="\n".join(lines)), encoding="utf-8")
        shop.write_catalog(folder / "products.csv")
        job = load_job(job_file, settings)
        if job.kafka != {"bootstrap.servers": broker.address}:
            raise JobError("the demo runs on a Kafka of its own, so --set cannot change [kafka]")

        def start(command: str, *options: str) -> _Command:
            of_job = [f"--job={job_file}", *(f"--set={setting}" for setting in settings)]
            return stack.enter_context(closing(_Command(command, [*of_job, *options], folder)))

        compiler = start("compile")
        fetch = "" if jar_folder().exists() else " (first, a download of 45 MB)"
        with step(f"Starting Apache Kafka {KAFKA_VERSION}{fetch}"):
            stack.enter_context(broker)
            apply_topics(job)
        with step("Compiling the miner (only the first run waits)"):
            while compiler.running:
                time.sleep(0.05)
        with step("Starting a worker"):
            port = port or free_ports(1)[0]
            worker = start("worker", f"--data-dir={folder / 'state'}", f"--http={HOST}:{port}")
            while not _is_ready(port):
                worker.check()
                time.sleep(0.1)
        tills = stack.enter_context(closing(_Tills(job, day_seconds, worker)))
        yield Demo(job, job_file, f"http://{HOST}:{port}/", stack.enter_context(closing(tills.results())))


class _Command(Tethered):
    """One of our own commands, with its output in a log."""

    def __init__(self, name: str, options: Sequence[str], folder: Path) -> None:
        self._name, self._log = name, folder / f"{name}.log"
        super().__init__([sys.executable, "-m", "mhui_stream", name, *options], self._log, folder)

    def check(self) -> None:
        if not self.running:
            raise MhuiError(f"the demo's {self._name} stopped:\n{self._log.read_text()[-3000:].strip()}")

    def close(self) -> None:
        self.end()


class _Tills:
    """Sends the shop's sales, an hour of them at a time, and keeps an eye on the worker."""

    def __init__(self, job: Job, day_seconds: float, worker: _Command) -> None:
        self._job, self._day_seconds, self._worker = job, day_seconds, worker
        self._stop = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def results(self) -> Generator[Result, None, None]:
        yield from read_results(self._job, from_start=True, stop=self._stop)
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._stop.set()
        self._thread.join(5)

    def _run(self) -> None:
        try:
            produce(self._job, self._hours())
        except Exception as failure:
            self._failure = failure
        self._stop.set()

    def _hours(self) -> Iterator[list[Record]]:
        from mhui_stream.reading.messages import pack_message

        for hour, sales in groupby(shop.sales(), lambda sale: (sale[1]["time"] - shop.OPENING_DAY) // HOUR):
            if self._stop.wait(0 if hour * HOUR < HISTORY else self._day_seconds / 24):
                return
            self._worker.check()
            yield [(store.encode(), pack_message(sale, self._job)) for store, sale in sales]


def _is_ready(port: int) -> bool:
    # Not urllib, which would send even this through a proxy that the environment names.
    with closing(http.client.HTTPConnection(HOST, port, timeout=2)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
