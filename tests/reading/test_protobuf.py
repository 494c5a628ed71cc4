"""Protobuf input, as confluent-kafka's serializer writes it."""

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from tests.reading.registry import CREDENTIALS, serving
from tests.reading.support import baskets, decode, job_with

LINE = """
name: "shop/line.proto" package: "shop" syntax: "proto3"
dependency: ["google/type/money.proto", "google/protobuf/wrappers.proto", "confluent/type/decimal.proto"]
message_type { name: "Line"
  field { name: "item" number: 1 type: TYPE_STRING }
  field { name: "quantity" number: 2 type_name: ".google.protobuf.FloatValue" }
  field { name: "price" number: 3 type_name: ".google.type.Money" }
  field { name: "utility" number: 4 type_name: ".confluent.type.Decimal" }
  field { name: "parts" number: 5 type_name: ".shop.Line" label: LABEL_REPEATED } }
"""
EVENTS = """
name: "shop/events.proto" package: "shop" syntax: "proto3"
dependency: ["shop/line.proto", "google/protobuf/timestamp.proto"]
message_type { name: "Visit" field { name: "page" number: 1 type: TYPE_STRING } }
message_type { name: "Till" nested_type { name: "Sale"
  field { name: "id" number: 1 type: TYPE_STRING }
  field { name: "time" number: 2 type_name: ".google.protobuf.Timestamp" }
  field { name: "items" number: 3 type_name: ".shop.Line" label: LABEL_REPEATED }
  field { name: "expires" number: 4 type_name: ".google.protobuf.Timestamp" }
  field { name: "shelves" number: 5 type_name: ".shop.Till.Sale.ShelvesEntry" label: LABEL_REPEATED }
  field { name: "kind" number: 6 type_name: ".shop.Kind" }
  nested_type { name: "ShelvesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_INT32 } field { name: "value" number: 2 type: TYPE_STRING } } } }
enum_type { name: "Kind" value { name: "SHOP" number: 0 } value { name: "WEB" number: 1 } }
"""


@pytest.fixture(scope="module")
def shop():
    """A registry, and a function that writes a message."""
    pool = descriptor_pool.Default()  # the serializer's module has put the built-in files there
    for text in (LINE, EVENTS):
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    with serving() as registry:
        client = SchemaRegistryClient({"url": registry.url})

        def write(name, **fields):
            kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
            serializer = ProtobufSerializer(kind, client, {"subject.name.strategy": lambda *_: name})
            return serializer(kind(**fields), SerializationContext("transactions", "value"))

        yield {"url": registry.url, **CREDENTIALS}, write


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
