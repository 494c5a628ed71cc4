import asyncio
import http.client
import json
import threading
import tracemalloc
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from aiohttp.test_utils import make_mocked_request
from prometheus_client.parser import text_string_to_metric_families

from mhui_stream.errors import JobError
from mhui_stream.job import load_job
from mhui_stream.monitor import board, server
from mhui_stream.monitor.board import Board
from mhui_stream.monitor.server import parse_address, start_monitor
from mhui_stream.monitor.status import WorkerStatus
from tests.output.samples import eventually, itemset, result

JOB = load_job(None, ["name=shop", "input.topics=sales", "kafka.sasl.password=hunter2"])


def no_results(stop):
    stop.wait()
    yield from ()


@contextmanager
def serving(status=None, results=no_results, port=0, **options):
    """Run a server in a thread; give a function from a path to its status and text."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def get(path, headers=None):
        connection = http.client.HTTPConnection(urlsplit(monitor.url).netloc)
        connection.request("GET", path, headers=headers or {})
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    try:
        starting = start_monitor(("127.0.0.1", port), status or WorkerStatus(), JOB, {}, results, **options)
        monitor = asyncio.run_coroutine_threadsafe(starting, loop).result()
        get.url = monitor.url
        yield get
        asyncio.run_coroutine_threadsafe(monitor.cleanup(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def test_ready_needs_compilation_recovery_and_no_wait():
    status = WorkerStatus()
    with serving(status) as get:
        assert get("/readyz") == (503, "compiling kernels\njoining the group\n")
        status.compiled = status.joined = True
        partition = status.partition("sales", 0)
        assert get("/readyz") == (503, "recovering 1 of its partitions\n")
        partition.recovered = True
        assert get("/readyz") == (200, "ok\n")
        status.wait("registry", "details for this machine only")
        assert get("/readyz") == (503, "waiting: registry\n")


def test_health_fails_on_silence_but_not_on_waiting_or_rest():
    now = 0
    status = WorkerStatus(stuck_after=10, clock=lambda: now)
    with serving(status) as get:
        with status.working("sales/0"):
            now = 11
            assert get("/healthz") == (503, "sales/0 has made no progress for 11 s\n")
            status.wait("broker", "")
            now = 500
            assert get("/healthz")[0] == 200
            status.resume("broker")
            assert get("/healthz")[0] == 200
        now = 900
        assert get("/healthz")[0] == 200


def test_metrics_report_the_status():
    status = WorkerStatus()
    status.count_records("sales", accepted=5, repeats=1, causes=["TooLate", "TooLate"])
    status.count_results(final=3, incomplete=1)
    status.mining_seconds.observe(0.02)
    status.partition("sales", 0).stream_time = 1500
    status.partition("sales", 1).lag = 7
    status.partition("sales", 2).lag = 9
    status.release("sales", 2)
    with serving(status) as get:
        families = text_string_to_metric_families(get("/metrics")[1])
    samples = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    expected = {
        ("mhui_records_total", "accepted", "sales"): 5,
        ("mhui_records_total", "dead_letter", "sales"): 2,
        ("mhui_records_total", "tombstone", "sales"): 0,
        ("mhui_dead_letters_total", "TooLate"): 2,
        ("mhui_results_total", "final"): 3,
        ("mhui_incomplete_results_total",): 1,
        ("mhui_mining_duration_seconds_count",): 1,
        ("mhui_stream_timestamp_seconds", "0", "sales"): 1.5,
        ("mhui_lag_records", "1", "sales"): 7,
        ("mhui_lag_records", "2", "sales"): None,
        ("mhui_ready",): 0,
    }
    assert {key: samples.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example:80"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"X-Forwarded-Proto": "http"},
        {"Forwarded": "for=192.0.2.1"},
    ],
)
def test_figures_are_kept_from_other_hosts_and_proxies_unless_shared(headers):
    with serving() as get:
        assert [get(path, headers)[0] for path in ("/", "/data", "/healthz", "/metrics")] == [
            403,
            403,
            200,
            200,
        ]
        assert [get(path)[0] for path in ("/", "/data")] == [200, 200]
        assert "hunter2" not in get("/")[1]
    with serving(share_page=True) as get:
        assert [get(path, headers)[0] for path in ("/", "/data")] == [200, 200]


@pytest.mark.parametrize(
    ("peer", "local"), [("127.0.0.1", True), ("::1", True), ("127.0.0.6", False), ("192.0.2.1", False)]
)
def test_a_local_host_header_is_not_enough(peer, local):
    request = make_mocked_request("GET", "/", {"Host": "localhost:8480"}).clone(remote=peer)
    assert server._is_local(request) == local


def test_the_topic_is_followed_only_while_someone_looks(monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.3)
    stops = []

    def results(stop):
        stops.append(stop)
        yield result()
        stop.wait()

    with serving(results=results) as get:
        assert [get(path)[0] for path in ("/healthz", "/metrics")] == [200, 200]
        assert stops == []
        eventually(lambda: json.loads(get("/data")[1])["total"] == 1)
        assert stops[0].wait(5)
        eventually(lambda: json.loads(get("/data")[1])["total"] == 1)
    assert len(stops) > 1 and stops[-1].is_set()


def test_a_failing_reader_is_shown_and_tried_again(monkeypatch):
    monkeypatch.setattr(board, "_RETRY_SECONDS", 0.01)
    mended = threading.Event()

    def results(stop):
        if not mended.is_set():
            raise RuntimeError("refused")
        yield result()

    with serving(results=results) as get:
        eventually(lambda: json.loads(get("/data")[1])["problem"])
        mended.set()
        eventually(lambda: not json.loads(get("/data")[1])["problem"])


def test_addresses():
    texts = ["off", "8480", "0.0.0.0:1", "[::1]:2"]
    assert list(map(parse_address, texts)) == [None, ("127.0.0.1", 8480), ("0.0.0.0", 1), ("::1", 2)]
    for text in ("localhost", "localhost:70000", ""):
        with pytest.raises(JobError, match="HOST:PORT"):
            parse_address(text)
    with (
        serving() as get,
        pytest.raises(JobError, match="already in use"),
        serving(port=urlsplit(get.url).port),
    ):
        pass


def test_the_board_keeps_this_jobs_latest_run_and_lets_finals_supersede():
    shown = Board(JOB, {"tea": "Assam"})
    drafts = [result(day, run=2, final=False) for day in (2, 3, 4)]
    for each in [result(9), result(1, run=2), *drafts, result(3, run=2), result(10), result(job="other")]:
        shown.add(each)
    view = shown.view(None)
    assert view["total"] == 1
    windows = [(each["name"][-2:], each["final"]) for each in view["source"]["windows"]]
    assert windows == [("01", True), ("03", True), ("04", False)]
    assert view["source"]["bundles"][0]["names"] == ["jam", "Assam"]
    assert "source" not in shown.view(None, known_version=view["source"]["version"])


def test_the_board_is_bounded_with_many_keys():
    rows = [itemset(f"item {rank}", "tea") for rank in range(20)]
    tracemalloc.start()
    shown = Board(JOB, {}, most_bytes=1_000_000)
    for day in range(8):
        for key in range(400):
            shown.add(result(day, key=f"store {key}", itemsets=rows, gross=float(key)))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1_200_000
    view = shown.view(None, "STORE 39")
    assert (view["total"], view["matching"], view["source"]["name"]) == (400, 11, "store 399 (sales/0)")
    for day in range(8, 100):
        shown.add(result(day, key="store 399", itemsets=rows, gross=399.0))
    assert len(shown.view(None)["source"]["windows"]) == board.MOST_WINDOWS
    for key in range(3000):
        shown.add(result(key=f"new {key}", itemsets=rows))
    assert shown.view(None)["total"] < 700
