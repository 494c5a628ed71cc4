"""An explanation on a terminal."""

from collections.abc import Iterator
from itertools import dropwhile

from rich.console import Console, RenderableType
from rich.text import Text

from mhui_stream.cli.explaining.gathering import Explanation
from mhui_stream.cli.terminal import FigureTable, figure_columns, plain, rest, write
from mhui_stream.job import Job
from mhui_stream.model import FIGURES, Itemset
from mhui_stream.results.text import bundle_name, counted, figure_text, source_name, window_name

_MOST_WINDOWS = 30
_MOST_STORES = 10


def show(explanation: Explanation, job: Job) -> None:
    last = explanation.windows[-1]
    place = filter(None, [source_name(explanation.source), window_name(last.window, job.window.timezone)])
    parts: list[RenderableType] = [
        plain(bundle_name(explanation.items, explanation.labels), "bold"),
        plain(f"{', '.join(place)}{', still open' * (not last.final)}; {explanation.conditions}", "dim"),
        plain(explanation.verdict, "green" if last.rank else "yellow"),
        *_by_window(explanation, job),
    ]
    if last.figures:
        parts += [*_by_item(explanation, last.figures, job), *_customers(explanation, last.figures, job)]
    write(Console(), [*parts, *_by_store(explanation, job)])


def _heading(text: str) -> Text:
    return Text("\n") + plain(text, "bold")


def _by_window(explanation: Explanation, job: Job) -> Iterator[RenderableType]:
    windows = explanation.windows
    since_first_sale = list(dropwhile(lambda each: not each.figures, windows))
    shown, listed = since_first_sale[-_MOST_WINDOWS:], sum(each.rank is not None for each in windows)
    if not shown:
        if len(windows) > 1:  # the verdict has spoken of the last
            yield plain(f"The same holds in all {len(windows):,} windows.", "dim")
        return
    yield _heading(f"By window: listed in {listed:,} of {len(windows):,}")
    ranks = ("#", [Text(figure_text(each.rank, "count")) for each in shown])
    figures = figure_columns([each.figures for each in shown], "utility", job.input.decimals)
    yield FigureTable(
        [ranks, *figures], "window", [window_name(each.window, job.window.timezone) for each in shown]
    )
    yield from rest(len(since_first_sale) - len(shown), "earlier")
    if before := len(windows) - len(since_first_sale):
        yield plain(f"They were not bought together in the {counted(before, 'window')} before.", "dim")


def _by_item(explanation: Explanation, itemset: Itemset, job: Job) -> Iterator[RenderableType]:
    yield _heading("By item")
    columns = [
        (
            figure.title,
            [Text(figure_text(cell, figure.kind, job.input.decimals)) for cell in getattr(itemset, name)],
        )
        for name, figure in FIGURES.items()
        if figure.by_item
    ]
    labels = explanation.labels
    yield FigureTable(
        columns,
        "item",
        [item if labels[item] == item else f"{labels[item]} ({item})" for item in itemset.items],
    )


def _customers(explanation: Explanation, itemset: Itemset, job: Job) -> Iterator[RenderableType]:
    yield _heading("Customers")
    if not (largest := explanation.largest_customers):
        unread = "A job of plain itemsets reads them only if input.fields.customer says where they are."
        yield plain(
            "The sales name none, so each basket counts as one." if job.conditions.bundles else unread, "dim"
        )
        return
    shares = f"The largest bought {largest[0] / itemset.support:.0%} of them"
    if len(largest) > 1:
        shares += f", and the largest {len(largest)} bought {sum(largest) / itemset.support:.0%}"
    customers, baskets = counted(itemset.customers or 0, "customer"), counted(itemset.support, "basket")
    yield plain(f"{customers} bought {baskets}. {shares}.")


def _by_store(explanation: Explanation, job: Job) -> Iterator[RenderableType]:
    stores = explanation.stores
    if explanation.why_no_stores:
        yield _heading("By store")
        yield plain(explanation.why_no_stores, "dim")
    elif shown := stores[:_MOST_STORES]:
        yield _heading("By store" if job.window.by_time else "By store, in all the input")
        figures = figure_columns([each.figures for each in shown], "utility", job.input.decimals)
        yield FigureTable(figures, "store", [each.store for each in shown])
        yield from rest(len(stores) - len(shown))
