"""What a Protobuf message means, as plain Python values."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
from google.protobuf import json_format

from mhui_stream.reading.numbers import unscaled_decimal

Convert = Callable[[Any], object]


def is_wrapper(described: Any) -> bool:
    return bool(described.file.name == "google/protobuf/wrappers.proto")


def is_map_entry(described: Any) -> bool:
    return bool(described and described.GetOptions().map_entry)


class Converters:
    """Makes a function for each type of message."""

    def __init__(self) -> None:
        self._converters: dict[str, Convert] = {}

    def of_message(self, described: Any) -> Convert:
        """A field that is not set is null if the schema can tell that, and otherwise has its default."""
        name = described.full_name
        if name in WELL_KNOWN:
            return WELL_KNOWN[name]
        if is_wrapper(described):
            inner = self._of_value(described.fields_by_name["value"]) or (lambda value: value)
            return lambda wrapper: inner(wrapper.value)
        if name not in self._converters:
            fields: list[tuple[str, bool, Convert | None]] = []

            def convert(message: Any) -> object:
                values = {}
                for field, may_be_unset, convert_value in fields:
                    if not may_be_unset or message.HasField(field):
                        value = getattr(message, field)
                        values[field] = convert_value(value) if convert_value else value
                return values

            self._converters[name] = convert  # before its fields, which may lead back to it
            for field in described.fields:
                may_be_unset = field.has_presence and not field.has_default_value
                fields.append((field.name, may_be_unset, self._of_field(field)))
        return self._converters[name]

    def _of_field(self, field: Any) -> Convert | None:
        if is_map_entry(field.message_type):
            inner = self._of_value(field.message_type.fields_by_name["value"]) or (lambda value: value)
            return lambda entries: {str(key): inner(value) for key, value in sorted(entries.items())}
        convert = self._of_value(field)
        if field.is_repeated:
            return (lambda values: list(map(convert, values))) if convert else list
        if field.type == field.TYPE_STRING and not field.has_presence:
            return lambda text: text or None  # or every record without an id would share the id ""
        return convert

    def _of_value(self, field: Any) -> Convert | None:
        """None if the value will do as it is."""
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return _shortest if field.type == field.TYPE_FLOAT else None


def _shortest(single: float) -> float:
    """A 32-bit float, once widened, no longer shows the decimal that was meant."""
    return float(str(np.float32(single)))


def _timestamp(message: Any) -> object:
    """MessagePack's own, which is judged only if the job reads it."""
    nanoseconds: bytes = message.nanos.to_bytes(4, signed=True)
    return msgspec.msgpack.Ext(-1, nanoseconds + message.seconds.to_bytes(8, signed=True))


def _free_form(message: Any) -> object:
    try:
        return json_format.MessageToDict(message)
    except (json_format.Error, ValueError):  # JSON has no NaN
        return None


WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Struct": _free_form,
    "google.protobuf.ListValue": _free_form,
    "google.protobuf.Value": _free_form,
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.Decimal": lambda number: number.value,
    "google.type.Money": lambda money: Decimal(money.units * 10**9 + money.nanos).scaleb(-9),
    "confluent.type.Decimal": lambda number: unscaled_decimal(number.value, number.scale),
}
