"""What the tests of the commands share."""

import json
import random
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from confluent_kafka import Producer, TopicPartition

from mhui_stream.demo.tether import Tethered
from mhui_stream.job.values import DAY
from mhui_stream.kafka.connection import connect, producer_config
from mhui_stream.kafka.reader import find_spans, read_results, read_spans

DEPLOY = Path(__file__).parents[2] / "deploy"
MONDAY = 1_704_067_200_000  # 2024-01-01
DAILY = {"size": "2d", "slide": "1d"}
TOP = {"top_k": 5, "min_length": 2}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def finals(self):
        return [line for line in self.lines if line["final"]]


def write_job(job, folder):
    """Save a job as a job file, and return its path."""

    def pairs(table, prefix=""):
        for key, value in table.items():
            if isinstance(value, dict):
                yield from pairs(value, f'{prefix}"{key}".')
            elif value is not None:
                yield f'{prefix}"{key}" = {json.dumps(value)}\n'

    path = folder / f"{job.name}.toml"
    path.write_text("".join(pairs(msgspec.to_builtins(job))))
    return path


def sales(days, seed=0, a_day=24):
    """Transactions in time order, from MONDAY on."""
    chance = random.Random(seed)
    return [
        {
            "id": f"{seed}-{number}",
            "time": MONDAY + (2 * number + 1) * DAY // (2 * a_day),
            "items": [
                {"item": item, "utility": chance.randint(1, 50)} for item in chance.sample("abcdef", 3)
            ],
        }
        for number in range(days * a_day)
    ]


def send(job, values, partition=0, key=None, topic=None, **options):
    """Write transactions, or raw values, to one partition."""
    encode = msgspec.json.encode if job.input.format == "json" else msgspec.msgpack.encode
    producer = Producer(producer_config(job))
    for value in values:
        value = encode(value) if isinstance(value, dict) else value
        producer.produce(topic or job.input.topics[0], value, key, partition, **options)
    assert producer.flush(30) == 0


def records(job, topic):
    return [record for some in read_spans(job, find_spans(connect(job), topic)) for record in some]


def delete_before(job, topic, offset):
    admin = connect(job)  # it must outlive the request
    [done] = admin.delete_records([TopicPartition(topic, 0, offset)]).values()
    done.result(30)


def get(url):
    """None while nothing listens, or the answer is an error."""
    try:
        return (
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).read().decode()
        )
    except OSError:
        return None


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return outcome


class Running(Tethered):
    def __init__(self, command, log):
        super().__init__(command, log, log.parent / "nothing")
        self.log = log

    def wait_for(self, condition):
        def met():
            assert self.running, self.log.read_text()
            return condition()

        return eventually(met)

    def wait_for_finals(self, job, count):
        self.wait_for(lambda: sum(each.final for each in read_results(job, True, True)) >= count)


@contextmanager
def running(command, log):
    process = Running(command, log)
    try:
        yield process
    finally:
        process.end()


def worker(job, folder, *options):
    words = [
        f"--job={write_job(job, folder)}",
        f"--data-dir={folder / 'state'}",
        *(options or ["--http=off"]),
    ]
    return running([sys.executable, "-m", "mhui_stream", "worker", *words], folder / "worker.log")


def deployed(arguments, job_file, port=None):
    """A container's arguments as a command here: its folders beside `job_file`, and its port on loopback."""
    places = {
        "/etc/mhui-stream/job.toml": job_file,
        "/var/lib/mhui-stream": job_file.parent / f"volume-{port}",
        "0.0.0.0:8480": f"127.0.0.1:{port}",
    }
    for there, here in places.items():
        arguments = [argument.replace(there, str(here)) for argument in arguments]
    return [sys.executable, "-m", "mhui_stream", *arguments]
