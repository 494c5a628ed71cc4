"""From a fetch's records to transactions."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.worker.fetch import Fetch
from mhui_stream.kafka.worker.wire import Record
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import Decoded, MessageDecoder


class DecodedFetch(NamedTuple):
    fetch: Fetch
    decoded: Decoded
    record_offsets: Ints
    """Of each record that was decoded."""
    size: int
    resent: int
    """How many records were left out because a copy, sent again as a dead letter, counts in their place."""

    @property
    def offsets(self) -> Ints:
        """Of each transaction."""
        return self.record_offsets[self.decoded.rows]

    def originals(self, rows: list[int]) -> Iterator[Record]:
        """Some of the records that were decoded."""
        records = self.fetch.records()
        return records.take(records.offsets.searchsorted(self.record_offsets[rows])).each()


class FetchDecoder:
    """Any thread may use it."""

    def __init__(self, job: Job, catalog: Catalog, receipts: Receipts | None) -> None:
        self._job, self._catalog, self._receipts = job, catalog, receipts
        self._local = threading.local()

    def decode(self, fetch: Fetch) -> DecodedFetch:
        records = fetched = fetch.records()
        if self._receipts and self._receipts.keys:
            pairs = zip(fetched.offsets.tolist(), fetched.values, strict=True)
            records = fetched.take(
                np.flatnonzero([not self._receipts.covers(*fetch.place, *each) for each in pairs])
            )
        if not hasattr(self._local, "decoder"):
            self._local.decoder = MessageDecoder(self._job, self._catalog)
        decoded = self._local.decoder.decode(records.values, records.keys, records.timestamps)
        resent = len(fetched.offsets) - len(records.offsets)
        return DecodedFetch(fetch, decoded, records.offsets, len(records.values.data), resent)
