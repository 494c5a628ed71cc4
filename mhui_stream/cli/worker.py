"""`worker`: run the job."""

import argparse
import logging
import signal
import sys
from pathlib import Path

from mhui_stream.cli.options import LOOPBACK, PORT
from mhui_stream.errors import JobError, MhuiError
from mhui_stream.job import load_job
from mhui_stream.job.values import milliseconds


def run(arguments: argparse.Namespace) -> int | None:
    # As a container's first process, it would otherwise ignore the signal until it has started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    from mhui_stream.kafka.worker.logs import configure_logging

    configure_logging(arguments.log_format == "json", arguments.log_level)
    try:
        _start(arguments)
    except MhuiError as error:
        if arguments.log_format != "json":
            raise
        logging.getLogger(__name__).error("%s", error)
        return error.exit_code
    return None


def _start(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    try:
        patience = milliseconds(arguments.patience, "--patience") / 1000
    except ValueError as error:
        raise JobError(str(error)) from None

    from mhui_stream.kafka.worker.process import Options, run_worker
    from mhui_stream.kafka.worker.server import parse_address

    addresses = [(LOOPBACK, PORT), (LOOPBACK, 0)]
    if arguments.http is not None:
        addresses = [address] if (address := parse_address(arguments.http)) else []
    data_dir = arguments.data_dir or Path(f"{job.name}-data")
    run_worker(job, Options(data_dir, addresses, arguments.share_page, patience))
