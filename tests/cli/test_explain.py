import json
import re
import sys

import pytest

from mhui_stream.cli.main import main
from tests.kafka.support import send
from tests.results.samples import DAY, MONDAY, sale, settings, write_sales

DAILY = settings("window.size=1d", "window.slide=1d")


def shop():
    """Each day: two real pairs, one customer's habit, a pair that meets by chance, and many other baskets."""
    for day in range(3):
        for n in range(10):
            store = "York" if n < 7 else "Bath"
            yield sale(day, {"T1": 6 + day, "J1": 4}, customer=f"secret-{max(n, 3)}", key=store)
            yield sale(day, {"egg": 1, "ham": 1}, key=store)
            yield sale(day, {"caviar": 90, "vodka": 30}, customer="secret-rich", key=store)
        yield sale(day, {"bread": 1, "rice": 1}, key="York")
        for n in range(60):
            yield sale(day, {("bread", "rice", "milk")[n % 3]: 1, f"tin {n}": 1}, key="York")


@pytest.fixture
def explain(tmp_path, capsys):
    catalog = tmp_path / "products.csv"
    catalog.write_text("item,label,category\nT1,Assam tea,Drinks\nJ1,Jam,Spreads\nrice,Box,\nmilk,Box,\n")
    files = [
        "--files",
        str(write_sales(tmp_path / "sales.jsonl", shop())),
        *settings(f"input.catalog={catalog}"),
    ]

    def run(*words, code=0):
        assert main(["explain", *words, *files]) == code
        out, err = capsys.readouterr()
        assert "secret" not in out + err
        return err if code else out if sys.stdout.isatty() else json.loads(out)

    return run


def test_figures_by_window_item_store_and_customer(explain):
    told = explain("assam  TEA", "J1", *DAILY)
    assert told["labels"] == {"J1": "Jam", "T1": "Assam tea"}
    assert [(each["rank"], each["figures"]["utility"]) for each in told["windows"]] == [
        (1, 100),
        (1, 110),
        (1, 120),
    ]
    assert told["windows"][-1]["figures"]["split"] == [40, 80]
    assert [(each["store"], each["figures"]["utility"]) for each in told["stores"]] == [
        ("York", 84),
        ("Bath", 36),
    ]
    assert told["largest_customers"] == [4, 1, 1, 1, 1]
    assert told["verdict"].startswith("Listed, at number 1: it was bought together 10 times where chance")


def test_a_store_and_a_window_can_be_chosen(explain):
    told = explain("T1", "J1", *DAILY, *settings("window.scope=key"), "--store", "Bath", "--to", "2024-01-03")
    assert [each["figures"]["utility"] for each in told["windows"]] == [30, 33]
    assert told["windows"][-1]["window"]["end"] == MONDAY + 2 * DAY
    assert [each["figures"]["utility"] for each in told["stores"]] == [77, 33]


@pytest.mark.parametrize(
    ("words", "job", "verdict"),
    [
        ("caviar vodka", [], "only 1 customer bought it"),
        ("bread rice", [], "it may be chance, as it was bought together 3 times"),
        ("T1 egg", [], "not bought together"),
        ("egg ham", ["mine.bundles=1"], "those that are listed add more; a larger mine.bundles"),
        ("T1 J1", ["mine.min_support=31"], "does not meet min_support = 31"),
        ("T1 J1", ['mine.exclude=["J1"]'], "mine.exclude removes Jam"),
        ("T1 J1", ["mine.top_k=1"], "does not reach the list, whose last has 3,600.00"),
        ("drinks spreads", ["mine.level=category"], "Listed, at number 1"),
    ],
)
def test_it_says_why(explain, words, job, verdict):
    assert re.search(verdict, explain(*words.split(), *settings(*job))["verdict"])


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["T1"], "two or more"),
        (["assam", "Jam"], 'no item "assam"; did you mean "Assam tea"?'),
        (["box", "Jam"], "give one of these codes: milk, rice"),
        (["J1", "Jam"], "the same item is given twice"),
        (["jam", "Jam"], "the same item is given twice"),
        (["T1", "J1", "--store", "Hull", "--set", "window.scope=key"], "there are Bath, York"),
        (["T1", "J1", "--to", "2024-01-03"], "this job has none"),
        (["T1", "J1", *DAILY, "--to", "2020-01-01"], "none ends by the time of --to"),
        (["T1", "J1", *settings("window.kind=count", "window.size=5000")], "no source has the 5,000"),
    ],
)
def test_mistakes_are_named(explain, words, error):
    assert error in explain(*words, code=2)


def test_a_terminal_gets_tables(explain, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    monkeypatch.setenv("COLUMNS", "200")
    text = explain("T1", "J1", *DAILY)
    assert re.search(r"100% +80.00 +Assam tea \(T1\)", text)
    assert (
        "7 customers bought 10 baskets. The largest bought 40% of them, and the largest 5 bought 80%." in text
    )
    assert "listed in 3 of 3" in text and re.search("84.00 .* York", text)


def test_an_excluded_item_is_not_said_to_be_unsold(explain, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = explain("T1", "J1", *DAILY, *settings("mine.exclude=J1"))
    assert "The same holds in all 3 windows." in text and "bought together" not in text


def test_a_table_with_no_store_and_no_money_is_explained_too(tmp_path, capsys):
    path = tmp_path / "sales.csv"
    path.write_text("order,item\n1,tea\n1,jam\n2,tea\n2,jam\n")
    assert main(["explain", "tea", "jam", "--files", str(path)]) == 0
    told = json.loads(capsys.readouterr().out)
    assert (told["windows"][0]["figures"]["support"], told["stores"]) == (2, [])
    assert told["why_no_stores"].startswith("The sales name no store")


def test_a_sweep_that_begins_with_plain_itemsets_still_reads_customers_for_its_bundles(mine, tmp_path):
    bundles, plain = mine(write_sales(tmp_path / "sales.jsonl", shop()), "--sweep", "mine.top_k=1,").results
    assert [each["items"] for each in plain["itemsets"]] == [["caviar", "vodka"]]
    assert (bundles["itemsets"][0]["items"], bundles["itemsets"][0]["customers"]) == (["J1", "T1"], 7)


def test_it_reads_a_topic(ready_job, cli):
    job = ready_job(window={"size": "1d", "slide": "1d"}, mine={})
    send(job, [each for each in shop() if each["key"] == "Bath"], key=b"Bath")
    [told] = cli(job, "explain", "T1", "J1").lines
    assert [(each["final"], each["figures"]["utility"]) for each in told["windows"]] == [
        (True, 30),
        (True, 33),
        (False, 36),
    ]
    assert [each["figures"]["utility"] for each in told["stores"]] == [36]
