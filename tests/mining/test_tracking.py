"""Slides that are answered from the watchlist, against the oracle at every one."""

import random

import numpy as np
import pytest

from mhui_stream.mining import auto, new_miner
from mhui_stream.mining.interface import Baskets, Items, Slides
from mhui_stream.mining.tracking import tracker, transcript
from tests.mining.streams import check_stream, count_moves, job_for, random_baskets, random_conditions


@pytest.fixture
def eager(monkeypatch):
    """Makes tracking seem to pay, even in windows that are small enough for the oracle."""
    monkeypatch.setattr(auto, "_FEW_SLIDES", 1)
    monkeypatch.setattr(auto.AutoMiner, "_settle", lambda *_: None)


def open_conditions(rng):
    return random_conditions(rng) | {"closed": False}


@pytest.mark.parametrize("seed", range(8))
def test_small_slides(seed, spy):
    searches, rng = spy(auto.AutoMiner, "search"), random.Random(seed)
    for _ in range(8):
        baskets = random_baskets(rng, 120, rng.randint(4, 14), 4, rng.choice([0, 0.05, 0.3]))
        job = job_for(rng.choice(["every", "changes"]), **open_conditions(rng))
        check_stream(job, baskets, count_moves(120, rng.choice([20, 40]), 1), calls=(30, 50))
    assert len(searches) < 8 * 80 // 3


@pytest.mark.parametrize("seed", range(6))
def test_uneven_slides_of_a_window_that_grows_and_shrinks(seed, eager, spy):
    stretches, rng = spy(tracker, "follow"), random.Random(seed)
    for _ in range(8):
        moves, size = [(15, 0)], 15
        for _ in range(60):
            entering = rng.choice([0, 1, 1, 2, 3])
            moves.append((entering, min(size + entering, rng.choice([0, 1, 1, 2, 4]))))
            size += entering - moves[-1][1]
        baskets = random_baskets(rng, 200, rng.randint(4, 10), 4, rng.choice([0, 0.2]))
        check_stream(job_for(rng.choice(["every", "changes"]), **open_conditions(rng)), baskets, moves)
    assert len(stretches) > 30


@pytest.mark.parametrize(
    "mine",
    [
        {"min_share": 0.05},
        {"top_k": 6},
        {"top_k": 6, "min_length": 2, "measure": "average_utility"},
        {"top_k": 6, "min_length": 2, "min_support": 8},
        {"top_k": 9, "min_length": 2, "min_bond": 0.12},
    ],
)
def test_single_slides_keep_the_watchlist_between_calls(mine, eager, spy):
    fresh, rebuilt = spy(auto.AutoMiner, "search"), spy(tracker, "Search")
    narrowed, risks = spy(tracker, "narrowed_to"), spy(tracker.Tracker, "_risk_is_small")
    baskets = random_baskets(random.Random(7), 250, 10, 4, 0.05)
    check_stream(job_for(**mine), baskets, count_moves(250, 150, 1), calls=(1,))
    assert len(fresh) + len(rebuilt) - len(narrowed) < 30
    assert narrowed
    assert any(is_small for _, is_small in risks) == (not mine.keys() & {"min_support", "min_bond"})


def test_a_top_k_that_sinks_under_the_watchlist_is_searched_again(eager, spy):
    stretches = spy(tracker, "follow")
    baskets = [{"a": 100, "b": 90}] * 8 + [{"c": 1}, {"d": 2}] * 20
    check_stream(job_for(top_k=2), baskets, count_moves(48, 16, 1), calls=(50,))
    assert not all(is_of_use for _, (_, is_of_use, _) in stretches)


def test_a_stretch_goes_on_after_its_transcript_is_full(monkeypatch, spy):
    monkeypatch.setattr(transcript, "_MOST_ROWS", 40)
    stretches = spy(tracker, "follow")
    check_stream(
        job_for(top_k=10), random_baskets(random.Random(1), 100), count_moves(100, 40, 1), calls=(99,)
    )
    assert any(is_of_use and count < len(call[1].thresholds) for call, (count, is_of_use, _) in stretches)


def test_only_changes_and_the_slides_before_them_are_answered():
    miner, count = new_miner(job_for("changes", top_k=1)), 1000
    baskets = Baskets(np.arange(count + 1), np.zeros(count, np.int32), np.ones(count, np.int64))
    slides = Slides(*np.array(count_moves(count, 800, 1)).T.copy())
    answers = list(miner.slide(baskets, slides, Items(np.zeros(1, np.int32), np.zeros(1, np.bool_))))
    assert len(answers) < 10 and answers[-1].slide == 200


def test_a_code_that_goes_to_another_item_is_forgotten(eager):
    miner, one = new_miner(job_for(min_utility=1, include=["wanted"])), np.array([1])

    def slide(codes, wanted, leaving):
        baskets = Baskets(np.arange(len(codes) + 1), np.array(codes, np.int32), np.ones(len(codes), np.int64))
        slides = Slides(one * len(codes), one * leaving)
        (answer,) = miner.slide(baskets, slides, Items(np.arange(2, dtype=np.int32), np.array(wanted)))
        return answer.ranking.items.tolist()

    assert slide([1, 1, 0, 0, 0, 0], [False, True], 0) == [1]
    assert slide([0], [False, True], 1) == [1]
    assert slide([0], [False, True], 1) == []
    assert slide([1], [False, False], 1) == []


def test_tracking_that_does_not_pay_is_tried_ever_more_rarely(spy):
    tries = spy(tracker.Tracker, "answer")
    baskets = [{"a": 1, "b": 1, "c": 50}] * 400  # more itemsets are near the top than may be watched
    check_stream(job_for(top_k=1, max_itemsets=2), baskets, count_moves(400, 20, 1), calls=(400,))
    assert 0 < len(tries) < 100
