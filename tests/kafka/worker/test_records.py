"""What a worker makes of unusual records, and of quiet ones."""

import json
import random
import signal
import time

from msgspec.msgpack import decode, encode

from mhui_stream.kafka.dead_letters import CUT_HEADER
from mhui_stream.kafka.reader import find_spans
from mhui_stream.kafka.topics import changelog_topic
from mhui_stream.kafka.worker.heads import stored_progress
from scripts.faults.audit import audit, dead_letters, published_finals, read_topic
from scripts.faults.feed import CODECS, POISON, START, Feed
from scripts.faults.rig import EAGER_COMPACTION, wait_for
from tests.kafka.worker.helpers import finals, results, sale, send, work_off
from tests.reading.test_registry import framed, registry  # noqa: F401

GLOBAL = {"window.scope": "global", "topics.partitions": 2, "window.idle": "1s", "output.preview": "off"}


def is_compacted(rig, topic):
    """Whether a record that a later one replaced has gone."""
    [span] = find_spans(rig.admin, topic)
    return next(read_topic(rig, topic)).offset() > span.start


def test_poison_becomes_dead_letters_that_keep_the_original(rig):
    send(rig, [POISON[-1], *POISON], key=b"k", headers=[("till", b"7")])
    for second, codec in enumerate(CODECS):
        send(rig, [sale(second), None, sale(second + 0.5)], compression_type=codec)
    rig.add_worker().wait_for_log("New dead letters")
    found = audit(rig)
    assert (found.accepted, found.tombstones, found.finals) == (10, 5, 4)
    letters = dead_letters(rig)
    assert [(record.key(), record.value()) for record, _ in letters] == [
        (b"k", v) for v in (POISON[-1], *POISON)
    ]
    assert [(about["till"], int(about["offset"])) for _, about in letters] == [("7", n) for n in range(10)]


def test_a_dead_letter_near_the_size_limit_is_whole_and_one_far_over_it_is_cut(rig):
    near, over = b"\xc1" + random.Random(1).randbytes(1_048_400), b"\xc1" * 5_000_000
    send(rig, [near, over, sale(0)], compression_type="zstd")
    rig.add_worker()
    assert audit(rig).accepted == 1
    (whole, _), (cut, about) = dead_letters(rig)
    assert whole.value() == near
    assert over.startswith(cut.value())
    assert about[CUT_HEADER] == "5000000"


def test_a_header_whose_name_is_no_text_stops_nothing(rig):
    send(rig, [sale(0), POISON[0]], headers=[(b"\xff", b"")])
    send(rig, [sale(1)])
    rig.add_worker()
    assert audit(rig)[:2] == (3, 2)


