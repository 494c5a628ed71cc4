"""Checks that nothing grows that should not: `python -m scripts.faults.endurance`."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import mean
from types import SimpleNamespace

import psutil
from confluent_kafka import Producer
from msgspec.msgpack import encode

from mhui_stream.demo.local_broker import LocalBroker
from mhui_stream.job import load_job
from mhui_stream.kafka.connection import producer_config
from mhui_stream.kafka.topics import changelog_topic
from mhui_stream.kafka.worker.group.store import Store
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.messages import MessageDecoder
from mhui_stream.state import Journal
from mhui_stream.windows import Engine
from scripts.faults.audit import read_topic
from scripts.faults.feed import START
from scripts.faults.rig import BROKER_PROPERTIES, EAGER_COMPACTION, Rig

WINDOW = 20_000
"""Transactions, a millisecond apart."""


def sale(number):
    """No item name lasts for more than a tenth of a window."""
    lines = [
        {"item": f"item-{number // 2000}-{(number * step) % 997}", "utility": step} for step in range(1, 9)
    ]
    return encode({"id": number, "time": START + number, "items": lines})


def folder_size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.exists())


def check_level(folder, windows):
    settings = {"window.size": "20s", "window.slide": "5s", "mine.top_k": 20, "mine.max_length": 3}
    with LocalBroker(BROKER_PROPERTIES) as broker, Rig(broker, folder, settings) as rig:
        job, worker, samples = rig.job, rig.add_worker(), []
        changelog, producer = changelog_topic(job, job.input.topics[0]), Producer(producer_config(job))
        rig.configure(changelog, EAGER_COMPACTION)
        for window in range(windows):
            for number in range(window * WINDOW, (window + 1) * WINDOW):
                producer.produce(job.input.topics[0], sale(number))
            producer.flush()
            rig.wait_until_caught_up()
            live = {record.key(): record.value() is not None for record in read_topic(rig, changelog)}
            memory = psutil.Process(worker.pid).memory_info().rss
            samples.append((memory / 1e6, folder_size(worker.data) / 1e6, sum(live.values())))
    for name, values in zip(
        ("memory, MB", "directory, MB", "live keys"), zip(*samples, strict=True), strict=True
    ):
        quarters = [values[windows * n // 4 : windows * (n + 1) // 4] for n in range(4)]
        print(f"{name}: the largest in each quarter {[round(max(quarter)) for quarter in quarters]}")
        assert max(quarters[3]) <= 1.2 * max(*quarters[0], *quarters[1]), f"{name} grows"


def check_trickle(folder, batches):
    """A checkpoint for every record, through the journal and RocksDB but not through Kafka."""
    job = load_job(None, ["window.size=1d", "window.slide=1d"])
    decoder, engine = MessageDecoder(job, load_catalog(job)), Engine(job)
    journal, store = Journal(engine, {}), Store(SimpleNamespace(app=None, name="table"), folder, print)
    written, seconds = 0, []
    for number in range(batches):
        started = time.process_time()
        engine.feed(decoder.decode([sale(number)], None, [START]).batch)
        changes = journal.changes({"offset": number + 1})
        store.apply(0, changes, number)
        seconds.append(time.process_time() - started)
        written += sum(len(value or b"") for _, value in changes)
    records, restored = store.entries(0), Engine(job)
    Journal(restored, records)
    store.close()
    first, last = mean(seconds[100 : batches // 10]), mean(seconds[-batches // 10 :])
    print(
        f"{batches:,} checkpoints: {len(records)} records of {journal.size / 1e6:.0f} MB in all, a head of "
        f"{len(changes[-1][1])} bytes, {written / batches:.0f} bytes written for each, and "
        f"{first * 1e6:.0f} µs each in the first tenth against {last * 1e6:.0f} µs in the last"
    )
    assert restored.held == batches
    assert last < 2 * first


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=100, help="window lengths of ever-new item names")
    parser.add_argument("--batches", type=int, default=200_000, help="one-record batches into one window")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.batches:
            check_trickle(Path(folder) / "trickle", arguments.batches)
        if arguments.windows:
            check_level(folder, arguments.windows)


if __name__ == "__main__":
    main()
