"""Protobuf records as MessagePack, through confluent-kafka's deserializer."""

import base64
import importlib
import io
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from mhui_stream.reading.messages.decimals import unscaled_decimal
from mhui_stream.reading.messages.transcoding import Packed, from_objects
from mhui_stream.reading.rules import Fault, Faults

Convert = Callable[[Any], object]

# A registry sends no reference for a file in these folders. Each is a module of the package beside it.
_BUILT_IN = {"google/": "", "confluent/": "confluent_kafka.schema_registry."}
_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")


class ProtobufTranscoder:
    """For the records of one schema, whichever of its messages each holds.

    `files` are Base64 descriptors by name: those that it imports, and last its own.
    """

    def __init__(self, files: Mapping[str, str], frame: int) -> None:
        self._frame = frame
        self._pool = descriptor_pool.DescriptorPool()
        for name, text in files.items():
            self._described = FileDescriptorProto.FromString(base64.b64decode(text))
            self._described.name = name
            self._file = self._add(self._described)
        self._readers: dict[tuple[int, ...], Convert] = {}
        self._converters: dict[str, Convert] = {}

    def __call__(self, records: Sequence[bytes], faults: Faults) -> Packed:
        values = []
        for row, record in enumerate(records):
            try:
                values.append(self._reader(record)(record))
            except Exception as error:  # damaged bytes raise nearly anything in there
                reason = f"the message cannot be read as protobuf by its schema ({type(error).__name__})"
                faults.setdefault(row, Fault("Malformed", reason))
                values.append(None)
        return from_objects(values, faults)

    def _add(self, file: Any) -> Any:
        for name in file.dependency:
            try:
                self._pool.FindFileByName(name)
            except KeyError:
                self._add(_built_in(name))
        return self._pool.AddSerializedFile(file.SerializeToString())

    def _reader(self, record: bytes) -> Convert:
        """After its frame, a record says which message it is: an index for each level of nesting."""
        indexes: tuple[int, ...] = (0,)
        if record[self._frame]:
            identity = SchemaId("PROTOBUF")
            identity.from_bytes(io.BytesIO(record))
            indexes = tuple(identity.message_indexes or ())
        if indexes not in self._readers:
            names, choices = [self._file.package], self._described.message_type
            for index in indexes:
                if index < 0:
                    raise IndexError(index)
                names, choices = [*names, choices[index].name], choices[index].nested_type
            described = self._pool.FindMessageTypeByName(".".join(names).removeprefix("."))
            # Given no registry, it takes the class's word for the schema, and does not look it up each time.
            deserialize = ProtobufDeserializer(message_factory.GetMessageClass(described))
            convert = self._of_message(described)
            self._readers[indexes] = lambda record: convert(deserialize(record))
        return self._readers[indexes]

    def _of_message(self, described: Any) -> Convert:
        """A field that is not set is null if the schema can tell that, and otherwise has its default."""
        name = described.full_name
        if name in _WELL_KNOWN:
            return _WELL_KNOWN[name]
        if name.removeprefix("google.protobuf.").removesuffix("Value") in _WRAPPERS:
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
        if field.message_type and field.message_type.GetOptions().map_entry:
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
            return self._of_message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return _shortest if field.type == field.TYPE_FLOAT else None


def _built_in(name: str) -> Any:
    for folder, package in _BUILT_IN.items():
        if name.startswith(folder):
            module = importlib.import_module(f"{package}{name.removesuffix('.proto').replace('/', '.')}_pb2")
            file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
            file.name = name
            return file
    raise ValueError(f"it imports {name}, and has no reference to that")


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


_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Struct": _free_form,
    "google.protobuf.ListValue": _free_form,
    "google.protobuf.Value": _free_form,
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.Decimal": lambda number: number.value,
    "google.type.Money": lambda money: Decimal(money.units * 10**9 + money.nanos).scaleb(-9),
    "confluent.type.Decimal": lambda number: unscaled_decimal(number.value, number.scale),
}
