"""Seeded random jobs and streams, and the means to put them through the engine."""

from dataclasses import replace

import numpy as np

from mhui_stream.batch import Batch
from mhui_stream.digests import digests_of, short_digests_of
from mhui_stream.job import build_job
from tests.oracle import mine_window
from tests.windows.reference import DAY, Record

HOUR = 3_600_000
CLOCK_CHANGES = [1_711_760_400_000, 1_729_904_400_000]  # a day before London's, in spring and autumn 2024
WEIGHTS = {"a": 30, "b": 60, "c": 20, "d": 80, "e": 40, "f": 20, "g": 90}


def batch_of(records):
    names = list(dict.fromkeys(item for record in records for item, _ in record.lines))
    keys = list(dict.fromkeys(record.key for record in records))
    counted = [line for record in records for line in record.counted_lines]
    code = {name: index for index, name in enumerate(names)}
    return Batch(
        names=names,
        starts=np.cumsum([0, *(len(record.lines) for record in records)]),
        items=np.array([code[item] for record in records for item, _ in record.lines], np.int32),
        amounts=np.array([amount for record in records for _, amount in record.lines], np.int64),
        times=np.array([record.time for record in records], np.int64),
        stated=np.array([record.stated for record in records], np.bool_),
        ids=digests_of([record.id for record in records]),
        key_names=keys,
        keys=np.array([keys.index(record.key) for record in records], np.int32),
        quantities=_unless_blank([float("nan" if line[2] is None else line[2]) for line in counted], np.nan),
        from_catalog=_unless_blank([record.from_catalog for record in records for _ in record.lines]),
        customers=_unless_blank(short_digests_of([record.customer for record in records])),
        line_ids=_unless_blank(short_digests_of([record.line_id for record in records])),
    )


def _unless_blank(cells, blank=0):
    return None if np.array_equal(cells, np.full(len(cells), blank), equal_nan=True) else np.array(cells)


def random_conditions(rng):
    bars = {
        "min_utility": rng.choice([0.5, 3, 12.5]),
        "min_share": rng.choice([0.05, 0.25, 0.5]),
        "min_per_transaction": rng.choice([0.2, 1, 2.5]),
        "top_k": rng.choice([1, 3, 10]),
    }
    filters = {
        "min_length": 2,
        "max_length": rng.choice([2, 3]),
        "min_support": 2,
        "min_bond": rng.choice([0.2, 0.5]),
        "closed": True,
        "include": rng.sample("abc", rng.randint(1, 2)),
        "exclude": rng.sample("def", rng.randint(1, 2)),
        "measure": rng.choice(["average_utility", "weighted_support"]),
    }
    chosen = rng.sample(sorted(bars.items()), rng.choice([1, 1, 2]))
    return dict(chosen + [entry for entry in filters.items() if rng.random() < 0.2])


def random_job(rng, kind, scope=None, records="orders"):
    if kind == "count":
        size = rng.choice([1, 3, 8, 25])
        window = {"kind": "count", "size": size, "slide": rng.choice([1, rng.randint(1, size)])}
    else:
        hours = rng.choice([1, 2, 6, 24, 48])
        window = {
            "size": f"{hours * rng.choice([1, 2, 5])}h",
            "slide": f"{hours}h",
            "grace": rng.choice(["0s", "5m", f"{hours}h", f"{2 * hours + 1}h"]),
            "timezone": rng.choice(["UTC", "Europe/London"]),
        }
    return build_job(
        {
            "name": "shop",
            "input": {
                "decimals": 2,
                "same_id": rng.choice(["distinct", "replace", "keep"]),
                "records": records,
            },
            "window": window | {"scope": scope or rng.choice(["partition", "partition", "key"])},
            "mine": random_conditions(rng),
            "output": {"emit": rng.choice(["every", "every", "changes"])},
        }
    )


