"""Gathers what `explain` says. One pass over the sales gives the windows, and a second the split by store."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct, structs

from mhui_stream.cli.display import progress
from mhui_stream.cli.explaining.naming import Naming
from mhui_stream.cli.explaining.verdict import verdict
from mhui_stream.cli.explaining.windows import SalesWindows
from mhui_stream.errors import InputError, JobError
from mhui_stream.job import Job
from mhui_stream.job.window import Windowing
from mhui_stream.mining.bundles import Assessment, Assessor
from mhui_stream.model import Itemset, Result, Source, Window
from mhui_stream.reading.choices import AmbiguousInput
from mhui_stream.results.text import source_name

_LARGEST_CUSTOMERS = 5


class InWindow(Struct):
    window: Window
    final: bool
    rank: int | None
    """Its place on the list."""
    figures: Itemset | None
    """None if the items were not bought together."""


class InStore(Struct):
    store: str
    figures: Itemset


class Explanation(Struct):
    items: tuple[str, ...]
    labels: dict[str, str]
    source: Source
    conditions: str
    windows: list[InWindow]
    """The verdict and the customers are of the last."""
    verdict: str
    largest_customers: list[int]
    """How many of its baskets each of its largest customers bought."""
    stores: list[InStore]
    """In the last time window, or else in all the input."""
    why_no_stores: str | None


@dataclass
class _Trail:
    """One source's windows, and all that is known of its latest."""

    latest: Result
    assessment: Assessment | None = None
    windows: list[InWindow] = field(default_factory=list)

    def earned(self) -> float:
        return sum(each.figures.utility for each in self.windows if each.figures)


def explain(
    job: Job, sales: SalesWindows, words: Sequence[str], store: str | None, until: int | None
) -> Explanation:
    job = structs.replace(job, output=structs.replace(job.output, emit="every"))
    naming = Naming(words, job, sales.catalog)
    trails: dict[Source, _Trail] = {}
    with progress("Reading windows") as advance:
        for result, contents in sales.read(job, naming.observe, None, until):
            trail = trails.setdefault(result.source, _Trail(result))
            if _is_store(result.source, store):
                items = naming.so_far()
                found = Assessor(job, contents(result)).assess(items) if items else None
                figures = found.itemset if found and found.itemset.support else None
                rank = next((rank for rank, row in enumerate(result.itemsets, 1) if row.items == items), None)
                trail.latest, trail.assessment = result, found
                trail.windows.append(InWindow(result.window, result.final, rank, figures))
            advance(1)
    if not trails:
        raise InputError(f"there is no window to explain: {_why_no_window(job, until)}")
    items = naming.settled()
    trail = _choose(trails, store)
    for each in trail.windows:  # a name may have meant another item, before the one with that code was seen
        if each.figures and each.figures.items != items:
            each.figures = each.rank = None
    by_customer = trail.assessment.baskets_by_customer if trail.assessment else []
    last = trail.windows[-1]
    try:
        stores, why_no_stores = _by_store(job, sales, items, last.window), None
    except AmbiguousInput:  # the first pass read all else, so it is the store that has no column
        stores, why_no_stores = [], "The sales name no store. If a column does, set input.fields.key to it."
    except (InputError, JobError) as error:
        stores, why_no_stores = [], str(error)
    return Explanation(
        items=items,
        labels={item: naming.labels[item] for item in items},
        source=trail.latest.source,
        conditions=job.describe_conditions(),
        windows=trail.windows,
        verdict=verdict(job, items, trail.latest, trail.assessment, naming.labels, sales.catalog.categories),
        largest_customers=by_customer[:_LARGEST_CUSTOMERS] if last.figures and last.figures.customers else [],
        stores=stores,
        why_no_stores=why_no_stores,
    )


def _is_store(source: Source, store: str | None) -> bool:
    return store is None or store in (source.key, source_name(source))


def _why_no_window(job: Job, until: int | None) -> str:
    if until is not None:
        return "none ends by the time of --to"
    if job.window.size is None or job.window.by_time:
        return "the input has no transactions"
    return f"no source has the {job.window.length:,} transactions of window.size"


def _choose(trails: dict[Source, _Trail], store: str | None) -> _Trail:
    if followed := [trail for trail in trails.values() if trail.windows]:
        return max(followed, key=_Trail.earned)
    names = sorted(filter(None, map(source_name, trails)))
    others = (
        f"there are {', '.join(names[:10])}{', ...' * (len(names) > 10)}"
        if names
        else 'set window.scope = "key"'
    )
    raise InputError(f'--store: no window is of "{store}"; {others}')


def _by_store(job: Job, sales: SalesWindows, items: tuple[str, ...], window: Window) -> list[InStore]:
    """The same job with a window for each key. Count windows of different stores have nothing in common."""
    if sales.is_read_once:
        raise InputError("this takes a second reading of the input, which a pipe cannot give")
    end = window.end if job.window.by_time else None
    windowing = structs.replace(job.window, scope="key") if job.window.by_time else Windowing(scope="key")
    keyed = structs.replace(job, window=windowing, mine=structs.replace(job.mine, recent=None))
    logging.getLogger("mhui_stream.reading").setLevel(logging.ERROR)  # the first pass has said it all
    stores = []
    for result, contents in sales.read(keyed, lambda batch: None, end, end):
        found = result.source.key is not None and Assessor(keyed, contents(result)).assess(items)
        if found and found.itemset.support:
            stores.append(InStore(source_name(result.source), found.itemset))
    return sorted(stores, key=lambda each: (-each.figures.utility, each.store))
