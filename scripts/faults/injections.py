"""The faults. Each returns once it has struck and its cause is gone; recovering is up to the workers."""

import contextlib
import shutil
import signal
import time
from functools import partial

from confluent_kafka import ConsumerGroupState
from confluent_kafka.admin import NewPartitions

from mhui_stream.kafka.topics import apply_topics, count_partitions
from scripts.faults.child import LOST, STEPS
from scripts.faults.rig import SESSION_SECONDS, wait_for

BROKER_GAP = 20
"""Seconds within which results must go on when one broker of three fails."""


class Injector:
    def __init__(self, rig, feed, random):
        self._rig, self._feed, self._random = rig, feed, random

    def kill(self):
        self._stopped(cleanly=False).start()

    def terminate(self):
        self._stopped(cleanly=True).start()

    def kill_at(self, step):
        worker = self._trapped(step, signal.SIGKILL)
        assert worker.wait() == -signal.SIGKILL
        worker.start()

    def freeze_at(self, step):
        self._thaw_late(self._trapped(step, signal.SIGSTOP))

    def lose_commit(self):
        self._trapped(LOST, 0)

    def freeze(self):
        worker = self._any()
        worker.signal(signal.SIGSTOP)
        self._thaw_late(worker)

    def lose_disk(self):
        worker = self._stopped(cleanly=False)
        shutil.rmtree(worker.data, ignore_errors=True)
        worker.start()

    def stale_disk(self):
        """Put back a copy from before tombstones that compaction may since have removed."""
        worker = self._stopped(cleanly=True)
        copy = shutil.copytree(worker.data, worker.data.with_suffix(".old"))
        worker.start()
        self._rig.wait_until_caught_up()
        time.sleep(self._random.uniform(0, 3))
        worker.kill()
        shutil.rmtree(worker.data)
        copy.rename(worker.data)
        worker.start()

    def damage_disk(self):
        self._rig.wait_until_caught_up()
        worker = self._stopped(cleanly=True)
        pattern = self._random.choice(("*.sst", "*.sst", "MANIFEST-*", "CURRENT", "*"))
        for file in sorted(file for file in worker.data.rglob(pattern) if file.is_file()):
            content, way = file.read_bytes(), self._random.randrange(4)
            at = self._random.randrange(len(content) + 1)
            if way == 0:
                file.unlink()
            elif way == 1:
                file.write_bytes(content[:at])
            else:
                file.write_bytes(content[:at] + self._random.randbytes(16) + content[at + 16 :])
        worker.start()

    def join_or_leave(self):
        if len(self._rig.running) > self._random.choice((1, 2)):
            self._stopped(cleanly=self._random.random() < 0.5)
        else:
            self._rig.add_worker()

    def speed_a_till(self):
        self._feed.fast_share = self._random.choice((0.01, 0.3))
        time.sleep(3)
        self._feed.fast_share = 0.0

    def send_wrong_times(self):
        self._feed.send_wrong_times()

    def leave_transaction_open(self):
        """The lag must show the records that wait behind it."""
        rig = self._rig
        rig.wait_until_caught_up()
        with self._feed.open_transaction() as (topic, partition):
            lag = partial(rig.metric, "mhui_lag_records", topic=topic, partition=str(partition))
            time.sleep(1.5)
            before = lag()
            wait_for(lambda: lag() > before + 100, "the lag to grow behind an open transaction", 30)

    def lose_one_broker(self, how):
        """For longer than results may pause, so that they have to go on without it."""
        node = self._random.choice(list(self._rig.broker.nodes.values()))
        node.send(how) if how == signal.SIGSTOP else node.stop(how)
        time.sleep(BROKER_GAP + 3)
        self._rig.check_workers()
        node.send(signal.SIGCONT) if how == signal.SIGSTOP else node.start()
        self._rig.broker.wait_in_sync()

    def lose_cluster_in_rebalance(self, away=2.0):
        """A frozen member keeps the rebalance open that a new one has begun."""
        frozen, newcomer = self._any(), self._rig.add_worker()
        while True:
            newcomer.wait_for_log("mines")
            frozen.signal(signal.SIGSTOP)
            with contextlib.suppress(TimeoutError):
                wait_for(self._is_rebalancing, "a rebalance", 2 * SESSION_SECONDS, interval=0.02)
                break
            frozen.signal(signal.SIGCONT)  # it came and went unseen
            newcomer.kill()
            newcomer.start()
        self._rig.broker.stop(signal.SIGKILL)
        frozen.signal(signal.SIGCONT)
        time.sleep(away)
        self._rig.broker.start()
        self._rig.check_workers()
        self._stopped(cleanly=False)

    def refuse_output(self):
        """Workers must stop and say why, and lose nothing by it."""
        rig, topic = self._rig, self._rig.job.output.topic
        rig.wait_until_caught_up()
        rig.configure(topic, {"max.message.bytes": 150})  # room for a transaction's marker, and no more
        stopped = wait_for(lambda: [each for each in rig.running if not each.running], "a worker to stop")
        assert f"topic {topic}" in stopped[0].log, stopped[0].log
        workers = rig.running
        for worker in workers:
            worker.kill()
        rig.configure(topic, {"max.message.bytes": 1_048_588})
        time.sleep(0.5)
        for worker in workers:
            worker.start()

    def add_partition(self):
        rig, job = self._rig, self._rig.job
        topic = self._random.choice(job.input.topics)
        count = count_partitions(rig.admin, topic) + 1
        rig.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        self._any().wait_for_log(f"{topic} has {count} partitions")
        self._feed.find_partitions()
        apply_topics(job, rig.admin)

    def _is_rebalancing(self):
        [group] = self._rig.admin.describe_consumer_groups([self._rig.settings["name"]]).values()
        return group.result().state == ConsumerGroupState.PREPARING_REBALANCING

    def _any(self):
        return self._random.choice(self._rig.running)

    def _stopped(self, cleanly):
        worker = self._any()
        worker.terminate() if cleanly else worker.kill()
        return worker

    def _trapped(self, step, how):
        worker = self._stopped(cleanly=False) if step == "fenced" else self._any()
        worker.arm(step, how)
        if step == "fenced":
            worker.start()
        wait_for(lambda: not worker.trap[0], f"{worker.name} to reach the step {step!r}", interval=0.02)
        return worker

    def _thaw_late(self, worker):
        time.sleep(SESSION_SECONDS + self._random.uniform(1, 2.5))
        worker.signal(signal.SIGCONT)


