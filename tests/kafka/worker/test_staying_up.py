"""A worker must neither stall in silence nor raise a false alarm."""

import contextlib
import socket
import socketserver
import threading
import time

from confluent_kafka import Producer

from mhui_stream.demo.local_broker import HOST, LocalBroker
from mhui_stream.kafka.connection import producer_config
from mhui_stream.kafka.reader import find_spans
from mhui_stream.kafka.topics import count_partitions, relay_topic
from scripts.faults.audit import audit
from scripts.faults.feed import POISON
from scripts.faults.rig import Rig, wait_for
from tests.kafka.worker.conftest import SMALL_JOB
from tests.kafka.worker.helpers import assert_stops, finals, sale, send

GLOBAL = {"window.scope": "global", "topics.partitions": 2, "output.preview": "off"}


def test_a_healthy_worker_passes_its_probes_long_after_its_recovery(new_rig):
    rig = new_rig({"window.scope": "partition", "topics.partitions": 3})
    rig.timers["status.STUCK_AFTER"] = 2.5
    worker = rig.add_worker()
    worker.wait_for_log("at work")
    for second in range(5):
        send(rig, [sale(second)], partition=second % 3)
        time.sleep(0.8)
    assert [worker.get(probe) for probe in ("/healthz", "/readyz")] == [(200, "ok\n")] * 2
    assert "WARNING" not in worker.log


def test_the_lag_counts_what_waits_behind_an_open_transaction(rig):
    rig.timers["vitals.UPSTREAM_AFTER"] = 1
    worker, upstream = rig.add_worker(), Producer(producer_config(rig.job, transactional_id="upstream"))
    upstream.init_transactions()
    upstream.begin_transaction()
    upstream.produce(rig.job.input.topics[0], sale(0))
    upstream.flush()
    send(rig, map(sale, range(9)))
    wait_for(lambda: worker.metric("mhui_lag_records") == 10, "the lag to show", 30)
    worker.wait_for_log("blocked at offset 0")
    assert worker.get("/readyz") == (503, "waiting: upstream_transaction\n")
    upstream.commit_transaction()
    wait_for(lambda: worker.get("/readyz")[0] == 200 and not worker.metric("mhui_lag_records"), "no lag", 30)


def test_a_partition_with_only_tombstones_and_rejects_holds_no_window_back(new_rig):
    rig = new_rig(GLOBAL | {"window.idle": "1s"})
    send(rig, [sale(0)] * 2, partition=1)
    send(rig, map(sale, range(10)))
    rig.add_worker()

    def has_finals():
        send(rig, [None, POISON[0]], partition=1, key=b"k")
        return len(finals(rig)) == 9

    wait_for(has_finals, "finals while the other partition is never quiet", 30, 0.01)


def test_the_partition_that_holds_the_window_back_is_named(new_rig):
    rig = new_rig(GLOBAL | {"window.idle": "1h"})
    rig.timers["vitals.HELD_BACK_AFTER"] = -3599
    send(rig, [sale(0)] * 2, partition=1)
    send(rig, map(sale, range(10)))
    worker = rig.add_worker()
    worker.wait_for_log("in0/1 has held the window back")
    assert worker.metric("mhui_holding_back_seconds", partition="1") > 0
    send(rig, map(sale, range(10)), partition=1)
    wait_for(lambda: not worker.metric("mhui_holding_back_seconds"), "the window to move on", 30)


