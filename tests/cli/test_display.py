import json
import logging
import re
import sys
from dataclasses import replace

import pytest
from msgspec import structs

from mhui_stream.cli.display import ResultPrinter
from mhui_stream.job import load_job
from mhui_stream.kafka.worker.logs import configure_logging
from mhui_stream.model import Itemset, Mover, Unconfirmed, Window
from mhui_stream.results.text import window_name
from tests.results.samples import DAY, MARKUP, MONDAY, itemset, result


@pytest.fixture
def shown(capsys, monkeypatch):
    def show(sample):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setenv("TTY_COMPATIBLE", "0")
        ResultPrinter(load_job(None, ["window.size=7d", "window.slide=1d"])).show(sample)
        return capsys.readouterr().out

    return show


def test_a_terminal_gets_a_table_with_labels_and_movement(shown):
    rows = [itemset("jam", "tea", utility=1234.5, previous_rank=3), itemset("ham")]
    labels = {"tea": "Assam"}
    text = shown(result(7, itemsets=rows, left=[("egg",)], final=False, advice="raise it", labels=labels))
    assert [re.split(r"\s\s+", line.strip()) for line in text.strip().splitlines()] == [
        ["sales/0", "2024-01-01 to 2024-01-07", "provisional", "12 transactions, gross 100.00"],
        ["#", "utility", "support", "bond", "top order", "bundle"],
        ["1", "+2", "1,234.50", "3", "50%", "25%", "jam + Assam"],
        ["2", "new", "10.50", "3", "50%", "25%", "ham"],
        ["Left: egg"],
        ["Incomplete: raise it"],
    ]


def test_a_short_list_of_bundles_says_why_and_shows_movers_and_the_unconfirmed_apart(shown):
    def pair(*items, kind=Itemset, **more):
        return kind(items, 100.0, 72, 0.2, 0.1, None, customers=61, excess=80.0, lift=4.0, **more)

    sample = result(
        itemsets=[pair("j", "t")],
        unconfirmed=[pair("egg", "t", kind=Unconfirmed, reason="few_customers")],
        rising=[pair("j", "t", kind=Mover, recent=30, due=12.0)] * 7,
        fading=[pair("bun", "j", kind=Mover, recent=3, due=12.0)],
        labels={"j": "Jam", "t": "Tea"},
    )
    text = shown(replace(sample, window=structs.replace(sample.window, gap=True)))
    lines = [re.split(r"\s\s+", line.strip()) for line in text.splitlines()]
    assert lines[1:3] == [
        ["#", "utility", "support", "customers", "excess", "lift", "bundle"],
        ["1", "new", "100.00", "72", "61", "80.00", "4.0x", "Jam + Tea"],
    ]
    assert ["100.00", "72", "61", "80.00", "4.0x", "egg + Tea (too few customers)"] in lines
    assert ["+150%", "30", "12.0", "Jam + Tea"] in lines and ["-75%", "3", "12.0", "bun + Jam"] in lines
    assert all(words in text for words in ("Try a longer window", "and 2 more", "were lost"))


def test_a_mover_whose_due_rounds_to_nothing_is_shown(shown):
    mover = Mover(("j", "t"), 100.0, 3, 0.2, 0.1, None, recent=1, due=0.0)
    assert re.search(r"new +1 +0.0 +j \+ t", shown(result(rising=[mover])))


def test_names_cannot_drive_the_terminal(shown):
    hostile = "\x1b]0;owned\x07\r\n\x9b2J\u202e"
    text = shown(result(key=hostile, itemsets=[itemset(MARKUP, hostile)], left=[(hostile,)], advice=hostile))
    assert MARKUP in text
    assert all(line.isprintable() for line in text.split("\n"))
    assert text.count(r"\x1b]0;owned\x07\r\n") == 4


def test_a_long_list_is_cut_short_and_says_so(shown):
    text = shown(result(itemsets=[itemset(*map(str, range(100)))] * 1000))
    assert "and 950 more" in text
    assert "+ 60 more" in text


@pytest.mark.parametrize(
    ("start", "end", "zone", "name"),
    [
        (0, DAY, "UTC", "2024-01-01"),
        (0, DAY // 24, "Asia/Tokyo", "2024-01-01 09:00 to 10:00 JST"),
        (-1000, 0, "UTC", "2023-12-31 23:59:59 to 2024-01-01 00:00:00 UTC"),
    ],
)
def test_window_names(start, end, zone, name):
    assert window_name(Window("time", MONDAY + start, MONDAY + end, True, 0, 0, 0, 0), zone) == name


@pytest.fixture
def logged(capsys):
    root, ours = logging.getLogger(), logging.getLogger("mhui_stream")
    before = root.handlers[:], root.level, ours.level

    def log(**options):
        configure_logging(level="debug", **options)
        logging.getLogger("mhui_stream.worker").info("key %s", "a\nb\x1b")
        logging.getLogger("aiokafka").info("password=secret")
        return capsys.readouterr().err.splitlines()

    yield log
    root.handlers[:] = before[0]
    root.setLevel(before[1])
    ours.setLevel(before[2])
    logging.captureWarnings(False)


def test_json_logs_have_one_line_an_event(logged):
    (line,) = logged(json=True)
    assert json.loads(line).items() >= {"level": "info", "message": "key a\nb\x1b"}.items()


def test_text_logs_keep_data_from_forging_a_line(logged):
    first, second = logged(json=False)
    assert re.fullmatch(r"\d{4}-.*Z INFO +key a", first)
    assert second == r"    b\x1b"
