"""The live page, the probes and the metrics of a real worker on a real broker."""

import json
import subprocess
import sys

import pytest
from confluent_kafka import Producer
from playwright.sync_api import Error, expect

from mhui_stream.demo.local_broker import free_ports
from mhui_stream.kafka.connection import producer_config
from mhui_stream.kafka.topics import apply_topics
from tests.results.samples import MARKUP, eventually, sale, settings

PATIENCE_MS = 60_000


@pytest.fixture
def job(new_job):
    job = new_job(window={"size": "2d", "slide": "1d", "scope": "key"})
    apply_topics(job)
    return job


@pytest.fixture
def worker(job, broker, tmp_path):
    catalog = tmp_path / "products.csv"
    catalog.write_text('item,label\ntea,"' + MARKUP.replace('"', '""') + '"\n')
    [port] = free_ports(1)
    options = settings(
        *(
            f"name={job.name}",
            f"kafka.bootstrap.servers={broker.address}",
            f"output.topic={job.output.topic}",
        ),
        *(f"input.topics={job.input.topics[0]}", "input.format=json", f"input.catalog={catalog}"),
        *("window.size=2d", "window.slide=1d", "window.scope=key", "output.preview=200ms"),
        *("mine.top_k=2", "mine.min_length=2"),
    )
    command = [sys.executable, "-m", "mhui_stream", "worker", "--http", f"127.0.0.1:{port}"]
    with subprocess.Popen([*command, "--data-dir", tmp_path / "data", *options]) as process:
        process.url = f"http://127.0.0.1:{port}/"
        yield process
        process.kill()


def send(job, key, *values):
    producer = Producer(producer_config(job))
    for value in values:
        producer.produce(job.input.topics[0], json.dumps(value).encode(), key.encode())
    assert producer.flush(30) == 0


def test_the_page_follows_a_worker(job, worker, page):
    def is_ready():
        assert worker.poll() is None
        try:
            return page.request.get(f"{worker.url}readyz").ok
        except Error:
            return False

    expect.set_options(timeout=PATIENCE_MS)
    eventually(is_ready, seconds=300)
    page.goto(worker.url)
    expect(page.get_by_role("status")).to_have_text("live")
    expect(page.get_by_text("Waiting for the first result")).to_be_visible()

    tea, eggs = {"jam": 4, "tea": 6}, {"egg": 1, "ham": 2}
    send(job, "york", sale(0, tea), sale(0, eggs), {"items": 7}, sale(1, tea))
    rows = page.locator("tr.ranked")
    expect(rows.locator(".name")).to_have_text([f"jam + {MARKUP}", "egg + ham"])
    expect(rows.first.locator(".value")).to_have_text("20.00")
    expect(rows.first).to_contain_text("top order 50%")
    expect(page.locator(".head .pill")).to_have_text("provisional")
    expect(page.locator(".tile", has_text="Dead letters").locator("strong")).to_have_text("1")
    expect(page.locator(".tile", has_text="Lag").locator("strong")).to_have_text("0")
    assert page.locator("img").count() == 0

    send(job, "york", sale(2, {"egg": 30, "ham": 30}))
    send(job, "bath", sale(2, {"bun": 1, "fig": 1}))
    expect(rows.locator(".movement")).to_have_text(["▲ 1", "▼ 1"])
    page.get_by_role("button", name="Earlier window").click()
    expect(page.locator(".head .pill")).to_have_text("final")
    page.get_by_role("searchbox").fill("BATH")
    expect(page.locator("nav button")).to_have_count(1)
    page.locator("nav button").click()
    expect(rows.locator(".name")).to_have_text(["bun + fig"])

    metrics = page.request.get(f"{worker.url}metrics").text()
    assert f'mhui_records_total{{outcome="accepted",topic="{job.input.topics[0]}"}} 5.0' in metrics
    assert "york" not in metrics
    assert page.request.get(f"{worker.url}healthz").ok

    worker.terminate()  # the open page must not keep it from stopping
    assert worker.wait(30) == 0
    expect(page.get_by_role("status")).to_have_text("worker unreachable")
