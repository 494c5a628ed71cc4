"""A fresh search against the oracle, on data that is made to take each of its paths."""

import random
import threading
from itertools import combinations, islice

import numba
import pytest

from mhui_stream.mining import measuring
from mhui_stream.mining.search import lanes, pairs, strategy
from mhui_stream.mining.search.workspace import Workspace
from tests.mining.streams import check_stream, job_for, mine_once, random_baskets, random_conditions
from tests.oracle import mine_window


def check(baskets, **mine):
    answer, found = mine_once(baskets, **mine)
    assert found == mine_window(baskets, job_for(**mine).conditions, 0)
    assert answer.advice is None
    return found


def dense_baskets(rng, count, items, losses=0.0):
    chances = [rng.uniform(0.5, 0.95) for _ in range(items)]
    return [
        {
            f"i{item}": rng.randint(0, 9) * (-1 if rng.random() < losses else 1)
            for item, chance in enumerate(chances)
            if rng.random() < chance
        }
        for _ in range(count)
    ]


@pytest.fixture
def new_workspaces(monkeypatch):
    monkeypatch.setattr(Workspace, "_local", threading.local())


@pytest.mark.parametrize("seed", range(10))
def test_random_windows(seed):
    rng = random.Random(seed)
    for _ in range(60):
        baskets = random_baskets(rng, 40, rng.randint(3, 12), rng.randint(2, 7), rng.choice([0, 0.1, 0.4]))
        moves = [(rng.randint(1, 20), 0), (10, 1), (10, 10)]
        check_stream(job_for(**random_conditions(rng)), baskets, moves)


@pytest.mark.parametrize("seed", range(6))
def test_dense_windows_under_any_conditions(seed):
    rng = random.Random(seed)
    for _ in range(8):
        check(dense_baskets(rng, rng.choice([6, 30]), 8, rng.choice([0, 0.2])), **random_conditions(rng))


@pytest.mark.parametrize("losses", [0, 0.3])
@pytest.mark.parametrize(
    "mine", [{"min_share": 0.04}, {"top_k": 30, "min_length": 3}, {"top_k": 99, "min_support": 70}]
)
def test_dense_nodes_are_searched_on_grids(losses, mine):
    check([{"a": 1}], top_k=1)
    levels = Workspace._local.workspace.grids.levels
    levels["rows"] = levels["length"] = 0
    assert len(check(dense_baskets(random.Random(1), 200, 10, losses), **mine)) > 20
    assert levels["rows"][:3].all()


def test_a_node_with_over_64_items_merges_rows_by_hash():
    rng = random.Random(1)
    rows = [{"shop": 1, **basket} for basket in random_baskets(rng, 300, 90, 4)]
    found = check(rows + rows[::2], min_utility=1, include=["shop"])
    assert sum(len(itemset.items) == 2 for itemset in found) > 64


@pytest.mark.parametrize("measure", ["utility", "average_utility"])
def test_long_baskets_with_a_length_limit(measure):
    baskets = random_baskets(random.Random(2), 8, 75, 75, 0.1, 99)
    assert max(map(len, baskets)) > 48
    check(baskets, top_k=50, min_length=2, max_length=2, measure=measure)


def test_subsets_of_one_huge_basket_are_not_walked_through():
    basket = {f"i{item:03}": 100 + item for item in range(500)}
    answer, found = mine_once([basket], top_k=4, max_work=2_000_000)
    assert answer.advice is None
    assert [set(basket) - set(itemset.items) for itemset in found] == [set(), {"i000"}, {"i001"}, {"i002"}]


def test_ties_among_billions_of_subsets_go_by_name():
    basket = {f"i{item:03}": 5 for item in range(200)}
    answer, found = mine_once([basket], top_k=300, max_length=6)
    assert answer.advice is None
    assert [itemset.items for itemset in found] == list(islice(combinations(basket, 6), 300))


@pytest.mark.parametrize("seed", range(4))
def test_skipped_items_in_every_row_rule_out_a_node(seed, monkeypatch, spy):
    monkeypatch.setattr(strategy, "_LONG_BASKET", 0)
    searches, rng = spy(strategy, "search"), random.Random(seed)
    for _ in range(15):
        mine = {
            "top_k": rng.choice([1, 2, 3, 7]),
            "min_support": rng.randint(1, 2),
            "min_length": rng.randint(1, 3),
        }
        check(dense_baskets(rng, rng.randint(2, 6), 10, rng.choice([0, 0.2])), **mine)
    assert all(query.witnesses for (_, query), _ in searches)


