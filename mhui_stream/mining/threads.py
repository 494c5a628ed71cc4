"""Spreads kernel calls over the cores that the process may use, or as many as `NUMBA_NUM_THREADS` says."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numba

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_STEPS_WORTH_A_THREAD = 200_000


def thread_count() -> int:
    """How many threads can run at once. Numba's own count knows the affinity, but not a container's quota."""
    threads = int(numba.config.NUMBA_NUM_THREADS)
    return threads if "NUMBA_NUM_THREADS" in os.environ else min(threads, cpu_quota() or threads)


@functools.cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The fewest cores, rounded up, that this process's control group or one above it allows."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller, and version 2 has one that names none.
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        tree, own = root / "sys/fs/cgroup" / ("cpu" if controllers else ""), Path(group.lstrip("/"))
        for folder in (own, *own.parents):  # in a container, the tree's top is often its own group
            limit = " ".join(_read(tree / folder / name) for name in files).split()
            if len(limit) == 2 and limit[0].isdigit():  # "max" and -1 mean no limit
                quotas.append(math.ceil(int(limit[0]) / int(limit[1])))
    return min(quotas, default=None)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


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
