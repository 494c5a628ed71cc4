"""A worker process that can be made to die or freeze at a chosen step of a checkpoint.

Workers are forked from a server that has imported this module, so each starts in a fraction of a second.
"""

import os
import random
import sys
import threading
import time

from confluent_kafka import Producer

from mhui_stream.cli.main import main
from mhui_stream.kafka.worker import process, writer  # noqa: F401
from mhui_stream.kafka.worker.group import store

STEPS = ("fenced", "begun", "output sent", "state sent", "all written", "committing", "committed", "applied")
LOST = "acknowledged, but not committed"
"""What a restarted broker has been seen to do with a transaction. The next one then aborts it."""
OUTPUT_WRITTEN = "all written, with output"
TRAPS = (*STEPS, LOST, OUTPUT_WRITTEN)
HOLD = -1
"""In place of a signal: only the commit waits, until the harness clears this."""


def work(arguments, log, trap, timers):
    """`trap` is shared with the harness: a step's number from 1, and the signal to raise there.

    `timers` gives other values to constants of the worker, as in `{"commits.TRIAL": 1}`.
    """
    for name, seconds in timers.items():
        module, _, constant = name.rpartition(".")
        setattr(sys.modules[f"mhui_stream.kafka.worker.{module}"], constant, seconds)
    with open(log, "ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)

    def reach(step, delay=0.0):
        if trap[0] == TRAPS.index(step) + 1:
            trap[0] = 0
            if trap[1] == HOLD:
                while trap[1] == HOLD:
                    time.sleep(0.01)
            elif delay:
                threading.Timer(delay, os.kill, (os.getpid(), trap[1])).start()
            else:
                os.kill(os.getpid(), trap[1])

    class TrappedProducer(Producer):
        def init_transactions(self, timeout):
            super().init_transactions(timeout)
            reach("fenced")

        def begin_transaction(self):
            super().begin_transaction()
            self.has_output = False
            reach("begun")

        def produce(self, topic, *arguments, **options):
            super().produce(topic, *arguments, **options)
            self.has_output |= topic.endswith(("-out", "-relay"))
            self._flush_for("state sent" if topic.endswith("-changelog") else "output sent")

        def commit_transaction(self, timeout):
            self._flush_for("all written")
            if self.has_output:
                self._flush_for(OUTPUT_WRITTEN)
            if self._flush_for(LOST):
                return
            reach("committing", delay=random.uniform(0.0001, 0.005))
            super().commit_transaction(timeout)
            reach("committed")

        def _flush_for(self, step):
            if trap[0] == TRAPS.index(step) + 1:
                self.flush(5)
                reach(step)
                return True
            return False

    def apply(*arguments, original=store.Store.apply):
        original(*arguments)
        reach("applied")

    writer.Producer, store.Store.apply = TrappedProducer, apply
    sys.exit(main(arguments))
