from base64 import b64decode

from msgspec import structs

from mhui_stream.batch import Reject
from mhui_stream.kafka.dead_letters import CUT_HEADER, dead_letter_headers
from tests.kafka.support import DAILY, MONDAY, records, sales, send, worker


def bury(job, value, cause, offset, headers=(), topic=None):
    added = dead_letter_headers(
        headers, Reject(0, cause, f"why {offset}"), topic or job.input.topics[0], 1, offset, MONDAY
    )
    send(job, [value], key=b"store", topic=job.dead_letter_topic, headers=added)


def test_letters_are_grouped_and_each_is_sent_again_once(cli, ready_job):
    job = ready_job(window=DAILY | {"scope": "partition"}, topics={"partitions": 2})
    [topic] = job.input.topics
    own_headers = [("trace", b"1"), ("__streams.errors.exception", b"upstream")]
    bury(job, b"a", "NoPrice", 0, own_headers)
    bury(job, b"\xff", "Malformed", 1)
    bury(job, b"c", "NoPrice", 2)
    bury(job, b"c", "NoPrice", 2)  # again, as after a reset
    bury(job, b"d", "TooLarge", 3, [(CUT_HEADER, b"5000000")])
    bury(job, b"e", "NoPrice", 4, topic="another-jobs")
    send(job, [b"no dead letter"], topic=job.dead_letter_topic)

    first, *rest = cli(job, "dead-letters").lines
    assert first == {
        "cause": "NoPrice",
        "count": 2,
        "resent": 0,
        "latest": f"{topic}/1, offset 2",
        "message": "why 2",
    }
    assert [line["cause"] for line in rest] == ["Malformed", "TooLarge"]
    [each] = cli(job, "dead-letters", "--each", "--cause=Malformed").lines
    assert b64decode(each["value_base64"]) == b"\xff"

    assert "Sent 2 dead letters" in cli(job, "dead-letters", "--resend", "--cause=NoPrice").err
    assert "Sent 1 dead letter again.\nLeft 1" in cli(job, "dead-letters", "--resend").err
    assert "Sent 0 dead letters" in cli(job, "dead-letters", "--resend").err
    copies = records(job, topic)
    assert [each.value() for each in copies] == [b"a", b"c", b"\xff"]
    assert {(each.partition(), each.key(), each.timestamp()[1]) for each in copies} == {(1, b"store", MONDAY)}
    assert copies[0].headers() == own_headers
    assert [line["resent"] for line in cli(job, "dead-letters").lines] == [2, 1, 0]


def test_after_a_fix_a_resent_sale_counts_once_live_and_in_a_replay(cli, ready_job, tmp_path):
    job = ready_job()
    good = sales(3)
    send(job, [*good[:23], {"time": MONDAY, "items": ["unpriced"]}])
    with worker(job, tmp_path) as process:
        process.wait_for(lambda: records(job, job.dead_letter_topic))
    (catalog := tmp_path / "catalog.csv").write_text("item,price\nunpriced,2\n")
    fixed = structs.replace(job, input=structs.replace(job.input, catalog=str(catalog)))
    assert "Sent 1 dead letter" in cli(fixed, "dead-letters", "--resend").err
    send(job, good[23:])
    with worker(fixed, tmp_path) as process:
        process.wait_for_finals(job, 2)
    assert cli(fixed, "tail", "--until-end").finals[0]["window"]["transactions"] == 25
    assert cli(fixed, "replay", "--verify").code == 0
