"""A file's transactions as messages that the same job reads back."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from mhui_stream.batch import NO_TIME, Batch
from mhui_stream.job import Job
from mhui_stream.reading.drafts import NUMBERS, Lines
from mhui_stream.reading.messages.encoder import serialise, spell_time
from mhui_stream.reading.numbers import Numbers

_TOTAL, _STORE = "line_total", "store"  # usual names, for fields that have no path


def write_messages(
    job: Job, texts: Mapping[str, Sequence[str | None]], lines: Lines, batch: Batch
) -> list[bytes]:
    """The lines as they were written, returns included. `texts` has more paths, with their values."""
    paths, written = job.input.fields.paths, _line_objects(lines, batch.labels_by_name, job)
    key_path = job.input.fields.key or (
        _STORE if job.window.scope != "key" and any(batch.key_names) else None
    )
    void = None if lines.void is None else lines.void.tolist()
    spans, times, keys = itertools.pairwise(lines.starts.tolist()), batch.times.tolist(), batch.keys.tolist()
    values = []
    for row, (start, stop) in enumerate(spans):
        message: dict[str, object] = {path: column[row] for path, column in texts.items()}
        if times[row] != NO_TIME:
            message[paths["time"]] = spell_time(times[row], job)
        if key_path:
            message[key_path] = batch.key_names[keys[row]]
        own = (
            written[start:stop]
            if void is None
            else [written[at] for at in range(start, stop) if not void[at]]
        )
        if job.input.records == "orders":
            message[paths["items"]] = own
        elif own:
            message |= own[0] if isinstance(own[0], dict) else {paths["item"]: own[0]}
        values.append(serialise(message, job))
    return values


def record_keys(batch: Batch, job: Job) -> list[bytes | None]:
    """A transaction's key. Failing that, the lines of an order share one, and so a partition."""
    encoded = [None if key is None else key.encode() for key in batch.key_names]
    keys = [encoded[code] for code in batch.keys.tolist()]
    if job.input.records == "orders" or (job.window.scope == "key" and not job.input.fields.key):
        return keys
    return [key or b"%016x" % order for key, order in zip(keys, batch.ids[:, 0].tolist(), strict=True)]


def _line_objects(lines: Lines, labels: Mapping[str, str], job: Job) -> list[object]:
    paths = job.input.fields.paths
    columns = {
        paths.get(field, _TOTAL): _plain_numbers(lines.numbers[field])
        for field in NUMBERS
        if field in lines.numbers
    }
    items: list[object] = np.array(lines.names, object)[lines.items].tolist()
    if labels and "label" in paths:
        columns[paths["label"]] = np.array(list(map(labels.get, lines.names)), object)[lines.items].tolist()
    if not columns:
        return items
    objects = [{paths["item"]: name} for name in items]
    for path, column in columns.items():
        for line, value in zip(objects, column, strict=True):
            if value is not None:
                line[path] = value
    return list(objects)


def _plain_numbers(numbers: Numbers) -> list[object]:
    """Whole numbers without a point, long ones as text, and None for those that are missing."""

    def spelled(number: float) -> float | None:
        if not math.isfinite(number):
            return None
        return int(number) if abs(number) < 1e15 and number % 1 == 0 else number

    distinct, codes = np.unique(numbers.floats, return_inverse=True)
    plain: list[object] = np.array(list(map(spelled, distinct.tolist())), object)[codes].tolist()
    for line, number in numbers.long.items():
        plain[line] = str(number)
    return plain
