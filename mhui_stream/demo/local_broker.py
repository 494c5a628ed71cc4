"""Apache Kafka on loopback, for the demo, the tests and the benchmarks."""

import contextlib
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from mhui_stream.demo.jars import KAFKA_VERSION, java
from mhui_stream.demo.tether import Tethered
from mhui_stream.errors import ClusterError

HOST = "127.0.0.1"
CLUSTER_ID = "bWh1aS1zdHJlYW0tbG9jYQ"
START_TIMEOUT = 120

SINGLE_NODE = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
    "log.index.size.max.bytes": str(1 << 20),
    "num.network.threads": "2",
    "num.io.threads": "4",
}
"""The server properties of a small cluster of one, apart from its addresses and its folder."""


class LocalBroker:
    """A broker in a temporary folder. Both go when the `with` block or this process ends.

    `properties` are further server properties. `listeners` maps the names of further listeners to their
    security protocols; each one's address is in `addresses`.
    """

    def __init__(
        self,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        version: str = KAFKA_VERSION,
    ) -> None:
        self.properties = dict(properties or {})
        """A change takes effect at the next start."""
        self._version = version
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._ports = dict(zip(self._protocols, free_ports(len(self._protocols)), strict=True))
        self._folder: Path | None = None
        self._process: Tethered | None = None
        self.addresses = {name: f"{HOST}:{port}" for name, port in self._ports.items()}
        self.address = self.addresses["PLAINTEXT"]

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start, or start again with the same data and ports, and wait until clients are served."""
        command = java("kafka.Kafka", self._version)
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="mhui-kafka-"))
        settings, log = self._write_settings(self._folder), self._folder / "server.log"
        if not (self._folder / "data").exists():
            self._format(settings)
        self._process = Tethered([*command, settings], log, self._folder)
        deadline = time.monotonic() + START_TIMEOUT
        while not self._answers():
            if not self._process.running or time.monotonic() > deadline:
                raise ClusterError(f"the local Kafka did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Shut down, or with SIGKILL crash, and keep the data."""
        if self._process is not None:
            self._process.end(how)
            self._process = None

    def send(self, how: signal.Signals) -> None:
        """Signal the running broker: SIGSTOP makes it hang, and SIGCONT go on."""
        assert self._process is not None
        self._process.send(how)

    def close(self) -> None:
        """Stop at once and delete the data."""
        self.stop(signal.SIGKILL)
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    def _write_settings(self, folder: Path) -> Path:
        properties = {
            **SINGLE_NODE,
            "log.dirs": folder / "data",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **self.properties,
        }
        file = folder / "server.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        return file

    def _format(self, settings: Path) -> None:
        tool = java("kafka.tools.StorageTool", self._version)
        done = subprocess.run(
            [*tool, "format", "-t", CLUSTER_ID, "-c", settings], capture_output=True, text=True
        )
        if done.returncode:
            raise ClusterError(f"the local Kafka's storage could not be set up:\n{done.stdout}{done.stderr}")

    def _answers(self) -> bool:
        try:
            socket.create_connection((HOST, self._ports["PLAINTEXT"]), timeout=1).close()
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(admin.list_topics(timeout=1).brokers)
        except (OSError, KafkaException):
            return False


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing listens on."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]
