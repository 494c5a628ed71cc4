"""What bundles promise, each on a shop made to show it."""

import random
import subprocess
import sys
import tracemalloc

import numba
import pytest

from mhui_stream.errors import JobError
from mhui_stream.job import build_job
from mhui_stream.mining.bundles import Assessor, chance
from mhui_stream.reading.catalog import Catalog
from mhui_stream.results.message import encode_result
from mhui_stream.windows import Engine
from tests.mining.bundles.shops import Order, batch_of, job_for, near, oracle_for, random_orders, run


def order(*items, customer=None, amount=100):
    return Order([(item, 1, amount) for item in items], customer)


def background(count=300):
    rng = random.Random(0)
    return [order(*rng.sample([f"x{number}" for number in range(30)], 2), amount=1) for _ in range(count)]


def listed(result):
    return ["+".join(each.items) for each in result.itemsets]


def test_ties_go_by_name_and_a_near_repeat_is_passed_over():
    orders = [order("z", "y"), order("c", "b", "a"), order("n", "m")] * 20 + background()
    assert listed(*run(job_for(exclude=["x4"]), orders)) == ["a+b", "m+n", "y+z", "a+c"]


def test_an_unconfirmed_pair_says_why():
    habit = [order("cigars", "rum", customer=1 + number % 3, amount=900) for number in range(21)]
    (result,) = run(job_for(), habit + background(30))
    assert [each.reason for each in result.unconfirmed[:1]] == ["few_customers"]
    (result,) = run(job_for(), [order("bread", "milk")] * 10)
    assert [(each.items, each.reason) for each in result.unconfirmed] == [(("bread", "milk"), "chance")]


def test_the_largest_baskets_are_left_out_when_the_work_is_too_much():
    usual, stocktake = [order("jam", "tea")] * 20 + background(), order(*map(str, range(60_000)))
    (result,), (without,) = run(job_for(), [stocktake, *usual]), run(job_for(), usual)
    assert not result.complete and "32,768 items or more were left out: 1 of 321" in result.advice
    assert result.itemsets == without.itemsets != []
    (result,) = run(job_for(max_work=1), usual)
    assert (result.complete, list(result.itemsets)) == (False, [])


def test_a_limit_s_verdict_is_each_window_s_own():
    orders = [*background(150), order(*map(str, range(300))), *background(150)]
    job = job_for({"kind": "count", "size": 100, "slide": 1}, max_work=20_000)
    incomplete = [result.window.start for result in run(job, orders) if not result.complete]
    assert incomplete == list(range(51, 151))


def test_longer_itemsets_fall_back_to_the_length_that_the_work_allows():
    sets = [order(*(f"{name}{number}" for number in range(12))) for name in "abcdefghijklmnopqrst"] * 30
    complete = {length: run(job_for(max_length=length), sets)[0] for length in (2, 4)}
    (result,) = run(job_for(max_length=4, max_work=1_500_000), sets)
    assert (result.complete, result.exact_to_length) == (False, 2)
    assert result.itemsets == complete[2].itemsets and complete[4].complete


def test_memory_goes_by_the_lines_and_not_by_the_pairs():
    rng = random.Random(0)
    orders = [order(*map(str, rng.sample(range(200_000), 2000))) for _ in range(20)]  # 40 million pairs
    run(job_for(), orders[:1])
    tracemalloc.start()
    (result,) = run(job_for(), orders)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.complete and len(result.unconfirmed) == 5 and peak < 40_000_000


def test_a_window_with_no_basket_has_an_empty_list():
    orders = [order("tea"), Order([("tea", -1, -5), ("jam", 1, 5)], day=1), Order([], day=9)]
    results = run(job_for({"size": "2d", "slide": "1d"}, partners=1, max_length=4), orders)
    assert {result.window.transactions for result in results} == {0, 1, 2}
    assert all(result.complete and not (result.itemsets or result.unconfirmed) for result in results)


def test_amounts_that_cannot_be_added_up_give_an_incomplete_result():
    (result,) = run(job_for(), [order("a", "b", amount=2**52)] * 600)
    assert (result.complete, list(result.itemsets), list(result.unconfirmed)) == (False, [], [])


@pytest.mark.parametrize("mine", [{"bundles": 20}, {"top_k": 1, "min_length": 2}])
def test_a_result_names_its_items_and_no_others(mine):
    engine = Engine(build_job({"mine": mine}), facts=Catalog(labels={"tea": "Assam tea"}))
    orders = [order("jam", "tea")] * 20 + [order("pot"), *background()]
    engine.feed(batch_of(orders, {"jam": "Plum jam", "tea": "TEA", "pot": "Teapot"}))
    assert next(engine.finish()).labels == {"jam": "Plum jam", "tea": "Assam tea"}


def test_a_category_takes_nothing_from_an_item_of_the_same_name():
    catalog = Catalog(weights={"1": 5, "2": 7}, labels={"2": "Green tea"}, categories={"1": "2", "2": "9"})
    mine = {"top_k": 1, "level": "category", "measure": "weighted_support"}
    [result] = run(build_job({"input": {"decimals": 0}, "mine": mine}), [order("1")], catalog)
    assert ([(each.items, each.utility) for each in result.itemsets], result.labels) == ([(("2",), 1)], {})


