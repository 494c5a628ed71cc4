"""A shop's Protobuf messages, as confluent-kafka's serializer writes them."""

import functools
from contextlib import contextmanager

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from tests.reading.registry import CREDENTIALS, serving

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


@functools.cache  # a pool takes each file only once
def shop_pool():
    pool = descriptor_pool.Default()  # the serializer's module has put the built-in files there
    for text in (LINE, EVENTS):
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    return pool


@contextmanager
def protobuf_shop():
    """A registry, and a function that writes a message."""
    pool = shop_pool()
    with serving() as registry:
        client = SchemaRegistryClient({"url": registry.url})

        def write(name, **fields):
            kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
            serializer = ProtobufSerializer(kind, client, {"subject.name.strategy": lambda *_: name})
            return serializer(kind(**fields), SerializationContext("transactions", "value"))

        yield {"url": registry.url, **CREDENTIALS}, write
