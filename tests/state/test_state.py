"""What is stored, how it grows, and what loading refuses."""

import random
from dataclasses import replace

import pytest

from mhui_stream.errors import DamagedStateError, StateError
from mhui_stream.job import load_job
from mhui_stream.model import Source
from mhui_stream.state import HEAD, Journal, blank_head, decode_relayed, encode_relayed, read_progress
from mhui_stream.windows import Engine, GlobalEngine, Relay, ledger, roster
from mhui_stream.windows import engine as engine_module
from tests.windows.reference import Record
from tests.windows.streams import HOUR, batch_of, write

NOON = 1_700_049_600_000
COUNT = ["window.kind=count", "window.size=100", "window.slide=50", "mine.top_k=3"]
TIME = ["window.size=2h", "window.slide=1h", "mine.top_k=3"]


def sale(number, **fields):
    lines = [(f"item{number}", 10_000), ("tea", 20_000)]
    return Record(lines, **{"time": NOON + number * HOUR // 50, "id": str(number)} | fields)


def stored(settings, count=120):
    engine, table = Engine(load_job(None, settings)), {}
    journal = Journal(engine, table)
    for start in range(0, count, 40):
        engine.feed(batch_of([sale(number) for number in range(start, start + 40)]))
        list(engine.results())
        write(table, journal.changes({"offset": start + 40}))
    return table


def reopen(settings, table):
    engine = Engine(load_job(None, settings))
    return engine, Journal(engine, table)


def test_a_new_query_works_on_the_stored_window():
    engine, journal = reopen(
        [*COUNT, "mine.top_k=1", "mine.exclude=tea", "mine.include=item77"], stored(COUNT)
    )
    engine.feed(batch_of([sale(number) for number in range(120, 150)]))
    (result,) = engine.results()
    assert [(each.items, each.utility) for each in result.itemsets] == [(("item77",), 1.0)]
    assert ("tea",) in result.left
    assert journal.progress == {"offset": 120}


@pytest.mark.parametrize(
    ("before", "change", "named"),
    [
        (COUNT, "window.size=200", "window.size was 100, and is now 200"),
        (COUNT, "window.scope=key", "window.scope was partition"),
        (COUNT, "input.decimals=2", "input.decimals was 4"),
        (COUNT, "input.same_id=replace", "input.same_id was distinct"),
        (COUNT, "input.scale=0.01", "input.scale was 1, and is now 0.01"),
        (COUNT, "input.fields.cost=cost", "input.margin was false"),
        (COUNT, "input.records=lines", "input.records was orders"),
        (COUNT, "input.returns=ignore", "input.returns was count"),
        (TIME, "window.slide=30m", "window.slide was 1h, and is now 30m"),
        (TIME, "window.timezone=Asia/Tokyo", "window.timezone was UTC"),
        (
            [*TIME, "mine.measure=weighted_support"],
            "mine.measure=utility",
            "mine.measure was weighted_support",
        ),
    ],
)
def test_settings_that_change_the_meaning_are_refused(before, change, named):
    with pytest.raises(StateError, match=f"{named}.*reset"):
        reopen([*before, change], stored(before))


@pytest.mark.parametrize("change", ["window.size=120m", "window.grace=1h", "mine.measure=weighted_support"])
def test_other_changes_are_not(change):
    engine, _ = reopen([*TIME, change], stored(TIME))
    assert engine.held == 70  # the last two hours


def test_a_newer_format_is_refused():
    table = stored(COUNT)
    table[HEAD] = table[HEAD][:4] + b"\x03" + table[HEAD][5:]
    with pytest.raises(StateError, match=r"format 3.*newer release") as raised:
        reopen(COUNT, table)
    assert not isinstance(raised.value, DamagedStateError)


@pytest.mark.usefixtures("tight_memory")
def test_any_missing_corrupt_or_stale_record_is_noticed():
    table, older = stored(COUNT, 160), stored(COUNT, 120)
    damaged = [{k: v for k, v in table.items() if k != key} for key in table]
    damaged += [table | {key: value[:-1] + bytes([value[-1] ^ 1])} for key, value in table.items()]
    stale = [table | {key: value} for key, value in older.items() if table.get(key, value) != value]
    assert stale
    for records in damaged + stale:
        with pytest.raises(DamagedStateError):
            reopen(COUNT, records)


def test_a_blank_head_starts_over_and_clears_what_it_does_not_cover():
    table = stored(COUNT) | {HEAD: blank_head({"run": 2})}
    engine, journal = reopen(TIME, table)
    write(table, journal.changes(journal.progress))
    assert (engine.held, list(table), read_progress(table[HEAD])) == (0, [HEAD], {"run": 2})


def test_a_trickle_leaves_few_records_and_writes_little():
    engine, journal = reopen(["window.kind=count", "window.size=100000"], {})
    table, written = {}, 0
    for number in range(3000):
        engine.feed(batch_of([sale(number)]))
        changes = journal.changes({})
        written += sum(len(value or b"") for key, value in changes if key != HEAD)
        write(table, changes)
    assert len(table) < 16
    assert written < 30 * journal.size


@pytest.mark.usefixtures("tight_memory")
@pytest.mark.parametrize(
    ("settings", "first"),
    [
        (TIME, sale(0)),
        (TIME, sale(0, time=NOON + 10**12)),
        ([*COUNT, "window.scope=key"], sale(0, key="quiet")),
    ],
)
def test_memory_and_state_stay_level_with_ever_new_items(settings, first):
    engine, journal = reopen(settings, {})
    engine.feed(batch_of([first]))
    table, sizes = {}, []
    for start in range(0, 10_000, 50):
        engine.feed(batch_of([sale(number) for number in range(start + 1, start + 51)]))
        list(engine.results())
        write(table, journal.changes({}))
        sizes.append((engine.held, len(engine._ledger.vocabulary.names), len(table), journal.size))
    for measure in zip(*sizes, strict=True):
        assert max(measure[150:]) <= 1.2 * max(measure[:50])


def test_a_huge_window_and_a_huge_basket_fit_in_records():
    rng = random.Random(1)
    records = [
        Record([(f"{rng.random()}", rng.getrandbits(40)) for _ in range(n)]) for n in [60_000, *[9] * 20_000]
    ]
    settings = ["window.kind=count", "window.size=100000"]
    engine, journal = reopen(settings, {})
    engine.feed(batch_of(records))
    table = dict(journal.changes({}))
    assert max(map(len, table.values())) < 900_000
    assert reopen(settings, table)[0]._ledger.lines == 240_000


def test_whatever_a_relay_accepts_fits_in_a_record():
    def basket(name_bytes):
        return Record([(f"{n:0{name_bytes}}", n << 25) for n in range(10_000)], NOON)

    relay = Relay(load_job(None, [*TIME, "window.scope=global"]), Source("sales", 0))
    relay.feed(batch_of([sale(-100), sale(-50), sale(-1)]))
    admission, relayed = relay.feed(batch_of([basket(71), basket(70), sale(0), sale(-500), basket(400)]))
    assert [reject[:2] for reject in admission.rejects] == [(0, "TooLarge"), (3, "TooLate"), (4, "TooLarge")]
    assert relayed.offsets.tolist() == [1, 2]
    assert max(map(len, encode_relayed(relayed))) < 900_000


def test_labels_come_back_with_the_window_and_through_the_relay():
    job, source = load_job(None, [*TIME, "window.scope=global"]), Source("sales", 0)
    engine, relay = GlobalEngine(job, [source]), Relay(job, source)
    batch = batch_of([sale(1), sale(2)])
    batch = replace(batch, labels=[{"tea": "Assam", "item2": "Scone"}.get(name, "") for name in batch.names])
    (message,) = encode_relayed(relay.feed(batch)[1])
    engine.merge(decode_relayed(message))
    restored = GlobalEngine(job, [source])
    Journal(restored, dict(Journal(engine, {}).changes({})))
    (result,) = restored.finish()
    assert result.labels == {"tea": "Assam", "item2": "Scone"}


def test_memory_and_state_stay_level_with_ever_new_keys(monkeypatch):
    monkeypatch.setattr(roster, "MOST_RESTING", 50)
    monkeypatch.setattr(ledger, "SPARE_SOURCES", 20)
    monkeypatch.setattr(engine_module, "MANY_KEYS", 1000)
    settings = [*TIME, "window.scope=key", "output.emit=changes"]
    (engine, journal), table, sizes = reopen(settings, {}), {}, []
    for start in range(0, 1500, 50):
        assert (engine.key_warning is None) == (start < 1000)
        engine.feed(batch_of([sale(number, key=f"order{number}") for number in range(start, start + 50)]))
        list(engine.results())
        write(table, journal.changes({}))
        sizes.append((len(engine.snapshot(whole=True).sources), len(table), journal.size))
    for measure in zip(*sizes, strict=True):
        assert max(measure[20:]) <= 1.1 * max(measure[:10])
    assert list(reopen(settings, table)[0].finish()) == list(engine.finish())
