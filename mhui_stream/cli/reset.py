"""`reset`: start the job over from a time or from the beginning."""

import argparse

from mhui_stream.job import load_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "To pass over input that has expired, and keep the windows, use skip-gaps."
    parser.add_argument(
        "--from",
        dest="since",
        metavar="TIME",
        help="publish the time windows that end at or after this; for count windows, begin with the first "
        "record stamped then (default: the oldest record that the input still has)",
    )
    parser.add_argument("--dry-run", action="store_true", help="show what would happen, and change nothing")


def run(arguments: argparse.Namespace) -> None:
    from mhui_stream.kafka.reset import plan_reset, reset, running_workers
    from mhui_stream.reading.times import parse_time

    job = load_job(arguments.job, arguments.set)
    since = None if arguments.since is None else parse_time(arguments.since, job)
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
