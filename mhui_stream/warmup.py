"""Runs every kernel once on a few transactions, so that none is compiled or loaded in mid-stream."""

import tempfile
from pathlib import Path

import numpy as np
from msgspec import structs

from mhui_stream import mining
from mhui_stream.job import Job, build_job
from mhui_stream.job.input import Input
from mhui_stream.job.window import Windowing
from mhui_stream.reading import messages
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import read_files
from mhui_stream.reading.messages import MessageDecoder, pack_message
from mhui_stream.state import Journal
from mhui_stream.windows import Engine
from mhui_stream.windows.movement import Listing, compare


def warm_up(job: Job) -> None:
    """Get ready all that a worker needs for `job`."""
    messages.warm_up(job)
    mining.warm_up(job)
    one_item = Listing(np.arange(2), np.zeros(1, np.int32))
    compare(one_item, one_item)  # our samples are too few to have a bundle
    for window in (Windowing(kind="count", size=12), Windowing(size="2m", slide="1m")):
        _run_engine(job, window, by_lines=job.input.records != "orders")


def _run_engine(job: Job, window: Windowing, by_lines: bool) -> None:
    """The job's own question, on a few made-up sales."""
    mine = structs.replace(job.conditions, recent=None)
    if not mine.bundles:
        mine = structs.replace(mine, min_utility=0, min_share=None, top_k=9)
    section = Input(records="lines" if by_lines else "orders")
    job = structs.replace(job, input=section, window=window, mine=mine)
    lines = [{"item": item, "quantity": 2, "price": 1.5} for item in "abc"]
    orders = [{"id": number, "items": lines} for number in range(14)]
    records = [{"id": order["id"], **line} for order in orders for line in lines] if by_lines else orders
    values = [pack_message(record, job) for record in records]
    engine = Engine(job)
    journal = Journal(engine, {})
    out_of_order = [60_000 * (number % 2) for number in range(len(values))]
    engine.feed(MessageDecoder(job, Catalog()).decode(values, [None] * len(values), out_of_order).batch)
    Journal(Engine(job), {key: value for key, value in journal.changes({}) if value})
    list(engine.finish())
    engine.tidy()


def warm_up_files() -> None:
    """Get ready what `mine` and `produce` need besides."""
    job = build_job({"window": {"size": "1d", "slide": "1d"}, "mine": {"top_k": 1}})
    samples = {"sales.csv": "id,time,item,price\n1,2024-01-01,a,2\n", "sales.txt": "a:2:2:2024-01-01\n"}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in samples.items():
            Path(folder, name).write_text(text)
        list(read_files([folder], job, Catalog()))
