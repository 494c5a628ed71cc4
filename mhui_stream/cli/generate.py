"""`generate`: write an IBM Quest stream to a file or to the job's input topic."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mhui_stream.cli.display import note, progress
from mhui_stream.cli.times import time_option
from mhui_stream.demo.quest import Quest
from mhui_stream.demo.quest_files import plain_transactions, write_catalog, write_sales
from mhui_stream.errors import JobError
from mhui_stream.job import Job, load_job
from mhui_stream.kafka.produce import produce
from mhui_stream.reading.messages import pack_message
from mhui_stream.results.text import counted

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".txt": "spmf", ".spmf": "spmf"}


def run(arguments: argparse.Namespace) -> None:
    job = load_job(arguments.job, arguments.set)
    start = time_option("--start", arguments.start, job)
    quest = Quest.named(
        arguments.name, seed=arguments.seed, patterns=arguments.patterns, start=start, rate=arguments.rate
    )
    kind = _format(arguments)
    if arguments.catalog:
        with _created(arguments.catalog) as file:
            write_catalog(quest, file)
    if arguments.to_topic:
        _send(quest, job)
        return
    with _created(arguments.out) as file, progress("Generating", quest.transactions) as advance:
        for sales in quest.sales():
            write_sales(quest, sales, kind, file)
            advance(len(sales.times))


def _format(arguments: argparse.Namespace) -> str:
    if arguments.to_topic and arguments.format:
        raise JobError("--format is for files; a topic gets the job's input.format")
    if (
        arguments.out
        and arguments.catalog
        and Path(arguments.out).resolve() == Path(arguments.catalog).resolve()
    ):
        raise JobError("--out and --catalog must be different files")
    if arguments.format or arguments.out in (None, "-"):
        return str(arguments.format or "jsonl")
    if kind := _FORMATS.get(Path(arguments.out).suffix.lower()):
        return kind
    raise JobError(f"--out {arguments.out}: end the name in {', '.join(_FORMATS)}, or give --format")


@contextmanager
def _created(path: str | None) -> Iterator[IO[bytes]]:
    if path is None or path == "-":
        yield sys.stdout.buffer
        return
    try:
        with open(path, "wb") as file:
            yield file
    except OSError as error:
        raise JobError(f"{path}: {error.strerror or error}") from None


def _send(quest: Quest, job: Job) -> None:
    """Records have no key, so the producer spreads them over the partitions."""
    batches = (
        [(None, pack_message(transaction, job)) for transaction in plain_transactions(quest, sales)]
        for sales in quest.sales(2000)
    )
    with progress("Sending transactions", quest.transactions) as advance:
        sent = produce(job, batches, advance)
    note(f"Sent {counted(sent, 'transaction')} to {job.input.topics[0]}")
