"""Makes Kafka skip a transaction's marker, and then has the next transaction aborted.

It takes a release with that fault, and a partition that has no leader at the moment of the commit.
"""

import signal
import time

from msgspec.msgpack import encode

from mhui_stream.kafka.topics import changelog_topic, relay_topic
from scripts.faults.audit import audit
from scripts.faults.child import HOLD, OUTPUT_WRITTEN
from scripts.faults.feed import POISON, START, Feed
from scripts.faults.rig import Rig, wait_for

AFFECTED_VERSION = "4.4.0"
NODE = 3
_JOB = {
    "window.size": "2s",
    "window.slide": "1s",
    "window.grace": "0s",
    "mine.top_k": 5,
    "output.preview": "off",
}

VICTIMS = {
    "output": ({}, lambda job: [job.output.topic]),
    "changelog": ({}, lambda job: [changelog_topic(job, job.input.topics[0])]),
    "output and changelog": ({}, lambda job: [job.output.topic, changelog_topic(job, job.input.topics[0])]),
    "relay": ({"window.scope": "global"}, lambda job: [relay_topic(job)]),
}
"""The settings of a job, and the topics in which its marker is skipped."""


def confined_rigs(stack, cluster, folder, victims):
    """A job at work for each of `victims`, and its feed."""
    rigs = [stack.enter_context(Rig(cluster, folder, _JOB | VICTIMS[victim][0])) for victim in victims]
    for rig, victim in zip(rigs, victims, strict=True):
        for topic in VICTIMS[victim][1](rig.job):
            rig.confine(topic, NODE)
        rig.add_worker()
    return [(rig, Feed(rig.job)) for rig in rigs]


def skip_markers(cluster, jobs):
    """Have each job commit one checkpoint with output while the broker of its confined topics is away."""
    for rig, feed in jobs:
        _sell(feed, 25)
        rig.wait_until_caught_up()
    time.sleep(1.5)  # for the last checkpoints with no output
    for rig, feed in jobs:
        _trap(rig, feed, HOLD)
    cluster.nodes[NODE].stop()
    for rig, _ in jobs:
        rig.workers[0].trap[1] = 0
    for rig, _ in jobs:
        rig.wait_until_committed(rig.job.input.topics)
    time.sleep(1)  # the coordinator sends the markers after it has answered
    cluster.nodes[NODE].start()
    cluster.wait_in_sync()


def abort_next(rig, feed):
    """Kill the worker in its next commit, and audit what its successor makes of that."""
    worker = rig.workers[0]
    _trap(rig, feed, signal.SIGKILL)
    worker.wait()
    worker.start()
    _sell(feed, 3)
    return audit(rig)


def _trap(rig, feed, how):
    worker = rig.workers[0]
    worker.arm(OUTPUT_WRITTEN, how)
    _sell(feed)
    wait_for(lambda: not worker.trap[0], f"{worker.name} to commit")


def _sell(feed, count=1):
    """Sales that each close one window, and a reject. They come together, as one fetch."""
    place = feed.places[0]
    seconds, feed.sales = range(feed.sales, feed.sales + count), feed.sales + count
    sales = [
        encode({"time": START + second * 1000, "items": [{"item": "a", "utility": 1}]}) for second in seconds
    ]
    feed.transact([(place, None, value) for value in (*sales, POISON[0])])
