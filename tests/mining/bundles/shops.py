"""Seeded shops in which some items go together, and a check of the engine's bundles against the oracle."""

import random
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pytest

from mhui_stream.batch import Batch
from mhui_stream.job import build_job
from mhui_stream.reading.catalog import Catalog
from mhui_stream.state import Journal
from mhui_stream.windows import Engine
from tests.mining.bundles.oracle import Oracle, Sale

DAY = 86_400_000


class Order(NamedTuple):
    lines: list[tuple[str, int, int]]
    """Item, quantity and amount."""
    customer: int | None = None
    day: int = 0


def job_for(window=None, partners=0, **mine):
    sections = {"window": window or {}, "mine": {"bundles": 20, **mine}, "output": {"partners": partners}}
    return build_job({"input": {"decimals": 0}, **sections})


def random_orders(rng, count, days=1):
    """Sets that come into and go out of fashion, regulars, returns, loss leaders and items with one price."""
    names = [f"i{number:02}" for number in range(40)]
    prices = {name: rng.choice([500, rng.randint(-200, 9000), rng.randint(1, 9000)]) for name in names}
    sets = [(rng.sample(names, rng.choice([2, 2, 3, 4, 5])), rng.choice([0, 0, 0.3, 0.7])) for _ in range(6)]
    named, orders = rng.choice([0, 0.7, 1]), []
    for number in range(count):
        items, customer = rng.sample(names, rng.choice([0, 1, 1, 2, 2, 2, 3, 5, 9])), rng.randint(1, 150)
        members, start = sets[which := rng.randrange(len(sets))]
        if rng.random() < 0.7 and (start <= number / count < start + 0.3 or not start):
            items = items[:2] + [item for item in members if rng.random() < 0.95]
            customer = rng.randint(1, 4) if which == 0 else customer
        quantities = rng.choices([1, 2, 7, -1], [20, 3, 1, 1], k=len(items))
        lines = [
            (item, quantity, quantity * prices[item])
            for item, quantity in zip(items, quantities, strict=True)
        ]
        orders.append(Order(lines, customer if rng.random() < named else None, number * days // count))
    return orders


def batch_of(orders, labels=None):
    lines = [line for order in orders for line in order.lines]
    names = list(dict.fromkeys(item for item, _, _ in lines))
    codes = {name: code for code, name in enumerate(names)}
    return Batch(
        names=names,
        starts=np.cumsum([0, *(len(order.lines) for order in orders)]),
        items=np.array([codes[item] for item, _, _ in lines], np.int32),
        amounts=np.array([amount for _, _, amount in lines], np.int64),
        times=np.array([order.day * DAY for order in orders], np.int64),
        stated=np.ones(len(orders), np.bool_),
        ids=np.zeros((len(orders), 2), np.uint64),
        key_names=[None],
        keys=np.zeros(len(orders), np.int32),
        quantities=np.array([quantity for _, quantity, _ in lines], np.float64),
        customers=np.array([order.customer or 0 for order in orders], np.uint64),
        labels=[labels.get(name, "") for name in names] if labels else (),
    )


def run(job, orders, catalog=None, seed=None):
    """Every result. With a seed, the orders come in random batches, and the engine is often restored."""
    rng, table, results, at = random.Random(seed), {}, [], 0
    engine = Engine(job, facts=catalog or Catalog())
    journal = Journal(engine, table)
    while at < len(orders):
        size = len(orders) if seed is None else rng.choice([1, 3, 40, 200])
        engine.feed(batch_of(orders[at : at + size]))
        results += engine.results()
        at += size
        if seed is not None and rng.random() < 0.3:
            table = {
                key: value for key, value in (table | dict(journal.changes({}))).items() if value is not None
            }
            engine = Engine(job, facts=catalog or Catalog())
            journal = Journal(engine, table)
    return results + list(engine.finish())


def sale_of(order, job, categories, is_recent):
    quantities, amounts = Counter(), Counter()
    for item, quantity, amount in order.lines:
        if item not in job.mine.exclude:
            quantities[item] += quantity
            amounts[item] += amount
    groups = defaultdict(list)
    for item in quantities:
        groups[categories.get(item, item) if job.mine.level == "category" else item].append(item)
    sold = {}
    for name, items in groups.items():
        total, sales = sum(amounts[item] for item in items), [quantities[item] > 0 for item in items]
        if name not in job.mine.exclude and (all(sales) or (any(sales) and total > 0)):
            sold[name] = total
    return Sale(sold, order.customer, is_recent)


def oracle_for(job, orders, window, categories):
    if job.window.by_time:
        places = [order.day for order in orders]
        first, stop = window.start // DAY, window.end // DAY
    else:
        places, first, stop = range(len(orders)), window.start, window.end
    recent = int(str(job.mine.recent or -(-(stop - first) // 4)).rstrip("d")) if job.window.size else stop
    inside = [(order, place) for order, place in zip(orders, places, strict=True) if first <= place < stop]
    return Oracle(
        [sale_of(order, job, categories, place >= stop - recent) for order, place in inside], job, categories
    )


def check(result, oracle):
    bundles = oracle.bundles()
    assert result.complete
    assert [each.items for each in result.itemsets] == bundles
    assert [each.items for each in result.unconfirmed] == oracle.unconfirmed(len(bundles))
    movers = oracle.movers() if result.window.full else [[], []]
    for found, expected in zip((result.rising, result.fading), movers, strict=True):
        assert [(each.items, each.recent, each.due) for each in found] == [
            (items, recent, near(due)) for items, recent, due in expected
        ]
    assert {
        item: [(each.item, each.confidence) for each in links] for item, links in result.partners.items()
    } == {
        item: [(partner, near(share)) for partner, share in links]
        for item, links in oracle.partners().items()
    }
    for each in (*result.itemsets, *result.unconfirmed, *result.rising, *result.fading):
        amounts, others = oracle.figures(each.items)
        assert [each.utility, each.excess, *each.split] == [near(amount, 0.501) for amount in amounts]
        shown = each.support, each.customers or 0, each.bond, each.largest_share, each.lift, *each.confidence
        assert list(shown) == list(map(near, others))


def near(exact, within=0.0000501):
    return pytest.approx(float(exact), abs=within)
