"""Short ways to make jobs and to look at batches."""

import json

import msgpack

from mhui_stream.batch import NO_TIME
from mhui_stream.job import build_job
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import Sales, read_files
from mhui_stream.reading.messages import MessageDecoder

NOW = 1_800_000_000_000
WEEKLY = {"size": "7d", "slide": "1d"}
WEIGHTED = {"measure": "weighted_support"}
PACKERS = {"msgpack": msgpack.packb, "json": lambda message: json.dumps(message, ensure_ascii=False).encode()}


def job_with(window=None, mine=None, **settings):
    return build_job({"input": settings, "window": window or {}, "mine": mine or {}})


def decode(values, job=None, keys=None, stamp=NOW):
    job = job or job_with()
    packed = [PACKERS[job.input.format](value) if isinstance(value, dict) else value for value in values]
    return MessageDecoder(job, load_catalog(job)).decode(packed, keys, [stamp] * len(values))


def read(path, job=None):
    job = job or job_with()
    return list(read_files(path if isinstance(path, list) else [path], job, load_catalog(job)))


def baskets(*batches):
    """Each transaction's items and amounts."""
    return [basket for basket, *_ in transactions(*batches)]


def money(*batches):
    return [{item: amount / 10**4 for item, amount in basket} for basket in baskets(*batches)]


def fields(**stated):
    return [f'input.fields.{field}="{path}"' for field, path in stated.items()]


def transactions(*batches):
    """Each transaction's basket, stated time, id and key."""
    found = []
    for batch in batches:
        assert len(set(batch.names)) == len(batch.names)
        assert len(set(batch.key_names)) == len(batch.key_names)
        for row in range(len(batch)):
            lines = range(batch.starts[row], batch.starts[row + 1])
            basket = [(batch.names[batch.items[line]], int(batch.amounts[line])) for line in lines]
            time = int(batch.times[row]) if batch.stated[row] else NO_TIME
            found.append((basket, time, batch.ids[row].tolist(), batch.key_names[batch.keys[row]]))
    return found


def batches_from_frame(frame, job, catalog):
    return Sales(job, catalog).from_frame(frame)


def batch_from_objects(objects, job, catalog):
    return Sales(job, catalog).from_objects(objects)
