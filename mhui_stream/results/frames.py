"""Results as columns and as a DataFrame. Polars is imported only when a frame is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from mhui_stream.model import FIGURES, ItemLists, Itemset, Itemsets, Result

if TYPE_CHECKING:
    import polars


def as_columns(itemsets: Sequence[Itemset]) -> Itemsets[Itemset]:
    """The engine's itemsets are columns already; those read from a topic are a list."""
    if isinstance(itemsets, Itemsets):
        return itemsets
    names = [item for itemset in itemsets for item in itemset.items]
    starts = np.cumsum([0, *(len(itemset.items) for itemset in itemsets)], dtype=np.int64)
    figures = {}
    for name, figure in FIGURES.items():
        cells = [getattr(itemset, name) for itemset in itemsets]
        if figure.kind == "count":
            figures[name] = np.array([cell or 0 for cell in cells], np.int64)
        elif None not in cells:
            figures[name] = np.fromiter(chain.from_iterable(cells) if figure.by_item else cells, np.float64)
    return Itemsets(ItemLists(names, starts, np.arange(len(names), dtype=np.int32)), figures)


def to_frame(results: Iterable[Result], labels: Mapping[str, str] | None = None) -> "polars.DataFrame":
    """A row for each itemset of each result.

    It has a column of the items' labels if the results have any, or `labels` gives some.
    `start` and `end` are UTC times for time windows, and numbers for count windows.
    """
    import polars as pl

    results = list(results)
    lists = [as_columns(result.itemsets) for result in results] or [as_columns([])]
    sizes = np.array([len(itemsets) for itemsets in lists])
    owners = np.repeat(np.arange(len(lists)), sizes)
    labels = {item: label for result in results for item, label in result.labels.items()} | dict(labels or {})
    by_item = _items(lists)
    if labels:
        by_item = by_item.with_columns(labels=pl.col("items").replace(labels))
    return pl.concat(
        [
            _windows(results)[owners],
            pl.DataFrame({"rank": np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners] + 1}),
            by_item.group_by("row", maintain_order=True).all().drop("row"),
            pl.DataFrame(_figure(name, lists, by_item["row"]) for name in FIGURES),
        ],
        how="horizontal",
    )


def _figure(name: str, lists: Sequence[Itemsets[Itemset]], item_rows: "polars.Series") -> "polars.Series":
    """One figure of all the itemsets, null where a list lacks it."""
    import polars as pl

    is_count, by_item = FIGURES[name].kind == "count", FIGURES[name].by_item
    if not any(name in itemsets.figures for itemsets in lists):
        kind = pl.List(pl.Float64) if by_item else pl.Int64 if is_count else pl.Float64
        return pl.Series(name, dtype=kind).clear(sum(map(len, lists)))
    sizes = (len(itemsets.items.codes if by_item else itemsets) for itemsets in lists)
    columns = [
        itemsets.figures[name] if name in itemsets.figures else np.full(size, 0 if is_count else np.nan)
        for itemsets, size in zip(lists, sizes, strict=True)
    ]
    cells = pl.Series(name, np.concatenate(columns), nan_to_null=True)
    if by_item:
        grouped = pl.DataFrame([item_rows, cells]).group_by("row", maintain_order=True).all()
        return grouped.select(pl.when(pl.col(name).list.first().is_not_null()).then(name)).to_series()
    return cells.replace(0, None) if is_count else cells


def _windows(results: Sequence[Result]) -> "polars.DataFrame":
    import polars as pl

    by_time = bool(results) and all(result.window.kind == "time" for result in results)
    bound = pl.Datetime("ms", "UTC") if by_time else pl.Int64
    columns: dict[str, tuple[Any, list[Any]]] = {
        "id": (pl.String, [result.id for result in results]),
        "run": (pl.Int64, [result.run for result in results]),
        "topic": (pl.String, [result.source.topic for result in results]),
        "partition": (pl.Int64, [result.source.partition for result in results]),
        "key": (pl.String, [result.source.key for result in results]),
        "start": (bound, [result.window.start for result in results]),
        "end": (bound, [result.window.end for result in results]),
        "full": (pl.Boolean, [result.window.full for result in results]),
        "final": (pl.Boolean, [result.final for result in results]),
        "complete": (pl.Boolean, [result.complete for result in results]),
        "transactions": (pl.Int64, [result.window.transactions for result in results]),
        "gross_utility": (pl.Float64, [result.window.gross_utility for result in results]),
    }
    return pl.DataFrame(pl.Series(name, values, kind) for name, (kind, values) in columns.items())


def _items(itemsets: Sequence[Itemsets[Itemset]]) -> "polars.DataFrame":
    """A row for each item of each itemset, with its itemset's row number."""
    import polars as pl

    lists = [each.items for each in itemsets]
    names = chain.from_iterable(map(items.names.__getitem__, items.codes.tolist()) for items in lists)
    lengths = np.concatenate([items.starts[1:] - items.starts[:-1] for items in lists])
    rows = pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
    return pl.DataFrame({"row": rows, "items": pl.Series(list(names), dtype=pl.String)})
