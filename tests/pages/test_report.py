"""The backtest report in a browser."""

import pytest
from playwright.sync_api import expect

from mhui_stream.pages.report import report
from tests.results.samples import MARKUP, sale, settings

DAILY = settings("window.size=2d", "window.slide=1d", "window.scope=key", "mine.top_k=3")


def test_store_setting_window_and_bundle_follow_the_address(reported, page):
    sales = [sale(day, {MARKUP: 20 - day, "jam": 5}, key=MARKUP) for day in range(8)]
    sales += [sale(day, {"ham": 1, f"egg {day}": 1}, key="<!--") for day in range(4, 8)]
    page.goto(reported(sales, *DAILY, "--sweep", "mine.min_length=1,2").url)
    names, tile = page.locator(".ranked .name"), page.locator(".tile", has_text="Bundles a window")
    expect(names).to_have_text([f"{MARKUP} + jam", MARKUP, "jam"])
    page.locator(".period .plot").hover()
    expect(page.locator(".tip")).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.title()) == (0, "mhui-stream · backtest")

    page.get_by_label("Setting", exact=True).select_option(index=1)
    page.get_by_label("Earlier window").click()
    names.first.click()
    link = page.url
    page.get_by_role("button", name="Change store").click()
    page.locator(".stores button", has_text="<!--").click()
    expect(names).to_have_text(["egg 4 + ham", "egg 5 + ham"])
    expect(tile).to_contain_text("0 of 4 windows")
    expect(page.locator(".sweep .row").last).to_contain_text("1.8 bundles a window · empty in 0 of 4")
    expect(page.locator(".pinned .verdict")).to_contain_text("not listed in this period")

    for restore in (page.go_back, page.reload, lambda: (page.goto("about:blank"), page.goto(link))):
        restore()
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.get_by_label("Setting", exact=True)).to_have_value("1")
        expect(page.locator(".pinned dd").first).to_have_text("41.00")
        expect(tile).to_contain_text("0 of 8 windows")
        expect(page.locator(".sweep .row").last).to_contain_text("1 bundles a window · empty in 0 of 8")

    page.evaluate("location.hash = 'store=Hull'")
    expect(page.locator(".empty")).to_have_text("This report has no such store.")
    expect(page.locator(".row")).to_have_count(0)


def test_totals_count_every_window_and_the_best_is_charted_however_few_are_shown(reported, page, monkeypatch):
    monkeypatch.setattr(report, "MOST_IN_SERIES", 5)
    sales = [sale(day, {"tea": 14 if day == 37 else 10, f"lot {day // 10}": 9}) for day in range(120)]
    sales.append(sale(53, {"fad": 50}))
    page.goto(
        reported(
            sales, *settings("window.size=1d", "window.slide=1d", "mine.top_k=3", "mine.max_length=1")
        ).url
    )
    first = page.locator(".standings .row").first
    expect(first).to_contain_text("teaListed in 120 of 120 windows, from 1 Jan 2024 to 29 Apr 2024")
    expect(first.locator(".best b")).to_have_text("14.00")
    expect(page.locator("figcaption")).to_contain_text("draws 7 of 14 bundles")
    expect(page.locator("figcaption")).to_contain_text("of 120 windows; the ranking counts them all")
    expect(page.locator(".legend .name").last).to_have_text("fad")
    page.get_by_role("button", name="and 8 more").click()
    expect(page.locator(".standings .row")).to_have_count(14)
    page.get_by_role("button", name="Best window").click()
    first.click()
    page.locator(".dates div", has_text="Best window").get_by_role("button").click()
    expect(page.locator(".ranked .row").first).to_contain_text("fad")


def test_the_stores_and_rows_that_are_left_out_are_counted(reported, page, monkeypatch):
    monkeypatch.setattr(report, "MOST_SERIES", 3)
    sales = [sale(0, {f"item {n}": store + 1 for n in range(70)}, key=f"store {store}") for store in range(5)]
    page.goto(reported(sales, *DAILY, *settings("mine.top_k=70", "mine.max_length=1")).url)
    page.get_by_role("button", name="and 40 more").first.click()
    expect(page.locator(".ranked .row")).to_have_count(50)
    expect(page.locator(".ranked")).to_contain_text("20 more are not on this page")
    expect(page.locator(".facts .pill")).to_have_text(["sales start part-way", "data ends 1 Jan 2024, 12:00"])
    page.get_by_role("button", name="Change store").click()
    expect(page.locator(".stores button")).to_have_text(["store 4", "store 3", "store 2"])
    expect(page.locator(".stores")).to_contain_text("the largest 3 of 5 stores")


def test_an_item_with_two_names_in_the_catalog_goes_by_the_usual_one(reported, page, tmp_path):
    catalog = tmp_path / "products.csv"
    catalog.write_text("item,label\nT1,Assam tea\nT1,Assam tea\nT1,damages\n")
    page.goto(reported([sale(0, {"T1": 1})], *DAILY, *settings(f"input.catalog={catalog}")).url)
    expect(page.locator(".ranked .name")).to_have_text("Assam tea")


def test_on_paper_the_newest_date_and_the_legend_are_there(reported, page):
    page.goto(reported([sale(day, {"tea": day + 1}) for day in range(60)], *DAILY).url)
    page.emulate_media(media="print", color_scheme="dark")
    # Printing lays the page out again at the paper's width, and runs no script before it does.
    overflow = page.evaluate("""() => {
        document.body.style.width = "600px";
        const edge = (name) => [...document.querySelectorAll(name)].at(-1).getBoundingClientRect().right;
        return Math.max(edge(".period .tick"), edge(".period .line")) - edge("body");
    }""")
    assert overflow <= 0
    expect(page.locator(".period .tick").last).to_have_text("29 Feb")
    expect(page.locator(".legend .swatch")).to_have_css("print-color-adjust", "exact")
    expect(page.locator(".legend .name")).to_have_css("color", "rgb(23, 28, 38)")


@pytest.mark.parametrize(
    "job", [[], ["window.kind=count", "window.size=9"], ["window.kind=count", "window.size=1"]]
)
def test_a_report_with_little_in_it_opens_and_says_why(reported, page, job):
    page.goto(reported([sale(0, {"tea": 1})] * 3, *settings(*job)).url)
    expect(page.locator(".empty").first).to_contain_text("No")


def test_the_sales_with_no_store_are_not_called_all_sales(reported):
    sales = [sale(0, {"tea": 5}, key="york"), sale(0, {"tea": 1})]
    assert reported(sales, *settings("window.scope=key")).data["stores"] == [
        "york",
        "Sales that name no store",
    ]
    assert reported(sales).data["stores"] == ["All sales"]
