"""What all of a worker's partitions share: the job, the cluster, and the way from records to transactions."""

import threading
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from mhui_stream.errors import ClusterError
from mhui_stream.job import Job
from mhui_stream.kafka.connection import explained
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.reader import Span, read_spans
from mhui_stream.kafka.worker.cluster import Cluster
from mhui_stream.kafka.worker.fetch import Fetch, Interrupted, Place, Record
from mhui_stream.kafka.worker.heads import stored_progress
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import Decoded, MessageDecoder

_VALUE, _KEY, _TIMESTAMP = map(attrgetter, ("value", "key", "timestamp"))


class Input(NamedTuple):
    """A fetch, decoded."""

    records: Sequence[Record]
    decoded: Decoded
    size: int
    resent: int
    """How many records were left out because a copy, sent again as a dead letter, counts in their place."""


class Setting:
    """Any thread may use it."""

    def __init__(self, job: Job, catalog: Catalog, cluster: Cluster) -> None:
        self.job, self.catalog, self.cluster = job, catalog, cluster
        with explained(f"read the configuration of topic {job.dead_letter_topic}"):
            self.dead_letter_limit = cluster.largest_record(job.dead_letter_topic)
        # Only a run after a reset meets those records again, and a reset means a restart.
        self._receipts = Receipts(job, cluster.admin)
        self._run: tuple[int, int | None] | None = None
        self._lock = threading.Lock()
        self._local = threading.local()

    def current_run(self) -> tuple[int, int | None]:
        """The `run` and `since` for a partition with no checkpoint, which may have come after a reset."""
        with self._lock:
            if self._run is None:
                try:
                    heads = stored_progress(self.job, partitions=1).values()
                except ClusterError as error:
                    raise Interrupted(str(error)) from None
                self._run = next(((head.run, head.since) for head in heads), (1, None))
            return self._run

    def decode(self, fetch: Fetch) -> Input:
        records = fetched = (
            list(self.reread(fetch.place, fetch.start, fetch.stop)) if fetch.unreadable else fetch.records
        )
        if self._receipts.keys:
            covers = self._receipts.covers
            records = [each for each in fetched if not covers(*fetch.place, each.offset, each.value)]
        if not hasattr(self._local, "decoder"):
            self._local.decoder = MessageDecoder(self.job, self.catalog)
        decoder, values = self._local.decoder, list(map(_VALUE, records))
        keys = list(map(_KEY, records)) if decoder.needs_keys else None
        try:
            timestamps = np.fromiter(map(_TIMESTAMP, records), np.int64, len(records))
        except TypeError:  # Kafka's -1, for no timestamp, has become None
            timestamps = np.array([-1 if each.timestamp is None else each.timestamp for each in records])
        size = sum(map(len, filter(None, values)))
        return Input(records, decoder.decode(values, keys, timestamps), size, len(fetched) - len(records))

    def reread(self, place: Place, start: int, stop: int) -> Iterator[Record]:
        """Some input once more, through the other client. Headers with a name that is no text are lost."""
        try:
            for record in chain.from_iterable(read_spans(self.job, [Span(*place, start, stop)])):
                try:
                    headers: Any = record.headers()
                except (UnicodeDecodeError, SystemError):
                    headers = None
                yield Record(
                    record.offset() or 0, record.timestamp()[1], record.key(), record.value(), headers
                )
        except ClusterError as error:
            raise Interrupted(str(error)) from None
