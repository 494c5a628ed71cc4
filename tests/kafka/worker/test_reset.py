from dataclasses import replace

import pytest
from confluent_kafka.admin import NewPartitions
from msgspec.msgpack import encode

from mhui_stream.cli.main import main
from mhui_stream.kafka.dead_letters import resend
from mhui_stream.kafka.reset import reset
from mhui_stream.kafka.topics import apply_topics
from mhui_stream.kafka.worker.heads import stored_progress
from mhui_stream.kafka.worker.writer import Writer
from scripts.faults.feed import START
from scripts.faults.rig import wait_for
from tests.kafka.worker.helpers import assert_stops, finals, sale, send, work_off

SALES = [sale(second, "abc"[: 1 + second % 3]) for second in range(10)]


@pytest.mark.parametrize("scope", ["partition", "global"])
def test_a_rerun_equals_the_first_run(new_rig, scope):
    rig = new_rig({"window.scope": scope})
    work_off(rig, SALES)
    assert main(["reset", *rig.options]) == 0
    rig.workers[0].start()
    found = finals(rig, 18)
    assert [replace(result, run=2) for result in found[:9]] == found[9:]


def test_a_dry_run_changes_nothing_and_running_workers_are_refused(rig, capsys):
    send(rig, SALES)
    rig.add_worker()
    rig.wait_until_caught_up()
    assert main(["reset", "--dry-run", *rig.options]) == 0
    assert "offset 10 -> offset 0" in capsys.readouterr().out
    assert main(["reset", *rig.options]) == 1
    assert "1 running worker" in capsys.readouterr().err
    assert [(each.run, each.offset) for each in stored_progress(rig.job).values()] == [(1, 10)]


def test_from_a_time_under_new_settings(rig):
    work_off(rig, SALES)
    rig.settings["window.size"] = "2s"
    assert main(["reset", "--from", "2023-11-14T22:13:27Z", *rig.options]) == 0
    rig.workers[0].start()
    rerun = [(each.window.end - START, each.window.transactions) for each in finals(rig, 12) if each.run == 2]
    assert rerun == [(7000, 2), (8000, 2), (9000, 2)]


def test_a_partition_added_after_a_reset_belongs_to_the_new_run(new_rig):
    rig = new_rig({"window.scope": "partition"})
    topic = rig.job.input.topics[0]
    work_off(rig, SALES[:1])
    reset(rig.job)
    rig.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    wait_for(lambda: apply_topics(rig.job), "the changelog to grow")
    send(rig, SALES, partition=1)
    rig.workers[0].start()
    assert {result.run for result in finals(rig, 9)} == {2}


def test_a_dead_letter_that_was_sent_again_counts_once_after_a_reset(rig):
    unpriced = encode({"time": START, "items": ["tea"]})
    work_off(rig, [unpriced, sale(0)])
    catalog = rig.folder / "catalog.csv"
    catalog.write_text("item,price\ntea,3\n")
    rig.settings["input.catalog"] = str(catalog)
    assert resend(rig.job) == (1, 0)
    reset(rig.job)
    work_off(rig, [sale(1)])
    assert finals(rig, 1)[0].window.transactions == 2


def test_an_unfinished_reset_of_a_global_job_is_noticed(new_rig, monkeypatch):
    rig = new_rig({"window.scope": "global"})
    worker, commit, commits = work_off(rig, SALES), Writer.commit, []

    def commit_once(writer, checkpoint):
        if commits:
            raise KeyboardInterrupt
        commits.append(commit(writer, checkpoint))

    monkeypatch.setattr(Writer, "commit", commit_once)
    with pytest.raises(KeyboardInterrupt):
        reset(rig.job)
    assert_stops(worker.start(), "the reset to run 2 did not finish")
