import json
import threading
import tracemalloc

import pytest
from aiohttp.test_utils import make_mocked_request

from mhui_stream.pages.live import board, routes
from mhui_stream.pages.live.board import Board
from tests.pages.serving import JOB, serving
from tests.results.samples import eventually, itemset, result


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
    assert routes._is_local(request) == local


def test_the_topic_is_followed_only_while_someone_looks(monkeypatch):
    monkeypatch.setattr(routes, "IDLE_SECONDS", 0.3)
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
