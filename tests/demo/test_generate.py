"""The Quest generator, and the command that writes its streams."""

import json
from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest

from mhui_stream.cli.main import main
from mhui_stream.demo.quest import Quest
from tests.mining.classic.examples import METHODS


def transactions(quest, size):
    return [
        (time, sales.items[start:stop].tolist(), sales.quantities[start:stop].tolist())
        for sales in quest.sales(size)
        for time, (start, stop) in zip(sales.times.tolist(), pairwise(sales.starts), strict=True)
    ]


def printed(capfd, *words):
    assert main(list(map(str, words))) == 0
    return [json.loads(line) for line in capfd.readouterr().out.splitlines()]


def test_a_stream_depends_on_its_seed_and_not_on_its_length_or_batches():
    stream = transactions(Quest.named("T10I4D500"), 500)
    assert transactions(Quest.named("t10.i4.d1k"), 7)[:500] == stream
    assert transactions(Quest.named("T10I4D500", seed=2), 500) != stream


def test_a_stream_has_the_shape_that_its_name_gives():
    quest = Quest.named("T10I4D10K", start=1_700_000_000_000, rate=4)
    times, baskets, quantities = zip(*transactions(quest, 3000), strict=True)
    assert times == tuple(range(1_700_000_000_000, 1_700_002_500_000, 250))
    assert all(basket and basket == sorted(set(basket)) for basket in baskets)
    assert np.mean([len(basket) for basket in baskets]) == pytest.approx(10, abs=0.3)
    assert set(np.concatenate(quantities)) == {1, 2, 3, 4, 5}
    assert (
        1 <= quest.prices.min() < np.median(quest.prices) < quest.prices.mean() < quest.prices.max() <= 1000
    )
    assert (quest.weights.min(), quest.weights.max()) == (0.2, 0.8)
    # Independent items would almost never put one triple in twenty baskets.
    triples = Counter(triple for basket in baskets for triple in combinations(basket, 3))
    assert sum(count >= 20 for count in triples.values()) > 500


@pytest.mark.parametrize("name", ["T1I1D50N1", "T5I5D50N5", "T900I2D3"])
def test_baskets_that_the_patterns_cannot_fill_stay_short(name):
    quest = Quest.named(name, patterns=2)
    assert all(1 <= len(basket) <= quest.items for _, basket, _ in transactions(quest, 20))


def test_every_format_is_mined_to_the_same_result(tmp_path, capfd):
    found = []
    for name in ("sales.jsonl", "sales.csv", "sales.txt"):
        printed(capfd, "generate", "T4I3D300N40", "--out", tmp_path / name)
        (result,) = printed(capfd, "mine", tmp_path / name, "--set", "mine.top_k=15")
        found.append((result["window"]["utility"], result["itemsets"]))
    assert found[0] == found[1] == found[2]
    quest = Quest.named("T4I3D300N40")
    (sales,) = quest.sales()
    assert found[0][0] == (sales.quantities * quest.prices[sales.items]).sum()


def test_every_method_mines_a_generated_file_as_auto_does(tmp_path, capfd):
    sales, catalog = tmp_path / "sales.jsonl", tmp_path / "products.csv"
    printed(capfd, "generate", "T4I3D400N40", "--out", sales, "--catalog", catalog)
    settings = [
        f"input.catalog={catalog}",
        "window.size=3m",
        "window.slide=1m",
        "mine.measure=weighted_support",
    ]
    words = ["mine", sales, *(f"--set={setting}" for setting in [*settings, "mine.min_share=0.004"])]
    expected = [result["itemsets"] for result in printed(capfd, *words)]
    assert len(expected) == 7 and all(expected)
    for method in METHODS:
        results = printed(capfd, *words, f"--set=mine.algorithm={method}")
        assert [result["itemsets"] for result in results] == expected
        assert all(result["candidates"]["pairs"] for result in results)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["T10"], "not a name such as T10I6D100K"),
        (["T10I4D5N3"], "T and I must be from 1 to 3"),
        (["T10I4D5", "--rate", "0"], "rate must be more than zero"),
        (["T10I4D5", "--rate", "1e-12"], "between 1900 and 2200"),
        (["T10I4D5", "--out", "sales.xlsx"], "give --format"),
        (["T10I4D5", "--out", "missing/sales.csv"], "missing/sales.csv: No such file"),
        (["T10I4D5", "--out", "a.csv", "--catalog", "./a.csv"], "different files"),
    ],
)
def test_bad_options_are_explained(words, complaint, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert main(["generate", *words]) == 2
    assert complaint in capfd.readouterr().err
    assert not list(tmp_path.iterdir())
