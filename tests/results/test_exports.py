import csv
import io
import json
import random
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from mhui_stream.job import load_job
from mhui_stream.model import ItemLists
from mhui_stream.results.exports import ExportPlan, Variant, spmf, tables
from mhui_stream.results.frames import as_columns
from tests.results.samples import itemset, result, sale, settings, write_sales

JOB = settings("window.size=1d", "window.slide=1d", "window.timezone=Europe/Paris", "mine.top_k=3")
SUFFIXES = [".jsonl", ".csv", ".parquet", ".spmf", ".html"]


@pytest.fixture
def sales(tmp_path):
    return write_sales(
        tmp_path / "sales.jsonl", [sale(day, {"café": 2.5, "tea": day + 1}) for day in range(9)]
    )


def read_csv(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **options))


def test_every_format_holds_what_the_pipe_gets(mine, sales, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_PIECE_ROWS", 30)
    words = [sales, *JOB, "--sweep", "mine.min_utility=0.5,5"]
    piped = mine(*words).results
    out = {suffix: tmp_path / f"out{suffix}" for suffix in SUFFIXES}
    run = mine(*words, *(word for path in out.values() for word in ("--out", path)))
    rows = [
        (each["sweep"]["mine.min_utility"], each["id"], row["items"], row["utility"], row["bond"])
        for each in piped
        for row in each["itemsets"]
    ]
    assert (run.code, run.results) == (0, [])
    assert f"Wrote 18 results with {len(rows)} itemsets" in run.err
    assert set(tmp_path.iterdir()) == {sales, *out.values()}
    assert [json.loads(line) for line in out[".jsonl"].read_text().splitlines()] == piped
    columns = ["mine.min_utility", "id", "items", "utility", "bond"]
    assert pl.read_parquet(out[".parquet"]).select(columns).rows() == rows
    table = pl.read_csv(out[".csv"]).with_columns(pl.col("items").str.split(" + "))
    assert table.select(columns).rows() == rows
    assert table["end"][0] == "2024-01-02T00:00:00+01:00"
    assert out[".spmf"].read_text().splitlines()[:4] == [
        "# mhui-stream/file/1704150000000 mine.min_utility=0.5",
        *("café tea #UTIL: 3.5", "café #UTIL: 2.5", "tea #UTIL: 1"),
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_run_with_no_result_still_writes_a_valid_file(mine, sales, tmp_path, suffix):
    out = tmp_path / f"out{suffix}"
    assert mine(sales, *settings("window.kind=count", "window.size=99"), "--out", out).code == 0
    if read := {".csv": pl.read_csv, ".parquet": pl.read_parquet}.get(suffix):
        assert read(out)["utility"].to_list() == []
    else:
        assert bool(out.read_text()) == (suffix == ".html")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1+1", "a;=1+1", "a\r=1", 'a;"=1+1'])
def test_a_name_like_a_formula_stays_text_in_a_spreadsheet(tmp_path, name):
    path = tmp_path / "out.csv"
    with path.open("wb") as file:
        plan = ExportPlan([Variant(load_job(), {"mine.include": name})], {name: name})
        export = tables.CsvExport(file, plan)
        export.write(0, result(key=name, itemsets=[itemset(name)], gross=-5.0))
        export.finish()
    row = dict(zip(*read_csv(path), strict=True))
    assert [row[column].replace("'", "") for column in ("key", "items", "labels")] == [name] * 3
    assert row["gross_utility"] == "-5.0"
    for separator in ",;\t":
        cells = [cell.strip() for line in read_csv(path, delimiter=separator) for cell in line]
        assert [cell for cell in cells if cell.startswith(tuple("=+-@")) and cell != "-5.0"] == []


@pytest.mark.parametrize("decimals", [0, 4, 9])
def test_spmf_lines_equal_plain_formatting(monkeypatch, decimals):
    monkeypatch.setattr(spmf, "_BUFFER", 100)
    rng = random.Random(decimals)
    names = ["7", "1234567", "12345678", "naïve", "two words", "line\nend", "x" * 500]
    scaled = [
        rng.choice([1, 7, 10**decimals, rng.randrange(1, 10 ** rng.randint(1, 14))]) for _ in range(500)
    ]
    amounts = sorted((Decimal(each).scaleb(-decimals) for each in scaled), reverse=True)
    rows = [itemset(*rng.sample(names, rng.randint(1, 4)), utility=float(amount)) for amount in amounts]
    file = io.BytesIO()
    export = spmf.SpmfExport(
        file, ExportPlan([Variant(load_job(None, [f"input.decimals={decimals}"]), {})], {})
    )
    export.write(0, result(itemsets=rows))
    assert file.getvalue().decode().splitlines() == [
        f"{' '.join('_'.join(item.split()) for item in row.items)} #UTIL: {amount.normalize():f}"
        for row, amount in zip(rows, amounts, strict=True)
    ]


def test_spmf_follows_a_list_of_names_that_grows():
    file, names, expected = io.BytesIO(), [], []
    export = spmf.SpmfExport(file, ExportPlan([Variant(load_job(), {})], {}))
    for step in range(60):
        names += [f"n{step}"] * (step % 7 == 0)
        lists = ItemLists(names, np.array([0, 1]), np.array([len(names) - 1], np.int32))
        export.write(0, result(itemsets=replace(as_columns([itemset("any")]), items=lists)))
        expected.append(f"{names[-1]} #UTIL: 10.5")
    assert file.getvalue().decode().splitlines() == expected


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_bad_input_leaves_the_old_file_and_nothing_else(mine, sales, tmp_path, suffix):
    out, bad = tmp_path / f"out{suffix}", tmp_path / "bad.jsonl"
    out.write_text("old")
    bad.write_text('{"items": 7}\n')
    run = mine(sales, bad, *JOB, "--out", out)
    assert run.code == 2
    assert "bad.jsonl" in run.err
    assert out.read_text() == "old"
    assert set(tmp_path.iterdir()) == {sales, bad, out}


def test_an_input_is_never_overwritten(mine, sales, tmp_path):
    catalog, link = tmp_path / "products.csv", tmp_path / "link.jsonl"
    catalog.write_text("item,label\ntea,Tea\n")
    link.symlink_to(sales)
    for out in (sales, link, catalog):
        before = out.read_bytes()
        run = mine(sales, *settings(f"input.catalog={catalog}"), "--out", out)
        assert (run.code, out.read_bytes()) == (2, before)
        assert "also an input" in run.err


@pytest.mark.parametrize(
    ("name", "complaint"), [("out.pdf", ".parquet"), ("missing/out.csv", "No such file")]
)
def test_a_bad_out_is_refused(mine, sales, tmp_path, name, complaint):
    run = mine(sales, "--out", tmp_path / name)
    assert run.code == 2
    assert complaint in run.err


def test_a_private_file_stays_private(mine, sales, tmp_path):
    out = tmp_path / "out.jsonl"
    out.touch(0o600)
    mine(sales, "--out", out)
    assert out.stat().st_size and out.stat().st_mode & 0o777 == 0o600
