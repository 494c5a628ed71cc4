"""Whatever stops a worker is named, with the way out."""

import json
import signal

import psutil
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from mhui_stream.cli.main import main
from mhui_stream.demo.local_broker import free_ports
from mhui_stream.kafka.connection import producer_config
from mhui_stream.kafka.reset import reset
from mhui_stream.kafka.topics import apply_topics, changelog_topic
from mhui_stream.kafka.worker.checkpoint import stored_key
from mhui_stream.state import HEAD, blank_head
from scripts.faults.audit import audit, dead_letters, read_topic
from scripts.faults.rig import Worker, wait_for
from tests.kafka.worker.helpers import assert_stops, finals, sale, send, work_off

SALES = [sale(second) for second in range(10)]


def changelog(rig):
    return changelog_topic(rig.job, rig.job.input.topics[0])


def overwrite(rig, key, value):
    producer = Producer(producer_config(rig.job))
    producer.produce(changelog(rig), value, key, 0)
    producer.flush()


def test_a_missing_topic_at_the_start_is_said_in_json_if_asked(rig):
    rig.delete(rig.job.output.topic)
    worker = rig.add_worker("--log-format", "json")
    assert_stops(worker, rig.job.output.topic, "topics apply")
    assert json.loads(worker.log)["level"] == "error"


def test_a_topic_deleted_while_running(rig):
    worker = rig.add_worker()
    worker.wait_for_log("at work")
    rig.delete(rig.job.dead_letter_topic)
    assert_stops(worker, rig.job.dead_letter_topic, "topics apply")


def test_a_changelog_that_would_expire(rig):
    rig.configure(changelog(rig), {"cleanup.policy": "delete"})
    assert_stops(rig.add_worker(), "cleanup.policy", "topics apply")


def test_no_broker(rig):
    rig.settings["kafka.bootstrap.servers"] = f"127.0.0.1:{free_ports(1)[0]}"
    assert_stops(rig.add_worker(), "cannot reach Kafka", "bootstrap.servers")


def test_a_broker_that_stays_away_outlasts_patience_but_does_not_delay_sigterm(rig, broker):
    impatient, patient = rig.add_worker("--patience", "2s"), rig.add_worker()
    impatient.wait_for_log("Assigned")
    patient.wait_for_log("Assigned")
    broker.stop(signal.SIGKILL)
    try:
        patient.terminate()
        assert_stops(impatient, " 2 s: ")  # said by the watch, or by a take-over that was under way
    finally:
        broker.start()


def test_a_data_directory_is_for_one_worker(rig):
    first = rig.add_worker()
    first.wait_for_log("mines")
    second = Worker(rig, "second")
    second.data = first.data
    assert_stops(second.start(), "another worker is using", "--data-dir", code=2)


def test_new_conditions_work_on_the_stored_window_and_a_new_size_does_not(rig):
    worker = work_off(rig, SALES)
    rig.settings["window.size"] = "8s"
    assert_stops(worker.start(), "window.size was 4s", "reset")
    rig.settings |= {"window.size": "4s", "mine.top_k": 1}
    work_off(rig, [sale(10)])
    *_, before, after = finals(rig, 10)
    assert (len(before.itemsets), len(after.itemsets), after.window.transactions) == (3, 1, 4)


def test_state_from_a_newer_release(rig):
    worker = work_off(rig, SALES)
    head = bytearray(blank_head({}))
    head[4] += 1
    overwrite(rig, stored_key(0, HEAD), bytes(head))
    assert_stops(worker.start(), "newer")


def test_a_damaged_changelog(rig):
    worker = work_off(rig, SALES)
    for key in {record.key() for record in read_topic(rig, changelog(rig)) if b"chunk" in record.key()}:
        overwrite(rig, key, None)
    assert_stops(worker.start(), "the changelog of", "is damaged", "reset")


def lose_offsets(rig, stop):
    [deleted] = rig.admin.delete_records([TopicPartition(rig.job.input.topics[0], 0, stop)]).values()
    deleted.result()


