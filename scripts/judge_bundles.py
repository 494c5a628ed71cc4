"""Judges bundles, and plain itemsets beside them, on the UCI Online Retail data.

    python scripts/judge_bundles.py FOLDER

FOLDER has the data as CSV files, with its own column names. Each window's list is judged on the period of the
same length that follows it. Windows start a week apart.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from statistics import mean
from typing import Any

import polars as pl

from mhui_stream import mine
from mhui_stream.job import build_job
from mhui_stream.mining.bundles import Assessor
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import Sales
from mhui_stream.windows import Engine

WEEK = timedelta(days=7)
QUESTIONS: dict[str, dict[str, Any]] = {
    "plain": {"top_k": 20, "min_length": 2, "max_length": 4, "min_support": 10, "min_bond": 0.2},
    "bundles": {"bundles": 20},
}
OFFERS = 5
SWAPS_PER_LINE = 10


def read_lines(folder: Path) -> pl.DataFrame:
    """A row for each item of each invoice."""
    quantity, price = pl.col("Quantity").cast(pl.Int64), pl.col("UnitPrice").cast(pl.Float64)
    return (
        pl.read_csv(folder / "*.csv", infer_schema=False)
        .group_by(id="InvoiceNo", item="StockCode", maintain_order=True)
        .agg(
            day=pl.col("InvoiceDate").first().str.slice(0, 10),
            customer=pl.col("CustomerID").first(),
            quantity=quantity.sum(),
            utility=(quantity * price).sum().round(4),
        )
        .with_columns(pl.col("day").str.to_date())
    )


def periods(
    lines: pl.DataFrame, size: timedelta, after: timedelta
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each window and what follows it, unless the shop was closed for either."""
    start, last = lines["day"].min(), lines["day"].max()
    while start + size + after <= last + timedelta(days=1):
        bounds = (start, start + size), (start + size, start + size + after)
        window, following = (
            lines.filter(pl.col("day").is_between(*each, "left")).drop("day") for each in bounds
        )
        if len(window) and len(following):
            yield window, following
        start += WEEK


def assessor(lines: pl.DataFrame) -> Assessor:
    job = build_job({"mine": QUESTIONS["bundles"]})
    engine = Engine(job)
    for batch in Sales(job, Catalog()).from_frame(lines):
        engine.feed(batch)
    return Assessor(job, engine.contents(next(engine.finish())))


def shuffled(lines: pl.DataFrame, chance: random.Random) -> pl.DataFrame:
    """The sold lines swapped between invoices at random, keeping their sizes and the items' counts."""
    lines = lines.filter(pl.col("quantity") > 0)
    invoices, items, places = lines["id"].to_list(), lines["item"].to_list(), list(range(len(lines)))
    held = set(zip(invoices, items, strict=True))
    for _ in range(SWAPS_PER_LINE * len(lines)):
        one, other = chance.randrange(len(lines)), chance.randrange(len(lines))
        swapped = {(invoices[one], items[other]), (invoices[other], items[one])}
        if held.isdisjoint(swapped):
            held -= {(invoices[one], items[one]), (invoices[other], items[other])}
            held |= swapped
            for column in (items, places):
                column[one], column[other] = column[other], column[one]
    return lines.select("id", "customer", pl.col("item", "quantity", "utility").gather(places))


def judge_lists(lines: pl.DataFrame, days: int) -> None:
    size, chance = timedelta(days=days), random.Random(1)
    windows = [
        (window, assessor(after), shuffled(window, chance)) for window, after in periods(lines, size, size)
    ]
    for question, conditions in QUESTIONS.items():
        lists = [[each.items for each in mine(window, **conditions).itemsets] for window, _, _ in windows]
        judged = [
            following.judge(itemsets) for (_, following, _), itemsets in zip(windows, lists, strict=True)
        ]
        beyond_chance = sum(each.beyond_chance for each in judged) / sum(each.sales for each in judged)
        held = mean(holds for each in judged for holds in each.held)
        products = mean(len({item for items in itemsets for item in items}) for itemsets in lists)
        false = mean(len(mine(noise, **conditions).itemsets) for _, _, noise in windows)
        figures = f"{beyond_chance:.1%} | {held:.0%} | {products:.0f} | {false:.2f}"
        print(f"| {len(windows)} of {days} days | {question} | {figures} |")


def judge_offers(lines: pl.DataFrame, days: int) -> None:
    """Hide one item of each of the next week's baskets, and count how often it is offered."""
    job, chance, found = (
        build_job({"mine": QUESTIONS["bundles"], "output": {"partners": 20}}),
        random.Random(1),
        Counter(),
    )
    for window, following in periods(lines, timedelta(days=days), WEEK):
        result = mine(window, job)
        best_sellers = [
            item for item, _ in Counter(window.filter(pl.col("quantity") > 0)["item"]).most_common()
        ]
        sold = following.filter(pl.col("quantity") > 0).group_by("id", maintain_order=True).agg("item")
        for basket in (items for items in sold["item"].to_list() if len(items) > 1):
            hidden = basket.pop(chance.randrange(len(basket)))
            usual = [item for item in best_sellers[: OFFERS + len(basket)] if item not in basket][:OFFERS]
            offered = [partner.item for partner in result.offer(basket, OFFERS)]
            found.update(baskets=1, offers=hidden in offered, best_sellers=hidden in usual)
    offers, usually = (found[name] / found["baskets"] for name in ("offers", "best_sellers"))
    print(f"| {days} days | {found['baskets']:,} | {offers:.1%} | {usually:.1%} | {offers / usually:.1f}× |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    lines = read_lines(parser.parse_args().folder)
    print(
        "| windows | question | beyond chance | held | products named | length when shuffled |\n"
        + "|---" * 6
        + "|"
    )
    for days in (7, 28):
        judge_lists(lines, days)
    print("\n| window | baskets | found by offers | by best-sellers | ratio |\n" + "|---" * 5 + "|")
    for days in (7, 28):
        judge_offers(lines, days)


if __name__ == "__main__":
    main()
