"""The live page in a browser, on results that are handed straight to it."""

import dataclasses
import re
import threading
from contextlib import ExitStack

import pytest
from msgspec import structs
from playwright.sync_api import expect

from mhui_stream.model import Itemset, Mover, Partner, Unconfirmed
from tests.pages.serving import JOB, Feed, put, serving
from tests.results.samples import MARKUP, itemset, result

LABELS = {"j": "Jam", "t": "Assam tea", "x": MARKUP}


def bundle(*items, kind=Itemset, excess=80.0, **more):
    figures = {"customers": 61, "lift": 4.0, "confidence": (0.5, 0.25), "split": (30.0, 70.0)}
    return kind(items, 100.0, 72, 0.2, 0.1, None, excess=excess, **figures, **more)


def bundles(day, key="York", **fields):
    fields = {"itemsets": [bundle("j", "t"), bundle("ham", "x")], "unconfirmed": [], **fields}
    return result(
        day, key=key, labels=LABELS, conditions=JOB.describe_conditions(), measure="utility", **fields
    )


@pytest.fixture
def live(page):
    """Opens the page on some results."""
    with ExitStack() as stack:

        def start(*results, fill=None):
            feed = Feed(*results)
            page.goto(stack.enter_context(serving(fill=fill or feed)).url)
            return feed

        yield start


def refresh_until(page, text):
    for _ in range(100):
        page.evaluate("poll()")
        if page.get_by_text(text).count():
            return
        page.wait_for_timeout(20)
    raise AssertionError(f"never saw {text}")


def test_it_opens_on_named_bundles_with_movers_beside_them(live, page):
    rising = [bundle("j", f"bun {n}", kind=Mover, recent=30, due=12.0) for n in range(11)]
    live(bundles(1), bundles(2, rising=rising, fading=[bundle("egg", "t", kind=Mover, recent=3, due=12.0)]))
    first = page.locator(".ranked .row").first
    expect(first.locator(".name")).to_have_text("Jam + Assam tea")
    expect(first).to_contain_text("Bought together 4× as often as chance · 72 times · by 61 customers")
    expect(first.locator(".figure")).to_have_text(["100earned", "80.00beyond chance"])
    expect(page.locator(".ranked .name").last).to_have_text(f"ham + {MARKUP}")
    assert page.locator("img").count() == 0
    expect(page.locator(".fading .row")).to_have_text(re.compile("egg \\+ Assam tea.*▼ 75%"))
    tops = [page.locator(f".{name}").bounding_box()["y"] for name in ("bundles", "movers", "operations")]
    assert tops[0] == tops[1] < tops[2]

    page.get_by_role("button", name="and 7 more").click()
    expect(page.locator(".rising .row")).to_have_count(11)
    page.get_by_label("Find a product").fill("assam")
    expect(page.locator(".row .name")).to_have_text(["Jam + Assam tea", "egg + Assam tea", "Jam + Assam tea"])


