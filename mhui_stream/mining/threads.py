"""Spreads kernel calls over the machine's cores. `NUMBA_NUM_THREADS` limits how many."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_STEPS_WORTH_A_THREAD = 200_000


def thread_count() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


def run_all(function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """The function's outcome for each task, in order."""
    if len(tasks) == 1 or thread_count() == 1:
        return [function(task) for task in tasks]
    return list(_pool(os.getpid(), thread_count()).map(function, tasks))


def split(count: int, cost: int) -> list[slice]:
    """Cut a range into a part for each thread, or fewer if the whole costs few steps."""
    parts = max(1, min(thread_count(), cost // _STEPS_WORTH_A_THREAD, count))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """A pool for each process, since a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="mining")
