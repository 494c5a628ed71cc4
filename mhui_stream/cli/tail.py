"""`tail`: show the results on the output topic."""

import argparse
import sys

from mhui_stream.cli.display import ResultPrinter, note
from mhui_stream.job import Job, load_job
from mhui_stream.kafka.reader import read_results


def run(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    unnamed = arguments.job is None and job.name == Job().name
    # From the end until the end would be nothing at all.
    from_start = arguments.from_start or arguments.until_end
    if not arguments.until_end and sys.stderr.isatty():
        past = "" if from_start else " --from-start shows the past."
        note(f"Following {job.output.topic}; Ctrl-C stops.{past}")
    printer, shown = ResultPrinter(job), False
    for result in read_results(job, from_start, arguments.until_end, every_job=unnamed):
        if result.final or not arguments.final:
            printer.show(result)
            sys.stdout.flush()
            shown = True
    if not shown:
        note(f"Topic {job.output.topic} has no such results{'' if unnamed else f' of job {job.name}'} yet.")
