"""`explain`: one bundle's figures by window, item and store, and why it is or is not listed."""

import argparse
import sys

import msgspec

from mhui_stream.cli.explaining.gathering import explain
from mhui_stream.cli.explaining.windows import SalesWindows
from mhui_stream.cli.times import time_option
from mhui_stream.errors import JobError
from mhui_stream.job import load_job
from mhui_stream.reading.catalog import load_catalog


def run(arguments: argparse.Namespace) -> None:
    job, until = load_job(arguments.job, arguments.set), None
    if len(set(arguments.items)) < 2:
        raise JobError(
            "explain takes two or more different items, such as: explain tea scone --files sales.csv"
        )
    if not (arguments.files or job.input.topics):
        raise JobError("explain needs sales: give --files FILE..., or a job with input.topics")
    if arguments.to is not None:
        if not job.window.by_time:
            raise JobError("--to chooses among time windows, and this job has none")
        until = time_option("--to", arguments.to, job)
    explanation = explain(
        job, SalesWindows(arguments.files, load_catalog(job)), arguments.items, arguments.store, until
    )
    if sys.stdout.isatty():
        from mhui_stream.cli.explaining.showing import show

        show(explanation, job)
    else:
        sys.stdout.buffer.write(msgspec.json.encode(explanation) + b"\n")
