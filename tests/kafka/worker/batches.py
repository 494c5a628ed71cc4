"""Record batches as a broker sends them."""

import struct

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from mhui_stream.kafka.worker.fetch import Fetch

STAMPED_BY_BROKER, CONTROL = 0x08, 0x20


def batch(offset, records, producer=-1, codec=0, attributes=0):
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, 1 << 30)
    for record in records:
        builder.append(record.offset - offset, record.timestamp or 1, *record[2:4], record.headers or [])
    data = builder.build()
    struct.pack_into(">q", data, 0, offset)
    data[22] |= attributes
    return checked(data)


def checked(data):
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def fetch_of(place, records, log_end):
    return Fetch.read(place, records[0].offset, log_end, batch(records[0].offset, records), [])
