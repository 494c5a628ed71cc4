"""Confluent-framed Avro and JSON Schema records."""

from mhui_stream.errors import ClusterError


class RegistryUnavailable(ClusterError):
    """The Schema Registry is away or refuses us. The records are not at fault: try them again later."""
