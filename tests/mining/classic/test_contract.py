"""Every exact method against the oracle, and inside its limits."""

import random

import pytest

from mhui_stream.job import build_job
from tests.mining.classic.examples import METHODS, TWU_METHODS, Stepper, measure_for
from tests.mining.streams import (
    check_stream,
    count_moves,
    job_for,
    mine_once,
    random_baskets,
    random_conditions,
)
from tests.oracle import mine_window


def random_moves(rng, count):
    """Time units of any size, some empty; now and then a restart's slides, which split a unit."""
    units, moves, span = [], [], rng.randint(1, 5)
    while (entering := rng.choice([0, 1, 1, 2, 3, 8])) <= count:
        count -= entering
        units.append(entering)
        moves.append((entering, units[-span - 1] if len(units) > span else 0))
    if rng.random() < 0.3 and len(moves) > span:
        moves[:span] = [(sum(units[:span]), 0)]
    return moves


def weighed(rng, baskets):
    weights = {name: rng.randint(0, 9) for name in sorted({name for basket in baskets for name in basket})}
    return [{name: weights[name] for name in basket} for basket in baskets]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_random_streams_agree_with_the_oracle(method, seed):
    rng = random.Random(seed)
    for _ in range(12):
        baskets = random_baskets(rng, 36, losses=rng.choice([0, 0, 0.25]))
        mine = random_conditions(rng) | {"algorithm": method}
        if method == "wsfi" or rng.random() < 0.15:
            baskets, mine = weighed(rng, baskets), mine | {"measure": "weighted_support"}
        window, moves = {}, random_moves(rng, len(baskets))
        if rng.random() < 0.5:
            window = {"kind": "count", "size": rng.randint(4, 12), "slide": rng.randint(1, 4)}
            moves = count_moves(len(baskets), window["size"], window["slide"])
        job = build_job({"input": {"decimals": 0}, "mine": mine, "window": window})
        check_stream(job, baskets, moves, seed=seed)


@pytest.mark.parametrize("method", METHODS)
def test_windows_of_several_words_with_uneven_slides(method):
    rng = random.Random(5)
    baskets = random_baskets(rng, 700, items=12, longest=4)
    baskets = weighed(rng, baskets) if method == "wsfi" else baskets
    moves = [(130, 0), (64, 64), (1, 3), (200, 127), (0, 65), (128, 1), (100, 363), (77, 0)]
    check_stream(job_for(algorithm=method, min_share=0.008, **measure_for(method)), baskets, moves)


@pytest.mark.parametrize("method", TWU_METHODS)
def test_a_falling_threshold_finds_a_pair_that_no_slide_touched(method):
    baskets = [{"p": 1}] * 4 + [{"x": 10, "y": 10}, {"q": 1}]
    stepper = Stepper(baskets, mine={"algorithm": method, "min_per_transaction": 8})
    stepper.slide(4)
    assert stepper.values(stepper.slide(1).ranking) == {}
    assert stepper.values(stepper.slide(1, 4).ranking) == {"xy": 20}


@pytest.mark.parametrize("method", ["mhui-tid", "mhui-bit"])
def test_the_tree_holds_just_the_high_twu_pairs_as_the_threshold_moves(method):
    rng = random.Random(1)
    baskets = random_baskets(rng, 150, items=14, longest=3)
    kept, afresh = (
        Stepper(baskets, mine={"algorithm": name, "min_share": 0.06}) for name in (method, "two-phase")
    )
    counts = [
        (kept.slide(*move).candidates, afresh.slide(*move).candidates) for move in count_moves(150, 25, 1)
    ]
    assert all(ours == theirs for ours, theirs in counts)
    assert len({ours["pairs"] for ours, _ in counts}) > 3


def test_thui_keeps_a_pair_that_passes_only_from_a_later_partition():
    amounts = [100, 0, 0, 60, 30, 30]
    baskets = [{"x": amount // 2, "y": amount // 2} if amount else {} for amount in amounts]
    window = {"kind": "count", "size": 3}
    job = build_job(
        {"input": {"decimals": 0}, "window": window, "mine": {"algorithm": "thui", "min_utility": 100}}
    )
    assert [row.value for row in mine_window(baskets[3:], job.conditions, 0)] == [120]
    check_stream(job, baskets, count_moves(6, 3, 1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("threshold", [{"min_utility": 1}, {"top_k": 3000, "min_length": 2}])
def test_out_of_work_the_answer_is_exact_to_a_length(method, threshold):
    baskets = [{f"i{item}": 1 + item % 7 for item in range(start, start + 22)} for start in (0, 1, 3)]
    mine = threshold | measure_for(method)
    lengths = []
    for max_work in (1, 1_500_000):
        answer, itemsets = mine_once(baskets, algorithm=method, max_work=max_work, **mine)
        assert "mine.max_work" in answer.advice
        lengths.append(answer.exact_to_length)
        if answer.exact_to_length < mine.get("min_length", 1):
            assert itemsets == []
        else:
            conditions = job_for(**mine, max_length=answer.exact_to_length).conditions
            assert itemsets == mine_window(baskets, conditions, 0)
    assert 1 == lengths[0] < lengths[1]


@pytest.mark.parametrize("method", METHODS)
def test_a_miner_recovers_once_a_giant_basket_has_left(method):
    baskets = [{"a": 2, "b": 3}, {f"i{item}": 1 for item in range(900)}, {"a": 2, "b": 3}, {"a": 2, "b": 3}]
    mine = {"algorithm": method, "min_utility": 1, "max_work": 100_000} | measure_for(method)
    stepper = Stepper(baskets, mine=mine)
    answers = [stepper.slide(*move) for move in [(1, 0), (1, 0), (1, 1), (1, 1)]]
    assert [answer.exact_to_length for answer in answers] == [None, 1, 1, None]
    assert stepper.values(answers[-1].ranking) == {"ab": 5 if method == "wsfi" else 10, "b": 6, "a": 4}


@pytest.mark.parametrize("method", TWU_METHODS)
def test_out_of_room_the_advice_does_not_blame_max_work(method):
    basket = {f"i{item}": 1 for item in range(4200)}
    answer, _ = mine_once([basket], algorithm=method, min_utility=4000, max_work=10**15)
    assert answer.exact_to_length == 1
    assert "no room" in answer.advice and "max_work" not in answer.advice
