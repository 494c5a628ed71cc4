"""`explain`: one bundle's figures by window, item and store, and why it is or is not listed."""

import argparse
import sys

from mhui_stream.errors import InputError, JobError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("items", metavar="ITEM", nargs="+", help="two or more, each by its code or its name")
    parser.add_argument(
        "--files", metavar="FILE", nargs="+", default=[], help="read these, and not the input topic"
    )
    parser.add_argument(
        "--store", metavar="NAME", help="whose windows (default: where the bundle earned the most)"
    )
    parser.add_argument(
        "--to", metavar="TIME", help="explain the last window that ends by then (default: the latest)"
    )


def run(arguments: argparse.Namespace) -> None:
    import msgspec

    from mhui_stream.cli.explaining.gathering import explain
    from mhui_stream.cli.explaining.windows import SalesWindows
    from mhui_stream.job import load_job
    from mhui_stream.reading.catalog import load_catalog
    from mhui_stream.reading.times import parse_time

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
        try:
            until = parse_time(arguments.to, job)
        except (InputError, JobError) as error:
            raise JobError(f"--to: {error}") from None
    explanation = explain(
        job, SalesWindows(arguments.files, load_catalog(job)), arguments.items, arguments.store, until
    )
    if sys.stdout.isatty():
        from mhui_stream.cli.explaining.showing import show

        show(explanation, job)
    else:
        sys.stdout.buffer.write(msgspec.json.encode(explanation) + b"\n")
