"""The Kafka that tests share. Tests never clean up after themselves, so each takes names of its own.

MHUI_TEST_KAFKA chooses it: unset for Apache Kafka's jars in a local JVM, `docker` for the apache/kafka
image, or the `host:port` of a plaintext cluster.
"""

import json
import os
import shutil
import sysconfig
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from mhui_stream.cli.main import main
from mhui_stream.job import build_job
from mhui_stream.kafka.topics import apply_topics
from mhui_stream.state import journal, relayed
from mhui_stream.windows import ledger, series
from tests.kafka.support import DAILY, TOP, Outcome, write_job


def pytest_collection_modifyitems(items):
    """Mark what the quick tier leaves out: `-m "not slow"` needs neither Kafka nor a browser."""
    for item in items:
        if {"broker", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def broker():
    """A running Kafka at `broker.address`. A test that must stop one starts its own `LocalBroker`."""
    from mhui_stream.demo.local_broker import LocalBroker

    choice = os.environ.get("MHUI_TEST_KAFKA")
    if choice and choice != "docker":
        yield SimpleNamespace(address=choice)
    else:
        with _container() if choice else LocalBroker() as running:
            yield running


@pytest.fixture
def new_job(broker):
    """Builds a job on the shared Kafka from sections given as dicts, with a name and topics of its own."""

    def build(**sections):
        name = f"test-{uuid.uuid4().hex[:12]}"
        own = {
            "kafka": {"bootstrap.servers": broker.address},
            "input": {"topics": [f"{name}-in"]},
            "output": {"topic": f"{name}-out"},
        }
        merged = {key: value | sections.get(key, {}) for key, value in own.items()}
        return build_job({"name": name, **sections, **merged})

    return build


@pytest.fixture(scope="session")
def program():
    """Finds a program that pip does not install. Without it a test is skipped, or in CI fails."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path=sysconfig.get_path("scripts"))
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def mine(capsys):
    """Run `mine` as in a pipe."""

    def run(*words):
        code = main(["mine", *map(str, words)])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, results=[json.loads(line) for line in out.splitlines()], err=err)

    return run


@pytest.fixture
def cli(capfd, tmp_path):
    """Runs a command on a job. It captures what librdkafka writes, too."""

    def run(job, command, *words):
        capfd.readouterr()
        code = main([command, f"--job={write_job(job, tmp_path)}", *map(str, words)])
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def ready_job(new_job):
    """Builds a job whose topics exist."""

    def build(**sections):
        job = new_job(**{"window": DAILY, "mine": TOP, **sections})
        apply_topics(job)
        return job

    return build


@pytest.fixture
def tight_memory(monkeypatch):
    """Make tidying, chunking and splitting happen within a few records."""
    monkeypatch.setattr(ledger, "SPARE_CELLS", 20)
    monkeypatch.setattr(ledger, "SPARE_NAMES", 2)
    monkeypatch.setattr(ledger, "SPARE_SOURCES", 1)
    monkeypatch.setattr(series, "LONGEST_PASSAGE", 40)
    monkeypatch.setattr(journal, "CHUNK_CELLS", 40)
    monkeypatch.setattr(journal, "SMALL_CHUNK_CELLS", 15)
    monkeypatch.setattr(journal, "SPARE_ROWS", 3)
    monkeypatch.setattr(journal, "LARGEST_VALUE", 200)
    monkeypatch.setattr(relayed, "LARGEST_VALUE", 500)


@contextmanager
def _container():
    # testcontainers' own KafkaContainer expects the layout of Confluent's image.
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    from mhui_stream.demo.jars import KAFKA_VERSION
    from mhui_stream.demo.local_broker import HOST, SINGLE_NODE, free_ports

    [port] = free_ports(1)
    properties = SINGLE_NODE | {
        "listeners": "HOST://:9092,CONTROLLER://:9093,PLAINTEXT://:9094",
        "advertised.listeners": f"HOST://{HOST}:{port},PLAINTEXT://localhost:9094",
        "listener.security.protocol.map": "HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
        "controller.quorum.voters": "1@localhost:9093",
    }
    container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}")
    container.ports["9092/tcp"] = (HOST, port)
    for name, value in properties.items():
        container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", value)
    with container.waiting_for(LogMessageWaitStrategy("Kafka Server started")):
        yield SimpleNamespace(address=f"{HOST}:{port}")
