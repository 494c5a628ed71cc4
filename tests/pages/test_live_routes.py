import json
import threading

import pytest
from aiohttp.test_utils import make_mocked_request

from mhui_stream.pages.live import follower, routes
from tests.pages.serving import Feed, serving
from tests.results.samples import eventually, result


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
    monkeypatch.setattr(follower, "IDLE_SECONDS", 0.3)
    feed, events = Feed(result()), []

    def fill(board, wanted):
        events.append("started")
        feed(board, wanted)
        events.append("stopped")

    with serving(fill=fill) as get:
        assert [get(path)[0] for path in ("/healthz", "/metrics")] == [200, 200]
        assert events == []
        eventually(lambda: json.loads(get("/data")[1])["total"] == 1)
        eventually(lambda: events == ["started", "stopped"])
        eventually(lambda: json.loads(get("/data")[1])["total"] == 1 and len(events) > 2)
    assert events == ["started", "stopped"] * 2


def test_a_failing_reader_is_shown_and_tried_again(monkeypatch):
    monkeypatch.setattr(follower, "RETRY_SECONDS", 0.01)
    mended = threading.Event()

    def fill(board, wanted):
        if not mended.is_set():
            raise RuntimeError("refused")
        Feed()(board, wanted)

    with serving(fill=fill) as get:
        eventually(lambda: json.loads(get("/data")[1])["problem"])
        mended.set()
        eventually(lambda: not json.loads(get("/data")[1])["problem"])


def test_a_bad_query_is_refused():
    with serving() as get:
        assert get("/data?window=soon")[0] == 400