def test_compacted_input(rig):
    topic = rig.job.input.topics[0]
    rig.configure(topic, {"cleanup.policy": "compact", **EAGER_COMPACTION, "segment.ms": 100})
    for second in range(8):
        for key in range(3):
            send(rig, [sale(second)], key=b"%d" % (second // 3 * 3 + key))
        time.sleep(0.05)
    wait_for(lambda: is_compacted(rig, topic), "compaction")
    rig.configure(topic, {"cleanup.policy": "delete"})
    time.sleep(0.5)
    rig.add_worker()
    assert 9 <= audit(rig).accepted < 24


def test_recovery_from_a_changelog_that_has_really_been_compacted(rig):
    changelog = changelog_topic(rig.job, rig.job.input.topics[0])
    rig.configure(changelog, EAGER_COMPACTION)
    feed, first = Feed(rig.job), rig.add_worker()
    with feed.flowing(500):
        rig.wait_until_caught_up()
        wait_for(
            lambda: not any(r.offset() == 2 for r in read_topic(rig, changelog)), "compaction", interval=0.5
        )
        first.terminate()
        rig.add_worker().wait_for_log("at work")
    assert "offset 0," not in rig.workers[1].log
    assert audit(rig).finals > 5


def test_a_window_and_a_result_far_over_a_megabyte(new_rig):
    rig = new_rig({"mine.top_k": 50_000, "mine.max_length": 1, "output.preview": "off"})
    chance = random.Random(2)
    baskets = [[chance.randbytes(30).hex() for _ in range(100)] for _ in range(500)]
    work_off(rig, [sale(0, basket) for basket in baskets] + [sale(1)])
    send(rig, [sale(2)])
    rig.add_worker()  # with an empty disk
    assert audit(rig).finals == 2
    [parts] = published_finals(rig).values()
    assert sum(map(len, parts)) > 8_000_000


def test_a_search_that_outlasts_the_session_and_the_transaction_timeout(new_rig):
    hard = {"mine.top_k": 10**9, "mine.max_length": 60, "mine.min_bond": 0.001, "mine.max_work": 10**13}
    rig = new_rig({**hard, "kafka.transaction.timeout.ms": 1000, "output.preview": "off"})
    worker = rig.add_worker()
    worker.wait_for_log("at work")
    chance = random.Random(3)
    send(rig, [sale(0, chance.sample(range(70), 55)) for _ in range(300)] + [sale(1)])
    time.sleep(5)
    assert not finals(rig), "the search was meant to be still running"
    assert worker.log.count("Assigned") == 1
    assert "going back" not in worker.log
    worker.terminate()


def test_the_open_window_is_previewed_when_it_has_changed(new_rig):
    rig = new_rig({"output.preview": "100ms"})
    rig.add_worker()
    for count in (1, 2):
        send(rig, [sale(0)])
        wait_for(
            lambda count=count: results(rig)[-1:] and results(rig)[-1].window.transactions == count,
            "a preview",
        )
    time.sleep(0.5)
    assert len(list(read_topic(rig, rig.job.output.topic))) == 2
    send(rig, [sale(1)])
    assert finals(rig, 1)[0].window.transactions == 2


def test_an_idle_partition_holds_no_window_back_and_loses_no_sale(new_rig):
    rig = new_rig(GLOBAL)
    send(rig, [sale(0.5, "z")] * 2, partition=1)
    send(rig, [sale(second) for second in range(10)])
    rig.add_worker()
    assert [result.window.transactions for result in finals(rig, 9)][:5] == [3, 4, 5, 6, 4]
    # One is too late for every window, which only the merging stage knows; the other still counts.
    send(rig, [sale(1, "y"), sale(8, "x")], partition=1, key=b"k")
    rig.wait_until_caught_up()
    send(rig, [sale(10)])
    last = finals(rig, 10)[-1]
    assert (last.window.transactions, last.window.late) == (5, 1)
    [(record, about)] = dead_letters(rig)
    assert (record.key(), record.value(), about["partition"], about["offset"]) == (
        b"k",
        sale(1, "y"),
        "1",
        "2",
    )


def test_a_frozen_worker_is_not_idle(new_rig):
    rig = new_rig(GLOBAL | {"kafka.session.timeout.ms": 6000})
    workers = [rig.add_worker(), rig.add_worker()]
    for partition in (0, 1):
        send(rig, [sale(0)] * 2, partition)
    wait_for(
        lambda: all("in0/" in worker.log.rpartition("Assigned")[2] for worker in workers), "a share each"
    )
    rig.wait_until_caught_up()
    [frozen] = [worker for worker in workers if "relay" not in worker.log.rpartition("Assigned")[2]]
    frozen.signal(signal.SIGSTOP)
    for partition in (0, 1):
        send(rig, [sale(second) for second in range(1, 20)], partition)
    time.sleep(2.5)
    frozen.signal(signal.SIGCONT)
    assert audit(rig).dead_letters == 0


def test_a_registry_that_is_away_pauses_the_partition_and_makes_no_dead_letter(new_rig, registry):  # noqa: F811
    account = {"url": registry.url, "username": "shop", "password": "hunter2"}
    rig = new_rig({"input.format": "json-schema"} | {f"input.registry.{k}": v for k, v in account.items()})
    registry.failure = 503
    send(rig, [framed(2, json.dumps(decode(sale(second))).encode()) for second in range(3)])
    rig.add_worker().wait_for_log("paused")
    registry.failure = None
    found = audit(rig)
    assert (found.accepted, found.dead_letters, found.finals) == (3, 0, 2)


def test_sigterm_commits_what_was_read(rig):
    worker = rig.add_worker()
    send(rig, [encode({"time": START, "items": []}), sale(0), sale(1)])
    finals(rig, 1)
    send(rig, [sale(1)])
    time.sleep(0.3)
    worker.terminate()
    assert [progress.offset for progress in stored_progress(rig.job).values()] == [4]
