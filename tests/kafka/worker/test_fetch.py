import random
from itertools import chain

import pytest
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder

from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place
from mhui_stream.kafka.worker.wire import Record
from tests.kafka.worker.batches import CONTROL, STAMPED_BY_BROKER, batch, checked

PLACE = Place("sales", 0)


def keyed(offset, keys, **options):
    return batch(offset, [Record(offset + delta, 1, key, b"") for delta, key in enumerate(keys)], **options)


def read(*batches, start=0, aborted=()):
    return Fetch.read(PLACE, start, 99, b"".join(batches), list(aborted))


def test_only_committed_records_from_the_position_on_are_read():
    abort, commit = b"\0\0\0\0", b"\0\0\0\1"
    fetch = read(
        keyed(0, [b"before", b"plain"]),
        keyed(2, [b"aborted"], producer=7),
        keyed(3, [b"committed"], producer=8),
        keyed(4, [abort], producer=7, attributes=CONTROL),
        keyed(5, [b"retried"], producer=7),
        keyed(6, [commit], producer=7, attributes=CONTROL),
        keyed(9, [], producer=8, attributes=CONTROL),  # emptied by compaction
        keyed(10, [b"cut short"])[:-1],
        start=1,
        aborted=[(7, 2)],
    )
    keys = [(each.offset, each.key) for each in fetch.records().each()]
    assert keys == [(1, b"plain"), (3, b"committed"), (5, b"retried")]
    assert [(each.offset, each.key) for each in fetch.undone()] == [(2, b"aborted"), (4, None)]
    assert fetch.stop == 10


@pytest.mark.parametrize("codec", range(5), ids=["none", "gzip", "snappy", "lz4", "zstd"])
def test_records_are_read_as_they_were_written(codec):
    chance = random.Random(codec)

    def field():
        return chance.choice([None, b"", b"sale" * chance.randrange(100), chance.randbytes(20_000)])

    records = [
        Record(2**40 + 3 * n, chance.randrange(1, 2**43), field(), field(), [("é", field())] * (n % 3))
        for n in range(60)
    ]
    batches = [batch(records[n].offset, records[n : n + 20], codec=codec) for n in (0, 20, 40)]
    assert list(read(*batches).records().each()) == records


def test_the_brokers_stamp_replaces_the_producers():
    stamped = batch(0, [Record(0, 5), Record(1, 70)], attributes=STAMPED_BY_BROKER)
    assert read(stamped).records().timestamps.tolist() == [70, 70]


@pytest.mark.parametrize(("version", "timestamp"), [(0, None), (1, 8)])
def test_the_formats_before_kafka_0_11_are_read(version, timestamp):
    builder = LegacyRecordBatchBuilder(version, 0, 1 << 20)
    builder.append(3, 8, b"key", b"old")
    builder.append(4, 8, None, None)
    fetch = read(bytes(builder.build()), keyed(5, [b"new"]), start=3)
    assert list(fetch.records().each()) == [
        Record(3, timestamp, b"key", b"old", []),
        Record(4, timestamp, None, None, []),
        Record(5, 1, b"new", b"", []),
    ]


def test_a_damaged_batch_is_not_read():
    with pytest.raises(Interrupted, match="sales/0 from offset 0"):
        read(keyed(0, [b"key"]).replace(b"key", b"kex"))


@pytest.mark.parametrize("codec", range(5))
def test_no_damage_that_a_checksum_misses_leads_outside_the_batch(codec):
    chance, sound, refused = random.Random(1), keyed(0, [b"key", None, b"k" * 200], codec=codec), 0
    for _ in range(500):
        damaged = bytearray(sound)
        damaged[chance.choice([22, *range(57, 90)])] = chance.randrange(256)
        try:
            records = read(checked(damaged)).records()
        except Interrupted:
            refused += 1
        else:
            assert all(each.spans.max(initial=0) < len(each.data) for each in records[2:])
    assert refused > 100


@pytest.mark.parametrize("count", [-4, 2, 6, 2**31 - 1])
def test_a_batch_that_miscounts_its_records_is_not_read(count):
    miscounted = bytearray(keyed(5, [b""] * 5))
    miscounted[57:61] = count.to_bytes(4, signed=True)
    with pytest.raises(Interrupted):
        read(keyed(0, [b""] * 5), checked(miscounted)).records()


@pytest.mark.parametrize("size", [1, 2, 4, 7, 100])
def test_the_pieces_of_a_fetch_cover_its_offsets_once(size):
    batches = [keyed(first, [b""] * count) for first, count in {3: 2, 8: 2, 12: 1, 15: 20}.items()]
    fetch = read(*batches, keyed(39, [], attributes=CONTROL), start=4)
    pieces = list(fetch.pieces(size))
    assert [4, *(each.stop for each in pieces)] == [*(each.start for each in pieces), 40]
    offsets = [each.records().offsets.tolist() for each in pieces]
    assert list(chain(*offsets)) == [4, 8, 9, 12, *range(15, 35)]
    assert max(map(len, offsets)) <= 1.5 * size + 1
