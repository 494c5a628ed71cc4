"""From a fetch's records to transactions."""

import threading
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.fetch import Fetch, Record
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import Decoded, MessageDecoder

_VALUE, _KEY, _TIMESTAMP, _OFFSET = map(attrgetter, ("value", "key", "timestamp", "offset"))


class DecodedFetch(NamedTuple):
    records: Sequence[Record]
    decoded: Decoded
    offsets: Ints
    """Of each transaction."""
    size: int
    resent: int
    """How many records were left out because a copy, sent again as a dead letter, counts in their place."""


class FetchDecoder:
    """Any thread may use it."""

    def __init__(self, job: Job, catalog: Catalog, cluster: Cluster, receipts: Receipts | None) -> None:
        self._job, self._catalog, self._cluster, self._receipts = job, catalog, cluster, receipts
        self._local = threading.local()

    def decode(self, fetch: Fetch) -> DecodedFetch:
        fetched = fetch.records
        if fetch.unreadable:  # the other client can read them, all but their headers
            fetched = self._cluster.read(fetch.place, fetch.start, fetch.stop)
        records = fetched
        if self._receipts and self._receipts.keys:
            covers = self._receipts.covers
            records = [each for each in fetched if not covers(*fetch.place, each.offset, each.value)]
        if not hasattr(self._local, "decoder"):
            self._local.decoder = MessageDecoder(self._job, self._catalog)
        decoder, values = self._local.decoder, list(map(_VALUE, records))
        keys = list(map(_KEY, records)) if decoder.needs_keys else None
        decoded = decoder.decode(values, keys, _timestamps(records))
        size = sum(map(len, filter(None, values)))
        return DecodedFetch(
            records, decoded, _offsets(records)[decoded.rows], size, len(fetched) - len(records)
        )


def _timestamps(records: Sequence[Record]) -> Ints:
    try:
        return np.fromiter(map(_TIMESTAMP, records), np.int64, len(records))
    except TypeError:  # Kafka's -1, for no timestamp, has become None
        return np.array([-1 if each.timestamp is None else each.timestamp for each in records])


def _offsets(records: Sequence[Record]) -> Ints:
    if records and records[-1].offset - records[0].offset + 1 == len(records):
        return np.arange(records[0].offset, records[-1].offset + 1)
    return np.fromiter(map(_OFFSET, records), np.int64, len(records))
