"""`replay` beside a bare consumer loop that only unpacks: `python -m scripts.benchmark_replay`."""

import argparse
import contextlib
import os
import tempfile
import time

import msgpack
from confluent_kafka import Consumer, TopicPartition

from mhui_stream.cli.main import main as command
from mhui_stream.kafka.local_broker import LocalBroker
from mhui_stream.warmup import warm_up
from scripts.benchmark_worker.__main__ import GLOBAL, Bench

SHAPES = {
    "one partition": {},
    "6 partitions": {"topics.partitions": 6},
    "global over 6 partitions": {**GLOBAL, "window.scope": "global", "topics.partitions": 6},
    "global over 60 partitions": {**GLOBAL, "window.scope": "global", "topics.partitions": 60},
}


def bare_loop(rig, records):
    """It reads in batches and never lets a full queue pause its fetching, which is as fast as it gets."""
    job = rig.job
    tuning = {"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 100}
    consumer = Consumer({**tuning, "bootstrap.servers": job.kafka["bootstrap.servers"], "group.id": "bare"})
    consumer.assign([TopicPartition(job.input.topics[0], each, 0) for each in range(job.topics.partitions)])
    while records:
        messages = consumer.consume(min(records, 1000), 1)
        records -= len(messages)
        for message in messages:
            msgpack.unpackb(message.value())
    consumer.close()


def replay(rig, _):
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
        assert command(["replay", *rig.options]) == 0


def best(run, rig, records, repeats):
    """The least wall and CPU seconds."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        run(rig, records)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return map(min, zip(*times, strict=True))


def main():
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark_replay", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    records = arguments.records
    with LocalBroker() as broker, tempfile.TemporaryDirectory() as folder:
        bench = Bench(broker, folder, records)
        for name, settings in SHAPES.items():
            with bench.filled(records, **settings) as rig:
                warm_up(rig.job)
                ours, our_cpu = best(replay, rig, records, arguments.repeats)
                bare, bare_cpu = best(bare_loop, rig, records, arguments.repeats)
            print(
                f"{name}: replay {records / ours:,.0f} a second, the bare loop {records / bare:,.0f}; "
                f"{bare / ours:.2f}× its speed with {our_cpu / bare_cpu:.2f}× its CPU time",
                flush=True,
            )


if __name__ == "__main__":
    main()
