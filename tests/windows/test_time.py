"""Worked examples of units, stream time and previews."""

import weakref
from datetime import datetime

import pytest

from mhui_stream.job import build_job
from mhui_stream.model import Source
from mhui_stream.state import Journal
from mhui_stream.windows import Engine, GlobalEngine, Relay
from mhui_stream.windows.calendar import Calendar
from tests.windows.reference import DAY, Record, Units
from tests.windows.streams import HOUR, batch_of

NOON = 1_700_049_600_000


def job_with(same_id="distinct", **window):
    window = {"size": "2h", "slide": "1h", "grace": "0s"} | window
    return build_job({"input": {"decimals": 0, "same_id": same_id}, "window": window, "mine": {"top_k": 5}})


def sales(*hours, item="tea", **fields):
    return batch_of([Record([(item, 1)], NOON + round(hour * HOUR), **fields) for hour in hours])


def seen(results):
    return [((result.window.end - NOON) / HOUR, result.window.transactions) for result in results]


def moment(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-06-01", 24), ("2024-10-27", 25)])
def test_a_day_is_as_long_as_the_local_one(day, hours):
    calendar = Calendar(DAY, "Europe/London")
    unit = calendar.unit(moment(f"{day}T12:00Z"))
    assert calendar.start(unit + 1) - calendar.start(unit) == hours * HOUR


def test_weeks_begin_on_monday():
    calendar = Calendar(7 * DAY, "Asia/Tokyo")
    assert calendar.start(calendar.unit(moment("2024-05-16T12:00Z"))) == moment("2024-05-13T00:00+09:00")


@pytest.mark.parametrize("slide", [HOUR // 4, 8 * HOUR, DAY, 3 * DAY])
@pytest.mark.parametrize(
    ("zone", "around"),
    [
        ("America/Sao_Paulo", "2018-11-04"),  # midnight did not exist
        ("America/Havana", "2023-11-05"),  # midnight came twice
        ("Australia/Lord_Howe", "2024-04-07"),  # by half an hour
        ("Europe/Paris", "1945-09-16"),
    ],
)
def test_units_agree_with_walking_from_midnight(zone, around, slide):
    calendar, units = Calendar(slide, zone), Units(slide, zone)
    for hour in range(-80, 80):
        time = moment(f"{around}T00:10Z") + hour * HOUR
        unit = calendar.unit(time)
        assert calendar.start(unit) == units.holding(time)
        assert calendar.start(unit + 1) == units.after(units.holding(time))


def test_a_day_that_a_zone_skipped_has_no_unit():
    calendar = Calendar(DAY, "Pacific/Apia")
    assert (
        calendar.unit(moment("2011-12-31T12:00+14:00")) == calendar.unit(moment("2011-12-29T12:00-10:00")) + 1
    )


def test_a_unit_closes_when_stream_time_reaches_its_end_plus_grace():
    engine = Engine(job_with(grace="30m"))
    engine.feed(sales(0, 0.5, 1.49))
    assert seen(engine.results()) == []
    engine.feed(sales(1.5))
    assert seen(engine.results()) == [(1, 2)]


@pytest.mark.parametrize(
    ("place", "same_id"), [(0, "distinct"), (1, "distinct"), (2, "distinct"), (2, "replace")]
)
def test_one_mistyped_year_makes_nothing_late_even_when_retried(place, same_id):
    engine = Engine(job_with(same_id))
    typo = sales(24 * 365 * 70, id="typo")
    batches = [sales(0), sales(0.1), sales(1), sales(2)]
    batches[place:place] = [typo, typo]
    assert [reject for batch in batches for reject in engine.feed(batch).rejects] == []
    assert seen(engine.results()) == [(1, 2), (2, 3)]


def test_a_late_record_joins_the_windows_to_come_and_a_later_one_is_refused():
    engine = Engine(job_with())
    engine.feed(sales(0, 0, 1, 2))
    (reject,) = engine.feed(sales(1.5, 0.5, 3)).rejects
    assert (reject.row, reject.cause) == (1, "TooLate")
    assert "2023-11-15T12:30:00Z" in reject.message
    results = list(engine.results())
    assert seen(results) == [(1, 2), (2, 3), (3, 3)]
    assert [result.window.late for result in results] == [0, 0, 1]


def test_open_windows_are_previewed_only_when_they_have_changed():
    engine = Engine(job_with(grace="30m"), Source("sales", 0))
    engine.feed(sales(0))
    (first,) = engine.previews()
    assert (first.id, first.final) == (f"mhui-stream/sales/0/{NOON + HOUR}", False)
    assert seen(engine.previews()) == []
    engine.feed(sales(1.1))
    assert seen(engine.previews()) == [(2, 2)]
    engine.feed(sales(0.9))
    assert seen(engine.previews()) == [(1, 2), (2, 3)]
    engine.feed(sales(1.5, item="jam"))
    (final,) = engine.results()
    assert (final.id, final.final, final.itemsets[0].previous_rank) == (first.id, True, None)
    (preview,) = engine.previews()
    assert [(each.items, each.previous_rank) for each in preview.itemsets] == [
        (("tea",), 1),
        (("jam",), None),
    ]


def test_a_cancelled_order_leaves_only_the_windows_still_to_come():
    engine = Engine(job_with("replace", size="3h"))
    engine.feed(sales(0, id="kept"))
    engine.feed(sales(0.5, id="cancelled"))
    engine.feed(batch_of([Record([], NOON + HOUR + 1, id="cancelled")]))
    engine.feed(sales(2.5, item="jam", id="kept"))
    results = list(engine.finish())
    assert seen(results) == [(1, 2), (2, 1), (3, 1)]
    assert [result.itemsets[0].items for result in results] == [("tea",), ("tea",), ("jam",)]


def test_a_preview_between_two_results_does_not_end_them():
    engine = Engine(job_with())
    engine.feed(sales(0, 1, 2, 3))
    steps = [(seen([result]), seen(engine.previews())) for result in engine.results()]
    assert steps == [([(1, 1)], [(4, 2)]), ([(2, 2)], []), ([(3, 2)], [])]


def test_windows_before_since_are_skipped_and_the_rest_are_unchanged():
    batch = sales(0, 0, 1, 2, 3, 9, 10, 11)
    whole = Engine(job_with())
    whole.feed(batch)
    everything = list(whole.finish())
    for hour in range(14):
        engine = Engine(job_with(), since=NOON + hour * HOUR)
        engine.feed(batch)
        assert list(engine.finish()) == [each for each in everything if each.window.end >= NOON + hour * HOUR]


def test_only_the_last_result_s_contents_are_to_be_had():
    engine = Engine(job_with(scope="key"))
    engine.feed(sales(0, key="north"))
    engine.feed(sales(0, 0.1, key="south"))
    north, south = engine.finish()
    assert len(engine.contents(south).baskets.items) == 2
    with pytest.raises(ValueError, match="north"):
        engine.contents(north)


def test_keys_are_percent_encoded_in_ids():
    engine = Engine(job_with(scope="key"), Source("sales", 2))
    engine.feed(sales(0, key="Köln/Süd"))
    assert [each.id for each in engine.finish()] == [
        f"mhui-stream/sales/2/K%C3%B6ln%2FS%C3%BCd/{NOON + HOUR}"
    ]


class TestGlobalScope:
    @pytest.fixture(autouse=True)
    def two_partitions(self):
        job, sources = job_with(scope="global"), [Source("sales", 0), Source("sales", 1)]
        self.engine = GlobalEngine(job, sources)
        self.busy, self.quiet = (Relay(job, source) for source in sources)

    def merge(self, relayed):
        self.admission = self.engine.merge(relayed)
        return seen(self.engine.results())

    def sell(self, relay, *hours):
        return self.merge(relay.feed(sales(*hours))[1])

    def test_a_lagging_partition_holds_the_window_back(self):
        assert self.sell(self.busy, 0, 1, 2) == []
        assert self.engine.holding_back == Source("sales", 1)
        assert self.sell(self.quiet, 0, 0.5, 1) == [(1, 3)]
        self.sell(self.quiet, 2)
        assert self.engine.holding_back is None

    def test_an_idle_one_does_not_with_a_step_that_nothing_has_confirmed(self):
        self.sell(self.busy, 0, 1, 2, 3)
        self.sell(self.quiet, 0, 0.5, 1, 500)
        assert self.merge(self.quiet.idle()) == [(2, 5), (3, 3)]

    def test_a_partition_is_waited_for_even_if_a_broker_forgets_to_list_it(self):
        self.sell(self.quiet, 0, 0)
        self.engine.expect([Source("sales", 0)])
        assert self.sell(self.busy, 0, 1, 2) == []
        records = dict(Journal(self.engine, {}).changes({}))
        self.engine = GlobalEngine(self.engine.job, [Source("sales", 0)])
        Journal(self.engine, records)
        assert self.sell(self.busy, 3) == []

    def test_an_old_sale_on_an_added_partition_counts_in_the_windows_that_are_left(self):
        self.engine = GlobalEngine(self.engine.job, [Source("sales", 0)])
        assert self.sell(self.busy, 0, 0.5, 1) == [(1, 2)]
        self.sell(self.quiet, 0.5, 1, 1.5, 2)
        self.engine.merge(self.busy.feed(sales(1.5, 2))[1])
        [window] = [result.window for result in self.engine.results()]
        assert (window.transactions, window.late) == (7, 1)

    def test_an_idle_one_does_not_while_its_owner_says_so(self):
        self.sell(self.busy, 0, 1)
        assert self.sell(self.busy, 1.5) == []
        assert self.merge(self.quiet.idle()) == [(1, 1)]
        assert self.sell(self.busy, 2) == []
        assert self.merge(self.quiet.idle()) == [(2, 3)]

    def test_when_all_are_idle_the_greatest_time_counts(self):
        self.sell(self.busy, 0, 1, 2)
        self.sell(self.quiet, 0, 0)
        self.merge(self.quiet.idle())
        self.merge(self.busy.idle())
        assert self.engine.stream_time == NOON + 2 * HOUR

    def test_a_record_that_idleness_made_too_late_is_refused(self):
        self.sell(self.busy, 0, 1, 3, 5)
        self.merge(self.quiet.idle())
        self.sell(self.quiet, 0, 4.5)
        assert [reject.row for reject in self.admission.rejects] == [0]
        assert self.admission.accepted == 1


def test_an_engine_s_memory_is_freed_as_soon_as_it_is_let_go():
    engine = Engine(job_with())
    engine.feed(sales(0, 1, 2))
    assert seen(engine.results())
    amounts = weakref.ref(engine._ledger.rows.amounts)
    del engine
    assert amounts() is None
