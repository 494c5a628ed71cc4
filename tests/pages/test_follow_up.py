"""The report's judgement of each list on its next period."""

import random
import tracemalloc

import numpy as np
import pytest
from playwright.sync_api import expect

from mhui_stream.cli.main import main
from mhui_stream.job import load_job
from mhui_stream.pages.report import follow_up
from mhui_stream.pages.report.report import Report
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.files import read_files
from mhui_stream.results.exports import ExportPlan, Variant
from tests.results.samples import DAY, MONDAY, sale, settings, write_sales

PAIRS = ["ab", "cd", "ef", "gh"]


def shop(days, price=lambda day: 1):
    """Four pairs that sell only together, each in 10 of a day's 40 baskets.

    Chance gives a pair 10 × 10 / 60 a day, the divisor being 80 (80 - 20) / 80. So 5/6 is beyond chance.
    """
    return [sale(day, dict.fromkeys(pair, price(day))) for day in range(days) for pair in PAIRS * 10]


def judgements(report):
    return {(each.pop("end") - MONDAY) // DAY: each for each in report.data["series"][0]["judgements"]}


def test_a_list_is_judged_on_the_whole_period_after_its_window(reported):
    report = reported(
        shop(7, lambda day: day + 1), *settings("window.size=2d", "window.slide=1d", "mine.bundles=3")
    )
    # The first window is not full, and the input does not cover all of the last day.
    sales = {2: 80 * (3 + 4), 3: 80 * (4 + 5), 4: 80 * (5 + 6)}
    assert judgements(report) == {
        day: {"beyond_chance": pytest.approx(total * 3 / 4 * 5 / 6), "sales": total, "held": 3, "bundles": 3}
        for day, total in sales.items()
    }


def test_overlapping_windows_do_not_flatter_a_fad(reported):
    sales = shop(15) + [sale(6, {"fad": 100, "toy": 100})] * 10
    report = reported(sales, *settings("window.size=7d", "window.slide=1d", "mine.bundles=1"))
    assert judgements(report) == {7: {"beyond_chance": 0, "sales": 560, "held": 0, "bundles": 1}}


def test_retries_and_corrections_count_as_the_job_counts_them(reported):
    sales = [each | {"id": str(number)} for number, each in enumerate(shop(3))]
    sales[80:80] = [sales[40], sale(1, {"a": 500, "b": 500}, id="gone"), sale(1, {}, id="gone")]
    report = reported(sales, *settings("window.size=1d", "window.slide=1d", "input.same_id=replace"))
    assert judgements(report)[1]["beyond_chance"] == pytest.approx(80 * 5 / 6)


def test_a_closed_week_judges_nothing_and_does_not_pass_its_turn_on(reported):
    sales = [each for each in shop(12) if not 2 <= (each["time"] - MONDAY) // DAY < 8]
    assert list(judgements(reported(sales, *settings("window.size=1d", "window.slide=1d")))) == [1, 9, 10]


def test_of_windows_that_slide_finely_only_some_are_judged(reported, monkeypatch):
    monkeypatch.setattr(follow_up, "MOST_IN_ONE_LENGTH", 4)
    monkeypatch.setattr(follow_up, "THINNED_AFTER", 3)
    report = reported(shop(4), *settings("window.kind=count", "window.size=40"))
    judged = report.data["series"][0]["judgements"]
    assert [each["end"] for each in judged] == [40, 50, 60, 80, 100, 120]
    assert [each["beyond_chance"] for each in judged] == pytest.approx([80 * 5 / 6] * 6)


def test_the_report_holds_none_of_its_input(tmp_path):
    job, rng = load_job(None, ["window.size=1d", "window.slide=1d"]), random.Random(0)
    sales = [sale(n // 100, dict.fromkeys(rng.sample("abcdef", 3), 1)) for n in range(1000)]
    batches = list(read_files([write_sales(tmp_path / "sales.jsonl", sales)], job, Catalog()))
    with (tmp_path / "report.html").open("wb") as file:
        report = Report(file, ExportPlan([Variant(job, {})], {}))
        batches[0].take(np.arange(1))  # which loads its kernel
        tracemalloc.start()
        for batch in batches * 100:
            report.observe(batch.take(np.arange(len(batch))))  # a copy, which would show if it were kept
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        report.finish()
    assert held < 200_000


def test_a_replay_over_partitions_is_judged_as_files_are(reported, ready_job, broker, tmp_path):
    job = ready_job(topics={"partitions": 3}, window={"size": "2d", "slide": "1d", "scope": "global"})
    sales = [each | {"key": str(number)} for number, each in enumerate(shop(8, lambda day: day + 1))]
    options = settings(
        *(
            f"name={job.name}",
            f"kafka.bootstrap.servers={broker.address}",
            f"input.topics={job.input.topics[0]}",
        ),
        *("window.size=2d", "window.slide=1d", "window.scope=global"),
    )
    from_files = judgements(reported(sales, *options))
    assert main(["produce", str(tmp_path / "sales.jsonl"), *options]) == 0
    assert judgements(reported(None, *options)) == from_files
    assert len(from_files) == 4


def test_a_sweep_names_its_winner_and_a_seldom_used_list_does_not_win(reported, page):
    # With min_support=15, Leeds lists one pair on two days. Hull never lists anything.
    leeds = shop(10) + [sale(day, {"a": 1, "b": 1}) for day in (3, 4) for _ in range(10)]
    sales = [each | {"key": "Leeds"} for each in leeds] + [
        sale(day, {"x": 1}, key="Hull") for day in range(10)
    ]
    job = settings("window.size=1d", "window.slide=1d", "window.scope=key")
    page.goto(reported(sales, *job, "--sweep", "mine.min_support=15,5").url)
    expect(page.locator(".sweep header")).to_contain_text("mine.min_support=5 wins here")
    expect(page.get_by_label("Setting", exact=True)).to_have_value("1")
    expect(page.locator(".sweep .row").first).to_contain_text("empty in 8 of 10 windows")
    expect(page.locator(".sweep .held b")).to_have_text(["100%", "100%"])
    seldom, steady = (bar.bounding_box()["width"] for bar in page.locator(".sweep .meter i").all())
    assert 0 < seldom < steady / 5
    expect(page.locator(".tile", has_text="Bundles that held")).to_contain_text("100%")
    page.evaluate("go({ store: 'Hull' })")
    expect(page.locator(".sweep header")).to_contain_text("No setting wins here")
    expect(page.locator(".sweep header")).to_contain_text("Over all 2 stores, mine.min_support=5 wins")
    expect(page.locator(".tile", has_text="Bundles that held")).to_contain_text("–")
