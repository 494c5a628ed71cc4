"""The private parts of Faust, mode and aiokafka that internals.py relies on.

When one of these fails after an upgrade, read what changed in the library before you change the test.
"""

import inspect
import struct

import faust
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher, FetchResult, PartitionRecords
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c
from faust.tables.base import Collection
from faust.tables.manager import TableManager
from faust.tables.recovery import Recovery
from faust.transport import consumer
from faust.transport.drivers import aiokafka as driver
from mode.threads import ServiceThread

from mhui_stream.kafka.worker.fetch import Interrupted, committed_records

RELIED_ON = [
    (faust.App, "transport", ["self._new_transport()"]),
    (faust.App, "_on_partitions_revoked", ["consumer.stop_flow", "self.flow_control.clear"]),
    (Collection, "data", ["self._new_store()"]),
    (TableManager, "on_start", ["self.sleep(1.0)", "self._update_channels()", "self.recovery.start()"]),
    (TableManager, "recovery", ["if self._recovery is None"]),
    (Recovery, "_wait", ["timeout=timeout", "raise ServiceStopped", "raise RebalanceAgain"]),
    (
        Recovery,
        "_restart_recovery",
        [
            "_build_highwaters",
            "_build_offsets",
            "_seek_offsets",
            "resume_partitions",
            "on_recovery_completed",
        ],
    ),
    (Recovery, "_build_highwaters", ["consumer.highwaters(*tps)", "value - 1"]),
    (Recovery, "_build_offsets", ["consumer.earliest_offsets(*tps)", "max(last_value, new_value)"]),
    (Recovery, "_seek_offsets", ["consumer.seek_wait(new_offsets)"]),
    (Recovery, "_slurp_changelogs", ["offsets[tp] = offset", "table.apply_changelog_batch(buf)"]),
    (Recovery, "on_recovery_completed", ["consumer.perform_seek()", "flow_control.resume()"]),
    (consumer.Fetcher, "_fetcher", ["consumer._drain_messages(self)"]),
    (consumer.Consumer, "_set_active_tps", ["self._active_partitions.update"]),
    (consumer.Consumer, "_is_changelog_tp", ["changelog_topics"]),
    (consumer.Consumer, "_commit_livelock_detector", ["self.verify_all_partitions_active()"]),
    (consumer.ThreadDelegateConsumer, "__init__", ["self._thread = self._new_consumer_thread()"]),
    (driver.AIOKafkaConsumerThread, "__post_init__", ["consumer.RebalanceListener(self)"]),
    (driver.AIOKafkaConsumerThread, "_create_consumer", ["self._create_worker_consumer(transport)"]),
    (driver.AIOKafkaConsumerThread, "_ensure_consumer", ["return self._consumer"]),
    (driver.ConsumerRebalanceListener, "__init__", ["self._thread"]),
    (ServiceThread, "start", ["self.Worker(self)", "self._thread.start()"]),
    (AIOKafkaConsumer, "start", ["self._fetcher = Fetcher(", "self._coordinator = GroupCoordinator("]),
    (AIOKafkaConsumer, "getmany", ["self._coordinator.check_errors()", "fetch_context()"]),
    (
        GroupCoordinator,
        "_maybe_leave_group",
        ["LeaveGroupRequest(self.group_id, self.member_id)", "_send_req"],
    ),
    (GroupCoordinator, "request_rejoin", ["self._rejoin_needed_fut.set_result"]),
    (GroupCoordinator, "close", ["self._maybe_leave_group()"]),
    (
        Fetcher,
        "fetched_records",
        [
            "reassignment_in_progress",
            "self._records[tp]",
            "_notify(self._wait_consume_future)",
            "_create_fetch_waiter",
        ],
    ),
    (Fetcher, "_fetch_requests_routine", ["for waiter in self._fetch_waiters"]),
    (Fetcher, "_proc_fetch_request", ["tp_state.lso = lso", "FetchResult(", "OffsetOutOfRangeError({"]),
    (Fetcher, "request_offset_reset", ["await_reset(strategy)"]),
    (FetchResult, "check_assignment", ["self._partition_records.next_fetch_offset"]),
    (FetchResult, "_update_position", ["consumed_to(self._partition_records.next_fetch_offset)"]),
    (
        PartitionRecords,
        "__init__",
        ["self._records = records", "self._aborted_transactions =", "next_fetch_offset", "_records_iterator"],
    ),
]


@pytest.mark.parametrize(
    ("owner", "name", "steps"), RELIED_ON, ids=[f"{owner.__name__}.{name}" for owner, name, _ in RELIED_ON]
)
def test_the_library_still_takes_these_steps_in_this_order(owner, name, steps):
    member = inspect.getattr_static(owner, name)
    for wrapper in ("fget", "fun", "__wrapped__"):
        member = getattr(member, wrapper, member)
    rest = inspect.getsource(member)
    for step in steps:
        assert step in rest
        rest = rest.partition(step)[2]


def batch(offset, keys, producer=-1, control=False):
    """A record batch as a broker sends it."""
    builder = DefaultRecordBatchBuilder(2, 0, producer >= 0, producer, 0, 0, 1 << 20)
    for delta, key in enumerate(keys):
        builder.append(delta, 1, key, b"", [])
    data = builder.build()
    struct.pack_into(">q", data, 0, offset)
    data[22] |= 0x20 * control
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def test_only_committed_records_from_the_position_on_are_read():
    abort, commit = b"\0\0\0\0", b"\0\0\0\1"
    response = [
        batch(0, [b"before", b"plain"]),
        batch(2, [b"aborted"], producer=7),
        batch(3, [b"committed"], producer=8),
        batch(4, [abort], producer=7, control=True),
        batch(5, [b"retried"], producer=7),
        batch(6, [commit], producer=7, control=True),
        batch(9, [], producer=8, control=True),  # emptied by compaction
    ]
    records, stop = committed_records(MemoryRecords(b"".join(response)), [(7, 2)], start=1)
    assert [(each.offset, each.key) for each in records] == [
        (1, b"plain"),
        (3, b"committed"),
        (5, b"retried"),
    ]
    assert stop == 10


def test_a_damaged_batch_is_not_read():
    damaged = batch(0, [b"key"]).replace(b"key", b"kex")
    with pytest.raises(Interrupted):
        committed_records(MemoryRecords(damaged), [], start=0)