@pytest.mark.parametrize("closed", [False, True])
def test_the_top_of_overlapping_huge_baskets_is_within_the_work_limit(closed):
    baskets = dense_baskets(random.Random(3), 9, 400)
    answer, found = mine_once(baskets, top_k=20, closed=closed)
    assert answer.advice is None
    groups = (group for size in range(1, 10) for group in combinations(baskets, size))
    best = max(
        sum(row[item] for item in set.intersection(*map(set, group)) for row in group) for group in groups
    )
    assert (len(found), found[0].value) == (20, best)


@pytest.mark.parametrize("seed", range(4))
def test_lanes_take_the_same_steps_with_any_threads_and_codes(seed, monkeypatch, spy):
    monkeypatch.setattr(lanes, "SOLO_STEPS", 50)
    searches, rounds, rng = spy(strategy, "search"), spy(lanes, "run_all"), random.Random(seed)
    for _ in range(10):
        baskets, mine, outcomes = random_baskets(rng, 60, 20, 6, 0.1), random_conditions(rng), []
        for threads in (1, 3):
            monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
            outcomes.append((mine_once(baskets, seed=threads, **mine)[1], searches[-1][1][1]))
        assert outcomes[0] == outcomes[1]
        assert outcomes[0][0] == mine_window(baskets, job_for(**mine).conditions, 0)
    assert max(len(tasks) for (_, tasks), _ in rounds) > 1


@pytest.mark.parametrize("seed", range(3))
def test_a_workspace_that_is_too_small_grows(seed, new_workspaces, monkeypatch, spy):
    monkeypatch.setattr(Workspace, "_USUAL_ROOM", 16)
    monkeypatch.setattr(lanes, "SOLO_STEPS", 2000)
    made, rng = spy(Workspace, "__init__"), random.Random(seed)
    for _ in range(10):
        check(dense_baskets(rng, 30, 7, 0.1), **random_conditions(rng))
    assert max(room for (_, _, room), _ in made) >= 256


def test_the_last_worst_is_tried_first_and_given_up_if_too_high(spy):
    searches = spy(strategy, "search")
    rich, poor = {"a": 500, "b": 400, "c": 300}, {"a": 1, "b": 2, "d": 4}
    check_stream(job_for(top_k=3, min_length=2), [rich, rich, poor], [(1, 0), (1, 1), (1, 1)])
    assert [query.threshold.whole for (_, query), _ in searches] == [1, 720, 720, 480, 240, 1]


def test_details_over_several_blocks_and_threads(monkeypatch, spy):
    monkeypatch.setattr(measuring, "_BLOCK_CELLS", 2000)
    monkeypatch.setattr(measuring, "split", lambda size, cost: [slice(0, 20), slice(20, size)])
    parts = spy(measuring, "_measure_blocks")
    check(dense_baskets(random.Random(4), 700, 6, 0.3), min_utility=1)
    assert [arguments[4].bits.shape[1] for arguments, _ in parts] == [2, 2]


@pytest.mark.parametrize(("largest", "is_narrow"), [(16_383, True), (16_384, False)])
def test_details_in_narrow_cells_up_to_their_limit(largest, is_narrow, monkeypatch, spy):
    monkeypatch.setattr(measuring, "_BLOCK_CELLS", 2000)
    monkeypatch.setattr(measuring, "_MANY_ITEMSETS", 1)
    units, rng = spy(measuring, "_narrow_unit"), random.Random(4)
    baskets = [*random_baskets(rng, 400, largest=2000), {"i0": largest}, {"i1": 1, "i2": largest - 1}]
    check([{item: 100 * amount for item, amount in basket.items()} for basket in baskets], min_utility=1)
    assert [unit for _, unit in units] == [100 if is_narrow else 0]


def test_narrow_cells_of_itemsets_that_few_words_hold(monkeypatch, spy):
    monkeypatch.setattr(measuring, "_MANY_ITEMSETS", 1)
    sorts, rng = spy(measuring, "_alike_together"), random.Random(5)
    baskets = [
        {f"i{item}": rng.randint(1, 99) for item in range(7) if rng.random() < 0.5} for _ in range(900)
    ]
    check(baskets, min_utility=1)
    assert len(sorts) == 1


@pytest.mark.parametrize("seed", range(4))
def test_the_table_of_pairs(seed, monkeypatch, spy):
    monkeypatch.setattr(pairs, "_FEW_LINES", 2)
    monkeypatch.setattr(pairs, "_RARELY", 0)
    monkeypatch.setattr(pairs, "_MOST_ITEMS", 8)
    tables, rng = spy(pairs, "_lower_bounds"), random.Random(seed)
    for _ in range(30):
        check(random_baskets(rng, 25, rng.randint(4, 14), 4, rng.choice([0, 0.2])), **random_conditions(rng))
    assert len(tables) > 10
