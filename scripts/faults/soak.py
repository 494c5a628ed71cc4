"""Two workers with default settings on three brokers, at a shop's pace: `python -m scripts.faults.soak`.

It fails at the first false alarm, and if memory does not stay level.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import psutil
import yaml
from confluent_kafka import Producer
from msgspec.msgpack import encode

from mhui_stream.kafka.connection import producer_config
from scripts.faults.audit import audit
from scripts.faults.cluster import LocalCluster
from scripts.faults.onlooker import Onlooker
from scripts.faults.rig import Rig, wait_for

MANIFEST = Path(__file__).parents[2] / "deploy/kubernetes/workers.yaml"
PARTITIONS = 6
"""The last of them gets no sales."""
JOB = {"window.size": "5m", "window.slide": "30s", "window.scope": "global", "topics.partitions": PARTITIONS}


def deployed_probes():
    """The path and the timeout of the liveness and the readiness probe."""
    [workers] = [each for each in yaml.safe_load_all(MANIFEST.read_text()) if each["kind"] == "StatefulSet"]
    [container] = workers["spec"]["template"]["spec"]["containers"]
    probes = container["livenessProbe"], container["readinessProbe"]
    return [(probe["httpGet"]["path"], probe["timeoutSeconds"]) for probe in probes]


def sell(producer, topic, chance, count):
    for _ in range(count):
        first = chance.randrange(300)
        items = {first, first + 1, *chance.sample(range(3000), 6)}
        lines = [{"item": f"item-{item}", "quantity": 1, "price": 1 + item % 9} for item in items]
        sale = {"id": chance.getrandbits(60), "time": int(time.time() * 1000), "items": lines}
        producer.produce(topic, encode(sale), partition=chance.randrange(PARTITIONS - 1))
    producer.flush()


def check_quiet(worker, probes):
    """Stricter than Kubernetes, which acts only after several failures in a row."""
    for path, timeout in probes:
        assert (answer := worker.get(path, timeout)) == (200, "ok\n"), f"{worker.name}, {path}: {answer}"
    assert not worker.metric("mhui_waiting"), f"{worker.name} waits"
    assert worker.metric("mhui_overdue_seconds") < 60, f"{worker.name} calls a window overdue"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=31)
    parser.add_argument("--rate", type=int, default=50, help="sales a second")
    arguments = parser.parse_args()
    probes, chance, memory = deployed_probes(), random.Random(1), []
    with (
        LocalCluster(3) as cluster,
        tempfile.TemporaryDirectory() as folder,
        Rig(cluster, folder, JOB, default_timers=True) as rig,
    ):
        workers, producer = [rig.add_worker(), rig.add_worker()], Producer(producer_config(rig.job))
        wait_for(
            lambda: all(
                each.get("/readyz")[0] == 200 and each.metric("mhui_partition_recovered") for each in workers
            ),
            "readiness",
        )
        began = time.monotonic()
        with Onlooker(rig) as onlooker:
            for second in range(int(arguments.minutes * 60)):
                sell(producer, rig.job.input.topics[0], chance, arguments.rate)
                if second % 10 == 9:
                    for worker in workers:
                        check_quiet(worker, probes)
                    memory.append([psutil.Process(each.pid).memory_info().rss / 1e6 for each in workers])
                time.sleep(max(0, began + second + 1 - time.monotonic()))
            gap = onlooker.longest_gap(onlooker.finals_at[0])
        for worker in workers:
            complaints = [line for line in worker.log.splitlines() if " INFO " not in line]
            print(f"{worker.name} logged {len(complaints)} warnings or errors.", *complaints, sep="\n")
        found = audit(rig)
    print(f"{len(memory) * len(workers) * len(probes):,} probes passed. {found}; longest gap {gap:.0f} s.")
    for samples in zip(*memory, strict=True):
        fifths = [max(samples[len(samples) * n // 5 : len(samples) * (n + 1) // 5]) for n in range(5)]
        print(f"A worker's memory in MB, the largest in each fifth: {[round(each) for each in fifths]}")
        assert fifths[4] <= 1.1 * fifths[2], "memory grows"


if __name__ == "__main__":
    main()
