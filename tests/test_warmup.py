"""A kernel that a worker first meets in mid-stream stops its partition for seconds."""

import gc
import itertools
import multiprocessing

import pytest
from numba.core.dispatcher import Dispatcher

from mhui_stream.job import load_job
from mhui_stream.model import Source
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import MessageDecoder
from mhui_stream.state import Journal, decode_relayed, encode_relayed
from mhui_stream.warmup import warm_up
from mhui_stream.windows import GlobalEngine, Relay
from scripts.benchmark.orders import orders


def kernels():
    cached = (each for each in gc.get_objects() if isinstance(each, Dispatcher) and each.stats.cache_path)
    return {(each.__name__, str(signature)) for each in cached for signature in each.signatures}


def kernels_met_after_warming_up(settings):
    job = load_job(
        None, ["input.format=json", "window.size=3h", "window.slide=1h", "window.scope=global", *settings]
    )
    hours = list(orders("json", 7))
    warm_up(job)
    ready, sources = kernels(), [Source("sales", number) for number in range(2)]
    engine, relays = GlobalEngine(job, sources), [Relay(job, source) for source in sources]
    journal, decoder = Journal(engine, {}), MessageDecoder(job, Catalog())
    for records, number in itertools.product(hours, range(2)):
        values = [value for _, value in records[number::2]] + [b"{}", None]
        batch = decoder.decode(values, None, [2 * 10**12] * len(values)).batch
        for message in encode_relayed(relays[number].feed(batch)[1]):
            engine.merge(decode_relayed(message))
        assert all(result.itemsets for result in [*engine.results(), *engine.previews()][:1])
        journal.changes({})
    return sorted(name for name, _ in kernels() - ready)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [[], ["mine.top_k=20"]], ids=["bundles", "top_k"])
def test_warming_up_leaves_no_kernel_for_the_stream(settings):
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        assert fresh.apply(kernels_met_after_warming_up, [settings]) == []
