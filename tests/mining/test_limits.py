"""Exact comparisons at the edges of 64 bits, and honest answers at the limits."""

import os
import random
import subprocess
import sys
from fractions import Fraction
from math import ceil

import pytest

from mhui_stream.mining.criteria import MAX_COUNT, least, threshold_of
from tests.mining.streams import check_stream, count_moves, job_for, mine_once, random_baskets
from tests.oracle import mine_window


def tangle():
    rng = random.Random(5)
    return [{f"i{item}": rng.randint(1, 9) for item in rng.sample(range(14), 9)} for _ in range(30)]


def test_a_threshold_is_the_decimal_that_was_written():
    _, found = mine_once([{"a": 7, "b": -1}, {"b": 7}] + [{}] * 23, min_per_transaction=0.28)
    assert [itemset.items for itemset in found] == [("a",)]


@pytest.mark.parametrize("offset", [-1, 0, 1])
@pytest.mark.parametrize("fraction", [Fraction(0), Fraction(1, 3), Fraction(22, 7), Fraction(1)])
def test_a_bar_passes_what_its_fraction_passes(fraction, offset):
    fraction = max(fraction + Fraction(offset, 10**30), Fraction(0))
    least_of = getattr(least, "py_func", least)
    for divisor in (1, 3, 7, 21, 1000, MAX_COUNT):
        assert least_of(threshold_of(*fraction.as_integer_ratio()), divisor) == max(
            1, ceil(fraction * divisor)
        )


@pytest.mark.parametrize("measure", ["utility", "average_utility"])
@pytest.mark.parametrize(
    "threshold", [{"top_k": 9}, {"min_share": 0.123456789012345}, {"top_k": 5, "max_length": 2}]
)
def test_amounts_near_the_limit_are_exact(measure, threshold):
    rng = random.Random(1)
    baskets = [{item: 2**51 - rng.randint(0, 3) for item in "abcd"} for _ in range(520)]
    check_stream(job_for(measure=measure, **threshold), baskets, count_moves(520, 508, 1))


def test_a_window_that_could_overflow_says_so():
    answer, found = mine_once([{"a": 2**53}] * 2000 + [{"a": -(2**53)}], top_k=1)
    assert (found, answer.exact_to_length, answer.utility) == ([], 0, 1999 * 2**53)
    assert "lower input.decimals" in answer.advice


def test_a_threshold_beyond_64_bits_finds_nothing():
    answer, found = mine_once([{"a": 2**53}] * 20, min_per_transaction=1e18)
    assert (found, answer.advice) == ([], None)


@pytest.mark.parametrize("mine", [{"min_utility": 60}, {"top_k": 1000}])
def test_too_many_itemsets_keeps_the_best(mine):
    answer, found = mine_once(tangle(), max_itemsets=100, **mine)
    assert found == mine_window(tangle(), job_for(**mine).conditions, 0)[:100]
    assert "mine.max_itemsets" in answer.advice and answer.exact_to_length is None


def test_just_as_many_itemsets_as_allowed_is_complete():
    assert mine_once([{"a": 1, "b": 1}], min_utility=1, max_itemsets=3)[0].advice is None
    assert mine_once(tangle(), top_k=100, max_itemsets=100)[0].advice is None


@pytest.mark.parametrize("max_work", [1, 30_000, 200_000])
@pytest.mark.parametrize("closed", [False, True])
def test_too_much_work_falls_back_to_the_longest_length_that_finishes(max_work, closed):
    mine = {"min_utility": 40, "closed": closed, "max_work": max_work}
    answer, found = mine_once(tangle(), **mine)
    length = answer.exact_to_length
    assert length >= 1 and "mine.max_work" in answer.advice
    assert found == mine_window(tangle(), job_for(max_length=length, **mine).conditions, 0)
    assert mine_once(tangle(), max_length=length, **mine)[0].advice is None
    assert mine_once(tangle(), max_length=length + 1, **mine)[0].exact_to_length == length


def test_a_fallback_can_be_long():
    basket = {f"i{item:02}": 1 for item in range(60)}
    answer, found = mine_once([basket], min_utility=37, max_work=100_000)
    assert (answer.exact_to_length, found) == (36, [])


def test_a_vast_vocabulary_changes_nothing():
    baskets = random_baskets(random.Random(1), 30, 40, 4)
    assert mine_once(baskets, spare=3_000_000, top_k=30)[1] == mine_once(baskets, top_k=30)[1]


def run_python(code, **environment):
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True, env=os.environ | environment)


def test_the_kernels_are_plain_python_too():
    run_python(
        "from tests.mining import test_search; test_search.test_random_windows(0);"
        "from mhui_stream.mining import small; small.MOST_BASKETS = -1; test_search.test_random_windows(1);"
        "test_search.test_dense_windows_under_any_conditions(0)",
        NUMBA_DISABLE_JIT="1",
    )


def test_warming_up_leaves_no_kernel_to_compile():
    run_python("""
import pytest
from mhui_stream import compiled, mining
mining.warm_up()
def refuse(*_):
    raise AssertionError("a kernel was not warmed up")
compiled._Cache.load_overload = refuse
names = "give_up or sinks or another_item or grids or of_pairs or (single_slides and mine4)"
raise SystemExit(pytest.main(["-qx", "-p", "no:cacheprovider", "tests/mining", "-k", names]))
""")
