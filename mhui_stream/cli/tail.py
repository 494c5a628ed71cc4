"""`tail`: show the results on the output topic."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from-start", action="store_true", help="begin with the oldest result, not the next"
    )
    parser.add_argument("--until-end", action="store_true", help="stop at the topic's present end")
    parser.add_argument("--final", action="store_true", help="leave out provisional results")


def run(arguments: argparse.Namespace) -> None:
    from mhui_stream.cli.display import ResultPrinter, note
    from mhui_stream.job import Job, load_job
    from mhui_stream.kafka.reader import read_results
    from mhui_stream.reading.catalog import load_catalog

    job = load_job(arguments.job, arguments.set)
    unnamed = arguments.job is None and job.name == Job().name
    # From the end until the end would be nothing at all.
    from_start = arguments.from_start or arguments.until_end
    labels = load_catalog(job).labels if sys.stdout.isatty() else {}
    if not arguments.until_end and sys.stderr.isatty():
        note(
            f"Following {job.output.topic}; Ctrl-C stops."
            + " --from-start shows the past." * (not from_start)
        )
    shown = False
    with ResultPrinter(job, labels, buffered=arguments.until_end) as printer:
        for result in read_results(job, from_start, arguments.until_end, every_job=unnamed):
            if result.final or not arguments.final:
                printer.show(result)
                shown = True
    if not shown:
        note(f"Topic {job.output.topic} has no such results{'' if unnamed else f' of job {job.name}'} yet.")
