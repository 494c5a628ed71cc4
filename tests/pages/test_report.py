import json
import re

import pytest
from playwright.sync_api import expect

from mhui_stream.cli.main import main
from mhui_stream.pages.report import report
from tests.results.samples import MARKUP, sale, settings, write_sales


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])


@pytest.fixture
def reported(tmp_path):
    """Write a report; give its path and the data in it."""

    def run(sales, *words):
        out = tmp_path / "report.html"
        assert (
            main(["mine", str(write_sales(tmp_path / "sales.jsonl", sales)), *words, "--out", str(out)]) == 0
        )
        return out, data_of(out)

    return run


def test_a_long_run_shows_its_largest_sources_evenly_and_counts_everything(reported, monkeypatch):
    monkeypatch.setattr(report, "MOST_WINDOWS", 90)
    sales = [sale(0, {"tea": store + 1}, key=f"store {store}") for _ in range(100) for store in range(5)]
    _, data = reported(
        sales, *settings("window.kind=count", "window.size=1", "window.scope=key", "mine.top_k=1")
    )
    assert (data["sources"], data["allSources"]) == (["store 4", "store 3", "store 2"], 5)
    assert data["variants"][0]["tally"]["windows"] == 500
    ends = [each["end"] for each in data["series"][0]["windows"]]
    assert (len(ends), ends[0], ends[-1]) == (30, 1, 100)


def test_movement_in_windows_that_are_not_shown_still_counts(reported, monkeypatch):
    monkeypatch.setattr(report, "MOST_IN_SERIES", 3)
    sales = [sale(0, {f"item {number}": 1}) for number in range(11)]
    _, data = reported(sales, *settings("window.kind=count", "window.size=1", "mine.top_k=1"))
    assert [each["moved"] for each in data["series"][0]["windows"]] == [[1, 0], [6, 5], [11, 10]]


def test_the_report_works_in_a_browser_and_markup_stays_text(reported, page):
    sales = [
        sale(day, items, key=key)
        for day in range(8)
        for key, items in [(MARKUP, {MARKUP: 20 - day, "jam": 5}), ("<!--", {"ham": 1, f"egg {day}": 1})]
    ]
    job = settings("window.size=2d", "window.slide=1d", "window.scope=key", "mine.top_k=3")
    path, _ = reported(sales, *job, "--sweep", "mine.min_length=1,2")
    page.goto(path.as_uri())
    names = page.locator(".ranked .name")
    expect(names).to_have_text([f"{MARKUP} + jam", MARKUP, "jam"])
    expect(page.locator(".chart svg")).to_have_count(2)
    page.locator(".chart svg").last.hover()
    expect(page.locator(".tip").last).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.title() == "mhui-stream · backtest"

    page.get_by_role("radio").last.check()
    expect(names).to_have_count(1)
    page.get_by_label("Source").select_option(label="<!--")
    expect(names).to_have_text(["egg 6 + ham", "egg 7 + ham"])
    expect(page.locator(".left .name")).to_have_text(["egg 5 + ham"])
    page.get_by_role("button", name="Rank").click()
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_timeout(100)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    "job", [[], ["window.kind=count", "window.size=9"], ["window.kind=count", "window.size=1"]]
)
def test_a_report_with_little_in_it_opens(reported, page, job):
    path, _ = reported([sale(0, {"tea": 1})] * 3, *settings(*job))
    page.goto(path.as_uri())
    expect(page.locator(".empty").last).to_contain_text("No ")
