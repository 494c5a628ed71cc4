"""Avro records as MessagePack.

Reading needs only a schema's shape, so its defaults, aliases and other attributes are never looked at,
and no schema that a registry has accepted can fail for them.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from mhui_stream.reading.messages import avro_binary as binary
from mhui_stream.reading.messages.binary_values import rewritten
from mhui_stream.reading.messages.transcoding import Packed, pack
from mhui_stream.reading.rules import Fault, Faults, too_deep, too_large
from mhui_stream.reading.spans import padded

_KINDS = {
    "null": binary.NULL,
    "boolean": binary.BOOLEAN,
    "int": binary.WHOLE,
    "long": binary.WHOLE,
    "float": binary.FLOAT,
    "double": binary.DOUBLE,
    "string": binary.STRING,
    "bytes": binary.BYTES,
    "fixed": binary.BYTES,
    "enum": binary.ENUM,
    "array": binary.ARRAY,
    "map": binary.MAP,
    "record": binary.RECORD,
    "error": binary.RECORD,
}
TIMES = {
    "date": (binary.DATE, 1),
    "timestamp-millis": (binary.INSTANT, 10**3),
    "timestamp-micros": (binary.INSTANT, 10**6),
    "timestamp-nanos": (binary.INSTANT, 10**9),
    "local-timestamp-millis": (binary.LOCAL_TIME, 10**3),
    "local-timestamp-micros": (binary.LOCAL_TIME, 10**6),
    "local-timestamp-nanos": (binary.LOCAL_TIME, 10**9),
}
"""The kind and the ticks in a second of each logical type that is a time."""
CONNECT_TYPES = {
    "io.debezium.time.Date": "date",
    "io.debezium.time.Timestamp": "local-timestamp-millis",
    "io.debezium.time.MicroTimestamp": "local-timestamp-micros",
    "io.debezium.time.NanoTimestamp": "local-timestamp-nanos",
    "org.apache.kafka.connect.data.Date": "date",
    "org.apache.kafka.connect.data.Timestamp": "timestamp-millis",
}
"""Kafka Connect's names for those."""
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"


class AvroTranscoder:
    """For the records of one schema, which open with a frame of `frame` bytes.

    `schemas` are JSON texts: those that it refers to, and last its own.
    """

    def __init__(self, schemas: Sequence[str], frame: int) -> None:
        self._frame = frame
        self._plan = _Planner().plan([json.loads(text) for text in schemas])

    def __call__(self, records: Sequence[bytes], faults: Faults) -> Packed:
        packed = rewritten(records, binary.rewrite, self._frame, self._plan)
        spans = packed.spans
        for row in np.flatnonzero(spans[:, 1] < 0).tolist():
            faults.setdefault(row, _explain(spans[row, 1]))
            spans[row, 1] = spans[row, 0]
        return packed


def warm_up() -> None:
    """Compile or load the kernel."""
    AvroTranscoder(['"null"'], 0)([b""], {})


def _explain(verdict: int) -> Fault:
    if verdict == binary.MALFORMED:
        return Fault("Malformed", "the message cannot be read as avro by its schema")
    return too_deep() if verdict == binary.TOO_DEEP else too_large()


class _Planner:
    """Turns a schema into the kernel's tables."""

    def __init__(self) -> None:
        self._nodes: list[list[int]] = [[]]  # the first becomes a copy of the root
        self._links: list[tuple[int, int, int]] = []
        self._names = bytearray()
        self._named: dict[str, int] = {}

    def plan(self, schemas: list[Any]) -> binary.Plan:
        *_, root = (self._node(schema, "") for schema in schemas)
        self._nodes[0] = self._nodes[root]
        links = np.array(self._links, np.int64).reshape(-1, 3)
        return binary.Plan(np.array(self._nodes, np.int64), links, padded([bytes(self._names)]))

    def _node(self, schema: Any, namespace: str) -> int:
        if isinstance(schema, list):
            node = self._add(binary.UNION)
            self._link(node, [(self._node(branch, namespace), None) for branch in schema])
            return node
        schema = {"type": schema} if isinstance(schema, str) else schema
        name = schema["type"]
        if not isinstance(name, str):
            return self._node(name, namespace)
        if name not in _KINDS:
            for full_name in (f"{namespace}.{name}", name.removeprefix(".")):
                if full_name in self._named:
                    return self._named[full_name]
            raise ValueError(f"the type {name} is not defined")
        size = int(schema["size"]) if name == "fixed" else binary.VARIABLE
        node = self._add(*_meaning(schema, _KINDS[name]), size)
        if name in ("record", "error", "enum", "fixed"):
            full_name = schema["name"]
            if "." not in full_name:
                full_name = f"{schema.get('namespace', namespace) or ''}.{full_name}".removeprefix(".")
            self._named[full_name], namespace = node, full_name.rpartition(".")[0]
        match _KINDS[name]:
            case binary.RECORD:
                fields = schema["fields"]
                self._link(node, [(self._node(each["type"], namespace), each["name"]) for each in fields])
            case binary.ENUM:
                self._link(node, [(node, symbol) for symbol in schema["symbols"]])
            case binary.ARRAY | binary.MAP:
                inner = schema["items" if name == "array" else "values"]
                self._link(node, [(self._node(inner, namespace), None)])
        return node

    def _add(self, kind: int, detail: int = 0, size: int = binary.VARIABLE) -> int:
        node = [0] * 5
        node[binary.KIND], node[binary.DETAIL], node[binary.SIZE] = kind, detail, size
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _link(self, node: int, targets: list[tuple[int, str | None]]) -> None:
        self._nodes[node][binary.FIRST_LINK], self._nodes[node][binary.LINKS] = len(self._links), len(targets)
        for target, name in targets:
            packed = b"" if name is None else pack(name)
            self._links.append((target, len(self._names), len(packed)))
            self._names += packed


def _meaning(schema: dict[str, Any], kind: int) -> tuple[int, int]:
    """A node's kind and detail. As Avro asks, a logical type that does not fit its type is ignored."""
    connect_name = str(schema.get("connect.name"))
    logical = str(schema.get("logicalType", CONNECT_TYPES.get(connect_name)))
    if kind == binary.WHOLE and logical in TIMES:
        return TIMES[logical]
    if kind == binary.BYTES and logical == "decimal":
        scale = str(schema.get("scale", 0))
        return (binary.DECIMAL, int(scale)) if scale.isdecimal() and len(scale) < 9 else (kind, 0)
    is_variable = kind == binary.RECORD and connect_name == VARIABLE_DECIMAL
    if is_variable and [each["type"] for each in schema["fields"]] == ["int", "bytes"]:
        return binary.SCALED_DECIMAL, 0
    return kind, 0
