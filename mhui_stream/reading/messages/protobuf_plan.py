"""A Protobuf file's messages as tables for the kernel in `protobuf_binary.py`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field

from mhui_stream.reading.messages import protobuf_binary as binary
from mhui_stream.reading.messages.protobuf_values import WELL_KNOWN, is_map_entry, is_wrapper
from mhui_stream.reading.messages.transcoding import pack
from mhui_stream.reading.spans import padded

_KINDS = {
    Field.TYPE_INT32: binary.INT32,
    Field.TYPE_UINT32: binary.UINT32,
    Field.TYPE_INT64: binary.INT64,
    Field.TYPE_UINT64: binary.UINT64,
    Field.TYPE_SINT32: binary.SINT32,
    Field.TYPE_SINT64: binary.SINT64,
    Field.TYPE_BOOL: binary.BOOLEAN,
    Field.TYPE_ENUM: binary.ENUM,
    Field.TYPE_FIXED32: binary.FIXED32,
    Field.TYPE_SFIXED32: binary.SFIXED32,
    Field.TYPE_FLOAT: binary.FLOAT,
    Field.TYPE_FIXED64: binary.FIXED64,
    Field.TYPE_SFIXED64: binary.SFIXED64,
    Field.TYPE_DOUBLE: binary.DOUBLE,
    Field.TYPE_STRING: binary.STRING,
    Field.TYPE_BYTES: binary.BYTES,
}
_WELL_KNOWN_KINDS = {
    "google.protobuf.Timestamp": binary.TIMESTAMP,
    "google.type.Money": binary.MONEY,
    "confluent.type.Decimal": binary.DECIMAL,
}
_LIST, _MAP = 0xDD, 0xDF


class Planner:
    """`when_empty` gives what a message with no field set is read as: that has the defaults."""

    def __init__(self, when_empty: Callable[[Any], Any]) -> None:
        self._when_empty = when_empty
        self._rows: list[list[int]] = []
        self._texts = bytearray()
        self._spans: dict[str, tuple[int, int]] = {}

    def root(self, message: Any) -> int:
        """The row of a record that holds this message."""
        if _kind_of(message) != binary.MESSAGE:
            return binary.LEFT
        self._rows.append(self._row(0, binary.MESSAGE, self._span(message)))
        return len(self._rows) - 1

    def plan(self) -> binary.Plan:
        rows = np.array(self._rows, np.int64).reshape(-1, binary.UNSET_LENGTH + 1)
        return binary.Plan(rows, padded([bytes(self._texts)]))

    def _span(self, message: Any) -> tuple[int, int]:
        if message.full_name not in self._spans:
            fields, first = sorted(message.fields, key=lambda field: field.number), len(self._rows)
            self._spans[message.full_name] = first, first + len(fields)
            self._rows += [[]] * len(fields)  # before they are filled in, which may lead back here
            defaults = None if _kind_of(message) == binary.BARE_MESSAGE else self._when_empty(message)
            for row, field in enumerate(fields, first):
                self._rows[row] = self._field(field, defaults)
        return self._spans[message.full_name]

    def _field(self, field: Any, defaults: dict[str, object] | None) -> list[int]:
        """`defaults` is None in a bare message."""
        kind, span = _KINDS.get(field.type, binary.RARE), (0, 0)
        if field.type == Field.TYPE_MESSAGE:
            kind = _kind_of(field.message_type)
            span = self._span(field.message_type) if kind >= binary.MESSAGE else span
        elif kind == binary.ENUM:
            values = [self._row(each.number, kind, name=pack(each.name)) for each in field.enum_type.values]
            span = len(self._rows), len(self._rows) + len(values)
            self._rows += values
        elif kind == binary.STRING and defaults and defaults.get(field.name, "") is None:
            kind = binary.STRING_OR_NULL
        row = self._row(field.number, kind, span, b"" if defaults is None else pack(field.name))
        if defaults is None and kind in (binary.ENUM, *range(binary.TIMESTAMP, binary.BARE_MESSAGE + 1)):
            row[binary.UNSET_LENGTH] = binary.LEFT  # a map's entry with no such value is rare
        elif defaults is None or field.name in defaults:
            self._texts += pack(field.default_value if defaults is None else defaults[field.name])
            row[binary.UNSET_LENGTH] = len(self._texts) - row[binary.TEXT]
        if field.is_repeated:
            row[binary.LIST] = _MAP if is_map_entry(field.message_type) else _LIST
        if field.containing_oneof and len(field.containing_oneof.fields) > 1:
            row[binary.ONE_OF] = 1 << field.containing_oneof.index % 62
        return row

    def _row(self, number: int, kind: int, span: tuple[int, int] = (0, 0), name: bytes = b"") -> list[int]:
        row = [0] * (binary.UNSET_LENGTH + 1)
        row[binary.NUMBER], row[binary.KIND], (row[binary.FIRST], row[binary.END]) = number, kind, span
        row[binary.TEXT], row[binary.NAME_LENGTH] = len(self._texts), len(name)
        self._texts += name
        return row


def _kind_of(message: Any) -> int:
    if is_map_entry(message):
        return binary.BARE_MESSAGE if message.fields_by_name["key"].type == Field.TYPE_STRING else binary.RARE
    if message.full_name in WELL_KNOWN:
        return _WELL_KNOWN_KINDS.get(message.full_name, binary.RARE)
    return binary.BARE_MESSAGE if is_wrapper(message) else binary.MESSAGE
