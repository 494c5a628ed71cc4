"""Transactions as messages that the same job reads back."""

from collections.abc import Mapping
from typing import Any

import msgspec

from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.reading.messages.transcoding import pack
from mhui_stream.reading.times import iso_time

_dump = msgspec.json.Encoder().encode


def pack_message(transaction: Mapping[str, Any], job: Job) -> bytes:
    """A transaction with the usual field names and a time in epoch milliseconds, as the job expects it."""
    paths = job.input.fields.paths
    message = dict(transaction)
    if isinstance(message.get("time"), int):
        message["time"] = spell_time(message["time"], job)
    if any(field != path for field, path in paths.items()):
        message["items"] = [
            _renamed(line, paths) if isinstance(line, Mapping) else line for line in message["items"]
        ]
        message = _renamed(message, paths)
    return serialise(message, job)


def serialise(message: object, job: Job) -> bytes:
    if job.input.format not in ("msgpack", "json"):
        raise JobError(
            f'input.format = "{job.input.format}" can be read but not written; use its own producer'
        )
    return pack(message) if job.input.format == "msgpack" else _dump(message)


def spell_time(time: int, job: Job) -> int | str:
    """Epoch milliseconds, unless the job would take that number for something else."""
    plain = job.input.time_unit in (None, "ms") and not job.input.time_format and time >= 10**11
    return time if plain else iso_time(time)


def _renamed(fields: Mapping[str, Any], paths: Mapping[str, str]) -> dict[str, Any]:
    # A dotted path is written as one name, which the scanner follows too.
    return {paths.get(field, field): value for field, value in fields.items()}
