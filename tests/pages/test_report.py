import json
import random
import re

import pytest
from playwright.sync_api import expect

from mhui_stream.cli.main import main
from mhui_stream.kafka.topics import apply_topics
from mhui_stream.pages.report import report
from tests.results.samples import DAY, MARKUP, MONDAY, sale, settings, write_sales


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


def earned(sales, bundles):
    """The report's definition, written plainly."""
    total = 0
    for each in sales:
        lines = {line["item"]: line["utility"] for line in each["items"]}
        listed = {item for bundle in bundles if lines.keys() >= set(bundle) for item in bundle}
        total += sum(lines[item] for item in listed)
    return total


@pytest.mark.parametrize("kind", ["time", "count"])
def test_the_follow_up_equals_a_plain_computation(reported, kind):
    rng = random.Random(kind)
    baskets = [{item: rng.randint(-2, 9) for item in rng.sample("abcdef", 3)} for _ in range(150)]
    sales = [sale(n // 10, items, id=str(n), key=rng.choice("xy")) for n, items in enumerate(baskets)]
    with_retries = [each for each in sales for _ in range(rng.choice([1, 1, 2]))]
    size, slide = ("3d", "1d") if kind == "time" else (20, 5)
    window = settings(
        f"window.kind={kind}", f"window.size={size}", f"window.slide={slide}", "window.scope=key"
    )
    _, data = reported(with_retries, *window, *settings("mine.top_k=4", "mine.min_length=2"))
    followed = 0
    for series in data["series"]:
        own = [each for each in sales if each["key"] == data["sources"][series["source"]]]
        for shown in series["windows"]:
            end = shown["end"]
            if kind == "time":
                periods = [[s for s in own if 0 <= s["time"] - at < 3 * DAY] for at in (end - 3 * DAY, end)]
                covered = shown["full"] and end + 3 * DAY <= sales[-1]["time"]
            else:
                periods, covered = [own[end - 20 : end], own[end : end + 20]], end + 20 <= len(own)
            assert ("followUp" in shown) == covered
            if covered:
                followed += 1
                bundles = [data["bundles"][row[0]]["items"] for row in shown["top"]]
                assert shown["followUp"] == {
                    "listed": [earned(period, bundles) for period in periods],
                    "everything": [earned(period, "abcdef") for period in periods],
                    "kept": [round(earned(periods[1], [b]) / earned(periods[0], [b]), 3) for b in bundles],
                }
    assert followed > 12


def test_overlapping_windows_do_not_flatter_a_fad(reported):
    sales = [sale(6, {"fad": 100})] + [sale(day, {"tea": 1}) for day in range(21)]
    _, data = reported(sales, *settings("window.size=7d", "window.slide=1d", "mine.top_k=1"))
    (week,) = (each for each in data["series"][0]["windows"] if each["end"] == MONDAY + 7 * DAY)
    assert week["followUp"]["listed"] == [100, 0]


def test_corrections_count_in_the_follow_up(reported):
    sales = [sale(day, {"tea": 10}, id=str(day)) for day in range(3)]
    sales[2:2] = [sale(1, {"tea": 4}, id="1"), sale(1, {"tea": 50}, id="gone"), sale(1, {}, id="gone")]
    _, data = reported(
        sales, *settings("window.size=1d", "window.slide=1d", "mine.top_k=1", "input.same_id=replace")
    )
    assert data["series"][0]["windows"][0]["followUp"]["listed"] == [10, 4]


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


def test_a_replay_over_partitions_follows_up_as_files_do(reported, new_job, broker, tmp_path):
    job = new_job(topics={"partitions": 3}, window={"size": "2d", "slide": "1d", "scope": "global"})
    apply_topics(job)
    sales = [sale(n // 6, {"tea": n % 7 + 1, f"jam {n % 2}": 3}, id=str(n), key=str(n)) for n in range(48)]
    options = settings(
        *(
            f"name={job.name}",
            f"kafka.bootstrap.servers={broker.address}",
            f"input.topics={job.input.topics[0]}",
        ),
        *("window.size=2d", "window.slide=1d", "window.scope=global", "mine.top_k=2"),
    )
    path, from_files = reported(sales, *options)
    assert main(["produce", str(tmp_path / "sales.jsonl"), *options]) == 0
    assert main(["replay", *options, "--out", str(path)]) == 0
    expected, replayed = (
        [each.get("followUp") for each in data["series"][0]["windows"]]
        for data in (from_files, data_of(path))
    )
    assert replayed == expected
    assert len(list(filter(None, expected))) == 4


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
    expect(page.locator(".ranked").first).to_contain_text("next period 91%")  # 43 became 39
    expect(page.locator(".chart svg")).to_have_count(3)
    page.locator(".chart svg").last.hover()
    expect(page.locator(".tip").last).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.title() == "mhui-stream · backtest"

    page.get_by_role("radio").last.check()
    expect(names).to_have_count(1)
    page.get_by_label("Source").select_option(label="<!--")
    page.get_by_role("button", name="Latest window").click()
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
