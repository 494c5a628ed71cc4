"""Runs every kernel once on a few transactions, so that none is compiled or loaded in mid-stream."""

from msgspec import structs

from mhui_stream import mining
from mhui_stream.formats.catalog import Catalog
from mhui_stream.formats.messages import MessageDecoder, pack_message
from mhui_stream.formats.state import Journal
from mhui_stream.job import Job
from mhui_stream.job.input import Input
from mhui_stream.job.window import Windowing
from mhui_stream.windows import Engine


def warm_up(job: Job) -> None:
    """Get ready all that a worker needs for `job`."""
    job = structs.replace(job, input=Input(), window=Windowing(kind="count", size=12))
    job = structs.replace(job, mine=structs.replace(job.mine, min_utility=0, min_share=None, top_k=9))
    lines = [{"item": item, "quantity": 2, "price": 1.5} for item in "abc"]
    values = [pack_message({"id": number, "items": lines}, job) for number in range(14)]
    engine = Engine(job)
    journal = Journal(engine, {})
    engine.feed(MessageDecoder(job, Catalog()).decode(values, None, [0] * len(values)).batch)
    list(engine.results())
    journal.changes({})
    engine.ledger.keep(engine.live_rows())
    if job.mine.algorithm == "auto":
        mining.warm_up()
