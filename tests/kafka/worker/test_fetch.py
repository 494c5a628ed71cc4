import struct

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c

from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place, Record, read_batches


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
    records, undone, stop = read_batches(MemoryRecords(b"".join(response)), [(7, 2)], 1, keep_undone=True)
    assert [(each.offset, each.key) for each in records] == [
        (1, b"plain"),
        (3, b"committed"),
        (5, b"retried"),
    ]
    assert [(each.offset, each.key) for each in undone] == [(2, b"aborted"), (4, None)]
    assert stop == 10


def test_a_damaged_batch_is_not_read():
    damaged = batch(0, [b"key"]).replace(b"key", b"kex")
    with pytest.raises(Interrupted):
        read_batches(MemoryRecords(damaged), [], start=0)


def test_the_pieces_of_a_fetch_cover_its_offsets_once():
    fetch = Fetch(Place("sales", 0), 3, 20, 20, [Record(offset) for offset in (4, 5, 8, 9, 15)])
    pieces = [(each.start, each.stop, [record.offset for record in each.records]) for each in fetch.pieces(2)]
    assert pieces == [(3, 8, [4, 5]), (8, 15, [8, 9]), (15, 20, [15])]
    assert list(fetch.pieces(5)) == [fetch]
