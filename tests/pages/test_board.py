"""The live page's memory."""

import random
import tracemalloc

import pytest

from mhui_stream.pages.live.board import Board, Request
from mhui_stream.pages.live.history import MOST_WINDOWS, Position
from tests.pages.serving import put
from tests.results.samples import DAY, MONDAY, itemset, result


def days(board, **request):
    windows = board.view(Request(**request))["series"]["windows"]
    return [((each["end"] - MONDAY) // DAY, each["final"]) for each in windows]


@pytest.mark.parametrize("seed", range(5))
def test_the_latest_run_is_kept_and_finals_supersede_in_any_order_of_reading(seed):
    drafts = [result(day, run=2, final=False, gross=gross) for day, gross in [(2, 1), (3, 1), (4, 1), (4, 2)]]
    topic = list(enumerate([result(9), result(10), result(1, run=2), *drafts, result(3, run=2)]))
    random.Random(seed).shuffle(topic)
    board = Board({"tea": "Assam"})
    for offset, each in topic:
        if board.lacks(each.source_id, each.run, each.window.end, each.final, Position(0, offset)):
            board.add(each, Position(0, offset), new=True)
    assert days(board) == [(1, True), (3, True), (4, False)]
    view = board.view(Request())
    assert view["stores"][0]["gross"] == 2
    assert view["series"]["items"] == [("jam", None), ("tea", "Assam")]
    assert "series" not in board.view(Request(version=view["store"]["version"]))


def test_a_store_is_not_shown_until_its_latest_window_is_known():
    board = Board({})
    for day in (1, 2):  # the second time, the page is opened again after a pause
        board.start_reading()
        assert "store" not in board.view(Request())
        put(board, result(day), new=False)
        assert "store" not in board.view(Request())
        board.finish_part(unread=1000)
        assert days(board)[-1] == (day, True)


def test_a_held_window_outlasts_the_rest():
    board = Board({})
    put(board, result(1))
    board.view(Request(window=MONDAY + DAY))
    for day in range(2, 200):
        put(board, result(day))
    assert [day for day, _ in days(board)] == [1, *range(201 - MOST_WINDOWS, 200)]
    assert board.view(Request())["store"]["trimmed"]


def test_the_board_is_bounded_with_many_keys_and_says_so():
    rows = [itemset(f"item {rank}", "tea") for rank in range(20)]
    tracemalloc.start()
    board = Board({}, most_bytes=1_000_000)
    for day in range(8):
        for key in range(300):
            put(board, result(day, key=f"store {key}", itemsets=rows, gross=float(key)))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1_100_000
    view = board.view(Request(search="STORE 29"))
    assert (view["total"], view["matching"], view["overflowed"]) == (300, 11, False)
    assert view["store"]["name"] == "store 299 (sales/0)"
    for day in range(8, 120):
        put(board, result(day, key="store 299", itemsets=rows, gross=299.0))
    assert len(days(board)) == MOST_WINDOWS
    for key in range(1000):
        put(board, result(key=f"new {key}", itemsets=rows))
    put(board, result(0, key="store 0"), new=False)  # an old window of a store that had to go
    board.finish_part(0)
    view = board.view(Request(store=result(key="store 0").source_id))
    assert view["total"] < 500 and view["overflowed"] and "store" not in view
