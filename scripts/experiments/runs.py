"""One method on one stream: its CPU time, memory and candidates."""

import functools
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from mhui_stream.demo.quest import Quest
from mhui_stream.job import build_job
from mhui_stream.mining import new_miner
from mhui_stream.mining.classic.budget import Budget, ExhaustedError
from mhui_stream.mining.interface import Answer, Baskets, Items, Slides
from scripts.experiments.dsm_fi import DsmFi

WIDTH = 1000
MAX_WORK, MAX_ITEMSETS = 2_000_000_000, 1_000_000
MEAN_WEIGHT = Fraction(1, 2)
LEAST_SLIDES, PATIENCE = 6, 0.5
"""A run ends once it has timed this many slides and spent this many CPU seconds, or with its stream."""
LARGEST_CALL = 1000


@dataclass(frozen=True)
class Setting:
    method: str = "auto"
    data: str = "T10I6D100K"
    """A Quest name, or the path of a file with a line of item numbers for each transaction."""
    window: int = 30_000
    slide: int = 10_000
    percent: str = "0.5"
    weighted: bool = False
    """Whether `percent` is the WSFI paper's support, rather than the thesis's share of utility."""
    whole: bool = False
    """Whether to time the whole stream, rather than one slide."""


class Window(NamedTuple):
    candidates: int | None
    """Of two items or more, as the thesis counts them."""
    itemsets: int
    checksum: int | None


class Outcome(NamedTuple):
    seconds: float
    unevenness: float
    """The slowest slide's time over the median's."""
    megabytes: float
    window: Window
    """The first window, with a checksum that covers the second too."""


Method = Callable[[Baskets, Slides], list[Window]]


def measure(setting: Setting) -> Outcome | None:
    """None if the method ran out of work or room in any window that it reached.

    Memory is the peak over the first two windows. Tracing it takes time, so it stops before timing starts.
    """
    baskets = _stream(setting.data, setting.weighted)
    tracemalloc.start()
    try:
        calls = _calls(setting, baskets)
        first = [windows[0] for windows in islice(calls, 2)]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        spans, slides = _time(_calls(setting, baskets) if setting.whole else calls, setting.whole)
    except ExhaustedError:
        return None
    finally:
        tracemalloc.stop()
    each = [span / count for span, count in zip(spans, slides, strict=True)]
    seconds = sum(spans) if setting.whole else sum(spans) / sum(slides)
    checksum = None if first[0].checksum is None else hash(tuple(window.checksum for window in first))
    return Outcome(seconds, max(each) / median(each), peak / 1e6, first[0]._replace(checksum=checksum))


def _time(calls: Iterator[list[Window]], whole: bool) -> tuple[list[float], list[int]]:
    spans: list[float] = []
    slides: list[int] = []
    began = time.process_time()
    for windows in calls:
        spans.append(time.process_time() - began)
        slides.append(len(windows))
        if not whole and sum(slides) >= LEAST_SLIDES and sum(spans) > PATIENCE:
            break
        began = time.process_time()
    return spans, slides


def item_lists(data: str) -> Baskets:
    """A data set's items, with every utility 1."""
    if not Path(data).is_file():
        return _stream(data, False)
    rows = [
        sorted(set(map(int, line.split()))) for line in Path(data).read_text().splitlines() if line.strip()
    ]
    items = np.unique(np.concatenate(rows), return_inverse=True)[1].astype(np.int32)
    return Baskets(np.cumsum([0, *map(len, rows)]), items, np.ones(len(items), np.int64))


@functools.lru_cache(maxsize=4)
def _stream(data: str, weighted: bool) -> Baskets:
    """Amounts are in hundredths. A file's items get the generator's weights."""
    weights = (Quest().weights * 100).round().astype(np.int64)
    if Path(data).is_file():
        starts, items, _ = item_lists(data)
        return Baskets(starts, items, weights[items])
    quest = Quest.named(data)
    sales = next(quest.sales(quest.transactions))
    amounts = weights[sales.items] if weighted else sales.quantities * quest.prices[sales.items] * 100
    return Baskets(sales.starts, sales.items, amounts)


def _calls(setting: Setting, baskets: Baskets) -> Iterator[list[Window]]:
    """Feed the method as a worker would: small slides come several at a time."""
    count = len(baskets.starts) - 1
    size = min(setting.window, count)
    mine = (_dsm_fi if setting.method == "dsm-fi" else _miner)(setting, size)
    yield mine(_cut(baskets, 0, size), Slides(np.array([size]), np.array([0])))
    first, slides = size, 1
    while slides := min(slides, (count - first) // setting.slide):
        moves = np.full(slides, setting.slide)
        yield mine(_cut(baskets, first, first + slides * setting.slide), Slides(moves, moves))
        first += slides * setting.slide
        slides = min(2 * slides, max(LARGEST_CALL // setting.slide, 1))


def _cut(baskets: Baskets, first: int, stop: int) -> Baskets:
    starts = baskets.starts[first : stop + 1]
    lines = slice(starts[0], starts[-1])
    return Baskets(starts - starts[0], baskets.items[lines], baskets.utilities[lines])


def _miner(setting: Setting, size: int) -> Method:
    share = Fraction(setting.percent) / 100
    # An itemset of middling weight then needs the same support as DSM-FI asks of it.
    by_weight = {"measure": "weighted_support", "min_per_transaction": float(share * MEAN_WEIGHT)}
    threshold = by_weight if setting.weighted else {"min_share": float(share)}
    job = {
        "input": {"decimals": 2},
        "window": {"kind": "count", "size": size, "slide": min(setting.slide, size)},
        "mine": {
            "algorithm": setting.method,
            "max_itemsets": MAX_ITEMSETS,
            "max_work": MAX_WORK,
            **threshold,
        },
    }
    miner = new_miner(build_job(job), details=False)
    items = Items(np.arange(WIDTH, dtype=np.int32), np.zeros(WIDTH, np.bool_))
    return lambda arriving, slides: list(map(_summarize, miner.slide(arriving, slides, items)))


def _summarize(answer: Answer) -> Window:
    if answer.advice:
        raise ExhaustedError
    counts, ranking = answer.candidates, answer.ranking
    checksum = hash((ranking.items.tobytes(), ranking.value.tobytes()))
    return Window(counts["pairs"] + counts["longer"] if counts else None, len(ranking.value), checksum)


def _dsm_fi(setting: Setting, size: int) -> Method:
    """With an error of a tenth of the support. Nothing leaves, and what it reports are its candidates."""
    share = Fraction(setting.percent) / 100
    miner = DsmFi(WIDTH, share / 10)

    def mine(arriving: Baskets, _: Slides) -> list[Window]:
        miner.add(arriving.starts, arriving.items)
        lengths = np.diff(miner.frequent(share, Budget(MAX_WORK)).starts)
        return [Window(int((lengths > 1).sum()), len(lengths), None)]

    return mine
