import json
import threading
import time

from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions
from msgspec import structs

from mhui_stream.kafka import reader
from mhui_stream.kafka.connection import connect, producer_config
from mhui_stream.kafka.reader import read_results
from mhui_stream.kafka.topics import count_partitions
from mhui_stream.model import Itemset, Result, Source, Window
from mhui_stream.results.message import encode_result
from tests.kafka.support import DAILY, eventually, records, sales, send


def result(job, end, itemsets=()):
    window = Window("count", end - 1, end, True, 1, 1.0, 1.0, 0)
    return Result(
        f"{job.name}/in/0/{end}", job.name, 1, Source("in", 0), window, True, True, list(itemsets), []
    )


def publish(producer, job, result):
    for part in encode_result(result, "msgpack"):
        producer.produce(job.output.topic, part, result.source_id)
    producer.flush()


def write_lines(path, transactions):
    path.write_text("".join(f"{json.dumps(each)}\n" for each in transactions))
    return path


def test_produce_partitions_as_java_does_and_stamps_the_present(cli, ready_job, tmp_path):
    job = ready_job(
        window=DAILY | {"scope": "key"}, topics={"partitions": 7}, input={"fields": {"key": "store"}}
    )
    # murmur2 of these keys, from Kafka's own tests of its Java client.
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107}
    transactions = [sale | {"store": store} for store, sale in zip(hashes, sales(1), strict=False)]
    outcome = cli(job, "produce", write_lines(tmp_path / "sales.jsonl", transactions))
    assert (outcome.code, outcome.out) == (0, "") and "Sent 3 transactions" in outcome.err
    stored = records(job, job.input.topics[0])
    assert {each.key().decode(): each.partition() for each in stored} == {
        key: (value & 0x7FFFFFFF) % 7 for key, value in hashes.items()
    }
    assert all(abs(each.timestamp()[1] / 1000 - time.time()) < 600 for each in stored)


def test_produce_fails_if_the_broker_refuses_a_record(cli, ready_job, tmp_path):
    job = ready_job(kafka={"compression.type": "none"})
    giant = sales(1)[0] | {"items": [{"item": f"{number:0200}", "utility": 1} for number in range(6000)]}
    outcome = cli(job, "produce", write_lines(tmp_path / "giant.jsonl", [giant]))
    assert outcome.code == 1 and "too large" in outcome.err


def test_a_missing_topic_is_named_and_not_created(cli, new_job, tmp_path):
    job = new_job(window=DAILY)
    file = write_lines(tmp_path / "sales.jsonl", sales(1))
    for command in (["produce", file], ["tail"], ["replay"], ["dead-letters"]):
        outcome = cli(job, *command)
        assert outcome.code == 1 and "does not exist" in outcome.err and "topics apply" in outcome.err


def test_tail_ends_among_transaction_markers_with_only_the_jobs_committed_results(cli, ready_job):
    job = ready_job()
    assert "no such results" in cli(job, "tail", "--from-start", "--until-end").err
    large = [Itemset((f"{number:0100}",), 1.0, 1, 1.0, 1.0, None) for number in range(9000)]
    send(job, [b"junk"], key=f"{job.name}/in/0", topic=job.output.topic)
    producer = Producer(producer_config(job, transactional_id=job.name, batch_size=900_000))
    producer.init_transactions()
    other = structs.replace(job, name="other")
    for each, end in [
        (result(job, 1, large), producer.commit_transaction),
        (result(other, 2), producer.commit_transaction),
        (result(job, 3), producer.commit_transaction),
        (result(job, 4), producer.abort_transaction),
        (result(job, 5), lambda: None),
    ]:
        producer.begin_transaction()
        publish(producer, job, each)
        end()
    lines = cli(job, "tail", "--from-start", "--until-end").lines
    producer.abort_transaction()
    assert [(line["window"]["end"], len(line["itemsets"])) for line in lines] == [(1, 9000), (3, 0)]


def test_following_begins_at_the_end_finds_new_partitions_and_heeds_stop(ready_job, monkeypatch):
    monkeypatch.setattr(reader, "GROWTH_CHECK", 0.1)
    job, stop = ready_job(), threading.Event()
    producer = Producer(producer_config(job))
    for end in (1, 2):
        publish(producer, job, result(job, end))
    following = read_results(job, stop=stop, recent=1)
    assert next(following).window.end == 2
    publish(producer, job, result(job, 3))
    assert next(following).window.end == 3
    admin, topic = connect(job), job.output.topic
    admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    eventually(lambda: count_partitions(admin, topic) == 2)
    send(job, encode_result(result(job, 4), "json"), 1, f"{job.name}/in/0", topic)
    assert next(following).window.end == 4
    stop.set()
    assert list(following) == []
