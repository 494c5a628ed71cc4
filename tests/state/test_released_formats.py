"""States that were stored by a release still open, and go on as that release did.

Each file has a job, its stored entries, what arrived next and what that gave. Never rewrite one.
"""

import json
from pathlib import Path

import msgpack
import pytest

from mhui_stream.job import build_job
from mhui_stream.model import Source
from mhui_stream.state import Journal, decode_relayed
from mhui_stream.windows import Engine, GlobalEngine, Relay
from tests.windows.reference import Record
from tests.windows.streams import batch_of, summary, write

SOURCE = Source("sales", 0)
STATES = sorted(Path(__file__).parent.glob("format-*/*.msgpack"))


def reopened(make, table, again):
    """`again` lets this release write to the table first, or write all of it afresh."""
    journal = Journal(owner := make(), table)
    if again == "in place":
        write(table, journal.changes({}))
    elif again == "afresh":
        table = dict(Journal(owner, {}).changes({}))
    Journal(owner := make(), table)
    return owner


@pytest.mark.parametrize("again", [None, "in place", "afresh"])
@pytest.mark.parametrize("path", STATES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_released_states_still_open_and_go_on(path, again):
    fixture = msgpack.unpackb(path.read_bytes())
    job, batch = build_job(fixture["job"]), batch_of([Record(*fields) for fields in fixture["next"]])
    if "relay" in fixture:
        relay = reopened(lambda: Relay(job, SOURCE), fixture["relay"], again)
        engine = reopened(lambda: GlobalEngine(job, [SOURCE]), fixture["records"], again)
        for message in fixture.get("unread", []):
            engine.merge(decode_relayed(message))
        admission, relayed = relay.feed(batch)
        engine.merge(relayed)
    else:
        engine = reopened(lambda: Engine(job, SOURCE), fixture["records"], again)
        admission = engine.feed(batch)
    assert [admission.accepted, admission.repeats] == fixture["admitted"]
    assert json.loads(json.dumps([summary(result) for result in engine.finish()])) == fixture["results"]
