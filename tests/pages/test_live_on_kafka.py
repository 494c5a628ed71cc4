"""The live page on a real broker: a long output topic, and a real worker."""

import json
from dataclasses import replace

import pytest
from confluent_kafka import Producer
from playwright.sync_api import expect

from mhui_stream.demo.local_broker import free_ports
from mhui_stream.kafka import newest_first
from mhui_stream.kafka.connection import producer_config
from mhui_stream.pages.live.board import Board, Request
from mhui_stream.results import message
from tests.kafka.support import get, send, worker
from tests.pages.serving import serving
from tests.results.samples import MARKUP, itemset, result, sale

PATIENCE = {"timeout": 60_000}


def publish(job, results, format="msgpack"):
    producer = Producer(producer_config(job))
    for each in results:
        for value in message.encode_result(each, format):
            producer.produce(job.output.topic, value, each.source_id.encode())
    producer.produce(job.output.topic, b"not a result", f"{job.name}/stray".encode())
    assert producer.flush(30) == 0


def test_history_and_quiet_stores_are_there_behind_thousands_of_previews(ready_job, page):
    job = ready_job(window={"size": "7d", "slide": "1d", "scope": "key"})

    def results():
        yield result(1, job=job.name, key="quiet", gross=7.0)
        for day in range(1, 7):
            for turn in range(10):
                for store in range(300):
                    is_final = turn == 9 and day < 6
                    gross = 1000.0 * store + turn
                    yield result(day, job=job.name, key=f"store {store}", final=is_final, gross=gross)
        yield result(9, job="another", key="store 299")

    publish(job, results())
    with serving(fill=newest_first.NewestFirst(job).fill, job=job) as served:
        page.goto(f"{served.url}#store={job.name}/sales/0/quiet")
        expect(page.locator(".facts")).to_contain_text("7.00 in sales", **PATIENCE)
        expect(page.locator(".notice")).to_contain_text("no result since 1 Jan 2024")
        page.get_by_role("button", name="Change store (301)").click(**PATIENCE)
        page.get_by_role("button", name="and 251 more").click()
        expect(page.locator(".stores button")).to_have_count(301)
        page.locator(".stores button").first.click()
        expect(page.locator(".facts")).to_contain_text("299,009 in sales")
        expect(page.locator(".standings .row")).to_contain_text("6 of 6 windows", **PATIENCE)


def test_results_of_many_parts_are_whole_and_a_second_look_reads_only_the_news(ready_job, monkeypatch):
    monkeypatch.setattr(message, "LARGEST_PART", 2000)
    monkeypatch.setattr(newest_first, "FIRST_PART", 7)
    monkeypatch.setattr(newest_first, "OVERLAP", 10)
    monkeypatch.setattr(newest_first, "_MOST_WAITING_BYTES", 20_000)
    job, rows = ready_job(), [itemset(f"item {rank}") for rank in range(70)]
    board, reader, offered = Board({}), newest_first.NewestFirst(job), []
    lacks = board.lacks
    monkeypatch.setattr(board, "lacks", lambda *head: offered.append(head[2]) or lacks(*head))
    for days in (range(20), range(20, 25)):
        stale = result(days[-1], job=job.name, final=False)  # a preview that comes after its final
        publish(job, [*(result(day, job=job.name, itemsets=rows) for day in days), stale], "json")
        offered.clear()
        board.start_reading()
        reader.fill(board, lambda: board.view(Request())["loading"])
        windows = board.view(Request())["series"]["windows"]
        assert [each["lengths"]["itemsets"] for each in windows] == [70] * days.stop
    assert len(set(offered)) < 10


@pytest.mark.parametrize(("scope", "is_all_read"), [("partition", False), ("key", True)])
def test_the_past_is_read_until_every_source_has_a_full_history(ready_job, monkeypatch, scope, is_all_read):
    job, board, offered = ready_job(window={"size": "1d", "slide": "1d", "scope": scope}), Board({}), []
    lacks = board.lacks
    monkeypatch.setattr(board, "lacks", lambda *head: offered.append(head[2]) or lacks(*head))
    reader = newest_first.NewestFirst(job)
    for days in (range(3000), range(3000, 6000)):
        source = f"{job.name}/{job.input.topics[0]}/0"
        publish(job, (replace(each, id=f"{source}/{each.window.end}") for each in map(result, days)))
        offered.clear()
        board.start_reading()
        reader.fill(board, lambda: board.view(Request())["loading"])
        view = board.view(Request())
        ends = [each["end"] for each in view["series"]["windows"]]
        assert ends == [result(day).window.end for day in days[-100:]] and view["store"]["trimmed"]
        assert (result(days[0]).window.end in offered) == is_all_read


def test_the_page_follows_a_worker(ready_job, page, tmp_path):
    catalog = tmp_path / "products.csv"
    catalog.write_text('item,label\ntea,"' + MARKUP.replace('"', '""') + '"\n')
    job = ready_job(
        input={"format": "json", "catalog": str(catalog)},
        window={"size": "2d", "slide": "1d", "scope": "key"},
        mine={"top_k": 2, "min_length": 2},
        output={"preview": "200ms"},
    )
    [port] = free_ports(1)
    url = f"http://127.0.0.1:{port}/"
    with worker(job, tmp_path, f"--http=127.0.0.1:{port}") as running:
        running.wait_for(lambda: get(f"{url}readyz"))
        page.goto(url)
        expect(page.get_by_text("Waiting for the first result")).to_be_visible(**PATIENCE)
        tea, eggs = {"jam": 4, "tea": 6}, {"egg": 1, "ham": 2}
        send(job, [sale(0, tea), sale(0, eggs), json.dumps({"items": 7}).encode(), sale(1, tea)], key=b"york")
        rows = page.locator(".ranked .row")
        expect(rows.locator(".figure b")).to_have_text(["20.00", "3.00"], **PATIENCE)
        expect(rows.locator(".name")).to_have_text([f"jam + {MARKUP}", "egg + ham"])
        expect(rows.first).to_contain_text("50% from one order")
        expect(page.locator(".facts")).to_contain_text("still open")
        expect(page.locator(".tile", has_text="Dead letters").locator("strong")).to_have_text("1")
        expect(page.locator("footer code")).to_have_text(job.describe_conditions())

        send(job, [sale(2, {"egg": 30, "ham": 30})], key=b"york")
        expect(rows.locator(".move")).to_have_text(["▲1", "▼1"], **PATIENCE)
        assert "york" not in get(f"{url}metrics")
    expect(page.get_by_role("status")).to_have_text("worker unreachable", **PATIENCE)