def test_plain_itemsets_can_be_of_categories_or_across_them():
    catalog = Catalog(categories={"assam": "tea", "ceylon": "tea", "bag": "fees"})
    orders = [order("assam", "ceylon", "jam", "bag"), order("assam", "ceylon")]

    def best(**mine):
        job = build_job({"input": {"decimals": 0}, "mine": {"top_k": 2, **mine}})
        return [(each.items, each.utility) for each in run(job, orders, catalog)[0].itemsets]

    assert best(level="category", exclude=["fees"]) == [(("tea",), 400), (("jam", "tea"), 300)]
    assert best(level="category", measure="weighted_support") == [(("tea",), 2), (("fees",), 1)]
    assert best(across=True) == [(("assam", "bag", "jam"), 300), (("bag", "ceylon", "jam"), 300)]


def test_no_customer_reaches_a_result():
    def published(shift):
        orders = random_orders(random.Random(5), 400)
        orders = [each._replace(customer=shift - (each.customer or 7)) for each in orders]
        return encode_result(run(job_for(partners=3), orders)[0], "json")

    assert published(1000) == published(2**63) and b'"customers":null' not in published(1000)[0]


def assessor(job, orders):
    engine = Engine(job)
    engine.feed(batch_of(orders))
    return Assessor(job, engine.contents(next(engine.finish())))


def test_an_assessment_agrees_with_the_result_and_the_oracle():
    job, orders = job_for(max_length=3), random_orders(random.Random(2), 400)
    (result,), window = run(job, orders), assessor(job, orders)
    oracle = oracle_for(job, orders, result.window, {})
    assert [window.assess(each.items[::-1]).itemset for each in result.itemsets] == result.itemsets != []
    for items in [each for each in oracle.holding if len(each) > 1 and oracle.support(each) > 2][:300]:
        found = window.assess(items)
        assert (found.is_linked, found.expected) == (oracle.is_linked(items), near(oracle.expected(items)))
        assert len(found.baskets_by_customer) == oracle.customers(items)
    assert window.assess(["i00"]) is window.assess(["i00", "absent"]) is None


def test_hindsight_counts_each_line_once():
    window = assessor(job_for(), [order("a", "b", "c")] * 20 + background())
    beyond = 1 - window.assess("ab").expected / 20
    found = window.judge([("a", "b"), ("b", "c"), ("a",), ("a", "x1"), ("a", "absent")])
    assert found == (near(6000 * beyond), 6600, [True, True, False, False, False])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"mine": {"bundles": 5, "top_k": 3}}, "cannot go with mine.top_k"),
        ({"mine": {"bundles": 5, "min_share": 0.1}}, "cannot go with a threshold"),
        ({"mine": {"bundles": 5, "max_length": 5}}, "not from 2 to 4"),
        ({"mine": {"top_k": 3}, "output": {"partners": 2}}, "output.partners applies only to bundles"),
        ({"output": {"partners": 2, "emit": "changes"}}, 'needs emit = "every"'),
        ({"mine": {"bundles": 5, "recent": 10}}, "needs window.size"),
        (
            {"mine": {"bundles": 5, "recent": 2}, "window": {"size": "7d", "slide": "1d"}},
            "must be a duration",
        ),
        (
            {"mine": {"bundles": 5, "recent": "7d"}, "window": {"size": "7d", "slide": "1d"}},
            "less than window",
        ),
        ({"mine": {"bundles": 5, "recent": "36h"}, "window": {"size": "7d", "slide": "1d"}}, "a multiple of"),
    ],
)
def test_settings_that_contradict_bundles_are_refused(sections, message):
    with pytest.raises(JobError, match=message):
        build_job(sections)


def test_warming_up_leaves_no_kernel_of_bundles_to_compile():
    code = """
import random
from mhui_stream import compiled, mining
from tests.mining.bundles.shops import job_for, random_orders, run
job = job_for({"kind": "count", "size": 300, "slide": 1}, partners=2, max_length=4, level="category")
mining.warm_up(job)
load = compiled._Cache.load_overload
def refuse(cache, *arguments):
    assert ".mining." not in cache._py_func.__module__, cache._py_func
    return load(cache, *arguments)
compiled._Cache.load_overload = refuse
assert run(job, random_orders(random.Random(1), 400))[-1].itemsets
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_quick_test_of_evidence_agrees_with_the_full_one_near_the_bar():
    @numba.njit
    def verdicts(support, customers, ones, others, expected, lines):
        evidence = chance.evidence_for(support, customers, min(ones, others), expected)
        needed = chance.evidence_needed(lines, 2, float(ones) * others)
        return chance.has_evidence(support, customers, ones, others, expected, lines), evidence / needed

    rng, near_the_bar = random.Random(1), 0
    for _ in range(50_000):
        support = rng.randint(3, 60)
        ones, others = (support + rng.randrange(10 ** rng.randint(1, 5)) for _ in range(2))
        lines, expected = (ones + others) * rng.randint(1, 300), support * rng.random() ** 2
        quick, share = verdicts(support, rng.randint(3, support), ones, others, expected, lines)
        assert quick == (share >= 1)
        near_the_bar += 0.95 < share < 1.05
    assert near_the_bar > 500
