"""Bundles against the oracle, on seeded streams."""

import random
from collections import Counter

import pytest

from mhui_stream.mining import threads
from mhui_stream.mining.bundles import miner
from mhui_stream.reading.catalog import Catalog
from tests.mining.bundles.shops import check, job_for, oracle_for, random_orders, run

CATEGORIES = {f"i{number:02}": f"kind {number % 17}" for number in range(30)}
WINDOWS = [
    {},
    {"kind": "count", "size": 330, "slide": 1},
    {"kind": "count", "size": 250, "slide": 60},
    {"size": "4d", "slide": "1d"},
]


def random_job(rng, window):
    options = {
        "bundles": rng.choice([1, 3]),
        "min_length": 3,
        "min_support": rng.choice([2, 25]),
        "min_bond": rng.choice([0.1, 0.4]),
        "include": [*rng.sample(sorted(CATEGORIES), 12), "kind 3", "kind 4"],
        "exclude": ["i01", "i35", "kind 2"],
        "level": "category",
        "across": True,
        "measure": "average_utility",
    }
    if window:
        options["recent"] = rng.randint(60, 150) if "kind" in window else "2d"
    mine = {key: value for key, value in options.items() if rng.random() < 0.2}
    return job_for(window, rng.choice([0, 2]), max_length=rng.randint(mine.get("min_length", 2), 4), **mine)


def test_any_batching_and_any_restart_give_the_oracle_s_bundles():
    seen, catalog = Counter(), Catalog(categories=CATEGORIES)
    for seed in range(32):
        rng = random.Random(seed)
        job, orders = random_job(rng, WINDOWS[seed % 4]), random_orders(rng, 400, days=5)
        results = run(job, orders, catalog)
        assert run(job, orders, catalog, seed) == results
        for result in rng.sample(results, min(len(results), 2)):
            check(result, oracle_for(job, orders, result.window, CATEGORIES))
            seen.update(f"length {len(each.items)}" for each in result.itemsets)
            seen.update(
                name for name in ("unconfirmed", "rising", "fading", "partners") if getattr(result, name)
            )
    assert len(seen) == 7 and min(seen.values()) >= 3, seen


@pytest.mark.parametrize("seed", range(3))
def test_a_stretch_of_slides_gives_what_each_window_gives_alone(seed, monkeypatch, spy):
    job = job_for({"kind": "count", "size": 200, "slide": 1}, partners=40, max_length=3)
    orders, screenings = random_orders(random.Random(seed), 400), spy(miner, "screen_pairs")
    results = run(job, orders)
    assert len(screenings) < len(results) / 10
    monkeypatch.setattr(miner, "_SHORTEST_STRETCH", 0)
    monkeypatch.setattr(miner, "_STRETCH_PARTS", 1000)
    assert run(job, orders) == results
    assert len(screenings) > len(results)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    job, orders = (
        job_for(WINDOWS[3], partners=3, bundles=4, include=["i07"], min_support=2),
        random_orders(random.Random(1), 400, days=5),
    )
    monkeypatch.setattr(threads, "_STEPS_WORTH_A_THREAD", 10)
    outcomes = []
    for count in (1, 5):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        outcomes.append(run(job, orders))
    assert outcomes[0] == outcomes[1]
    assert any(result.unconfirmed and result.partners for result in outcomes[0])
