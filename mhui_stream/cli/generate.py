"""`generate`: write an IBM Quest stream to a file or to the job's input topic."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mhui_stream.errors import JobError

if TYPE_CHECKING:
    from mhui_stream.demo.quest import Quest
    from mhui_stream.job import Job

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".txt": "spmf", ".spmf": "spmf"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        help="such as T10I6D100K: T items in a basket and I in a pattern on average, D transactions; "
        "add N5000 for 5,000 items instead of 1,000",
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--out", metavar="FILE", help="a .jsonl, .csv or .txt (SPMF) file; default: print")
    target.add_argument("--to-topic", action="store_true", help="send it to the job's input topic")
    parser.add_argument("--format", choices=["jsonl", "csv", "spmf"], help="default: by --out, or jsonl")
    parser.add_argument("--catalog", metavar="FILE", help="also write the items' prices and weights, as CSV")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--patterns", type=int, default=2000, metavar="L", help="default: 2000")
    parser.add_argument("--start", default="2024-01-01", metavar="TIME", help="default: 2024-01-01")
    parser.add_argument(
        "--rate", type=float, default=1, help="transactions in a second of event time; default: 1"
    )


def run(arguments: argparse.Namespace) -> None:
    from mhui_stream.cli.display import progress
    from mhui_stream.demo.quest import Quest
    from mhui_stream.demo.quest_files import write_catalog, write_sales
    from mhui_stream.job import load_job
    from mhui_stream.reading.times import parse_time

    job = load_job(arguments.job, arguments.set)
    start = parse_time(arguments.start, job)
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


def _send(quest: "Quest", job: "Job") -> None:
    """Records have no key, so the producer spreads them over the partitions."""
    from mhui_stream.cli.display import note, progress
    from mhui_stream.demo.quest_files import plain_transactions
    from mhui_stream.kafka.produce import produce
    from mhui_stream.reading.messages import pack_message
    from mhui_stream.results.text import counted

    batches = (
        [(None, pack_message(transaction, job)) for transaction in plain_transactions(quest, sales)]
        for sales in quest.sales(2000)
    )
    with progress("Sending transactions", quest.transactions) as advance:
        sent = produce(job, batches, advance)
    note(f"Sent {counted(sent, 'transaction')} to {job.input.topics[0]}")