def test_a_backlog_stays_in_kafka_until_the_slowest_partition_catches_up(new_rig):
    """Two workers, so that one of them hears of the front only through the group."""
    rig = new_rig(
        GLOBAL | {"topics.partitions": 4, "window.idle": "1h", "window.size": "20s", "window.slide": "10s"}
    )
    rig.timers.update({"levelling.TRANSACTIONS_AHEAD": 4000, "levelling.SMALLEST_SHARE": 1000})
    sales = [sale(number / 50) for number in range(10_000)]
    workers = [rig.add_worker(), rig.add_worker()]
    wait_for(lambda: all("in0/" in each.log.rpartition("Assigned")[2] for each in workers), "a share each")
    for partition in range(3):
        send(rig, sales, partition)
    wait_for(lambda: rig.metric("mhui_records_total") > 1500, "the first pieces")
    time.sleep(2)
    assert rig.metric("mhui_held_transactions", topic=relay_topic(rig.job)) <= 3000
    assert rig.metric("mhui_lag_records") >= 27_000
    send(rig, sales, partition=3)
    found = audit(rig)
    assert (found.accepted, found.finals) == (40_000, 19)


def test_merged_records_are_deleted_from_the_relay(new_rig):
    rig = new_rig({"window.scope": "global"})
    rig.timers["offsets.TRIM_INTERVAL"] = 0.5
    send(rig, map(sale, range(5)))
    worker = rig.add_worker()
    wait_for(lambda: find_spans(rig.admin, relay_topic(rig.job))[0].start, "the relay to be trimmed", 30)
    worker.kill()
    send(rig, map(sale, range(5, 10)))
    worker.start()
    assert audit(rig).finals == 9


def test_a_rebalance_reloads_no_window_that_stays(rig):
    first = rig.add_worker()
    first.wait_for_log("at work")
    send(rig, map(sale, range(5)))
    standby = rig.add_worker()
    standby.wait_for_log("standing by")
    standby.terminate()
    wait_for(lambda: first.log.count("Assigned") == 3, "the second rebalance")
    send(rig, map(sale, range(5, 10)))
    assert audit(rig).finals == 9
    assert first.log.count("at work") == 1


def test_a_changed_catalog_is_reported_and_small_fetches_work(new_rig, tmp_path):
    catalog = tmp_path / "catalog.csv"
    catalog.write_text("item,price\ntea,3\n")
    rig = new_rig({"input.catalog": str(catalog), "kafka.fetch.max.bytes": 50_000})
    send(rig, map(sale, range(3)))
    worker = rig.add_worker()
    finals(rig, 2)
    catalog.write_text("item,price\ntea,3.5\n")
    worker.wait_for_log("catalog.csv has changed")
    assert "going back" not in worker.log


class Forwarder(socketserver.ThreadingTCPServer):
    """Another address for a port of ours."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__((HOST, 0), None)
        self.target, self.address = target, f"{HOST}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, near, _):
        with contextlib.suppress(OSError), socket.create_connection(self.target) as far:
            threading.Thread(target=self._pump, args=(near, far), daemon=True).start()
            self._pump(far, near)

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_a_broker_that_moves_is_found_again_and_creates_no_topic_for_us(broker, tmp_path):
    """Only its bootstrap address stays. It is a broker of its own, which would create topics when asked."""
    own = LocalBroker(
        {"inter.broker.listener.name": "INNER", "auto.create.topics.enable": "true"}, {"INNER": "PLAINTEXT"}
    )
    target = HOST, int(own.address.rpartition(":")[2])

    def advertise(forwarder):
        own.properties["advertised.listeners"] = (
            f"PLAINTEXT://{forwarder.address},INNER://{own.addresses['INNER']}"
        )

    with contextlib.ExitStack() as stack:
        with Forwarder(target) as first:
            advertise(first)
            rig = stack.enter_context(Rig(stack.enter_context(own), tmp_path, SMALL_JOB))
            worker = rig.add_worker()
            send(rig, map(sale, range(5)))
            finals(rig, 4)
            own.stop()
        advertise(stack.enter_context(Forwarder(target)))
        own.start()
        send(rig, map(sale, range(5, 10)))
        finals(rig, 9)

        [topic] = rig.job.input.topics
        rig.delete(topic)
        assert_stops(worker, "no longer exists")
        assert not count_partitions(rig.admin, topic)
