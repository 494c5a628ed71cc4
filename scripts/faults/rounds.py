"""A round: a job in each scope, input that keeps flowing, their faults side by side, and the audits."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from mhui_stream.kafka.worker.cluster import consumed_topics
from scripts.faults.audit import audit
from scripts.faults.feed import Feed
from scripts.faults.injections import Injector
from scripts.faults.rig import EAGER_COMPACTION, Rig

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


class Trial:
    """A job with two workers. Its input flows until `stack` closes, or it is audited."""

    def __init__(self, stack, rig, seed, rate, tell):
        self._rig, self._chance, self._tell = stack.enter_context(rig), random.Random(seed), tell
        for changelog in consumed_topics(rig.job).values():
            rig.configure(changelog, EAGER_COMPACTION)
        self._feed = Feed(rig.job, seed)
        self._injector = Injector(rig, self._feed, self._chance)
        self._flow = stack.enter_context(ExitStack())
        self._flow.enter_context(self._feed.flowing(rate))
        rig.add_worker()
        rig.add_worker()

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
        self._rig.wait_until_caught_up()

    def audit(self):
        self._flow.close()
        self._feed.level()
        return audit(self._rig)


def run_round(broker, folder, plans, broker_faults, seed, rate, tell):
    """Each plan is a scope and its job's faults; `broker_faults` strike all halfway. Returns the audits."""
    chance = random.Random(seed)
    with ThreadPoolExecutor(len(plans)) as pool, ExitStack() as stack:
        trials = [
            Trial(stack, Rig(broker, folder, *JOBS[scope]), chance.getrandbits(32), rate, tell)
            for scope, _ in plans
        ]
        list(pool.map(Trial.suffer, trials, [faults[::2] for _, faults in plans]))
        for fault in broker_faults:
            chance.choice(trials).suffer([fault])
        list(pool.map(Trial.suffer, trials, [faults[1::2] for _, faults in plans]))
        return list(pool.map(Trial.audit, trials))
