"""`reset`: start the job over from a time or from the beginning."""

import argparse

from mhui_stream.cli.times import time_option
from mhui_stream.job import load_job
from mhui_stream.kafka.reset import plan_reset, reset, running_workers


def run(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    since = None if arguments.since is None else time_option("--from", arguments.since, job)
    moves = (plan_reset if arguments.dry_run else reset)(job, since)
    for place, before, after in moves:
        was = f"offset {before.offset:,}" if before else "no checkpoint"
        print(f"{place}: {was} -> offset {after.offset:,}")
    outcome = f"start over as run {moves[0].after.run}, with empty windows"
    if not arguments.dry_run:
        print(f"Job {job.name} will {outcome}, when its workers start.")
        return
    print(f"Job {job.name} would {outcome}. Nothing was changed.")
    if running_workers(job):
        print("Its workers must be stopped first.")
