"""The input topics as decoded batches, read ahead of whoever mines them."""

import heapq
import queue
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice, starmap
from operator import itemgetter
from typing import NamedTuple, TypeVar, cast

import numpy as np
from confluent_kafka import Message

from mhui_stream.arrays import Ints
from mhui_stream.batch import NO_TIME
from mhui_stream.job import Job
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.reader import BATCH, Span, read_spans
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.choices import AmbiguousInput
from mhui_stream.reading.messages import Decoded, MessageDecoder

PREFETCH_BYTES = 32 << 20
"""For all the partitions that are read at once."""

SMALLEST_BATCH = 2000
GROUPS_AHEAD = 2

Item = TypeVar("Item")
Records = Generator[list[Message], None, None]


class Portion(NamedTuple):
    """Consecutive records of one partition. The one that follows its last has none."""

    span: Span
    records: list[Message]
    decoded: Decoded

    def offsets(self) -> Ints:
        """Each transaction's."""
        records, rows = self.records, self.decoded.rows
        if records and self.offset(-1) - self.offset(0) < len(records):  # none is missing, so ask no more
            return self.offset(0) + rows
        return np.fromiter(map(Message.offset, records), np.int64, len(records))[rows]

    def offset(self, record: int) -> int:
        return self.records[record].offset() or 0


class InputHistory:
    """Reads and decodes the input as a worker would."""

    def __init__(self, job: Job, catalog: Catalog, receipts: Receipts | None, strict: bool) -> None:
        self._job, self._receipts = job, receipts
        self.decoder = MessageDecoder(job, catalog, strict)

    def read(self, groups: Sequence[Sequence[Span]]) -> Generator[Iterator[Portion], None, None]:
        """Each group's records in turn. A group's partitions come side by side in event time."""
        sharing = max(map(len, groups)) * min(len(groups), GROUPS_AHEAD + 1)
        with ExitStack() as stack:
            # Connecting takes longer than reading a small partition, so the next ones connect meanwhile.
            opened = (self._open(group, sharing, stack) for group in groups)
            waiting = deque(islice(opened, GROUPS_AHEAD))
            while waiting:
                waiting.extend(islice(opened, 1))
                with closing(_ahead(self._merged(waiting.popleft()))) as portions:
                    yield portions

    def _open(self, spans: Sequence[Span], sharing: int, stack: ExitStack) -> dict[Span, Records]:
        room = max(PREFETCH_BYTES // sharing, 1 << 20)
        tuning = {
            "queued.max.messages.kbytes": room >> 10,
            "queued.min.messages": 1_000_000,
            "max.partition.fetch.bytes": max(room // 8, 256 << 10),
        }
        batch = max(BATCH // len(spans), SMALLEST_BATCH)
        readers = {span: read_spans(self._job, [span], batch=batch, tuning=tuning) for span in spans}
        for reader in readers.values():
            next(stack.enter_context(closing(reader)), None)
        return readers

    def _merged(self, readers: dict[Span, Records]) -> Generator[Portion, None, None]:
        try:
            yield from heapq.merge(*starmap(self._portions, readers.items()), key=_typical_time)
        finally:
            for reader in readers.values():
                reader.close()

    def _portions(self, span: Span, reader: Records) -> Iterator[Portion]:
        for records in reader:
            if records := self._receipts.without_originals(records) if self._receipts else records:
                try:
                    yield Portion(span, records, self._decode(records))
                except AmbiguousInput as doubt:
                    offsets = f"offsets {records[0].offset()} to {records[-1].offset()}"
                    raise doubt.at(f"{span.topic}/{span.partition}, {offsets}") from None
        yield Portion(span, [], self._decode([]))

    def _decode(self, records: list[Message]) -> Decoded:
        values = list(map(Message.value, records))
        keys = list(map(Message.key, records)) if self.decoder.needs_keys else None
        timestamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, records)), np.int64, len(records))
        return self.decoder.decode(values, keys, timestamps)


def _typical_time(portion: Portion) -> int:
    """An early time of the portion, which a run of wrong ones cannot put off."""
    times = portion.decoded.batch.times[:100]
    return int(times.min()) if len(times) else NO_TIME


def _ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """Run a generator in a thread of its own, a few items ahead of its reader."""
    ready: queue.Queue[Item | BaseException | None] = queue.Queue(2)
    stop = threading.Event()

    def fill() -> None:
        try:
            with closing(items):
                for item in items:
                    if stop.is_set():
                        break
                    ready.put(item)
        except BaseException as error:
            ready.put(error)
        ready.put(None)

    threading.Thread(target=fill, daemon=True).start()
    arriving: Iterator[Item | BaseException | None] = iter(ready.get, None)
    try:
        for item in arriving:
            if isinstance(item, BaseException):
                raise item
            yield cast(Item, item)
    finally:
        stop.set()
        for _ in arriving:  # until the thread has closed its consumers
            pass
