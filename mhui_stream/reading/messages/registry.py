"""Confluent-framed Avro and JSON Schema records, through confluent-kafka's deserializers."""

import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job.input import Input, Registry
from mhui_stream.reading.messages.transcoding import Packed, from_json, from_objects
from mhui_stream.reading.rules import MAX_RECORD_BYTES, Fault, Faults, too_large

_SCHEMA_NOT_FOUND = 40403
_TIMEOUT_SECONDS = 5
_SHORT_FLOAT = "mhui-shortest-decimal"


class RegistryUnavailable(ClusterError):
    """The Schema Registry is away or refuses us. The records are not at fault: try them again later."""


class RegistryTranscoder:
    """Turns framed records into MessagePack."""

    def __init__(self, settings: Input) -> None:
        self._format = settings.format
        try:
            self._deserialize = _deserializer(settings)
        except ImportError:
            raise JobError(
                f'input.format = "{settings.format}" needs an extra: pip install "mhui-stream[registry]"'
            ) from None

    def __call__(self, records: Sequence[bytes], faults: Faults) -> Packed:
        values: list[Any] = []
        unknown: dict[bytes, Fault] = {}  # by frame, so that the registry is asked once a batch
        for row, record in enumerate(records):
            try:
                if record[:5] in unknown:
                    raise unknown[record[:5]]
                values.append(self._read(record))
            except Fault as fault:
                values.append(b"")
                faults[row] = fault.with_traceback(None)
                if fault.cause == "UnknownSchema" and record[0] == 0:
                    unknown[record[:5]] = fault
        return from_objects(values, faults) if self._format == "avro" else from_json(values, faults)

    def _read(self, record: bytes) -> object:
        if len(record) > MAX_RECORD_BYTES:
            raise too_large()
        if len(record) <= 5 or record[0] > 1:
            raise Fault(
                "Malformed", f'the message has no schema id; is input.format = "{self._format}" right?'
            )
        try:
            return self._deserialize(record)
        except (Fault, RegistryUnavailable):
            raise
        except Exception as error:  # damaged bytes raise nearly anything in there
            message = f"the message cannot be read as {self._format} by its schema ({type(error).__name__})"
            raise Fault("Malformed", message) from None


def _deserializer(settings: Input) -> Any:
    client = _client(settings.registry)
    # The default strategy asks the registry for the topic's subject, which reading by id does not need.
    options = {"subject.name.strategy": lambda *_: None}
    if settings.format == "avro":
        from confluent_kafka.schema_registry.avro import AvroDeserializer
        from fastavro.read import LOGICAL_READERS

        LOGICAL_READERS[f"float-{_SHORT_FLOAT}"] = lambda value, *_: Decimal(str(np.float32(value)))
        return AvroDeserializer(client, conf=options)
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer

    # The text goes on to our own reader, which checks the fields that the job uses.
    return JSONDeserializer(
        None, schema_registry_client=client, conf={**options, "validate": False}, json_decode=bytes
    )


def _client(registry: Registry) -> Any:
    """A client whose failures say whether the record or the registry is at fault."""
    from confluent_kafka.schema_registry import SchemaRegistryClient

    properties = {**registry.properties(), "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
    try:
        client: Any = SchemaRegistryClient(properties)
    except (OSError, TypeError, ValueError) as error:  # whose text may quote a secret
        raise JobError(
            f"input.registry cannot be used ({type(error).__name__}); check its url, files and key_password"
        ) from None
    for name in ("get_schema", "get_schema_by_guid", "get_version"):
        setattr(client, name, _guarded(getattr(client, name), registry))
    return client


def _guarded(fetch: Callable[..., Any], registry: Registry) -> Callable[..., Any]:
    marked: dict[str, Any] = {}

    def guarded(identity: object, *arguments: object, **options: object) -> Any:
        key = str((identity, *arguments))
        if key not in marked:
            try:
                found = fetch(identity, *arguments, **options)
            except Exception as error:
                raise _explain(error, identity, registry) from None
            marked[key] = _with_marked_floats(found)
        return marked[key]

    return guarded


def _explain(error: Exception, identity: object, registry: Registry) -> Exception:
    if getattr(error, "error_code", None) == _SCHEMA_NOT_FOUND:
        return Fault("UnknownSchema", f"the Schema Registry has no schema {identity}")
    status = getattr(error, "http_status_code", None)
    if status in (401, 403):
        reason = f"refuses us (HTTP {status}); check input.registry.username and password"
    else:
        reason = f"cannot be used ({f'HTTP {status}' if status else type(error).__name__})"
    return RegistryUnavailable(f"the Schema Registry at {registry.address} {reason}")


def _with_marked_floats(found: Any) -> Any:
    """Mark an Avro schema's 32-bit floats, which once widened no longer show the decimal that was meant."""
    import attrs

    if hasattr(found, "schema"):  # a subject's version
        return attrs.evolve(found, schema=_with_marked_floats(found.schema))
    if found.schema_type not in (None, "AVRO") or '"float"' not in found.schema_str:
        return found
    return attrs.evolve(found, schema_str=json.dumps(_mark(json.loads(found.schema_str))))


def _mark(schema: Any) -> Any:
    if schema in ("float", {"type": "float"}):
        return {"type": "float", "logicalType": _SHORT_FLOAT}
    if isinstance(schema, list):
        return [_mark(option) for option in schema]
    if isinstance(schema, dict):
        nested = ("type", "items", "values", "fields")
        return {key: _mark(value) if key in nested else value for key, value in schema.items()}
    return schema
