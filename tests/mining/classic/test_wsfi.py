"""The WSFI paper's worked example, and the `[wsfi]` settings."""

import random

import pytest

from mhui_stream.errors import JobError
from mhui_stream.job import build_job
from mhui_stream.mining.classic.method import fraction
from mhui_stream.mining.criteria import Threshold
from tests.mining.classic.examples import WSFI, Stepper
from tests.mining.streams import count_moves, job_for, random_baskets
from tests.oracle import mine_window

METHOD = {"algorithm": "wsfi", "measure": "weighted_support"}
MOVES = count_moves(6, 4, 1)


def paper(mine=None, **wsfi):
    return Stepper(WSFI, decimals=4, mine=METHOD | (mine or {}), wsfi=wsfi)


def header(stepper):
    tree = stepper.miner.tree
    rows = zip(stepper.spell(tree.codes), tree.supports.tolist(), tree.weights.tolist(), strict=True)
    return {item: (support, support * weight / 10_000) for item, support, weight in rows if support}


def test_tables_3_and_4_support_and_weighted_support():
    stepper = paper({"min_utility": 0.7})
    assert [stepper.slide(*move) and header(stepper) for move in MOVES] == [
        {"a": (2, 0.6), "b": (3, 1.8), "c": (3, 0.6), "d": (1, 0.8), "e": (3, 1.2)},
        {"a": (2, 0.6), "b": (4, 2.4), "c": (3, 0.6), "e": (3, 1.2), "f": (1, 0.2)},
        {
            "a": (3, 0.9),
            "b": (3, 1.8),
            "c": (3, 0.6),
            "d": (1, 0.8),
            "e": (2, 0.8),
            "f": (1, 0.2),
            "g": (1, 0.9),
        },
    ]


def test_table_4_descending_order_of_a_new_tree():
    orders = []
    for first in range(3):
        stepper = Stepper(WSFI[first:], decimals=4, mine=METHOD | {"min_utility": 0.7})
        stepper.slide(4)
        orders.append("".join(header(stepper)))
    assert orders == ["bedac", "beacf", "bagdecf"]


def test_the_tree_is_kept_across_slides():
    stepper = paper({"min_utility": 0.7})
    trees = [stepper.slide(*move) and stepper.miner.tree for move in MOVES]
    assert trees[0] is trees[1] is trees[2]
    starts, places, counts = trees[0].prefixes.paths()
    paths = [
        stepper.spell(trees[0].codes[places[starts[row] : starts[row + 1]]]) for row in range(len(counts))
    ]
    assert sorted(paths) == ["bacf", "be", "beac", "dacg"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"weight_range": [0.2, 0.8]}, [(7000, 5000), (8000, 5000), (7000, 5000)]),
        ({}, [(7000, 5000), (7000, 4000), (7500, 5500)]),
        ({"weight_range": [0.2, 0.8], "epsilon_ratio": 0.5}, [(7000, 3500), (8000, 4000), (7000, 3500)]),
    ],
)
def test_equations_2_and_3(settings, expected):
    stepper = paper(equations=True, **settings)
    found = [
        stepper.slide(*move) and tuple(map(fraction, stepper.miner.thresholds(Threshold(0))))
        for move in MOVES
    ]
    assert found == expected


def test_frequent_latent_and_infrequent():
    stepper = paper(equations=True, weight_range=[0.2, 0.8], latent=True)
    answer = stepper.slide(4)
    assert stepper.values(answer.ranking) == {
        "b": 18000,
        "be": 15000,
        "e": 12000,
        "d": 8000,
        "bc": 8000,
        "bce": 8000,
    }
    assert stepper.values(answer.latent) == {
        "a": 6000,
        "c": 6000,
        "ce": 6000,
        "ad": 5500,
        "ac": 5000,
        "cd": 5000,
    }
    kinds = ("frequent_items", "latent_items", "infrequent_items")
    assert [answer.candidates[kind] for kind in kinds] == [3, 2, 0]
    assert [stepper.slide(1, 1).candidates[kind] for kind in kinds[2:]] == [1]


@pytest.mark.parametrize("seed", range(6))
def test_latent_and_maximal_agree_with_the_oracle(seed):
    rng = random.Random(seed)
    weights = {f"i{item}": rng.randint(1, 9) for item in range(8)}
    baskets = [{name: weights[name] for name in basket} for basket in random_baskets(rng, 30)]
    filters = rng.choice([{}, {"min_length": 2}, {"max_length": 2}, {"min_bond": 0.2}])
    top_k = rng.choice([None, 3])
    settings = {"epsilon": 8.5, "latent": True, "maximal": True}
    stepper = Stepper(baskets, mine=METHOD | filters | {"min_utility": 13.5, "top_k": top_k}, wsfi=settings)
    for slide, move in enumerate(count_moves(30, 12, 3)):
        answer, window = stepper.slide(*move), baskets[3 * slide : 3 * slide + 12]
        frequent, kept = (
            mine_window(window, job_for(**METHOD, **filters, min_utility=threshold).conditions, 0)
            for threshold in (13.5, 8.5)
        )
        maximal = [
            row for row in frequent if not any(set(row.items) < set(other.items) for other in frequent)
        ]
        assert stepper.vocabulary.read(answer.ranking) == maximal[:top_k]
        assert stepper.vocabulary.read(answer.latent) == [row for row in kept if row not in frequent][:top_k]


def test_too_many_latent_itemsets_make_the_answer_incomplete():
    answer = paper({"min_utility": 1.5, "max_itemsets": 3}, epsilon=0.5, latent=True).slide(4)
    assert len(answer.latent.value) == 3 and "wsfi.epsilon" in answer.advice


def test_a_code_that_is_used_again_takes_the_new_weight():
    stepper = Stepper([{"x": 2}, {}, {}, {}, {"x": 7}], mine=METHOD | {"min_utility": 1})
    assert [stepper.values(stepper.slide(*move).ranking) for move in [(4, 0), (0, 1), (1, 0)]] == [
        {"x": 2},
        {},
        {"x": 7},
    ]


@pytest.mark.parametrize(
    ("mine", "wsfi", "complaint"),
    [
        ({"algorithm": "wsfi"}, {}, 'set mine.measure = "weighted_support"'),
        ({"algorithm": "thui"}, {"maximal": True}, 'needs mine.algorithm = "wsfi"'),
        (METHOD, {"maximal": True}, "wsfi.maximal needs to know what is frequent"),
        (METHOD | {"top_k": 5}, {"epsilon_ratio": 0.5}, "wsfi.epsilon_ratio needs to know"),
        (METHOD | {"min_utility": 1}, {"latent": True}, "set wsfi.epsilon"),
        (METHOD | {"min_utility": 1}, {"epsilon": 2}, "larger than mine.min_utility"),
        (METHOD | {"min_utility": 1}, {"epsilon": 1, "epsilon_ratio": 1}, "not both"),
        (METHOD, {"equations": True, "weight_range": [0.8, 0.2]}, "smaller weight first"),
        (METHOD, {"weight_range": [0.2, 0.8]}, "set wsfi.equations"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_a_way_out(mine, wsfi, complaint):
    with pytest.raises(JobError, match=complaint):
        build_job({"mine": mine, "wsfi": wsfi})
