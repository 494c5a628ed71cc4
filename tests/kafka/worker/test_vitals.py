import pytest

from mhui_stream.errors import ClusterError
from mhui_stream.job import load_job
from mhui_stream.kafka.worker.cluster import same_topic
from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.kafka.worker.log_ends import LogEnd
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.kafka.worker.vitals import Vitals

SALES, RESULTS = Place("sales", 0), Place("itemsets", 0)
HOUR = 3600


class Watched:
    def __init__(self):
        job = load_job(None, ["input.topics=sales", "window.size=2h", "window.slide=1h", "window.grace=0s"])
        self.worker = WorkerStatus()
        self.worker.joined = self.worker.is_fetching = True
        self.partition = self.worker.partition(*SALES)
        self.partition.offset, self.partition.stream_time = 10, 0
        self.vitals = Vitals(job, self.worker, patience=300)

    def review(self, now, end=10, results_open_since=None):
        ends = {SALES: LogEnd(end, end, 0, None), RESULTS: LogEnd(9, 5, 0, results_open_since)}
        self.vitals.review({SALES: self.partition}, [RESULTS], ends, now)
        return list(self.worker.waits())


@pytest.fixture
def watched():
    return Watched()


def test_the_lag_grows_during_a_long_search_and_that_is_no_stall(watched):
    assert [watched.review(now, end=10 + now) for now in (0, 100, 1000)] == [[]] * 3
    assert watched.partition.lag == 1000


def test_records_that_do_not_arrive_fail_readiness_and_then_stop_the_worker(watched):
    watched.partition.is_hungry = True
    assert [watched.review(now, end=50) for now in (0, 29, 31)] == [[], [], ["fetching"]]
    watched.partition.offset = 20
    assert watched.review(32, end=50) == []
    with pytest.raises(ClusterError, match="sales/0 has records that could not be fetched"):
        watched.review(333, end=50)


def test_a_worker_that_cannot_join_stops_unless_kafka_is_away(watched):
    watched.worker.joined = False
    watched.worker.set_wait("broker", "away")
    assert [watched.review(now) for now in (0, 1000)] == [["broker"]] * 2
    watched.worker.set_wait("broker", None)
    with pytest.raises(ClusterError, match="could not join"):
        watched.review(1301)


def test_blocked_readers_are_reported(watched):
    assert [watched.review(now, results_open_since=1) for now in (20, 22)] == [[], ["readers_blocked"]]
    assert watched.review(23) == []


def test_a_window_is_overdue_only_while_sales_come_and_time_stands_still(watched):
    def sell(first, last):
        for now in range(first, last + 1, 60):
            watched.partition.accepted += 1
            watched.review(now)
        return watched.partition.overdue

    assert sell(60, HOUR // 2) == 0
    assert sell(12 * HOUR, 12 * HOUR + 600) == 0, "the night counts for little"
    assert sell(12 * HOUR + 660, 13 * HOUR) > 1800
    watched.partition.stream_time = HOUR * 1000
    assert sell(13 * HOUR + 60, 13 * HOUR + 60) == 0


def test_a_missing_topic_id_is_no_identity():
    assert [same_topic("a1", other) for other in ("a1", "", "0" * 32, "b2")] == [True, True, True, False]
