"""Results as columns and as a DataFrame. Polars is imported only when a frame is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from mhui_stream.model import FIGURES, OPTIONAL_COUNTS, ItemLists, Itemset, Itemsets, Result

if TYPE_CHECKING:
    import polars


def as_columns(itemsets: Sequence[Itemset]) -> Itemsets[Itemset]:
    """The engine's itemsets are columns already; those read from a topic are a list."""
    if isinstance(itemsets, Itemsets):
        return itemsets
    names = [item for itemset in itemsets for item in itemset.items]
    starts = np.cumsum([0, *(len(itemset.items) for itemset in itemsets)], dtype=np.int64)
    figures = {
        name: np.array([getattr(each, name) or 0 for each in itemsets], float if kind is float else np.int64)
        for name, kind in FIGURES.items()
    }
    return Itemsets(ItemLists(names, starts, np.arange(len(names), dtype=np.int32)), figures)


def to_frame(results: Iterable[Result], labels: Mapping[str, str] | None = None) -> "polars.DataFrame":
    """A row for each itemset of each result. `labels` adds a column of the items' labels.

    `start` and `end` are UTC times for time windows, and numbers for count windows.
    """
    import polars as pl

    results = list(results)
    tables = [as_columns(result.itemsets) for result in results] or [as_columns([])]
    sizes = np.array([len(table) for table in tables])
    owners = np.repeat(np.arange(len(tables)), sizes)
    itemsets = pl.DataFrame(
        {name: np.concatenate([table.figures[name] for table in tables]) for name in FIGURES}
    )
    lists = {"items": pl.col("items")}
    if labels:
        lists["labels"] = pl.col("items").replace(dict(labels))
    return pl.concat(
        [
            _windows(results)[owners],
            pl.DataFrame({"rank": np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners] + 1}),
            _items(tables).with_columns(**lists).group_by("row", maintain_order=True).all().drop("row"),
            itemsets.with_columns(pl.col(OPTIONAL_COUNTS).replace(0, None)),
        ],
        how="horizontal",
    )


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


def _items(tables: Sequence[Itemsets[Itemset]]) -> "polars.DataFrame":
    """A row for each item of each itemset, with its itemset's row number."""
    import polars as pl

    lists = [table.items for table in tables]
    names = chain.from_iterable(map(items.names.__getitem__, items.codes.tolist()) for items in lists)
    lengths = np.concatenate([items.starts[1:] - items.starts[:-1] for items in lists])
    rows = pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
    return pl.DataFrame({"row": rows, "items": pl.Series(list(names), dtype=pl.String)})