def test_a_bundle_is_pinned_by_keyboard_and_the_address_restores_it(live, page):
    partners = {"t": [Partner("scone", 0.4), Partner("j", 0.5)]}
    days = [
        bundles(day, itemsets=[bundle("j", "t", excess=day % 4 * 10)], partners=partners) for day in (2, 3, 4)
    ]
    live(bundles(1, itemsets=[]), *days, bundles(4, key="Bath", gross=1.0))
    page.locator(".ranked .row").first.focus()
    page.keyboard.press("Enter")
    page.get_by_label("Earlier window").press("Enter")
    page.get_by_role("button", name="Change store").press("Enter")
    page.keyboard.type("bath")
    expect(page.locator(".stores button")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Bath (sales/0)")

    for restore in (page.go_back, page.reload):
        restore()
        expect(page.locator("h1")).to_have_text("York (sales/0)")
        expect(page.locator(".window")).to_have_text(re.compile(r"28 Dec 2023\s–\s3 Jan 2024"))
        dates = ["2 Jan 2024", "4 Jan 2024", "30.00, 3 Jan 2024", "3 of 4 windows, at best number 1"]
        expect(page.locator(".pinned .dates dd")).to_have_text(dates)
        expect(page.locator(".pinned .split .figure")).to_have_text(["30.00", "70.00"])
        expect(page.locator(".pinned .partners .item")).to_have_text(
            ["sconein 40% of the sales of Assam tea"]
        )
    for _ in range(2):
        page.get_by_label("Earlier window").click()
    expect(page.locator(".pinned .verdict")).to_contain_text("not listed")
    expect(page.locator(".pinned .split h3")).to_contain_text("4 Jan 2024")
    page.keyboard.press("Escape")
    expect(page.locator(".pinned")).to_have_count(0)


def test_a_link_to_an_unknown_store_shows_no_other_stores_money(live, page):
    live(bundles(1))
    expect(page.locator(".ranked .row")).to_have_count(2)
    page.evaluate("location.hash = 'store=shop/sales/0/Hull'")
    expect(page.get_by_text("no result for this store")).to_be_visible()
    expect(page.locator(".row")).to_have_count(0)
    page.get_by_role("button", name="Change store").click()
    page.locator(".stores button").click()
    expect(page.locator(".ranked .row")).to_have_count(2)


def test_each_window_is_shown_under_its_own_settings(live, page):
    before = result(
        1, key="York", itemsets=[itemset("j", "t")], conditions="top_k = 5", measure="weighted_support"
    )
    live(before, bundles(2), bundles(3))
    expect(page.locator(".period")).to_contain_text("1 window made under other settings is left out")
    expect(page.locator(".standings .row").first).to_contain_text("2 of 2 windows")
    for _ in range(2):
        page.get_by_label("Earlier window").click()
    expect(page.locator(".ranked .figure")).to_have_text(["10.50weighted support"])
    expect(page.locator("footer code")).to_have_text("top_k = 5")
    expect(page.get_by_text("under other settings than the worker has now")).to_be_visible()
    expect(page.locator(".movers")).to_have_count(0)


def test_a_refresh_keeps_selection_focus_highlight_and_tooltip(live, page):
    feed = live(bundles(1), bundles(2, final=False))
    row = page.locator(".ranked .row", has_text="Assam")
    row.focus()
    row.locator(".name").evaluate("name => getSelection().selectAllChildren(name)")
    row.hover()
    feed.publish(bundles(2, final=False, gross=777.0, itemsets=[bundle("ham", "x"), bundle("j", "t")]))
    page.locator(".standings .row", has_text="Assam").hover()
    refresh_until(page, "777 in sales")
    expect(page.locator(".line.lit")).to_have_count(1)
    page.locator(".period .plot").hover()
    feed.publish(bundles(2, final=False, gross=888.0))  # the rows change places again
    refresh_until(page, "888 in sales")
    expect(page.locator(".tip")).to_contain_text("Jam + Assam tea")
    assert page.evaluate("getSelection().toString()") == "Jam + Assam tea"
    expect(row).to_be_focused()


def test_a_click_lands_on_what_was_pressed_though_news_comes_meanwhile(live, page):
    feed = live(bundles(1, final=False))
    page.locator(".ranked .row").first.hover()
    page.mouse.down()
    feed.publish(bundles(1, final=False, gross=777.0, itemsets=[bundle("ham", "x"), bundle("j", "t")]))
    page.wait_for_timeout(100)
    with page.expect_response(lambda response: "777" in response.text()):
        page.evaluate("void poll()")
    page.wait_for_timeout(100)
    page.mouse.up()
    expect(page.locator(".pinned h2")).to_have_text("Jam + Assam tea")
    expect(page.get_by_text("777 in sales")).to_be_visible()


def test_a_held_window_is_marked_and_stays(live, page):
    feed = live(bundles(1, gross=111.0), bundles(2))
    page.get_by_label("Earlier window").click()
    expect(page.get_by_role("status")).to_have_text("held")
    page.evaluate("poll()")
    feed.publish(*map(bundles, range(3, 153)))
    refresh_until(page, "The latest ends at 31 May 2024")
    expect(page.get_by_text("111 in sales")).to_be_visible()
    page.evaluate("go({ window: address.window + 86400000 })")
    expect(page.get_by_text("2 Jan 2024 is not kept here, so this is the latest")).to_be_visible()
    page.get_by_role("button", name="Back to live").click()
    expect(page.get_by_role("status")).to_have_text("live")


def test_an_old_window_is_not_shown_while_history_loads(live, page):
    old_is_read, go_on = threading.Event(), threading.Event()

    def fill(board, wanted):
        put(board, bundles(1), new=False)
        old_is_read.set()
        go_on.wait(10)
        Feed(bundles(2, gross=222.0))(board, wanted)

    live(fill=fill)
    assert old_is_read.wait(10)
    page.evaluate("poll()")
    expect(page.get_by_role("status")).to_have_text("loading")
    expect(page.locator(".row")).to_have_count(0)
    go_on.set()
    refresh_until(page, "222 in sales")


def test_a_short_list_says_why_and_partial_windows_are_marked(live, page):
    weak = [bundle("j", "t", kind=Unconfirmed, reason="few_customers")]
    empty = bundles(1, itemsets=[], unconfirmed=weak, final=False)
    live(dataclasses.replace(empty, window=structs.replace(empty.window, full=False, gap=True)))
    expect(page.locator(".bundles .empty")).to_contain_text("in 12 transactions. Try a longer window")
    expect(page.locator(".unconfirmed .row")).to_contain_text("too few customers")
    expect(page.locator(".facts .pill")).to_have_text(["still open", "sales start part-way", "sales missing"])
    expect(page.locator(".notice")).to_contain_text("lost before they were read")


def test_on_a_phone_nothing_overflows_and_the_store_stays_in_view(live, page):
    store = "The Very Long Name of a Shopping Centre, Second Floor, " + "x" * 60
    rows = [bundle(f"item {n} " + "y" * 50, "t") for n in range(20)]
    page.set_viewport_size({"width": 360, "height": 700})
    live(*(bundles(day, key=store, itemsets=rows) for day in (1, 2)), bundles(2, gross=1.0))
    page.locator(".standings .row").last.click()
    expect(page.locator(".pinned h2")).to_be_in_viewport(ratio=1)
    expect(page.locator("h1")).to_have_text(f"{store} (sales/0)")
    expect(page.locator("h1")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
