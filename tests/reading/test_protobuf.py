"""Protobuf input, as confluent-kafka's serializer writes it."""

import base64
import contextlib
import itertools
import random
from decimal import Decimal

import msgpack
import numpy as np
import pytest
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from mhui_stream.reading.messages.protobuf import ProtobufTranscoder
from tests.reading.protobuf_shop import protobuf_shop
from tests.reading.registry import framed
from tests.reading.support import baskets, decode, job_with


@pytest.fixture(scope="module")
def shop():
    with protobuf_shop() as registry_and_writer:
        yield registry_and_writer


def test_nested_messages_imports_and_well_known_types(shop):
    registry, write = shop
    items = [
        {"item": "tea", "quantity": {"value": 1234.56}, "price": {"units": 1000}},
        {"item": "mug", "price": {"units": -2, "nanos": -500_000_000}, "parts": [{"item": "lid"}]},
        {"item": "jam", "utility": {"value": (1999).to_bytes(2), "scale": 2}},
    ]
    time, never = {"seconds": 1_700_000_000, "nanos": 5_000_000}, {"seconds": 2**62, "nanos": -1}
    sale = write("shop.Till.Sale", time=time, items=items, expires=never, shelves={1: "a"})
    stray_index = sale[:5] + b"\2\x7e" + sale[8:]
    records = [sale, write("shop.Visit", page="/"), sale[:-2], sale[:5], stray_index]
    decoded = decode(records, job_with(format="protobuf", registry=registry))
    assert baskets(decoded.batch) == [[("tea", 12_345_600_000), ("mug", -25_000), ("jam", 199_900)]]
    assert decoded.batch.times.tolist() == [1_700_000_000_005]
    assert not decoded.batch.ids.any()  # an id that was never set is none
    assert [reject.cause for reject in decoded.rejects] == ["MissingItems"] + ["Malformed"] * 3


def test_an_enum_is_its_name_also_at_its_default(shop):
    registry, write = shop
    items = [{"item": "tea", "price": {"units": 1}}]
    job = job_with(format="protobuf", registry=registry, fields={"id": "kind"})
    first, second = (write("shop.Till.Sale", items=items, kind=kind) for kind in ("SHOP", "WEB"))
    plain = job_with(format="json")
    named = [b'{"id": "%s", "items": [{"item": "tea", "price": 1}]}' % name for name in (b"SHOP", b"WEB")]
    assert decode([first, second], job).batch.ids.tolist() == decode(named, plain).batch.ids.tolist()


SCALARS = (
    "INT32 UINT32 INT64 UINT64 SINT32 SINT64 BOOL FIXED32 SFIXED32 FLOAT FIXED64 SFIXED64 DOUBLE STRING BYTES"
)
NAMED = (
    "google.protobuf.Timestamp",
    "google.type.Money",
    "confluent.type.Decimal",
    "google.protobuf.StringValue",
)
TYPES = [
    *(f"type: TYPE_{name}" for name in SCALARS.split()),
    *(f'type_name: ".{name}"' for name in (*NAMED, "google.protobuf.DoubleValue", "all.Kind", "all.All")),
]


def schema_of_all_types():
    """Each type alone, repeated, as a map's value, and as one of several alternatives."""
    fields, entries = [], []
    for number, kind in enumerate(TYPES):
        entry = f'type_name: ".all.All.Map{number}Entry" label: LABEL_REPEATED'
        forms = {"one": kind, "list": f"{kind} label: LABEL_REPEATED", "map": entry}
        for step, (name, form) in enumerate(forms.items()):
            fields.append(f'field {{ name: "{name}{number}" number: {9 * number + 2 * step + 1} {form} }}')
        entries.append(
            f'nested_type {{ name: "Map{number}Entry" options {{ map_entry: true }} '
            'field { name: "key" number: 1 type: TYPE_STRING } '
            f'field {{ name: "value" number: 2 {kind} }} }}'
        )
    for number, kind in enumerate(TYPES):
        fields.append(f'field {{ name: "either{number}" number: {9 * number + 7} {kind} oneof_index: 0 }}')
    imports = ["google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto", "google/type/money.proto"]
    text = f"""name: "all.proto" package: "all" syntax: "proto3"
        dependency: {[*imports, "confluent/type/decimal.proto"]}
        message_type {{ name: "All" {" ".join(fields + entries)} oneof_decl {{ name: "either" }} }}
        enum_type {{ name: "Kind" value {{ name: "SHOP" number: 0 }} value {{ name: "WEB" number: -1 }} }}"""
    return text_format.Parse(text, FileDescriptorProto())


