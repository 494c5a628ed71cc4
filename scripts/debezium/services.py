"""PostgreSQL and Kafka Connect on loopback, each for the length of a `with` block."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from mhui_stream.demo.jars import KAFKA_VERSION
from mhui_stream.demo.local_broker import HOST, free_ports
from mhui_stream.demo.tether import Tethered
from scripts.jars import class_path

DEBEZIUM_VERSION = "3.3.1.Final"
_ARTIFACTS = (
    f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}",
    f"io.debezium:debezium-connector-postgres:{DEBEZIUM_VERSION}",
)


class Database:
    def __init__(self, programs, port):
        self._programs, self.port = programs, port

    def run(self, sql):
        """The rows of a statement, as lists of text."""
        options = ["-XqAt", "-v", "ON_ERROR_STOP=1", "-h", HOST, "-p", str(self.port), "-U", "postgres"]
        command = [self._programs / "psql", *options]
        done = subprocess.run(command, input=sql, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return [line.split("|") for line in done.stdout.splitlines()]


@contextmanager
def postgresql():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        raise SystemExit("PostgreSQL's server is not installed; on Debian, apt-get install postgresql")
    programs, [port] = Path(found).resolve().parent, free_ports(1)
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="mhui-postgresql-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [programs / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        settings = f"-h {HOST} -p {port} -k {folder} -c wal_level=logical -c fsync=off"
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", settings)
        try:
            yield Database(programs, port)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@contextmanager
def kafka_connect(kafka, database, connectors, folder):
    """Run a Debezium connector for each name in `connectors`, with its further properties."""
    json_converter = "org.apache.kafka.connect.json.JsonConverter"
    files = {
        "connect": {
            "bootstrap.servers": kafka,
            "listeners": f"http://{HOST}:{free_ports(1)[0]}",
            "key.converter": json_converter,
            "value.converter": json_converter,
            "offset.storage.file.filename": folder / "offsets",
            "plugin.discovery": "service_load",
        }
    }
    for name, properties in connectors.items():
        files[name] = {
            "name": name,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": HOST,
            "database.port": database.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "topic.prefix": name,
            "slot.name": name,
            "publication.name": name,
            **properties,
        }
    for name, properties in files.items():
        (folder / f"{name}.properties").write_text(
            "".join(f"{key}={value}\n" for key, value in properties.items())
        )
    # Connect needs more of Java than the broker's small runtime has.
    command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", class_path(*_ARTIFACTS)]
    command += [
        "org.apache.kafka.connect.cli.ConnectStandalone",
        *(folder / f"{name}.properties" for name in files),
    ]
    log = folder / "connect.log"
    process = Tethered(command, log, folder)
    try:
        deadline = time.monotonic() + 180
        while database.run("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") != [
            [str(len(connectors))]
        ]:
            if not process.running or time.monotonic() > deadline:
                raise SystemExit(f"Debezium did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield
    finally:
        process.end(signal.SIGKILL)
