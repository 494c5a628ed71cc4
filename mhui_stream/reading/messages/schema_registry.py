"""Looking up schemas in a Confluent Schema Registry, and telling the record's fault from the registry's."""

import re
import uuid
from typing import Any, Literal, NamedTuple

from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job.input import Input
from mhui_stream.reading.rules import Fault

_SCHEMA_NOT_FOUND = 40403
_LARGEST_ID = 2**31 - 1
_TIMEOUT_SECONDS = 5


class RegistryUnavailable(ClusterError):
    """The registry is away, refuses us or gives a schema that we cannot use. The records are not at fault."""


class Registered(NamedTuple):
    """A schema with all that it refers to."""

    kind: str
    """AVRO, JSON or PROTOBUF."""
    texts: dict[str, str]
    """By name. Each comes after those that it refers to, so the schema's own is the last."""


class SchemaRegistry:
    """Where a job finds the schemas of its records' keys, or of their values."""

    def __init__(self, settings: Input, part: Literal["key", "value"]) -> None:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        self.address = settings.registry.address
        self._format = "serialized" if settings.format == "protobuf" else None
        # An id belongs to a context. Given a subject, the registry looks in that subject's context too.
        self._subjects = [*(f"{topic}-{part}" for topic in settings.topics), None]
        properties = {**settings.registry.properties(), "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        try:
            self._client: Any = SchemaRegistryClient(properties)
        except (OSError, TypeError, ValueError) as error:  # whose text may quote a secret
            advice = "check its url, files and key_password"
            raise JobError(f"input.registry cannot be used ({type(error).__name__}); {advice}") from None

    def look_up(self, identity: int | uuid.UUID) -> Registered:
        """Raises a Fault if the registry is well and has no such schema."""
        try:
            schema, context = self._by_id(identity) if isinstance(identity, int) else self._by_guid(identity)
            if schema is not None:
                texts: dict[str, str] = {}
                if schema.schema_type != "JSON":  # whose records can be read without it
                    self._gather(schema, context, texts)
                return Registered(schema.schema_type or "AVRO", texts | {"default": schema.schema_str})
        except Exception as error:
            if (status := _status(error)) in (401, 403):
                advice = "check input.registry.username and password"
                reason = f"refuses us schema {identity} (HTTP {status}); {advice}"
            else:
                cause = f"HTTP {status}" if status else type(error).__name__
                reason = f"cannot give schema {identity} and its references ({cause})"
            raise RegistryUnavailable(f"the Schema Registry at {self.address} {reason}") from None
        raise Fault("UnknownSchema", f"the Schema Registry has no schema {identity}")

    def _by_id(self, number: int) -> tuple[Any, str]:
        """The schema, or None; and the prefix of its context's subjects."""
        if number > _LARGEST_ID:
            return None, ""
        refusal = None
        for subject in self._subjects:
            try:
                schema = self._client.get_schema(number, subject, self._format)
            except Exception as error:
                # The subject is a guess. It may not exist, or be another's.
                if _status(error) not in (403, 404):
                    raise
                is_unknown = getattr(error, "error_code", None) == _SCHEMA_NOT_FOUND
                if not is_unknown and (subject is None or _status(error) == 403):
                    refusal = error
            else:
                return schema, self._context(number, subject) if schema.references else ""
        if refusal:
            raise refusal
        return None, ""

    def _by_guid(self, guid: uuid.UUID) -> tuple[Any, str]:
        try:
            return self._client.get_schema_by_guid(str(guid), self._format), ""
        except Exception as error:
            if _status(error) != 404:
                raise
        # A registry from before GUIDs says 404 as a wrong address does. One that answers for ids is well.
        self._by_id(_LARGEST_ID)
        return None, ""

    def _context(self, number: int, subject: str | None) -> str:
        try:
            subjects = self._client.get_subjects_by_schema_id(number, subject, deleted=True)
        except Exception as error:
            if _status(error) not in (403, 404):
                raise
            subjects = []
        return _context_of(subjects[0]) if subjects else ""

    def _gather(self, schema: Any, context: str, texts: dict[str, str]) -> None:
        """Add what a schema refers to. A reference that names no context is in the schema's own."""
        for reference in schema.references or ():
            if reference.name not in texts:
                subject = reference.subject if _context_of(reference.subject) else context + reference.subject
                inner = self._client.get_version(subject, reference.version, True, self._format).schema
                self._gather(inner, _context_of(subject), texts)
                texts[reference.name] = inner.schema_str


def _status(error: Exception) -> int | None:
    return getattr(error, "http_status_code", None)


def _context_of(subject: str) -> str:
    """`:.shop:` for the subject `:.shop:sales-value`."""
    prefix = re.match(r":\.[^:]*:", subject)
    return prefix[0] if prefix else ""
