"""What the Kafka groups share: a local broker, topics full of sales, and real worker processes."""

import atexit
import contextlib
import functools
import itertools
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import msgpack

from mhui_stream.demo.local_broker import LocalBroker
from mhui_stream.demo.quest import Quest
from mhui_stream.job import load_job
from mhui_stream.kafka.produce import produce
from mhui_stream.kafka.reader import read_results
from mhui_stream.kafka.topics import apply_topics
from scripts.benchmark.bench import as_options

SIZE, SLIDE = 30_000, 10_000
_numbers = itertools.count()


@functools.cache
def broker() -> LocalBroker:
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(LocalBroker())


def messages(count: int, first_id: int = 0) -> Iterator[list[bytes]]:
    """MessagePack transactions of ten lines on average, each with an id and a time."""
    quest = Quest.named(f"T10I4D{count}", seed=1 + first_id)
    lines = [
        msgpack.packb({"item": name, "quantity": quantity, "price": price - 0.01})
        for name, price in zip(quest.names, quest.prices.tolist(), strict=True)
        for quantity in range(6)
    ]
    header, ids = msgpack.Packer().pack_array_header, itertools.count(first_id)
    for sales in quest.sales(50_000):
        packed = list(map(lines.__getitem__, (sales.items * 6 + sales.quantities).tolist()))
        yield [
            msgpack.packb({"id": str(next(ids)), "time": 1_700_000_000_000, "items": []})[:-1]
            + header(stop - start)
            + b"".join(packed[start:stop])
            for start, stop in itertools.pairwise(sales.starts.tolist())
        ]


class Run:
    """A job with topics of its own; by default the one that the targets are set for."""

    def __init__(self, folder: Path, settings: dict[str, object] | None = None) -> None:
        name = f"benchmark-{next(_numbers)}"
        self.data_dir = folder / name
        self.options = as_options(
            {
                "name": name,
                "kafka.bootstrap.servers": broker().address,
                "input.topics": [f"{name}-sales"],
                "output.topic": f"{name}-itemsets",
                "window.kind": "count",
                "window.size": SIZE,
                "window.slide": SLIDE,
                "window.scope": "partition",
                "mine.min_share": 0.005,
                **(settings or {}),
            }
        )
        self.job = load_job(None, self.options[1::2])
        self.topic, self.sent = self.job.input.topics[0], 0
        apply_topics(self.job)

    def send(self, count: int, keys: int = 0) -> "Run":
        names = itertools.cycle([b"store %d" % number for number in range(keys)] or [None])
        produce(self.job, (list(zip(names, each, strict=False)) for each in messages(count, self.sent)))
        self.sent += count
        return self

    @contextlib.contextmanager
    def worker(self) -> Iterator[subprocess.Popen]:
        command = [sys.executable, "-m", "mhui_stream", "worker", *self.options, "--log-level", "warning"]
        with subprocess.Popen([*command, "--data-dir", self.data_dir, "--http", "127.0.0.1:0"]) as process:
            try:
                yield process
            finally:
                process.kill()

    def arrivals(self, count: int) -> list[float]:
        """When each of the first `count` results could be read from the output topic."""
        with contextlib.closing(read_results(self.job, from_start=True)) as results:
            return [time.perf_counter() for _ in itertools.islice(results, count)]


def windows_in(count: int, size: int = SIZE, slide: int = SLIDE) -> int:
    return (count - size) // slide + 1


def outcome(target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'missed'}"
