"""What each kind of file is read into: a batch that can also be written out as records."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.batch import NO_TIME, Batch
from mhui_stream.digests import digests_of
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading.amounts import Lines, Numbers, price_lines
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages.encoder import Record, serialise, spell_time


class Part(NamedTuple):
    """Some of the input's transactions."""

    batch: Batch
    records: Callable[[], list[Record]]


class Headings(NamedTuple):
    """What transactions have besides their lines; None for what none of them has."""

    times: Ints | None = None
    ids: Sequence[str | None] | None = None
    key_names: Sequence[str | None] = (None,)
    keys: Codes | None = None


def assemble(
    lines: Lines, headings: Headings, job: Job, catalog: Catalog, place: Callable[[int], str]
) -> Part:
    """Price the lines. `place` says where in the input the line with a given index is."""
    priced = price_lines(lines, job, catalog)
    if priced.faults:
        line = min(priced.faults)
        raise InputError(f"{place(line)}: {priced.faults[line].message}")
    count = len(lines.starts) - 1
    times = np.full(count, NO_TIME) if headings.times is None else headings.times
    stated = times != NO_TIME
    if job.window.by_time and not stated.all():
        raise missing_time(place(int(lines.starts[stated.argmin()])))
    ids = np.zeros((count, 2), np.uint64) if headings.ids is None else digests_of(headings.ids)
    keys = np.zeros(count, np.int32) if headings.keys is None else headings.keys
    batch = Batch(
        lines.names, priced.starts, priced.items, priced.amounts, times, stated, ids, headings.key_names, keys
    )
    return Part(batch, lambda: _records(lines, headings.ids or [None] * count, batch, job))


def missing_time(place: str) -> InputError:
    return InputError(
        f"{place}: there is no time, which a time window needs; "
        'input.fields.time says where it is, and window.kind = "count" needs none'
    )


def record_keys(batch: Batch) -> list[bytes | None]:
    encoded = [None if key is None else key.encode() for key in batch.key_names]
    return [encoded[code] for code in batch.keys.tolist()]


def _records(lines: Lines, ids: Sequence[str | None], batch: Batch, job: Job) -> list[Record]:
    """Messages that hold the lines as they were written, returns included."""
    paths = job.input.fields.paths
    written = _line_objects(lines, paths)
    spans = itertools.pairwise(lines.starts.tolist())
    values = []
    for (start, stop), name, time, key in zip(
        spans, ids, batch.times.tolist(), batch.keys.tolist(), strict=True
    ):
        message: dict[str, object] = {}
        if name is not None:
            message[paths["id"]] = name
        if time != NO_TIME:
            message[paths["time"]] = spell_time(time, job)
        if job.input.fields.key:
            message[paths["key"]] = batch.key_names[key]
        message[paths["items"]] = written[start:stop]
        values.append(serialise(message, job))
    return list(zip(record_keys(batch), values, strict=True))


def _line_objects(lines: Lines, paths: dict[str, str]) -> Sequence[object]:
    items = np.array(lines.names, object)[lines.items].tolist()
    columns = {"quantity": lines.quantity, "price": lines.price, "utility": lines.utility}
    given = {field: numbers for field, numbers in columns.items() if len(numbers.floats)}
    if not given:
        return list(items)
    item = paths["item"]
    objects = [{item: name} for name in items]
    for field, numbers in given.items():
        path = paths.get(field, field)
        for line, number in zip(objects, _plain_numbers(numbers), strict=True):
            if number is not None:
                line[path] = number
    return objects


def _plain_numbers(numbers: Numbers) -> list[object]:
    """Whole numbers without a point, long ones as text, and None for those that are missing."""
    distinct, codes = np.unique(numbers.floats, return_inverse=True)
    spelled = [
        None
        if not math.isfinite(number)
        else int(number)
        if abs(number) < 1e15 and number % 1 == 0
        else number
        for number in distinct.tolist()
    ]
    plain: list[object] = np.array(spelled, object)[codes].tolist()
    for line, number in numbers.long.items():
        plain[line] = str(number)
    return plain
