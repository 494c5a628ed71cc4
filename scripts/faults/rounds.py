"""A round: one job, input that keeps flowing, a list of faults, and the audit."""

import random
import time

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


def run_round(broker, folder, scope, faults, seed, rate, tell=lambda fault: None):
    """`faults` are (name, function) pairs. Returns the audit."""
    chance = random.Random(seed)
    with Rig(broker, folder, *JOBS[scope]) as rig:
        for changelog in consumed_topics(rig.job).values():
            rig.configure(changelog, EAGER_COMPACTION)
        feed = Feed(rig.job, seed)
        injector = Injector(rig, feed, chance)
        with feed.flowing(rate):
            rig.add_worker()
            rig.add_worker()
            rig.wait_until_caught_up()
            for name, fault in faults:
                tell(name)
                fault(injector)
                # Half of the faults strike a job at work, and half one that is still recovering.
                if chance.random() < 0.5:
                    rig.wait_until_caught_up()
                time.sleep(chance.uniform(0, 0.7))
                rig.check_workers()
        feed.level()
        return audit(rig)