def random_stream(rng, job, length):
    """Sales and returns, with disorder, gaps, mistyped years, retries, corrections and passing items."""
    step, size = (job.window.step, job.window.length) if job.window.by_time else (HOUR, HOUR)
    now, records = rng.choice(CLOCK_CHANGES) - rng.randint(0, 3) * step, []
    lowest, disorder = rng.choice([0, -300]), rng.choice([0, 0.3])
    for number in range(length):
        now += rng.choice([0, 0, step // 7, step // 2])
        if rng.random() < 0.04:
            now += rng.choice([size + step, size + DAY, size + DAY + 1, 40 * DAY])
        moment = now - (rng.randint(0, 2 * size + step) if rng.random() < disorder else 0)
        if rng.random() < 0.015:
            moment += rng.choice([-1, 1]) * 3650 * DAY
        items = rng.choices([*"abcdefg", f"new{number // 4}"], k=rng.choice([0, 1, 2, 2, 3, 4, 5]))
        lines = [(item, rng.choice([100, 100, rng.randint(lowest, 600)])) for item in items]
        record = Record(lines, moment, rng.random() < 0.9, rng.choice([None, *[str(number)] * 4]))
        record.key = rng.choice(["north", "north", "south/east", None])
        record.customer, record.from_catalog = rng.choice([None, None, "c1", "c2"]), rng.random() < 0.2
        if rng.random() < 0.3:
            record.quantities = rng.choices([None, "2", "-1", "0", "0.1", "0.2", "-0.3"], k=len(lines))
        if records and rng.random() < 0.2:
            earlier = rng.choice(records[-12:])
            record.id, record.key = earlier.id, earlier.key if rng.random() < 0.9 else record.key
            if rng.random() < 0.6:
                record.lines, record.stated = earlier.lines[::-1], earlier.stated
                record.time = earlier.time if earlier.stated else record.time
                record.quantities = earlier.quantities and earlier.quantities[::-1]
                if earlier.from_catalog:
                    record.lines = [(item, amount + rng.choice([0, 7])) for item, amount in record.lines]
                record.from_catalog = earlier.from_catalog
        records.append(record)
    return records if job.input.records == "orders" else line_by_line(rng, records, job.input.records)


def line_by_line(rng, orders, kind):
    """A record for each line, a little out of order, with lines that are changed, removed and moved."""
    records = []
    for order in orders[: len(orders) // 2]:
        order = replace(order, id=order.id or f"order{len(records)}") if kind == "debezium" else order
        for number, (item, amount, quantity) in enumerate(order.counted_lines):
            line_id = str(len(records)) if kind == "debezium" else rng.choice([None, *[str(number)] * 3])
            quantities = [None if quantity is None else str(quantity)]
            line = replace(order, lines=[(item, amount)], quantities=quantities, line_id=line_id)
            records.insert(max(len(records) - rng.choice([0, 0, 0, 5]), 0), line)
        while records and rng.random() < 0.5:
            old = rng.choice(records[-10:])
            removal = replace(old, lines=[], quantities=None)
            changes = [removal, replace(old, lines=[("a", 50)], quantities=None, customer=order.customer)]
            if kind == "debezium":
                changes += [
                    replace(removal, id=None, key=None, time=0),
                    replace(old, id=order.id, key=order.key),
                ]
            records.append(rng.choice([each for each in changes if each.id or not each.lines] or [removal]))
    return records


def random_cuts(rng, records, longest=None):
    longest, at = longest or rng.choice([1, 4, 30, len(records)]), 0
    while at < len(records):
        size = rng.randint(1, longest)
        yield records[at : at + size]
        at += size


def write(table, changes):
    for key, value in changes:
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value


def summary(result):
    window = result.window
    return {
        "key": result.source.key,
        "window": (window.start, window.end, window.full, window.transactions, window.late),
        "totals": (window.utility, window.gross_utility),
        "itemsets": [
            (each.items, each.utility, each.support, each.bond, each.largest_share, each.previous_rank)
            for each in result.itemsets
        ],
        "left": list(result.left),
    }


def particulars(contents):
    """Each of a window's transactions: the items that it sold, and its customer's digest."""
    baskets, (sold, customers, _) = contents.baskets, contents.particulars
    lines = map(slice, baskets.starts[:-1], baskets.starts[1:])
    items = (sorted(contents.names[item] for item in baskets.items[each][sold[each]]) for each in lines)
    return sorted(zip(items, customers.tolist(), strict=True))


def expected_results(job, windows):
    """The summaries that the reference's windows must give."""
    conditions, scale, previous = job.conditions, 10**job.input.decimals, {}
    for window in windows:
        baskets = [each.basket for each in window.transactions]
        if conditions.measure == "weighted_support":
            baskets = [{item: WEIGHTS.get(item, scale) for item in basket} for basket in baskets]
        found = mine_window(baskets, conditions, job.input.decimals)
        before, now = None if window.is_first else previous.get(window.key), [each.items for each in found]
        previous[window.key] = now
        if job.output.emit == "changes" and before is not None and set(before) == set(now):
            continue
        rank = {items: place for place, items in enumerate(before or [], 1)}
        totals = [total for each in baskets for item, total in each.items() if item not in conditions.exclude]
        yield {
            "key": window.key,
            "window": (window.start, window.end, window.full, len(baskets), window.late),
            "totals": (sum(totals) / scale, sum(total for total in totals if total > 0) / scale),
            "itemsets": [(each.items, each.value / scale, *each[2:], rank.get(each.items)) for each in found],
            "left": [items for items in rank if items not in now],
            "particulars": sorted(
                (sorted(each.sold - set(conditions.exclude)), int(short_digests_of([each.customer])[0]))
                for each in window.transactions
            ),
        }


def by_source(summaries):
    grouped = {}
    for each in summaries:
        grouped.setdefault(each["key"], []).append(each)
    return grouped
