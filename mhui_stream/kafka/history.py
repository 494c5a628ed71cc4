"""The input topics as decoded batches, read ahead of whoever mines them."""

import heapq
import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from operator import itemgetter
from typing import NamedTuple, TypeVar, cast

import numpy as np
from confluent_kafka import Message

from mhui_stream.batch import NO_TIME
from mhui_stream.formats.catalog import Catalog
from mhui_stream.formats.messages import Decoded, MessageDecoder
from mhui_stream.job import Job
from mhui_stream.kafka.dead_letters import Receipts
from mhui_stream.kafka.reader import BATCH, Span, read_spans

PREFETCH_BYTES = 32 << 20
"""For all the partitions that are read at once."""

SMALLEST_BATCH = 2000

Item = TypeVar("Item")


class Chunk(NamedTuple):
    """Consecutive records of one partition. The one that follows its last has none."""

    span: Span
    records: list[Message]
    decoded: Decoded


class History:
    """Reads and decodes the input as a worker would."""

    def __init__(self, job: Job, catalog: Catalog, receipts: Receipts) -> None:
        self._job, self._receipts = job, receipts
        self._decoder = MessageDecoder(job, catalog)

    def read(self, spans: Sequence[Span]) -> Generator[Chunk, None, None]:
        """The spans' records, side by side in event time, so that none runs far ahead of the others."""
        return _ahead(self._merged(spans))

    def _merged(self, spans: Sequence[Span]) -> Generator[Chunk, None, None]:
        with ExitStack() as stack:
            partitions = [stack.enter_context(closing(self._chunks(span, len(spans)))) for span in spans]
            yield from heapq.merge(*partitions, key=_typical_time)

    def _chunks(self, span: Span, sharing: int) -> Generator[Chunk, None, None]:
        room = max(PREFETCH_BYTES // sharing, 1 << 20)
        tuning = {
            "queued.max.messages.kbytes": room >> 10,
            "queued.min.messages": 1_000_000,
            "max.partition.fetch.bytes": max(room // 8, 256 << 10),
        }
        for records in read_spans(
            self._job, [span], batch=max(BATCH // sharing, SMALLEST_BATCH), tuning=tuning
        ):
            if records := self._receipts.without_originals(records):
                yield Chunk(span, records, self._decode(records))
        yield Chunk(span, [], self._decode([]))

    def _decode(self, records: list[Message]) -> Decoded:
        values = list(map(Message.value, records))
        keys = list(map(Message.key, records)) if self._decoder.needs_keys else None
        timestamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, records)), np.int64, len(records))
        return self._decoder.decode(values, keys, timestamps)


def _typical_time(chunk: Chunk) -> int:
    """An early time of the chunk, which one mistyped year does not move."""
    times = chunk.decoded.batch.times[:5]
    return int(np.sort(times)[(len(times) - 1) // 2]) if len(times) else NO_TIME


def _ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """Run a generator in a thread of its own, a few items ahead of its reader."""
    ready: queue.Queue[Item | BaseException | None] = queue.Queue(2)
    stop = threading.Event()

    def fill() -> None:
        try:
            with closing(items):
                for item in items:
                    ready.put(item)
                    if stop.is_set():
                        break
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
    except GeneratorExit:
        stop.set()
        for _ in arriving:  # lets the thread close its consumers
            pass
        raise
