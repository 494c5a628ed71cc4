import signal
from dataclasses import replace

import pytest
from msgspec import msgpack, structs

from mhui_stream.job.values import DAY
from mhui_stream.kafka.produce import produce
from mhui_stream.kafka.replay import Replay
from mhui_stream.kafka.verify import differences
from mhui_stream.model import Itemset
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.results.message import encode_result
from tests.kafka.support import DAILY, MONDAY, delete_before, sales, send, worker


@pytest.fixture
def history(ready_job):
    """A job with eight days of input, and the seven finals that a worker should publish."""
    job = ready_job()
    send(job, sales(8))
    return job, [result for _, result in Replay([job], load_catalog(job)).results() if result.final]


def publish(job, results):
    parts = [part for result in results for part in encode_result(result, "msgpack")]
    send(job, parts, key=results[0].source_id, topic=job.output.topic)


def test_a_real_worker_verifies_when_behind_and_after_a_reset(cli, ready_job, tmp_path):
    job = ready_job()
    send(job, sales(8)[:96])
    assert "nothing could be verified" in cli(job, "replay", "--verify").err
    with worker(job, tmp_path) as process:
        process.wait_for_finals(job, 3)
        process.end(signal.SIGTERM)
    send(job, sales(8)[96:])
    outcome = cli(job, "replay", "--verify")
    assert (outcome.code, outcome.out) == (0, "") and "run 1: 4 not published yet, 3 same." in outcome.err
    assert cli(job, "replay", "--verify", "--set=mine.top_k=4").code == 1

    assert cli(job, "reset", "--from=2024-01-05").code == 0
    with worker(job, tmp_path) as process:
        process.wait_for_finals(job, 3 + 4)
    outcome = cli(job, "replay", "--verify")
    assert outcome.code == 0 and "run 2: 4 same." in outcome.err


def test_input_with_two_readings_is_verified_as_a_worker_reads_it(cli, ready_job):
    job, records = ready_job(), sales(3)
    for record, spelling in zip(records, ("Green tea", "GREEN TEA"), strict=False):
        record["items"][0]["item"] = spelling
    send(job, records)
    assert "may be one item" in cli(job, "replay").err
    results = Replay([job], load_catalog(job), strict=False).results()
    publish(job, [result for _, result in results if result.final])
    outcome = cli(job, "replay", "--verify")
    assert outcome.code == 0 and "run 1: 2 same." in outcome.err


def test_each_kind_of_difference_is_shown(cli, history):
    job, finals = history
    wrong = replace(finals[1], itemsets=list(finals[1].itemsets)[1:])
    end = MONDAY + 20 * DAY
    invented = replace(
        finals[6], id=f"{finals[6].source_id}/{end}", window=structs.replace(finals[6].window, end=end)
    )
    publish(job, [finals[0], wrong, *finals[3:], invented])
    outcome = cli(job, "replay", "--verify")
    assert outcome.code == 1
    assert [(line["id"], line["verdict"]) for line in outcome.lines] == [
        (finals[1].id, "different"),
        (finals[2].id, "missing"),
        (invented.id, "extra"),
    ]
    assert outcome.lines[0]["details"] == [
        f"{' + '.join(finals[1].itemsets[0].items)}: replayed, but not published"
    ]
    assert cli(job, "replay", "--verify", "--from=2024-01-05", "--to=2024-01-08").code == 0


@pytest.mark.parametrize(
    ("window", "verdict"),
    [({"kind": "count", "size": 24, "slide": 24}, "not published yet"), (DAILY, "missing")],
)
def test_a_key_may_lag_in_count_windows_but_not_in_time(cli, ready_job, window, verdict):
    job = ready_job(window=window | {"scope": "key"})
    pairs = []
    for sale in zip(sales(4, 1), sales(4, 2), strict=True):
        pairs += zip((b"east", b"west"), map(msgpack.encode, sale), strict=True)
    produce(job, [pairs])
    finals = [result for _, result in Replay([job], load_catalog(job)).results() if result.final]
    publish(job, [final for final in finals if final.source.key == "east"])
    outcome = cli(job, "replay", "--verify")
    assert verdict in outcome.err and outcome.code == (verdict == "missing")


def test_only_the_latest_run_counts(cli, history):
    job, finals = history
    publish(
        job, [replace(final, itemsets=[]) for final in finals] + [replace(final, run=2) for final in finals]
    )
    outcome = cli(job, "replay", "--verify")
    assert outcome.code == 0 and "run 2: 7 same." in outcome.err


@pytest.mark.parametrize(
    ("side", "offset", "summary"), [("input", 30, "4 same, 3 not"), ("output", 2, "5 same, 2 not")]
)
def test_what_retention_has_removed_is_no_difference(cli, history, side, offset, summary):
    job, finals = history
    publish(job, finals)
    delete_before(job, job.input.topics[0] if side == "input" else job.output.topic, offset)
    outcome = cli(job, "replay", "--verify")
    assert outcome.code == 0 and f"{summary} comparable" in outcome.err


def test_incomplete_results_need_only_agree_up_to_their_length(history):
    whole = history[1][3]
    pairs = [each for each in whole.itemsets if len(each.items) == 2]
    longer = Itemset(("x", "y", "z"), 1e6, 1, 1.0, 1.0, None)
    whole, cut = (
        replace(whole, itemsets=[longer, *pairs[:-1]]),
        replace(whole, complete=False, exact_to_length=2),
    )
    assert not list(differences(replace(cut, itemsets=pairs), whole, True, True))
    assert list(differences(replace(cut, itemsets=pairs[1:]), whole, True, True))
