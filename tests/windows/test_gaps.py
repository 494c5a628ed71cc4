"""Windows that may lack records which expired unread say so, and no others do."""

import pytest

from mhui_stream.job import build_job
from mhui_stream.model import Source
from mhui_stream.state import Journal, decode_relayed, encode_relayed
from mhui_stream.windows import Engine, GlobalEngine, Relay
from tests.windows.streams import HOUR
from tests.windows.test_time import NOON, job_with, sales


def restarted(owner, new):
    Journal(new, dict(Journal(owner, {}).changes({})))
    return new


def marked(results):
    return [(result.window.end - NOON) // HOUR for result in results if result.window.gap]


@pytest.mark.parametrize("mined_first", [False, True])
def test_time_windows_from_the_first_open_one_to_the_last_that_covers_the_next_record(mined_first):
    engine = Engine(job_with())
    engine.feed(sales(0, 1, 2, 3.5))
    results = list(engine.results()) if mined_first else []
    engine.note_gap()
    engine = restarted(engine, Engine(engine.job))
    engine.feed(sales(24 * 365, item="typo"))
    engine.feed(sales(5.5, 6, 7, 8, 9))
    assert marked([*results, *engine.results()]) == [4, 5, 6, 7]


def test_a_gap_before_the_first_record_is_kept():
    engine = Engine(job_with())
    engine.note_gap()
    engine = restarted(engine, Engine(engine.job))
    engine.feed(sales(0, 1, 2, 3))
    assert marked(engine.finish()) == [1, 2]


def test_count_windows_that_span_the_gap():
    job = build_job({"window": {"kind": "count", "size": 3, "scope": "key"}, "mine": {"top_k": 1}})
    engine = Engine(job)
    engine.feed(sales(0, 0, 0, 0, key="old"))
    engine.note_gap()
    engine = restarted(engine, Engine(job))
    for key in ("old", "new"):
        engine.feed(sales(0, 0, 0, 0, key=key))
    touched = [(each.source.key, each.window.start) for each in engine.results() if each.window.gap]
    assert touched == [("old", 2), ("old", 3)]


@pytest.mark.parametrize("goes_on", [False, True])
def test_one_partition_s_gap_marks_the_global_window(goes_on):
    job, sources = job_with(scope="global"), [Source("sales", 0), Source("sales", 1)]
    engine, (whole, holed) = GlobalEngine(job, sources), (Relay(job, source) for source in sources)
    sent = [whole.feed(sales(*range(10)))[1], holed.feed(sales(0, 1, 2, 3.5))[1], holed.note_gap()]
    holed = restarted(holed, Relay(job, sources[1]))
    sent += [holed.feed(sales(5.5, 6, 7, 8, 9))[1]] if goes_on else [holed.idle(NOON + 11 * HOUR // 2)]
    results = []
    for relayed in sent:
        (message,) = encode_relayed(relayed)
        engine.merge(decode_relayed(message))
        engine = restarted(engine, GlobalEngine(job, sources))
        results += engine.results()
    assert marked([*results, *engine.finish()]) == [4, 5, 6, 7]
