"""`produce`: send files' transactions to the input topic."""

import argparse

from mhui_stream.cli.display import note, progress
from mhui_stream.errors import JobError, suggest
from mhui_stream.job import load_job
from mhui_stream.kafka.produce import produce
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import Sales
from mhui_stream.results.text import counted


def run(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    topic = arguments.topic or job.input.topics[0]
    if topic not in job.input.topics:
        raise JobError(f"--topic {topic} is not in input.topics. {suggest(topic, job.input.topics)}")
    sales = Sales(job, load_catalog(job))
    with progress("Sending transactions") as advance:
        sent = produce(job, sales.as_records(arguments.files), advance, topic)
    note(sales.tally.describe(job))
    note(f"Sent {counted(sent, 'transaction' if job.input.records == 'orders' else 'line')} to {topic}")
