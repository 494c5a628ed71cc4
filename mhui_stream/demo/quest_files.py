"""Generated streams as files and as plain transactions."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import IO, Any

import numpy as np
import polars as pl

from mhui_stream.demo.quest import Quest, QuestSales


def write_catalog(quest: Quest, file: IO[bytes]) -> None:
    table = pl.DataFrame({"item": quest.names, "price": quest.prices, "weight": quest.weights})
    file.write(table.write_csv().encode())


def write_sales(quest: Quest, sales: QuestSales, kind: str, file: IO[bytes]) -> None:
    """Append to a `jsonl`, `csv` or `spmf` file."""
    rows = np.repeat(np.arange(len(sales.times)), np.diff(sales.starts))
    lines = pl.DataFrame(
        {
            "id": rows + sales.first + 1,
            "time": pl.Series(sales.times[rows]).cast(pl.Datetime("ms", "UTC")),
            "item": pl.Series(quest.names).gather(sales.items),
            "quantity": sales.quantities,
            "price": quest.prices[sales.items],
        }
    )
    baskets = lines.with_columns(pl.col("id").set_sorted()).group_by("id", maintain_order=True)
    if kind == "csv":
        text = lines.write_csv(include_header=sales.first == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    elif kind == "jsonl":
        table = baskets.agg(pl.first("time").dt.epoch("ms"), items=pl.struct("item", "quantity", "price"))
        text = table.with_columns(pl.col("id").cast(pl.String)).write_ndjson()
    else:
        utility = pl.col("quantity") * pl.col("price")
        table = baskets.agg("item", total=utility.sum(), utilities=utility.cast(pl.String))
        fields = table.select(pl.col("item").list.join(" "), "total", pl.col("utilities").list.join(" "))
        text = fields.write_csv(include_header=False, separator=":")
    file.write(text.encode())


def plain_transactions(quest: Quest, sales: QuestSales) -> Iterator[dict[str, Any]]:
    """The same transactions as the `jsonl` file's."""
    names = quest.names
    columns = sales.items.tolist(), sales.quantities.tolist(), quest.prices[sales.items].tolist()
    lines = [
        {"item": names[item], "quantity": quantity, "price": price}
        for item, quantity, price in zip(*columns, strict=True)
    ]
    for number, time, (start, stop) in zip(
        count(sales.first + 1), sales.times.tolist(), pairwise(sales.starts.tolist())
    ):
        yield {"id": str(number), "time": time, "items": lines[start:stop]}
