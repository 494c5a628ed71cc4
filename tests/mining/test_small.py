"""Windows of a few baskets, which one kernel mines."""

import random

import pytest

from mhui_stream.mining import small
from tests.mining.streams import check_stream, job_for, mine_once, random_baskets, random_conditions
from tests.oracle import mine_window


@pytest.mark.parametrize("seed", range(5))
def test_random_windows(seed, spy):
    tries, rng = spy(small, "mine_small"), random.Random(seed)
    for _ in range(80):
        baskets = random_baskets(rng, 32, rng.randint(3, 12), rng.randint(2, 7), rng.choice([0, 0.1, 0.4]))
        moves = [(rng.randint(0, 12), 0), (10, 1), (10, 10)]
        check_stream(job_for(**random_conditions(rng)), baskets, moves)
    assert sum(ranking is not None for _, ranking in tries) > 150


@pytest.mark.parametrize(
    "mine", [{"min_utility": 1}, {"top_k": 129}, {"top_k": 128}, {"min_utility": 1, "max_itemsets": 9}]
)
def test_it_may_give_up_on_many_itemsets(mine):
    baskets = [dict(zip("abcdefgh", range(1, 9), strict=True))]
    answer, found = mine_once(baskets, **mine)
    assert found == mine_window(baskets, job_for(**mine).conditions, 0)[: mine.get("max_itemsets")]
    assert (answer.advice is None) == ("max_itemsets" not in mine)


def test_it_may_give_up_on_many_steps(spy):
    tries = spy(small, "mine_small")
    _, found = mine_once([{f"i{item:02}": 1 for item in range(60)}], top_k=5, closed=True)
    assert [len(itemset.items) for itemset in found] == [60]
    assert [ranking for _, ranking in tries] == [None]
