"""Debezium's change events as line records: the row, whether it is gone, and which line it is."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from mhui_stream.arrays import Bools
from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.reading.messages.debezium_rows import Row, Table, value_of
from mhui_stream.reading.messages.registry import PLAIN_FORMATS, RegistryTranscoder, transcoder_for
from mhui_stream.reading.messages.transcoding import Packed, from_msgpack, pack, parse_json
from mhui_stream.reading.rules import Fault, Faults

_NO_SCHEMA = Raw(pack(None))
_PLACEHOLDERS = (None, 0, "")
"""What stands for a column that the database did not log with a deleted row."""
_TABLES_KEPT = 256


class Changes(NamedTuple):
    """A row for each event. That of an event at fault means nothing."""

    packed: Packed
    removed: Bools
    lines: list[str | None]
    """Each line's id by its record's key, unless `input.fields.line` says where that is."""


class _Event(msgspec.Struct):
    op: str | None = None
    before: Row | None = None
    after: Row | None = None


class _Message(_Event):
    """An event, or an envelope with one in it."""

    schema: Raw = _NO_SCHEMA
    payload: _Event | None = None


_read_message = msgspec.msgpack.Decoder(_Message).decode


class ChangeEvents:
    """Unwraps one job's events, in any of the formats."""

    def __init__(self, job: Job) -> None:
        if job.window.scope == "key" and not job.input.fields.key:
            raise JobError(
                'window.scope = "key" needs input.fields.key with Debezium, whose record keys name rows'
            )
        self._transcode, is_framed = transcoder_for(job.input), job.input.format not in PLAIN_FORMATS
        self._transcode_keys = RegistryTranscoder(job.input, "key") if is_framed else None
        self._states_line = bool(job.input.fields.line)
        self._table = functools.lru_cache(_TABLES_KEPT)(functools.partial(Table, job))

    def __call__(self, values: Sequence[bytes], keys: Sequence[bytes | None], faults: Faults) -> Changes:
        rows, removed = [b""] * len(values), np.zeros(len(values), np.bool_)
        lines: list[str | None] = [None] * len(values)
        line_keys = [None] * len(values) if self._states_line else self._read_keys(keys)
        for at, message in enumerate(_split(self._transcode(values, faults))):
            try:
                if at not in faults:
                    rows[at], removed[at], lines[at] = self._change(message, line_keys[at])
            except Fault as fault:
                faults[at] = fault.with_traceback(None)
        return Changes(from_msgpack(rows), removed, lines)

    def _change(self, packed: memoryview, key: object) -> tuple[bytes, bool, str | None]:
        try:
            message = _read_message(packed)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            message = _Message()
        event = message.payload or message
        row = event.before if event.op == "d" else event.after
        if event.op == "t":
            raise Fault("Truncated", "the table was truncated, and its lines stay in their windows")
        if row is None or event.op not in ("c", "r", "u", "d"):
            raise Fault(
                "NotAChange",
                "the message is no change event with op, before and after; check input.format, "
                'and if a transform has left just the row, set input.records = "lines"',
            )
        table = self._table(bytes(message.schema), tuple(row))
        if self._states_line:
            _require_the_same_line(event, table)
        line = None if self._states_line else _line_of(key, event, table)
        return pack(table.plain(row, is_deleted=event.op == "d")), event.op == "d", line

    def _read_keys(self, keys: Sequence[bytes | None]) -> list[object]:
        """Each key's value. Its bytes would not do, since they change with its schema."""
        values = list(map(_plain_key, keys))
        if self._transcode_keys:
            framed = [at for at, key in enumerate(keys) if key and key[0] <= 1]
            faults: Faults = {}
            packed = self._transcode_keys([keys[at] or b"" for at in framed], faults)
            for index, token in enumerate(_split(packed)):
                if index not in faults:
                    values[framed[index]] = value_of(token) or values[framed[index]]
        return values


def _split(packed: Packed) -> list[memoryview]:
    data = packed.data.data
    return [data[start:stop] for start, stop in packed.spans.tolist()]


def _plain_key(key: bytes | None) -> object:
    try:
        value = parse_json(key) if key else None
    except Fault:
        return key
    return value["payload"] if isinstance(value, dict) and value.keys() == {"schema", "payload"} else value


def _line_of(key: object, event: _Event, table: Table) -> str | None:
    if key is None and event.op in ("u", "d"):
        raise Fault(
            "MissingLine",
            "the record has no key to say which line has changed; give the table a primary key, "
            "or set input.fields.line",
        )
    if isinstance(key, dict) and table.order in key and key.keys() <= {table.order, table.store}:
        raise Fault(
            "MissingLine",
            f"the record's key is the order's id, {table.order}, so it cannot tell the order's lines apart; "
            "set input.fields.line, or input.fields.id if that is not the order's id",
        )
    return None if key is None else repr(sorted(key.items()) if isinstance(key, dict) else key)


def _require_the_same_line(event: _Event, table: Table) -> None:
    """A stated line is known within its order, so an event must name the order that the line was in."""
    before, after = event.before or {}, event.after or {}
    if event.op == "d" and table.order and value_of(before[table.order]) in _PLACEHOLDERS:
        raise Fault(
            "MissingId",
            f"the deleted row has no {table.order}, so its line stays; the database must log whole rows "
            "(in PostgreSQL, ALTER TABLE ... REPLICA IDENTITY FULL). If the record's key is the line's own "
            "id, leave out input.fields.line instead",
        )
    for column in (table.order, table.line):  # only an update has both rows
        if column in before and column in after and before[column] != after[column]:
            raise Fault(
                "MovedLine",
                f"the update changes {column}, which identifies the line, so its old form stays; "
                "the connector's message.key.columns must have the order's id, and input.fields.line must "
                "name a column that never changes",
            )
