"""Worked examples of what makes records one transaction."""

from dataclasses import replace

import numpy as np
import pytest

from mhui_stream import Stream
from mhui_stream.digests import short_digests_of
from mhui_stream.errors import InputError
from mhui_stream.job import build_job
from mhui_stream.model import Source
from mhui_stream.windows import Engine, Relay
from tests.windows.reference import Record
from tests.windows.streams import HOUR, batch_of
from tests.windows.test_time import NOON

WEEKLY = {"size": "7d", "slide": "1d"}


def job_with(**source):
    window = {"size": "3h", "slide": "1h", "grace": "0s"}
    return build_job({"input": {"decimals": 0, **source}, "window": window, "mine": {"top_k": 1}})


def line(hour, order, line_id, *lines):
    return Record(list(lines), NOON + round(hour * HOUR), id=order, line_id=line_id)


def best(results):
    return [(each.window.transactions, each.itemsets[0].items, each.itemsets[0].utility) for each in results]


@pytest.mark.filterwarnings("ignore:.*1 repeated")
@pytest.mark.parametrize(("quantity", "count"), [(2, 1), (3, 2)])
def test_a_retry_across_a_change_of_prices_counts_once(quantity, count):
    def order(quantity):
        return {
            "id": "A1",
            "time": "2026-03-02T23:59",
            "items": [{"item": "tea", "quantity": quantity}, "jam"],
        }

    before = Stream(window=WEEKLY, prices={"tea": 3.5, "jam": 4}, top_k=1)
    before.feed([order(2)])
    after = Stream(before.job, prices={"tea": 3.6, "jam": 4}).restore(before.save())
    after.feed([order(quantity)])
    assert after.finish()[0].window.transactions == count


@pytest.mark.parametrize("same_id", ["distinct", "replace"])
def test_an_id_belongs_to_its_store(same_id):
    engine = Engine(job_with(same_id=same_id))
    engine.feed(
        batch_of([Record([("tea", 1)], NOON, id="1", key=key) for key in ("north", "south", "north")])
    )
    assert best(engine.finish()) == [(2, ("tea",), 2)]


def test_lines_join_replace_and_leave_from_the_next_window_on():
    engine = Engine(job_with(records="lines"))
    records = [
        line(0, "A", "1", ("tea", 3)),
        line(0.5, "B", "1", ("jam", 1)),
        line(0.5, "A", "2", ("jam", 4)),
    ]
    records += [line(1, "C", "1", ("bun", 1)), line(1.1, "A", "1", ("tea", 6)), line(1.2, "B", "1")]
    engine.feed(batch_of(records))
    assert best(engine.finish()) == [(2, ("jam", "tea"), 7), (2, ("jam", "tea"), 10)]


def test_a_change_event_needs_only_the_line_s_id():
    engine = Engine(job_with(records="debezium"))
    records = [line(0, "A", "7", ("tea", 3)), line(0, "A", "8", ("jam", 4)), line(0, "B", "9", ("bun", 9))]
    engine.feed(batch_of([*records, line(0, "A", "9", ("bun", 2)), line(9999, None, "7")]))
    assert best(engine.finish()) == [(1, ("bun", "jam"), 6)]


def test_a_long_order_costs_no_more_than_its_lines():
    engine = Engine(job_with(records="lines"))
    engine.feed(batch_of([line(0, "AB"[n % 2], str(n), (f"item{n}", 1)) for n in range(4_000)]))
    assert engine.rows.cells(0) == 2 * 4_000


@pytest.mark.parametrize("make", [Engine, Relay])
@pytest.mark.parametrize(
    ("records", "fix"), [("lines", "their order's id"), ("debezium", "message.key.columns")]
)
def test_an_order_whose_lines_may_be_in_other_partitions_stops_the_job(make, records, fix):
    def feed(partitions, keys):
        batch = batch_of([line(0, order, str(n), ("tea", 1)) for n, order in enumerate("ABA")])
        owner = make(job_with(records=records), Source("sales", 1), partitions=partitions)
        owner.feed(replace(batch, record_keys=short_digests_of(keys)), np.arange(40, 43))
        return owner.held

    assert feed(1, "123") == feed(2, "ABA") == 3
    with pytest.raises(InputError, match=f"sales/1, offset 42.*{fix}"):
        feed(2, "123")