def random_fields(described, chance, depth):
    def value(field):
        if field.message_type:
            return random_fields(field.message_type, chance, depth - 1)
        if field.name in ("scale", "units"):
            return chance.randrange(30)
        edges = {
            FieldDescriptor.CPPTYPE_INT32: [0, -1, 200, -(2**31)],
            FieldDescriptor.CPPTYPE_UINT32: [0, 2**32 - 1],
            FieldDescriptor.CPPTYPE_INT64: [0, -1, 2**63 - 1, -(2**63)],
            FieldDescriptor.CPPTYPE_UINT64: [0, 7, 2**64 - 1],
            FieldDescriptor.CPPTYPE_BOOL: [False, True],
            FieldDescriptor.CPPTYPE_ENUM: [0, -1],
            FieldDescriptor.CPPTYPE_STRING: [b"", b"tea", "é".encode() * 40],
        }
        return chance.choice(edges.get(field.cpp_type, [0.0, 2.55, -1e9]))

    chosen = {}
    for field in chance.sample(list(described.fields), min(len(described.fields), 5 if depth > 0 else 0)):
        if field.message_type and field.message_type.GetOptions().map_entry:
            chosen[field.name] = {key: value(field.message_type.fields[1]) for key in ("", "a")}
        else:
            chosen[field.name] = [value(field) for _ in range(3)] if field.is_repeated else value(field)
    return chosen


def meanings(transcode, records):
    """Each record's values, with the spellings of one number made alike; or None if it is refused."""

    def alike(value):
        if isinstance(value, dict):
            return {key: alike(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(alike, value))
        with contextlib.suppress(ArithmeticError), np.errstate(over="ignore"):
            if isinstance(value, str | float):
                return str(Decimal(value).normalize() if isinstance(value, str) else np.float32(value))
        return value

    faults = {}
    packed = transcode(records, faults)
    data, spans = packed.data, packed.spans
    tokens = (data[start:stop].tobytes().replace(b"\xc7\x0c\xff", b"\xc7\x0c\1") for start, stop in spans)
    return [
        None if row in faults else alike(msgpack.unpackb(token, unicode_errors="replace"))
        for row, token in enumerate(tokens)
    ]


def test_the_kernel_reads_what_the_deserializer_does(monkeypatch):
    file, chance = schema_of_all_types(), random.Random(1)
    described = (
        descriptor_pool.Default().AddSerializedFile(file.SerializeToString()).message_types_by_name["All"]
    )
    kind = message_factory.GetMessageClass(described)
    bodies = [kind(**random_fields(described, chance, 3)).SerializeToString() for _ in range(200)]
    joined = [one + other for one, other in itertools.pairwise(bodies[:50])]  # which merges them
    damaged = [
        bytes(byte ^ (chance.random() < 0.01) << chance.randrange(8) for byte in each) for each in bodies
    ]
    records = [
        framed(1, b"\0" + body) for body in (*bodies, *joined, *damaged, *(each[:-1] for each in bodies))
    ]
    transcoder = ProtobufTranscoder({"all.proto": base64.b64encode(file.SerializeToString())}, 5)
    expected, left = meanings(transcoder.deserialize, records), []
    slowly = transcoder.deserialize
    monkeypatch.setattr(
        transcoder, "deserialize", lambda rest, faults: left.extend(rest) or slowly(rest, faults)
    )
    for record, ours, theirs in zip(records, meanings(transcoder, records), expected, strict=True):
        if ours != theirs:  # the kernel leaves bad text to be judged if it is read
            with pytest.raises(DecodeError, match="UTF-8"):
                kind.FromString(record[6:])
    assert len(set(records[:200]) - set(left)) > 140
