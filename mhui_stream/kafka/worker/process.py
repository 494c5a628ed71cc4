"""A worker's process: its start, its HTTP server, its signals and its end."""

import asyncio
import ctypes
import gc
import logging
import os
import platform
import signal
import sys
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from mhui_stream.errors import OUT_OF_MEMORY, JobError, MhuiError, is_out_of_memory
from mhui_stream.job import Job
from mhui_stream.kafka.worker import wire
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.page import live_page
from mhui_stream.kafka.worker.server import Server
from mhui_stream.kafka.worker.service import Worker
from mhui_stream.kafka.worker.status import Totals, WorkerStatus
from mhui_stream.mining.threads import thread_count
from mhui_stream.reading.catalog import Catalog, load_catalog
from mhui_stream.warmup import warm_up

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

log = logging.getLogger(__name__)


class Options(NamedTuple):
    """What differs between the workers of one job."""

    data_dir: Path
    addresses: list[tuple[str, int]]
    """The HTTP server listens on the first of these that is free."""
    share_page: bool
    patience: float


def run_worker(job: Job, options: Options) -> NoReturn:
    """Raises what prevents a start. Once started, it ends the process itself."""
    if job.window.size is None:
        raise JobError('a worker needs a window: set window.size and window.slide, such as "7d" and "1d"')
    _tune_malloc()
    catalog, status = load_catalog(job), WorkerStatus()
    with DataDirectory(options.data_dir) as directory:
        worker = Worker(job, catalog, directory, status, options.patience)
        asyncio.run(_serve(worker, job, catalog, options))
    raise AssertionError("unreachable")


def warm_up_worker(job: Job) -> None:
    wire.warm_up()
    warm_up(job)


async def _serve(worker: Worker, job: Job, catalog: Catalog, options: Options) -> NoReturn:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signal_number, stop.set)
    await _listen(worker.status, job, catalog, options)
    log.info("Job %s mines %s", job.name, job.describe_conditions())
    try:
        compiling = loop.run_in_executor(None, warm_up_worker, job)
        stopping: asyncio.Future[Any] = asyncio.ensure_future(stop.wait())
        await asyncio.wait([compiling, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not stop.is_set():
            await compiling
            worker.status.compiled = True
            _tune_interpreter()
            _warn_of_news(worker.status, Totals())
            await worker.run(stop)
    except MhuiError as error:
        log.error("Stopped: %s", error)
        _exit(error.exit_code)
    except Exception as error:
        if is_out_of_memory(error):
            held = sum(partition.held for partition in worker.status.partitions().values())
            log.error("Stopped: %s It held %s transactions, and has lost none.", OUT_OF_MEMORY, f"{held:,}")
            _exit(1)
        log.exception("Stopped by a fault in this program; nothing is lost")
        _exit(1)
    log.info("Stopped")
    _exit(0)


async def _listen(status: WorkerStatus, job: Job, catalog: Catalog, options: Options) -> None:
    for address in options.addresses:
        server = Server(status, job, live_page(job, catalog, status, options.share_page))
        try:
            await server.listen(*address)
        except JobError:
            if address is options.addresses[-1]:
                raise
        else:
            log.info("The live page is at %s", server.url)
            return


def _warn_of_news(status: WorkerStatus, told: Totals) -> None:
    """Log new dead letters and incomplete results, at most once a minute."""
    totals = status.totals()
    if letters := totals.dead_letters - told.dead_letters:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in letters.most_common())
        log.warning("New dead letters: %s. `mhui-stream dead-letters` shows them", causes)
    if incomplete := totals.results["incomplete"] - told.results["incomplete"]:
        log.warning("New incomplete results: %d. Their `advice` says what to change", incomplete)
    asyncio.get_running_loop().call_later(60 if letters or incomplete else 1, _warn_of_news, status, totals)


def _tune_interpreter() -> None:
    gc.freeze()  # Faust collects at each rebalance, and would walk all of Numba
    gc.set_threshold(100_000)
    _collect_now_and_then()
    # A thread that returns from a kernel or a socket waits this long for the GIL.
    sys.setswitchinterval(0.001)


def _tune_malloc() -> None:
    """Left to itself, glibc comes to keep freed blocks of up to 32 MB, in an arena for every thread."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, thread_count())
        mallopt(
            _M_MMAP_THRESHOLD, 12 << 20
        )  # above a fetch's buffers, as fresh pages cost a tenth of the work
        mallopt(_M_TRIM_THRESHOLD, 48 << 20)


def _collect_now_and_then() -> None:
    """The threshold counts objects, and a few in a cycle can hold a whole window."""
    gc.collect()
    asyncio.get_running_loop().call_later(10, _collect_now_and_then)


def _exit(code: int) -> NoReturn:
    """At once: a search cannot be interrupted, and the interpreter must not be dismantled around it."""
    logging.shutdown()
    os._exit(code)
