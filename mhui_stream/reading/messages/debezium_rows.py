"""A row as Debezium writes it in JSON, turned into one with plain numbers and times.

Kafka Connect writes a decimal as Base64 and a time as a count of days or parts of a second. The schema in
an event's envelope says which is which. With no envelope, the job's settings and the column's name must.
"""

import base64
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from mhui_stream.job import Job
from mhui_stream.reading.drafts import NUMBERS
from mhui_stream.reading.messages import avro_binary
from mhui_stream.reading.messages.avro import CONNECT_TYPES, TIMES, VARIABLE_DECIMAL
from mhui_stream.reading.messages.lookup import Wanted
from mhui_stream.reading.messages.wanted import wanted_fields
from mhui_stream.reading.names import plain
from mhui_stream.reading.numbers import unscaled_decimal
from mhui_stream.reading.rules import Fault, shown

Row = dict[str, Raw]
Convert = Callable[[Any], object]

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_BASE64 = re.compile(r"(?![+]?\d+$)([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}")
_NO_SUCH_TIME = msgspec.msgpack.Ext(0, b"")
# Between the years 1973 and 4700, a count's size gives its unit away.
_UNITS_BY_SIZE = (
    (range(10**3, 10**6), "date"),
    (range(10**11, 10**14), "local-timestamp-millis"),
    (range(10**14, 10**17), "local-timestamp-micros"),
    (range(10**17, 2**63 - 10**12), "local-timestamp-nanos"),  # "infinity" is just below 2**63
)


class Table:
    """How a job reads rows with these `columns`. `schema` is their envelope's, packed, or null."""

    def __init__(self, job: Job, schema: bytes, columns: tuple[str, ...]) -> None:
        found = {each.field: _columns_of(each, columns) for each in wanted_fields(job, on_topic=True)}
        best = {field: names[0] for field, names in found.items() if names}
        self.order, self.line, self.store = best.get("id"), best.get("line"), best.get("key")
        """The columns that identify a line."""
        read = {name for names in found.values() for name in names}
        settings, types = job.input, _types(value_of(schema))
        self._converters: dict[str, Convert] = {}
        if types is not None:
            self._converters = {name: convert for name, convert in types.items() if name in read}
        elif settings.format != "avro":  # whose own schema has done all this
            for field in (*NUMBERS, "rebate"):
                if name := best.get(field):
                    self._converters[name] = partial(_number_of_no_scale, name)
            for name, scale in settings.decimal_scales.items():
                if name in read:
                    self._converters[name] = partial(_decimal, scale)
            if "time" in best and not (settings.time_unit or settings.time_format):
                self._converters[best["time"]] = _time_of_no_unit

    def plain(self, row: Row, is_deleted: bool) -> dict[str, object]:
        """A deleted row keeps only what identifies it, since the rest may be placeholders."""
        kept = [name for name in (self.order, self.line, self.store) if name] if is_deleted else row
        plain_row: dict[str, object] = {name: row[name] for name in kept}
        for name, convert in self._converters.items():
            if name in plain_row and (value := value_of(row[name])) is not None:
                converted = convert(value)
                if converted is not value:
                    plain_row[name] = converted
        return plain_row


def value_of(token: Raw | bytes | memoryview) -> Any:
    """None if it is damaged: the reader will say so, if the job reads it."""
    try:
        return msgspec.msgpack.decode(token)
    except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError):
        return None


def _columns_of(wanted: Wanted, columns: tuple[str, ...]) -> list[str]:
    """The columns in which the reader would look for a field, best first."""
    by_usual_name = [column for usual in wanted.usual for column in columns if plain(column) == usual]
    return [wanted.path, *by_usual_name] if wanted.path in columns else by_usual_name


def _types(schema: Any) -> dict[str, Convert] | None:
    """How to convert each column that needs it; None if this is no envelope's schema."""
    try:
        [after] = [field for field in schema["fields"] if field["field"] == "after"]
        types: dict[str, Convert] = {}
        for column in after["fields"]:
            name = column.get("name")
            if name == _DECIMAL:
                types[column["field"]] = partial(_decimal, int(column["parameters"]["scale"]))
            elif name == VARIABLE_DECIMAL:
                types[column["field"]] = _variable_decimal
            elif name in CONNECT_TYPES:
                types[column["field"]] = partial(_time, CONNECT_TYPES[name])
        return types
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _decimal(scale: int, value: object) -> object:
    """A converter may have been told to write numbers, which stay as they are."""
    try:
        unscaled = base64.b64decode(value, validate=True) if isinstance(value, str) else value
    except ValueError:
        return value
    return unscaled_decimal(unscaled, scale) if isinstance(unscaled, bytes) else value


def _variable_decimal(value: object) -> object:
    match value:
        case {"scale": int(scale), "value": unscaled}:
            return _decimal(scale, unscaled)
    return value


def _number_of_no_scale(column: str, value: object) -> object:
    if isinstance(value, str) and _BASE64.fullmatch(value):
        raise Fault(
            "BadAmount",
            f"{column} is {shown(value)}, a decimal whose scale the event does not give. If the column has "
            f"2 digits after the point, set input.decimal_scales.{column} = 2",
        )
    return _variable_decimal(value)


def _time(logical_type: str, ticks: object) -> object:
    if type(ticks) is not int:
        return ticks
    kind, per_second = TIMES[logical_type]
    epoch = datetime(1970, 1, 1, tzinfo=UTC if kind == avro_binary.INSTANT else None)
    try:
        if kind == avro_binary.DATE:
            return (epoch + timedelta(days=ticks)).date()
        return epoch + timedelta(milliseconds=ticks * 1000 // per_second)
    except OverflowError:
        return _NO_SUCH_TIME


def _time_of_no_unit(ticks: object) -> object:
    for sizes, logical_type in _UNITS_BY_SIZE:
        if type(ticks) is int and ticks in sizes:
            return _time(logical_type, ticks)
    return ticks
