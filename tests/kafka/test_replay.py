"""A replay must give what `mine` gives for the same transactions."""

import json

import pytest

from mhui_stream.job.values import DAY
from mhui_stream.kafka import history, replay
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.reader import find_spans
from mhui_stream.kafka.topics import define_topics
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.windows import GlobalEngine
from tests.kafka.support import DAILY, MONDAY, delete_before, sales, send


def essence(lines):
    return [(line["window"], line["itemsets"], line["left"]) for line in lines]


def ends(lines):
    return [line["window"]["end"] for line in lines]


@pytest.fixture
def mined(cli, tmp_path):
    def mine(job, transactions, *options):
        path = tmp_path / "sales.jsonl"
        path.write_text("".join(f"{json.dumps(each)}\n" for each in transactions))
        return cli(job, "mine", path, *options).lines

    return mine


def test_it_ends_with_a_preview_and_leaves_no_trace(cli, ready_job, mined):
    job = ready_job()
    send(job, sales(5))
    lines = cli(job, "replay").lines
    assert essence(lines) == essence(mined(job, sales(5)))
    assert [line["final"] for line in lines] == [True] * 4 + [False]
    assert lines[0]["id"] == f"{job.name}/{job.input.topics[0]}/0/{MONDAY + DAY}"
    admin = connect(job)
    assert not any(find_spans(admin, topic.name)[0].end for topic in define_topics(job, {})[1:])
    assert not any(job.name in group.group_id for group in admin.list_consumer_groups().result().valid)


@pytest.mark.parametrize("scope", ["partition", "key", "global"])
def test_scopes(cli, ready_job, mined, scope):
    job = ready_job(window=DAILY | {"scope": scope}, topics={"partitions": 3})
    stores = {"east": (0, sales(4, 1)), "west": (0, sales(4, 2)), "north": (2, sales(6, 3))}
    for day in range(6):
        for key, (partition, own) in stores.items():
            # A partition's stores take turns by day, which the grace period must allow for.
            send(job, own[day * 24 : day * 24 + 24], partition, key)
    grace = "--set=window.grace=1d"
    lines = cli(job, "replay", grace).lines
    groups = {
        "partition": {(0, None): ["east", "west"], (2, None): ["north"]},
        "key": {(partition, key): [key] for key, (partition, _) in stores.items()},
        "global": {(None, None): list(stores)},
    }[scope]
    for source, keys in groups.items():
        own = [line for line in lines if (line["source"]["partition"], line["source"]["key"]) == source]
        expected = mined(job, [sale for key in keys for sale in stores[key][1]], grace, "--set=window.scope=")
        assert [each[:1] for each in essence(own)] == [each[:1] for each in essence(expected)]
        finals = [line for line in own if line["final"]]
        assert finals and essence(finals) == essence(expected)[: len(finals)]


def test_the_global_scope_reads_partitions_side_by_side(ready_job, monkeypatch):
    job = ready_job(window=DAILY | {"scope": "global"}, topics={"partitions": 2})
    send(job, sales(200, 1, a_day=100), 0)
    send(job, sales(200, 2, a_day=10), 1)
    monkeypatch.setattr(history, "BATCH", 200)
    monkeypatch.setattr(history, "SMALLEST_BATCH", 100)
    spread, merge = [], GlobalEngine.merge

    def watched(engine, relayed):
        admission = merge(engine, relayed)
        if engine.stream_time:
            spread.append(max(each.stream_time for each in engine.standings.values()) - engine.stream_time)
        return admission

    monkeypatch.setattr(GlobalEngine, "merge", watched)
    assert len(list(replay.Replay([job], load_catalog(job)).results())) == 200
    assert max(spread) <= 12 * DAY  # a batch of the quiet partition covers ten


@pytest.mark.parametrize("scope", ["partition", "global"])
def test_from_and_to_bound_the_ends_and_stop_the_reading(cli, ready_job, scope):
    job = ready_job(window=DAILY | {"scope": scope})
    send(job, sales(30, a_day=1000))
    everything = cli(job, "replay").lines
    outcome = cli(job, "replay", "--from=2024-01-03", "--to=2024-01-05")
    assert outcome.lines == everything[1:4]
    assert ends(outcome.lines) == [MONDAY + days * DAY for days in (2, 3, 4)]
    assert "Replayed 30,000" not in outcome.err


def test_a_count_window_ends_at_its_last_transactions_time(cli, ready_job):
    job = ready_job(window={"kind": "count", "size": 10, "slide": 4})
    transactions = sales(4)
    transactions[5]["time"] += 300 * DAY  # a slip, which must not end the replay
    send(job, transactions)
    everything = cli(job, "replay").lines
    lines = cli(job, "replay", "--from=2024-01-02", "--to=2024-01-03").lines
    assert ends(lines) == list(range(26, 49, 4))
    assert lines == [line for line in everything if line in lines]


def test_sweep_and_out(cli, ready_job, tmp_path):
    job, out = ready_job(), tmp_path / "swept.jsonl"
    send(job, sales(3))
    assert (
        cli(job, "replay", "--sweep=mine.top_k=1,3", f"--out={out}", f"--out={tmp_path / 'r.html'}").out == ""
    )
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    assert (
        sorted((line["sweep"]["mine.top_k"], len(line["itemsets"])) for line in lines)
        == [(1, 1)] * 3 + [(3, 3)] * 3
    )


@pytest.mark.parametrize("scope", ["partition", "global"])
def test_every_record_is_accounted_for_and_lost_history_is_named(cli, ready_job, scope):
    job = ready_job(window=DAILY | {"scope": scope})
    [topic], good = job.input.topics, sales(6)
    send(job, [*good, good[-1], None, b"\xc1", b"\xc1", good[0] | {"id": "late"}])
    delete_before(job, topic, 4)
    err = cli(job, "replay").err
    assert "before offset 4 have been deleted" in err
    assert "Replayed 140 transactions, 1 repeat, 1 tombstone, 3 rejects." in err
    assert f"2 Malformed, first in {topic}/0, offset 146" in err
    assert f"1 TooLate, first in {topic}/0, offset 148" in err


@pytest.mark.parametrize(
    "options", [["--from=soon"], ["--from=2024-02-01", "--to=2024-01-01"], ["--verify", "--out=a.csv"]]
)
def test_bad_options(cli, new_job, options):
    outcome = cli(new_job(window=DAILY), "replay", *options)
    assert outcome.code == 2 and options[0].partition("=")[0] in outcome.err
