"""`skip-gaps`: let the job go on without input that was deleted before it was read."""

import argparse

from mhui_stream.job import load_job
from mhui_stream.kafka.gaps import allow_gaps, find_gaps


def run(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    gaps = find_gaps(job)
    for place, start, stop in gaps:
        print(f"{place}: offsets {start:,} to {stop - 1:,} are gone")
    if not gaps:
        print(f"Job {job.name} has no gap: its input still has every record that it has not read.")
    elif arguments.dry_run:
        print("Nothing was changed.")
    else:
        allow_gaps(job, gaps)
        print(f"Job {job.name} will go on without them. Windows that may lack a sale will have `gap` set.")
