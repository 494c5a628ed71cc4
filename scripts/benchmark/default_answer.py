"""The default answer, against DuckDB, which only ranks the pairs by utility. It needs the duckdb package.

DuckDB's ranking is checked against our plain top 20 of the same pairs; bundles ask more than it answers.
"""

import importlib.util
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import polars as pl

from scripts.benchmark.bench import Bench, Peer, Ratios, best_time
from scripts.benchmark.datasets import dataset
from scripts.benchmark.spmf import read_itemsets

PAIRS = """
    with l as (select basket b, item i, sum(utility) u from {} group by all)
    select x.i, y.i, sum(x.u + y.u), count(*) s from l x join l y on x.b = y.b and x.i < y.i
    group by all having s >= 3 order by 3 desc limit 20
"""
SAME_PAIRS = {"mine.top_k": 20, "mine.min_length": 2, "mine.max_length": 2, "mine.min_support": 3}
BASKETS, PRODUCTS, CUSTOMERS, PATTERNS = 160_000, 80_000, 2_500, 3_000
SIZE, SLIDES, SAMPLES = 5_000, 5_000, 3


def run(bench: Bench) -> None:
    database = None
    if importlib.util.find_spec("duckdb"):
        database = importlib.import_module("duckdb").connect()
    ratios = Ratios(3)
    if bench.wants(row := "a grocer's year"):
        _whole_file(bench, ratios, row, database)
    if bench.wants(row := "each slide of 1"):
        _each_slide(bench, ratios, row, database)


def _whole_file(bench: Bench, ratios: Ratios, row: str, database: Any) -> None:
    file, peer, verdict = grocer(bench.folder / "grocer.csv"), None, "not checked"
    ours = bench.mine([file], {}, ".jsonl")
    if database:
        query = PAIRS.format(f"'{file}'")
        peer = Peer("DuckDB", best_time(lambda: database.execute(query).fetchall()), file)
        plain = sorted(read_itemsets(bench.mine([file], SAME_PAIRS).output).values())
        theirs = sorted(utility for _, _, utility, _ in database.execute(query).fetchall())
        verdict = bench.verdict(row, peer, lambda _: np.allclose(plain, theirs))
    ratios.add(row, 20, ours, peer, verdict)


def _each_slide(bench: Bench, ratios: Ratios, row: str, database: Any) -> None:
    """DuckDB has each window in a table already. Our time is the whole run's over its results."""
    file, peer = dataset(bench, "t10" if bench.options.data else "quest", 0, SIZE + SLIDES - 1), None
    ours = bench.mine([file], {"window.kind": "count", "window.size": SIZE}, ".jsonl")
    if database:
        lines, times = bench.folder / "lines.csv", []
        _as_lines(file).write_csv(lines)
        for first in range(0, SLIDES, SLIDES // SAMPLES)[:SAMPLES]:
            window = f"from '{lines}' where basket between {first} and {first + SIZE - 1}"
            database.execute(f"create or replace table sales as {window}")
            times.append(best_time(lambda: database.execute(PAIRS.format("sales")).fetchall(), seconds=0.5))
        peer = Peer("DuckDB", mean(times), None)
    ours = ours._replace(one_thread=ours.one_thread / SLIDES, all_cores=ours.all_cores / SLIDES)
    ratios.add(row, 20, ours, peer, "not checked", 20)


def _as_lines(file: Path) -> pl.DataFrame:
    baskets = pl.read_csv(file, separator=":", has_header=False, infer_schema=False).with_row_index("basket")
    item, _, utility = (pl.nth(place).str.split(" ") for place in (1, 2, 3))
    return baskets.select("basket", item=item, utility=utility).explode("item", "utility")


def grocer(path: Path) -> Path:
    """1.5 million lines of 78,000 products, with a long tail, uneven baskets and pairs that go together."""
    chance = np.random.default_rng(1)
    popularity = 1 / (np.arange(PRODUCTS) + 30)
    baskets = np.repeat(np.arange(BASKETS), chance.negative_binomial(0.7, 0.082, BASKETS) + 1)
    items = chance.choice(PRODUCTS, len(baskets), p=popularity / popularity.sum())
    brings_another = (items < PATTERNS) & (chance.random(len(items)) < 0.1)
    partners = chance.integers(PRODUCTS // 10, size=PATTERNS)[items[brings_another]]
    baskets, items = np.divmod(
        np.unique(np.append(baskets, baskets[brings_another]) * PRODUCTS + np.append(items, partners)),
        PRODUCTS,
    )
    utility = chance.lognormal(1, 0.6, PRODUCTS).round(2)[items] * chance.geometric(0.75, len(items))
    pl.DataFrame(
        {
            "basket": baskets + 30_000_000_000,
            "customer": chance.integers(1, CUSTOMERS, BASKETS)[baskets],
            "item": chance.permutation(PRODUCTS)[items] + 800_000,
            "utility": utility,
        }
    ).write_csv(path, float_precision=2)
    return path
