"""A round: a job in each scope, input that keeps flowing, their faults side by side, and the audits."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from mhui_stream.kafka.worker.cluster import consumed_topics
from scripts.faults.audit import audit
from scripts.faults.feed import Feed
from scripts.faults.injections import BROKER_FAULTS, BROKER_GAP, OUTAGES, Injector
from scripts.faults.line_feed import LineFeed
from scripts.faults.onlooker import Onlooker
from scripts.faults.rig import EAGER_COMPACTION, Rig, wait_for

WORKER_GAP = 60
"""Seconds without a final that are allowed while faults strike the workers one upon another."""

_TIME = {"window.size": "20s", "window.slide": "2s", "window.grace": "200ms", "output.preview": "300ms"}
_COUNT = {"window.kind": "count", "window.size": 2000, "window.slide": 100}
_MINE = {"mine.top_k": 10, "mine.max_length": 3, "mine.min_support": 2}

JOBS = {
    "partition": ({**_COUNT, **_MINE, "window.scope": "partition", "topics.partitions": 4}, 1),
    "key": ({**_TIME, **_MINE, "window.scope": "key", "topics.partitions": 4, "input.same_id": "replace"}, 1),
    # Idleness is the one way in which live finals may differ from a replay's, so it has tests of its own.
    "global": ({**_TIME, **_MINE, "window.scope": "global", "topics.partitions": 3, "window.idle": "1h"}, 2),
}
"""For each scope, the job's settings and how many input topics it has."""

_BY_LINE = {"input.format": "json", "input.fields.line": "line"}
LINE_JOBS = {
    "lines": ({**JOBS["partition"][0], **_BY_LINE, "input.records": "lines"}, 1),
    "debezium": ({**JOBS["global"][0], **_BY_LINE, "input.records": "debezium"}, 1),
}
"""Two of those again, with a record for each line."""


class Trial:
    """A job with two workers. Its input flows until `stack` closes, or it is audited."""

    def __init__(self, stack, rig, seed, rate, tell):
        self._rig, self._chance, self._tell = stack.enter_context(rig), random.Random(seed), tell
        for changelog in consumed_topics(rig.job).values():
            rig.configure(changelog, EAGER_COMPACTION)
        by_line = rig.job.input.records != "orders"
        self._feed = (LineFeed if by_line else Feed)(rig.job, seed)
        self._injector = Injector(rig, self._feed, self._chance)
        self._flow = stack.enter_context(ExitStack())
        self._flow.enter_context(self._feed.flowing(rate // 2 if by_line else rate))
        rig.add_worker()
        rig.add_worker()
        self.onlooker = self._flow.enter_context(Onlooker(rig))

    def suffer(self, faults):
        """`faults` are (name, function) pairs. Returns with the workers back at work."""
        self._rig.wait_until_caught_up()
        for name, fault in faults:
            self._tell(name, self._rig.job.window.scope)
            fault(self._injector)
            # Half of the faults strike a job at work, and half one that is still recovering.
            if self._chance.random() < 0.5:
                self._rig.wait_until_caught_up()
            time.sleep(self._chance.uniform(0, 0.7))
            self._rig.check_workers()
        for worker in self._rig.running:
            worker.wait_for_log("mines")
        self.settle()

    def settle(self):
        rig = self._rig
        rig.wait_until_caught_up()
        wait_for(lambda: all(worker.get("/readyz")[0] == 200 for worker in rig.running), "readiness", 60)

    def audit(self):
        self._flow.close()
        self._feed.level()
        self.settle()
        wait_for(lambda: not self._rig.metric("mhui_lag_records"), "a lag of 0", 30)
        return audit(self._rig)


def run_round(broker, folder, plans, cluster_faults, seed, rate, tell):
    """Each plan is a job's name and its faults; `cluster_faults` strike all halfway.

    Returns the audits, and the longest gap between finals in each phase, in seconds.
    """
    chance, gaps = random.Random(seed), {}
    with ThreadPoolExecutor(len(plans)) as pool, ExitStack() as stack:
        trials = [
            Trial(stack, Rig(broker, folder, *(JOBS | LINE_JOBS)[scope]), chance.getrandbits(32), rate, tell)
            for scope, _ in plans
        ]

        @contextmanager
        def phase(name):
            list(pool.map(Trial.settle, trials))
            began = time.monotonic()
            yield
            gaps[name] = max(gaps.get(name, 0), *(trial.onlooker.longest_gap(began) for trial in trials))
            limit = BROKER_GAP if name in BROKER_FAULTS else WORKER_GAP
            assert name in OUTAGES or gaps[name] <= limit, f"no final came for {gaps[name]:.0f} s: {name}"

        with phase("workers' faults"):
            list(pool.map(Trial.suffer, trials, [faults[::2] for _, faults in plans]))
        for name, fault in cluster_faults:
            with phase(name):
                chance.choice(trials).suffer([(name, fault)])
        with phase("workers' faults"):
            list(pool.map(Trial.suffer, trials, [faults[1::2] for _, faults in plans]))
        return list(pool.map(Trial.audit, trials)), gaps
