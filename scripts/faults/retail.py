"""The Online Retail checks: real sales through `produce`, `worker` and `tail`, with workers killed midway.

    python -m scripts.faults.retail DATA_FOLDER JOB.toml EXPECTED.jsonl

EXPECTED has the weekly windows of all the data; the last of them is still open on a topic.
"""

import argparse
import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from itertools import groupby
from pathlib import Path

from confluent_kafka import Producer

from mhui_stream.demo.local_broker import LocalBroker
from mhui_stream.kafka.connection import producer_config
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import Sales
from scripts.faults.audit import audit, dead_letters
from scripts.faults.rig import Rig, wait_for

BY_COUNTRY = {"input.fields.key": "Country", "topics.partitions": 6}


def command(rig, *words):
    """The JSON Lines that a command prints."""
    line = [sys.executable, "-m", "mhui_stream", *map(str, words), *rig.options]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(text) for text in done.stdout.splitlines()]


def published(rig):
    return command(rig, "tail", "--from-start", "--until-end", "--final")


def agrees(found, expected):
    """On every field that `expected` has."""
    if isinstance(expected, dict):
        return all(agrees(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(agrees, found, expected))
    return math.isclose(found, expected) if isinstance(expected, float) else found == expected


def run_with_a_kill(rig, files, workers, lose_disk=False):
    """The kill comes inside a commit, when half of the files have been worked off and the rest have come."""
    command(rig, "produce", *files[: len(files) // 2])
    victim, *_ = [rig.add_worker() for _ in range(workers)]
    rig.wait_until_caught_up()
    victim.arm("all written")
    command(rig, "produce", *files[len(files) // 2 :])
    victim.wait()
    if lose_disk:
        shutil.rmtree(victim.data)
    if workers == 1:
        victim.start()


def check_one_partition(new_rig, files, expected):
    for lose_disk in (False, True):
        with new_rig({}) as rig:
            run_with_a_kill(rig, files, 1, lose_disk)
            found = audit(rig)
            assert agrees(published(rig), expected[:-1])
            assert agrees(command(rig, "replay"), expected)
            print(f"one partition, SIGKILL{', disk deleted' * lose_disk}: {found}")


def check_global(new_rig, files, expected):
    with new_rig({**BY_COUNTRY, "window.scope": "global", "window.idle": "20s"}) as rig:
        run_with_a_kill(rig, files, 2)
        wait_for(
            lambda: len(published(rig)) >= len(expected) - 1, "idle partitions to be left out", interval=5
        )
        found = audit(rig)
        assert agrees(published(rig), expected[:-1])
        print(f"global over 6 partitions, one of two workers killed: {found}")


def check_keys(new_rig, files, folder):
    import polars

    with new_rig({**BY_COUNTRY, "window.scope": "key"}) as rig:
        run_with_a_kill(rig, files, 2)
        found = audit(rig)
        live = sorted(published(rig), key=lambda result: result["source"]["key"])
        rows = polars.concat(polars.read_csv(file, infer_schema=False) for file in files)
        rig.settings["window.scope"] = "partition"
        compared = 0
        for country, results in groupby(live, key=lambda result: result["source"]["key"]):
            rows.filter(polars.col("Country") == country).write_csv(folder / "country.csv")
            alone = {each["window"]["end"]: each for each in command(rig, "mine", folder / "country.csv")}
            results = list(results)
            # A file ends with its last sale, whereas a quiet key's windows go on closing on a topic.
            shared = [each for each in results if each["window"]["end"] <= max(alone)]
            assert [each["window"]["end"] for each in shared] == list(alone)[: len(shared)], country
            for each in shared:
                twin = alone[each["window"]["end"]]
                assert (each["window"], each["itemsets"]) == (twin["window"], twin["itemsets"]), each["id"]
            compared += len(shared)
        print(
            f"key over 6 partitions, one of two workers killed: {found}; {compared} equal each country's own"
        )


def check_silence(new_rig, files):
    """A paced feed, in which one partition sends its last sales and falls silent."""
    settings = {"window.scope": "global", "window.idle": "1s", "topics.partitions": 3}
    with new_rig(settings) as rig:
        job = rig.job
        producer = Producer(producer_config(job))
        rig.add_worker(), rig.add_worker()
        for day, file in enumerate(files[:40]):
            messages = [
                value for chunk in Sales(job, load_catalog(job)).as_records([file]) for _, value in chunk
            ]
            for number, value in enumerate(messages):
                producer.produce(job.input.topics[0], value, partition=number % (3 if day < 10 else 2))
            producer.flush()
            rig.wait_until_caught_up() if day == 0 else time.sleep(0.3)
        during = len(published(rig))
        time.sleep(3)
        assert during > 20, "the silent partition held the windows back"
        found = audit(rig)
        assert not dead_letters(rig)
        print(f"paced feed with a silent partition: {found}")


def flatten(table, prefix=""):
    for key, value in table.items():
        yield from flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "job", "expected"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.csv"))
    expected = [json.loads(line) for line in arguments.expected.read_text().splitlines()]
    settings = dict(flatten(tomllib.loads(arguments.job.read_text())))
    del settings["name"]
    with LocalBroker() as broker, tempfile.TemporaryDirectory() as folder:

        def new_rig(more):
            return Rig(broker, folder, settings | more)

        check_one_partition(new_rig, files, expected)
        check_global(new_rig, files, expected)
        check_keys(new_rig, files, Path(folder))
        check_silence(new_rig, files)


if __name__ == "__main__":
    main()
