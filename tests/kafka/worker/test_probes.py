from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from mhui_stream.errors import JobError
from mhui_stream.kafka.worker.server import parse_address
from mhui_stream.kafka.worker.status import WorkerStatus
from tests.pages.serving import serving


def test_ready_needs_compilation_recovery_and_no_wait():
    status = WorkerStatus()
    with serving(status) as get:
        assert get("/readyz") == (503, "compiling kernels\njoining the group\n")
        status.compiled = status.joined = True
        partition = status.partition("sales", 0)
        assert get("/readyz") == (503, "recovering 1 of its partitions\n")
        partition.recovered = True
        assert get("/readyz") == (200, "ok\n")
        status.set_wait("registry", "details for this machine only")
        assert get("/readyz") == (503, "waiting: registry\n")


def test_health_fails_on_silence_but_not_on_waiting_or_rest():
    now = 0
    status = WorkerStatus(clock=lambda: now)
    with serving(status) as get:
        with status.working("sales/0"):
            now = 301
            assert get("/healthz") == (503, "sales/0 has made no progress for 301 s\n")
            status.set_wait("broker", "away")
            now = 5000
            assert get("/healthz")[0] == 200
            status.set_wait("broker", None)
            assert get("/healthz")[0] == 200
        now = 9000
        assert get("/healthz")[0] == 200


def test_metrics_report_the_status():
    status = WorkerStatus()
    status.count_records("sales", {"accepted": 5, "repeat": 1}, causes=["TooLate", "TooLate"])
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
