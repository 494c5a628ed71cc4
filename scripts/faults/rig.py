"""One job on a broker, with its worker processes."""

import contextlib
import http.client
import multiprocessing
import os
import signal
import time
import uuid
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, ResourceType
from prometheus_client.parser import text_string_to_metric_families

from mhui_stream.demo.local_broker import free_ports
from mhui_stream.errors import ClusterError
from mhui_stream.job import load_job
from mhui_stream.kafka.connection import connect, consumer_config
from mhui_stream.kafka.reader import find_spans
from mhui_stream.kafka.topics import apply_topics, count_partitions
from mhui_stream.kafka.worker.cluster import PROMPT, consumed_topics
from scripts.faults import child

BROKER_PROPERTIES = {"log.cleaner.backoff.ms": 200}
EAGER_COMPACTION = {"segment.ms": 1000, "min.cleanable.dirty.ratio": 0.01, "delete.retention.ms": 1000}
SESSION_SECONDS = 3
QUICK_SESSIONS = {"kafka.session.timeout.ms": SESSION_SECONDS * 1000, "kafka.heartbeat.interval.ms": 300}
TIMEOUT = 150

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["scripts.faults.preload"])


def wait_for(condition, what, timeout=TIMEOUT, interval=0.1):
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return outcome


class Worker:
    """A data directory, and the process that runs on it."""

    def __init__(self, rig, name):
        self.name = name
        self.data = rig.folder / name
        [self.port] = free_ports(1)
        self.trap = _processes.Array("i", 2, lock=False)
        self._rig, self._log, self._process, self._log_start = rig, rig.folder / f"{name}.log", None, 0

    @property
    def running(self):
        return self._process is not None and self._process.is_alive()

    @property
    def expected(self):
        """Whether it has been started, and not yet stopped or waited for."""
        return self._process is not None

    @property
    def pid(self):
        return self._process.pid

    @property
    def log(self):
        """What the latest process has written."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def start(self, *options):
        self._log.touch()
        self._log_start = self._log.stat().st_size
        own = ["--data-dir", str(self.data), "--http", f"127.0.0.1:{self.port}"]
        arguments = ["worker", *self._rig.options, *own, *options]
        self._process = _processes.Process(
            target=child.work, args=(arguments, self._log, self.trap, self._rig.timers)
        )
        self._process.start()
        return self

    def get(self, path, timeout=5):
        """The status and the text; 0 if there is no answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            return 0, repr(error)
        finally:
            connection.close()

    def metric(self, name, **labels):
        """The sum of a metric's series that have those labels."""
        status, text = self.get("/metrics")
        families = text_string_to_metric_families(text if status == 200 else "")
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def arm(self, step, how=signal.SIGKILL):
        self.trap[:] = child.TRAPS.index(step) + 1, how

    def signal(self, how):
        os.kill(self.pid, how)

    def wait(self, timeout=TIMEOUT):
        """The exit code."""
        wait_for(lambda: not self.running, f"{self.name} to exit", timeout, 0.02)
        process, self._process = self._process, None
        return process.exitcode

    def kill(self):
        if self.expected:
            self._process.kill()
            self.wait()

    def terminate(self):
        self.wait_for_log("mines")  # a signal that comes before the handler ends it at once
        self.signal(signal.SIGTERM)
        code = self.wait(timeout=20)
        assert code == 0, f"{self.name} answered SIGTERM with exit code {code}:\n{self.log}"

    def wait_for_log(self, text):
        wait_for(lambda: not self.running or text in self.log, f"{self.name} to log {text!r}")
        assert text in self.log, f"{self.name} stopped before it logged {text!r}:\n{self.log}"


class Rig:
    """`settings` are as `--set` takes them. Leaving the `with` block kills every worker."""

    def __init__(self, broker, folder, settings, inputs=1, default_timers=False):
        name = f"faults-{uuid.uuid4().hex[:8]}"
        self.broker, self.folder = broker, Path(folder) / name
        self.folder.mkdir(parents=True)
        self.settings = {
            "name": name,
            "kafka.bootstrap.servers": broker.address,
            **({} if default_timers else QUICK_SESSIONS),
            "input.topics": [f"{name}-in{number}" for number in range(inputs)],
            "output.topic": f"{name}-out",
            **settings,
        }
        self.admin = connect(self.job)
        self._monitor = Consumer(PROMPT | consumer_config(self.job, group_id=name))
        self.workers = []
        self.timers = {} if default_timers else {"status.STUCK_AFTER": 45}
        """So that a false alarm shows within a round."""
        apply_topics(self.job, self.admin)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self._monitor.close()
        for worker in self.workers:
            worker.kill()
            if error is not None:
                error.add_note(f"--- {worker.name}, in {self.folder} ---\n{worker.log[-1500:]}")

    @property
    def job(self):
        return load_job(None, self.options[1::2])

    @property
    def options(self):
        spell = msgspec.json.encode
        return [
            part
            for key, value in self.settings.items()
            for part in ("--set", f"{key}={spell(value).decode()}")
        ]

    @property
    def running(self):
        return [worker for worker in self.workers if worker.expected]

    def add_worker(self, *options):
        self.workers.append(Worker(self, f"worker-{len(self.workers)}"))
        return self.workers[-1].start(*options)

    def configure(self, topic, config):
        entries = [
            ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
            for key, value in config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_for(lambda: not count_partitions(self.admin, topic), f"{topic} to go")

    def confine(self, topic, node):
        """Make a topic anew with one replica, so that it has no leader while that broker is away."""
        policy = "compact" if topic.endswith("-changelog") else "delete"
        replicas = [[node]] * count_partitions(self.admin, topic)
        self.delete(topic)
        config = {"cleanup.policy": policy, "min.insync.replicas": "1"}
        new = NewTopic(topic, len(replicas), replica_assignment=replicas, config=config)
        self.admin.create_topics([new])[topic].result()
        time.sleep(1)  # for every broker to hear of it

    def metric(self, name, **labels):
        return sum(worker.metric(name, **labels) for worker in self.running)

    def check_workers(self):
        for worker in self.running:
            assert worker.running, f"{worker.name} stopped unbidden:\n{worker.log}"

    def offsets(self, places):
        """The group's offsets, as a lag monitor sees them."""
        try:
            found = self._monitor.committed([TopicPartition(*place) for place in places], timeout=5)
        except KafkaException:  # the coordinator is loading
            return {}
        return {(each.topic, each.partition): max(each.offset, 0) for each in found}

    def ends(self, topics):
        def ask():
            with contextlib.suppress(ClusterError):  # a broker that has just started is not yet the leader
                return {span[:2]: span.end for topic in topics for span in find_spans(self.admin, topic)}

        return wait_for(ask, "the broker to give the topics' ends")

    def wait_until_caught_up(self, timeout=TIMEOUT):
        """Until the workers have committed all that the input holds now, and all that they relay of it."""
        self.wait_until_committed(self.job.input.topics, timeout)
        self.wait_until_committed(consumed_topics(self.job), timeout)

    def wait_until_committed(self, topics, timeout=TIMEOUT):
        ends = self.ends(topics)

        def caught_up():
            self.check_workers()
            offsets = self.offsets(ends)
            return all(offsets.get(place, 0) >= end for place, end in ends.items())

        wait_for(caught_up, f"the workers to reach {ends}", timeout)
