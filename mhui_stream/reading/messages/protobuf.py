"""Protobuf records as MessagePack. A kernel rewrites the everyday ones, and confluent-kafka the rest."""

import base64
import importlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from mhui_stream.reading.messages import protobuf_binary as binary
from mhui_stream.reading.messages.binary_values import rewritten
from mhui_stream.reading.messages.protobuf_plan import Planner
from mhui_stream.reading.messages.protobuf_values import Converters
from mhui_stream.reading.messages.transcoding import Packed, from_objects, with_rows
from mhui_stream.reading.rules import Fault, Faults

Indexes = tuple[int, ...]
"""After its frame, a record says which message of the file it is: an index for each level of nesting."""

# A registry sends no reference for a file in these folders. Each is a module of the package beside it.
_BUILT_IN = {"google/": "", "confluent/": "confluent_kafka.schema_registry."}


class ProtobufTranscoder:
    """For the records of one schema, whichever of its messages each holds.

    `files` are Base64 descriptors by name: those that it imports, and last its own.
    """

    def __init__(self, files: Mapping[str, str], frame: int) -> None:
        self._frame = frame
        self._pool = descriptor_pool.DescriptorPool()
        for name, text in files.items():
            file = FileDescriptorProto.FromString(base64.b64decode(text))
            file.name = name
            self._add(file)
        messages = dict(self._messages(file.message_type, file.package))
        converters = Converters()
        # Given no registry, a deserializer takes the class's word for the schema, and looks up nothing.
        self._readers = {
            indexes: (ProtobufDeserializer(GetMessageClass(message)), converters.of_message(message))
            for indexes, message in messages.items()
        }
        planner = Planner(lambda message: converters.of_message(message)(GetMessageClass(message)()))
        self._roots = {
            _spelled(indexes): planner.root(message)
            for indexes, message in messages.items()
            if max(*indexes, len(indexes)) < 64
        }
        self._plan = planner.plan()

    def __call__(self, records: Sequence[bytes], faults: Faults) -> Packed:
        records = Packed.of(records)
        if records and records.all_start_with(self._opening(records[0])):
            roots = np.full(len(records), self._root(records[0]))  # the usual batch
        else:
            roots = np.fromiter(map(self._root, records), np.int64, len(records))
        packed = rewritten(records, binary.rewrite, self._frame, roots, self._plan)
        left = np.flatnonzero(packed.spans[:, 1] == binary.LEFT).tolist()
        return with_rows(packed, [(left, self.deserialize)], records, faults) if left else packed

    def _opening(self, record: bytes) -> bytes:
        """The frame, and the indexes that say which of the schema's messages follows."""
        return record[: self._frame + 1 + sum(record[self._frame : self._frame + 1]) // 2]

    def _root(self, record: bytes) -> int:
        return self._roots.get(self._opening(record)[self._frame :], binary.LEFT)

    def deserialize(self, records: Sequence[bytes], faults: Faults) -> Packed:
        """The same without the kernel."""
        values = []
        for row, record in enumerate(records):
            try:
                identity = SchemaId("PROTOBUF")
                identity.from_bytes(io.BytesIO(record))
                deserialize, convert = self._readers[tuple(identity.message_indexes or ())]
                values.append(convert(deserialize(record)))
            except Exception as error:  # damaged bytes raise nearly anything in there
                reason = f"the message cannot be read as protobuf by its schema ({type(error).__name__})"
                faults.setdefault(row, Fault("Malformed", reason))
                values.append(None)
        return from_objects(values, faults)

    def _add(self, file: Any) -> None:
        for name in file.dependency:
            try:
                self._pool.FindFileByName(name)
            except KeyError:
                self._add(_built_in(name))
        self._pool.AddSerializedFile(file.SerializeToString())

    def _messages(self, listed: Any, scope: str, above: Indexes = ()) -> Iterator[tuple[Indexes, Any]]:
        for index, message in enumerate(listed):
            name = f"{scope}.{message.name}".removeprefix(".")
            yield (*above, index), self._pool.FindMessageTypeByName(name)
            yield from self._messages(message.nested_type, name, (*above, index))


def _spelled(indexes: Indexes) -> bytes:
    """Small indexes are written doubled, after their number. The first message is just a zero."""
    return b"\0" if indexes == (0,) else bytes(2 * number for number in (len(indexes), *indexes))


def _built_in(name: str) -> Any:
    for folder, package in _BUILT_IN.items():
        if name.startswith(folder):
            module = importlib.import_module(f"{package}{name.removesuffix('.proto').replace('/', '.')}_pb2")
            file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
            file.name = name
            return file
    raise ValueError(f"it imports {name}, and has no reference to that")