@pytest.mark.parametrize("scope", ["partition", "global"])
def test_input_deleted_before_it_was_read_is_skipped_only_by_consent(new_rig, scope, capsys):
    rig = new_rig({"window.scope": scope, "output.preview": "off"})
    worker = work_off(rig, SALES[:4])
    send(rig, [sale(second) for second in range(4, 14)])
    lose_offsets(rig, 6)
    assert_stops(worker.start(), "offsets 4 to 5", "retention.ms", "skip-gaps")
    assert main(["skip-gaps", *rig.options]) == 0
    assert "offsets 4 to 5 are gone" in capsys.readouterr().out
    work_off(rig, [sale(14)])
    windows = [result.window for result in finals(rig, 14)]
    assert [each.transactions for each in windows] == [1, 2, 3, 4, 3, 2, 2, 2, 3, 4, 4, 4, 4, 4]
    assert all(each.gap for each in windows[4:9])
    assert not any(each.gap for each in windows[:3] + windows[10:])

    send(rig, [sale(15), sale(16)])
    lose_offsets(rig, 16)
    assert_stops(worker.start(), "offsets 15 to 15")


def test_input_deleted_before_the_job_began_is_no_loss(rig):
    send(rig, SALES)
    lose_offsets(rig, 6)
    rig.add_worker()
    assert audit(rig).accepted == 4


def test_nor_is_input_that_expires_while_a_new_job_waits_for_its_slowest_partition(new_rig):
    small_fetches = {"kafka.max.partition.fetch.bytes": 1000}
    rig = new_rig({"window.scope": "global", "topics.partitions": 2, "window.idle": "1h", **small_fetches})
    rig.timers.update({"levelling.TRANSACTIONS_AHEAD": 0, "levelling.SMALLEST_SHARE": 1000})
    send(rig, [sale(number / 50) for number in range(6000)], batch_num_messages=100)
    worker = rig.add_worker()
    wait_for(lambda: worker.metric("mhui_records_total") >= 500, "the partition to be ahead")
    lose_offsets(rig, 5000)
    send(rig, [sale(number / 50) for number in range(6000)], partition=1)
    worker.wait_for_log("going on without offsets")
    assert {result.window.gap for result in finals(rig, 119)} == {False, True}


def test_a_recreated_input_while_running_and_at_the_next_start(rig):
    send(rig, SALES[:3])
    worker = rig.add_worker()
    rig.wait_until_caught_up()
    worker.signal(signal.SIGSTOP)
    rig.delete(rig.job.input.topics[0])
    apply_topics(rig.job)
    worker.signal(signal.SIGCONT)
    assert_stops(worker, "deleted and created again", "reset")
    send(rig, SALES)
    assert_stops(worker.start(), "deleted and created again", "reset")


@pytest.mark.parametrize("offsets_expired", [False, True])
def test_a_recreated_changelog_does_not_publish_everything_again(rig, offsets_expired):
    worker = work_off(rig, SALES)
    rig.delete(changelog(rig))
    apply_topics(rig.job)
    if offsets_expired:
        rig.admin.delete_consumer_groups([rig.job.name])[rig.job.name].result()
    assert_stops(worker.start(), "its changelog is empty", "reset")
    assert reset(rig.job)[0].after.run == 2


def test_nor_is_everything_relayed_again(new_rig):
    rig = new_rig({"window.scope": "global"})
    worker = work_off(rig, SALES)
    rig.delete(changelog(rig))
    apply_topics(rig.job)
    rig.admin.delete_consumer_groups([rig.job.name])[rig.job.name].result()
    assert_stops(worker.start(), "was deleted, and the job's state with it", "reset")


def test_a_new_job_with_the_wrong_format_commits_nothing(rig):
    rig.timers["commits.TRIAL"] = 1
    rig.settings["input.format"] = "json"
    send(rig, SALES)
    worker = rig.add_worker()
    assert_stops(worker, "has accepted no record", "offset 0", 'input.format, which is "json"', code=2)
    assert not dead_letters(rig)
    rig.settings["input.format"] = "msgpack"
    worker.start()
    assert audit(rig).accepted == 10


def test_running_out_of_memory_is_no_fault_of_the_program(rig):
    worker = rig.add_worker()
    send(rig, SALES)
    rig.wait_until_caught_up()
    process = psutil.Process(worker.pid)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + (150 << 20),) * 2)
    # A few kilobytes on the topic, and more than that allowance once unpacked.
    send(rig, [bytes(90 << 20)] * 3, compression_type="gzip")
    assert_stops(worker, "out of memory", "window.size")


def test_a_second_partition_when_no_scope_is_stated(rig):
    worker, topic = rig.add_worker(), rig.job.input.topics[0]
    worker.wait_for_log("at work")
    rig.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    assert_stops(worker, "window.scope", code=2)