FAULTS = {
    "SIGKILL": Injector.kill,
    **{f"SIGKILL when {step}": partial(Injector.kill_at, step=step) for step in STEPS},
    "SIGTERM": Injector.terminate,
    "SIGSTOP": Injector.freeze,
    **{
        f"SIGSTOP when {step}": partial(Injector.freeze_at, step=step)
        for step in ("fenced", "begun", "all written", "committed")
    },
    "disk lost": Injector.lose_disk,
    "disk stale": Injector.stale_disk,
    "disk damaged": Injector.damage_disk,
    "worker joins or leaves": Injector.join_or_leave,
    "commit lost": Injector.lose_commit,
    "output refused": Injector.refuse_output,
    "partition added": Injector.add_partition,
    "fast till": Injector.speed_a_till,
    "run of wrong times": Injector.send_wrong_times,
    "upstream transaction open": Injector.leave_transaction_open,
}
BROKER_FAULTS = {
    "one broker stopped": partial(Injector.lose_one_broker, how=signal.SIGTERM),
    "one broker killed": partial(Injector.lose_one_broker, how=signal.SIGKILL),
    "one broker frozen": partial(Injector.lose_one_broker, how=signal.SIGSTOP),
}
"""These need three brokers."""
OUTAGES = {"cluster away in a rebalance": Injector.lose_cluster_in_rebalance}
