"""Confluent-framed records: each opens with the id of its schema, which says how to read the rest."""

import uuid
from collections.abc import Sequence
from importlib import import_module
from typing import Literal

from mhui_stream.errors import JobError
from mhui_stream.job.input import Input
from mhui_stream.reading.messages.avro import AvroTranscoder
from mhui_stream.reading.messages.schema_registry import Registered, RegistryUnavailable, SchemaRegistry
from mhui_stream.reading.messages.transcoding import Packed, Transcoder, from_json, from_msgpack, with_rows
from mhui_stream.reading.rules import MAX_RECORD_BYTES, Fault, Faults, too_large

PLAIN_FORMATS: dict[str, Transcoder] = {"msgpack": from_msgpack, "json": from_json}
FORMATS = {"AVRO": "avro", "JSON": "json-schema", "PROTOBUF": "protobuf"}
_ID_FRAME, _GUID_FRAME = 5, 17
"""In bytes: a zero and an id, or a one and a GUID."""


def transcoder_for(settings: Input) -> Transcoder:
    """What rewrites records of `input.format` as MessagePack."""
    return PLAIN_FORMATS.get(settings.format) or RegistryTranscoder(settings)


class RegistryTranscoder:
    """Turns framed records into MessagePack."""

    def __init__(self, settings: Input, part: Literal["key", "value"] = "value") -> None:
        self._format = settings.format
        self._known: dict[bytes, Transcoder] = {}
        try:
            self._registry = SchemaRegistry(settings, part)
            if self._format == "protobuf":
                import_module("mhui_stream.reading.messages.protobuf")
        except ImportError:
            raise JobError(
                f'input.format = "{settings.format}" needs an extra: pip install "mhui-stream[registry]"'
            ) from None

    def __call__(self, records: Sequence[bytes], faults: Faults) -> Packed:
        records = Packed.of(records)
        frame = records[0][:_ID_FRAME] if records else b""
        if (
            frame in self._known
            and records.all_start_with(frame)
            and records.lengths.max() <= MAX_RECORD_BYTES
        ):
            return self._known[frame](records, faults)  # the usual batch
        groups: dict[bytes, list[int]] = {}
        for row, record in enumerate(records):
            if len(record) > MAX_RECORD_BYTES:
                faults.setdefault(row, too_large())
            else:
                groups.setdefault(record[: _frame_length(record)], []).append(row)
        readable = []
        for frame, rows in groups.items():
            try:
                readable.append((rows, self._transcoder(frame)))
            except Fault as fault:
                for row in rows:
                    faults.setdefault(row, fault.with_traceback(None))
        return with_rows(from_msgpack([b""] * len(records)), readable, records, faults)

    def _transcoder(self, frame: bytes) -> Transcoder:
        if frame not in self._known:
            advice = f'is input.format = "{self._format}" right?'
            if len(frame) != _frame_length(frame) or frame[0] > 1:
                raise Fault("Malformed", f"the message has no schema id; {advice}")
            identity = schema_id(frame)
            schema = self._registry.look_up(identity)
            if (found := FORMATS.get(schema.kind, schema.kind)) != self._format:
                raise Fault("Malformed", f"the message's schema, {identity}, is {found}; {advice}")
            try:
                self._known[frame] = _of_schema(schema, len(frame))
            except Exception as error:
                raise RegistryUnavailable(
                    f"schema {identity} of the Schema Registry at {self._registry.address} cannot be used: "
                    f"{type(error).__name__}: {str(error)[:200]}"
                ) from None
        return self._known[frame]


def schema_id(record: bytes) -> int | uuid.UUID:
    frame = record[1 : _frame_length(record)]
    return uuid.UUID(bytes=frame) if len(frame) == _GUID_FRAME - 1 else int.from_bytes(frame)


def _frame_length(record: bytes) -> int:
    return _GUID_FRAME if record[:1] == b"\1" else _ID_FRAME


def _of_schema(schema: Registered, frame: int) -> Transcoder:
    if schema.kind == "AVRO":
        return AvroTranscoder(list(schema.texts.values()), frame)
    if schema.kind == "PROTOBUF":
        from mhui_stream.reading.messages.protobuf import ProtobufTranscoder

        return ProtobufTranscoder(schema.texts, frame)
    # The text goes on to our own reader, which checks the fields that the job uses.
    return lambda records, faults: from_json(Packed.of(records).after(frame), faults)
