"""One wrong clock costs nobody else a sale, and real time still moves the window on."""

import random
from dataclasses import replace

import numpy as np
import pytest

from mhui_stream.job import build_job
from mhui_stream.model import Source
from mhui_stream.state import Journal
from mhui_stream.windows import Engine, GlobalEngine, Relay
from tests.windows.reference import Record
from tests.windows.reference_clock import DAY, HOUR, MINUTE, ReferenceClock
from tests.windows.streams import batch_of, random_cuts

OPENING = 1_767_258_000_000 + 17 * MINUTE  # a little after nine in the morning
YEAR = 365 * DAY
SHORT, HOURLY, WEEKLY = ("30m", "5m"), ("3h", "1h"), ("7d", "1d")


def job_with(window, scope="partition", **source):
    size, slide = window
    return build_job(
        {"input": source, "window": {"size": size, "slide": slide, "scope": scope}, "mine": {"top_k": 1}}
    )


def sale(time, number, **fields):
    return Record([("tea", 100 + number)], time, **{"id": str(number), "key": f"store{number % 3}"} | fields)


def trade(rng, pace, days=1, hours=10, regular=False):
    """The times of a shop's sales."""
    for day in range(days):
        time = OPENING + day * DAY
        while time < OPENING + day * DAY + hours * HOUR:
            yield time
            time += pace if regular else round(rng.expovariate(1 / pace))


def finals(job, records):
    """The windows that the records close by themselves, and those that are left to the end."""
    engine = Engine(job)
    assert engine.feed(batch_of(records)).rejects == []
    return [[(each.source.key, each.window) for each in some()] for some in (engine.results, engine.finish)]


def assert_unharmed(job, records, lag):
    """Every window is as if the records had come in order of time, and is final within `lag` of the end."""
    closed, rest = finals(job, records)
    in_order = finals(job, sorted(records, key=lambda record: record.time))
    assert closed + rest == in_order[0] + in_order[1]
    assert closed[-1][1].end > records[-1].time - lag - job.window.step


@pytest.mark.parametrize("scope", ["partition", "key"])
@pytest.mark.parametrize("ahead", [7 * MINUTE, 59 * MINUTE, 13 * HOUR])
def test_one_fast_sale(ahead, scope):
    records = [sale(time, number) for number, time in enumerate(trade(None, 6_000, hours=2, regular=True))]
    for place in (0, 1, 2, 30, 600):
        fast = sale(records[place].time + ahead, 9999)
        assert_unharmed(job_with(SHORT, scope), [*records[:place], fast, *records[place:]], 6 * MINUTE)


@pytest.mark.parametrize("window", [SHORT, HOURLY])
@pytest.mark.parametrize(("pace", "hours"), [(6_000, 1), (3 * MINUTE, 10)])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.7, "bursts"])
@pytest.mark.parametrize("ahead", [15 * MINUTE, 59 * MINUTE, 5 * HOUR])
def test_a_till_that_is_fast_day_after_day(ahead, share, pace, hours, window):
    rng = random.Random(f"{ahead}{share}{pace}")
    records = []
    for number, time in enumerate(trade(rng, pace, 3, hours)):
        is_fast = number % 50 >= 30 if share == "bursts" else rng.random() < share
        records.append(sale(time + ahead * is_fast, number))
    assert_unharmed(job_with(window), records, ahead + 200 * pace)


WRONG_RUNS = {
    "a year ahead": lambda time, number: sale(time + YEAR + 5_000 * number, -number),
    "days ahead, at the shop's pace": lambda time, number: sale(
        time + 3 * DAY + 15 * MINUTE * number, -number
    ),
    "each further ahead": lambda time, number: sale(time + YEAR * number, -number),
    "with no id": lambda time, number: sale(time + YEAR + number, number, id=None),
    "with no time": lambda time, number: sale(OPENING + YEAR + number, -number, stated=False),
}


@pytest.mark.parametrize("same_id", ["distinct", "replace", "keep"])
@pytest.mark.parametrize("wrong", WRONG_RUNS)
def test_a_run_of_twenty_wrong_times_even_when_retried(wrong, same_id):
    good = [sale(OPENING + number * 15 * MINUTE, number) for number in range(12 * 96)]
    job = job_with(WEEKLY, same_id=same_id)
    for place in (0, 1, 10, 500):
        run = [WRONG_RUNS[wrong](good[place].time, number) for number in range(1, 21)]
        for sent in (run, run * 2, [record for record in run for _ in range(3)]):
            closed, _ = finals(job, [*good[:place], *sent, *good[place:]])
            assert [window.late for _, window in closed] == [0] * 12
            if wrong != "days ahead, at the shop's pace":
                assert closed == finals(job, good)[0]


@pytest.mark.parametrize(
    ("gap", "pace", "needed"), [(14 * HOUR, MINUTE, 21), (14 * HOUR, 9, 51), (YEAR, 9, 21)]
)
def test_a_real_gap_moves_the_window_on(gap, pace, needed):
    times = [OPENING + number * pace + (gap if number >= 100 else 0) for number in range(100 + needed)]
    records = [sale(time, number) for number, time in enumerate(times)]
    engine = Engine(job_with(HOURLY))
    engine.feed(batch_of(records[:-1]))
    assert engine.stream_time == times[99]
    engine.feed(batch_of(records[-1:]))
    assert engine.stream_time == times[-1]


