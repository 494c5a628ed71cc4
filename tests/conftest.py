"""The Kafka that tests share. Tests never clean up after themselves, so each takes names of its own.

MHUI_TEST_KAFKA chooses it: unset for Apache Kafka's jars in a local JVM, `docker` for the apache/kafka
image, or the `host:port` of a plaintext cluster.
"""

import os
import shutil
import sysconfig
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from mhui_stream.job import build_job


@pytest.fixture(scope="session")
def broker():
    """A running Kafka at `broker.address`. A test that must stop one starts its own `LocalBroker`."""
    from mhui_stream.kafka.local_broker import LocalBroker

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


@contextmanager
def _container():
    # testcontainers' own KafkaContainer expects the layout of Confluent's image.
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    from mhui_stream.kafka.jars import KAFKA_VERSION
    from mhui_stream.kafka.local_broker import HOST, SINGLE_NODE, free_ports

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
