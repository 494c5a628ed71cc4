"""A partition's state machine, stepped by hand. What Kafka makes of its commits is tested elsewhere."""

from concurrent.futures import Executor, Future
from types import SimpleNamespace

import pytest
from msgspec.msgpack import decode

from mhui_stream.errors import JobError
from mhui_stream.job import load_job
from mhui_stream.kafka.worker import commits
from mhui_stream.kafka.worker.checkpoint import Recovered
from mhui_stream.kafka.worker.context import Context
from mhui_stream.kafka.worker.decoding import FetchDecoder
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.markers import Unsettled
from mhui_stream.kafka.worker.partition import Partition, State
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.kafka.worker.wire import Record
from mhui_stream.reading.catalog import Catalog
from scripts.faults.feed import POISON, START
from tests.kafka.worker.batches import fetch_of
from tests.kafka.worker.helpers import sale
from tests.windows.streams import write

PLACE = Place("sales", 0)
JOB = load_job(
    None,
    [
        "input.topics=sales",
        "window.size=4s",
        "window.slide=1s",
        "window.grace=0s",
        "output.preview=off",
        "mine.top_k=3",
    ],
)
SALES = [sale(second) for second in range(10)]


class AtOnce(Executor):
    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class KeptCommits:
    """Stands in for the writer: keeps commits, and can fail one before or after it counts."""

    def __init__(self, failing=None, counts=False):
        self.entries, self.outputs, self.unsettled = {}, [], Unsettled({})
        self.cancelled, self._failing, self._counts, self._number = False, failing, counts, 0

    def take_over(self, outlets):
        return 0

    def commit(self, checkpoint):
        self._number += 1
        fails = self._number == self._failing
        if self._counts or not fails:
            write(self.entries, checkpoint.changes)
            self.outputs += checkpoint.outputs
        if fails:
            raise Interrupted("no answer")

    def close(self):
        pass

    def window_ends(self):
        values = (each.value for each in self.outputs if each.topic == JOB.output.topic)
        return [(decode(value)["window"]["end"] - START) // 1000 for value in values]


@pytest.fixture(autouse=True)
def no_delays(monkeypatch):
    for name in ("STATE_DELAY", "BACKLOG_DELAY", "OUTPUT_DELAY"):
        monkeypatch.setattr(commits, name, 1e-9)


def new_partition(writer, has_accepted=False):
    def nothing(*_):
        pass

    host = SimpleNamespace(wake=nothing, fetch_from=nothing, on_consumed=nothing, has_offset=nothing)
    cluster = SimpleNamespace(start=lambda place: 0, end=lambda place, committed: 0)
    history = SimpleNamespace(
        current_run=lambda: (1, None), has_results_of=nothing, has_accepted=lambda: has_accepted
    )
    decoder, counts = (
        FetchDecoder(JOB, Catalog(), None),
        dict.fromkeys(("sales", JOB.output.topic, JOB.dead_letter_topic), 1),
    )
    context = Context(
        JOB,
        Catalog(),
        cluster,
        history,
        decoder,
        WorkerStatus(),
        AtOnce(),
        AtOnce(),
        {"sales": "1"},
        counts,
        10**6,
    )
    return Partition(host, context, PLACE, writer)


def running(writer, **options):
    partition = new_partition(writer, **options)
    partition.step()
    partition.recovered(Recovered(0, entries=dict(writer.entries)))
    partition.step()
    partition.step()
    return partition


def feed(partition, values, size=3):
    """Hand over the log from where the partition asks for it, with a step for each fetch."""
    while (start := partition.fetch_position) < len(values):
        records = [Record(at, START, None, values[at]) for at in range(start, min(start + size, len(values)))]
        partition.fetched(fetch_of(PLACE, records, len(values)))
        partition.step()
    partition.step()


def test_the_states_of_a_whole_life():
    writer = KeptCommits()
    partition, states = new_partition(writer), []
    for event in (
        partition.step,
        partition.step,
        lambda: partition.recovered(Recovered(0)),
        partition.step,
        lambda: feed(partition, SALES),
        partition.finish,
        partition.step,
    ):
        event()
        states.append(partition.state.name)
    assert states == [*["RECOVERING"] * 3, "RUNNING", "RUNNING", "FINISHING", "REVOKED"]
    assert (writer.window_ends(), partition.committed_offset) == (list(range(1, 10)), 10)


@pytest.mark.parametrize("steps", [0, 1])
def test_a_partition_that_is_not_yet_running_has_nothing_to_finish(steps):
    partition = new_partition(KeptCommits())
    for _ in range(steps):
        partition.step()
    partition.finish()
    partition.recovered(Recovered(0))
    partition.step()
    assert partition.state is State.REVOKED


def test_nothing_is_committed_after_a_revocation():
    writer = KeptCommits()
    partition = running(writer)
    partition.fetched(fetch_of(PLACE, [Record(at, START, None, value) for at, value in enumerate(SALES)], 10))
    partition.revoke()
    partition.step()
    assert (writer.entries, writer.outputs) == ({}, [])


def test_a_fetch_from_another_offset_is_refused():
    with pytest.raises(Interrupted, match="offset 5 came when 0 was due"):
        running(KeptCommits()).fetched(Fetch(PLACE, 5, 6, 6))


@pytest.mark.parametrize("counts", [False, True], ids=["lost", "unacknowledged"])
@pytest.mark.parametrize("failing", range(1, 10))
def test_a_successor_goes_on_from_any_failed_commit(failing, counts):
    writer = KeptCommits(failing, counts)
    with pytest.raises(Interrupted):
        feed(running(writer), SALES)
    feed(running(writer), SALES, size=4)
    assert writer.window_ends() == list(range(1, 10))


def test_rejects_are_committed_only_once_the_job_has_accepted_a_record():
    writer = KeptCommits()
    partition = running(writer)
    feed(partition, POISON[:2])
    assert (writer.entries, writer.outputs) == ({}, [])
    feed(partition, [*POISON[:2], SALES[0]])
    assert [each.topic for each in writer.outputs] == [JOB.dead_letter_topic] * 2


def test_a_job_that_meets_only_rejects_stops_unless_another_worker_has_accepted_one(monkeypatch):
    monkeypatch.setattr(commits, "TRIAL", 0)
    writer = KeptCommits()
    with pytest.raises(JobError, match=r"rejects the 2 that it has read from sales/0.*input\.format"):
        feed(running(writer), POISON[:2])
    assert not writer.outputs
    feed(running(writer, has_accepted=True), POISON[:2])
    assert len(writer.outputs) == 2