@pytest.mark.parametrize("pace", [10 * MINUTE, HOUR, DAY])
def test_a_steady_slow_stream_is_believed_at_once(pace):
    engine = Engine(job_with(WEEKLY))
    for number in range(40):
        engine.feed(batch_of([sale(OPENING + number * pace, number)]))
        assert number < 21 or engine.stream_time == OPENING + number * pace


@pytest.mark.parametrize(
    ("slide", "seconds"),
    [("1s", range(6)), ("10s", [0, 4, 11, 50, 57, 170, 175, 400]), ("1m", [0, 90, 200, 230, 500, 520])],
)
def test_a_few_sales_sent_by_hand_close_short_windows(slide, seconds):
    engine = Engine(job_with((slide, slide)))
    for number, second in enumerate(seconds):
        engine.feed(batch_of([sale(OPENING + 1000 * second, number)]))
        assert number < 2 or engine.stream_time == OPENING + 1000 * second


@pytest.mark.parametrize("wrong", [lambda time: 0, lambda time: time - 20 * YEAR, lambda time: OPENING])
def test_a_clock_that_has_stopped_or_is_years_slow_does_not_hold_the_others_back(wrong):
    times = list(trade(None, MINUTE, days=4, regular=True))
    engine = Engine(job_with(HOURLY))
    engine.feed(
        batch_of([sale(time if number % 4 else wrong(time), number) for number, time in enumerate(times)])
    )
    assert engine.stream_time > times[-1] - HOUR


def test_a_fast_till_that_has_set_the_time_loses_it_to_the_others():
    times = list(trade(None, 6_000, hours=3, regular=True))
    records = [sale(time + HOUR * (n < 100 or n % 2), n) for n, time in enumerate(times)]
    rejects = Engine(job_with(SHORT)).feed(batch_of(records)).rejects
    assert rejects
    assert times[rejects[-1].row] < times[100] + HOUR


@pytest.mark.parametrize("source", [{"same_id": "replace"}, {"records": "lines"}])
def test_changes_to_old_orders_are_no_slow_clock(source):
    orders = [sale(time, number) for number, time in enumerate(trade(None, MINUTE, regular=True))]
    engine = Engine(job_with(WEEKLY, **source))
    engine.feed(batch_of([each for n in range(len(orders)) for each in (orders[n], orders[max(n - 90, 0)])]))
    assert engine.stream_time == orders[-1].time


def test_a_sale_that_is_too_late_names_the_offset_that_moved_the_clock():
    engine = Engine(job_with(HOURLY))
    engine.feed(batch_of([sale(OPENING + hour * HOUR, hour) for hour in range(6)]), np.arange(70, 76))
    restored = Engine(engine.job)
    Journal(restored, dict(Journal(engine, {}).changes({})))
    (reject,) = restored.feed(batch_of([sale(OPENING, 9)]), np.array([76])).rejects
    assert "(by the record at offset 75)" in reject.message


def test_a_partition_of_fast_tills_does_not_close_the_windows_of_quiet_ones():
    job, sources = job_with(SHORT, "global"), [Source("sales", number) for number in range(3)]
    engine, relays = GlobalEngine(job, sources), [Relay(job, source) for source in sources]
    rng, windows = random.Random(1), []
    times = list(trade(rng, 2 * MINUTE, days=2))
    for number, now in enumerate(times):
        partition = rng.randrange(3)
        _, relayed = relays[partition].feed(batch_of([sale(now + HOUR * (partition == 0), number)]))
        assert engine.merge(relayed).rejects == []
        for relay in relays:
            engine.merge(relay.idle(now))
        windows += [result.window for result in engine.results()]
    assert not any(window.late for window in windows)
    assert windows[-1].end > times[-1] - HOUR


@pytest.mark.parametrize("seed", range(60))
def test_stream_time_is_the_reference_s_in_any_batching_and_across_restarts(seed):
    rng = random.Random(seed)
    job = job_with(rng.choice([("30s", "10s"), SHORT, HOURLY, WEEKLY]), same_id="keep")
    records, now = [], OPENING
    for _ in range(4):
        pace, share = rng.choice([50, 6_000, 3 * MINUTE, HOUR]), rng.choice([0, 0.05, 0.3, 0.7, 0.95])
        error = rng.choice([-1, 1]) * rng.choice([4 * MINUTE, 9 * MINUTE, HOUR, 30 * HOUR, YEAR])
        now += rng.choice([0, 12 * HOUR, 9 * DAY])
        for _ in range(rng.choice([5, 60, 500])):
            now += round(rng.expovariate(1 / pace))
            records.append(sale(now + error * (rng.random() < share), len(records), key=None))
            if rng.random() < 0.05:
                records.append(replace(rng.choice(records[-5:])))
    reference, engine = ReferenceClock(job.window.grace_ms, job.window.step), Relay(job, Source("sales", 0))
    for cut in random_cuts(rng, records, longest=rng.choice([8, 100])):
        for record in cut:
            reference.hear(record.time, record.id)
        engine.feed(batch_of(cut))
        assert engine.stream_time == reference.time
        if rng.random() < 0.2:
            saved, engine = dict(Journal(engine, {}).changes({})), Relay(job, Source("sales", 0))
            Journal(engine, saved)
