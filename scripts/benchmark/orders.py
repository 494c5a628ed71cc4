"""Orders as shops send them: ten lines with titles, an id for a key, and a field that no job reads."""

import base64
import functools
import io
import itertools
import json
from collections.abc import Callable, Iterator

import fastavro
import numpy as np
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from mhui_stream.demo.quest import Quest
from mhui_stream.job.values import HOUR
from mhui_stream.kafka.produce import Record
from tests.reading.registry import framed, record

ORDERS_AN_HOUR = 10_000
FIRST_TIME = 1_704_067_200_000
_BASKETS = 100_000
VARIANTS = 70
"""Of each of the thousand products, in the shape `catalog`."""

_HEAD = {"id": "string", "time": {"type": "long", "logicalType": "timestamp-millis"}}
_LINE = record("Line", item="string", title="string", quantity="int", price="double")
_BODY = {"channel": "string", "items": {"type": "array", "items": _LINE}}
_PROTO = text_format.Parse(
    """name: "order.proto" syntax: "proto3"
    message_type { name: "Order"
      field { name: "id" number: 1 type: TYPE_STRING }
      field { name: "time" number: 2 type: TYPE_INT64 }
      field { name: "channel" number: 3 type: TYPE_STRING }
      field { name: "items" number: 4 type_name: ".Line" label: LABEL_REPEATED } }
    message_type { name: "Line"
      field { name: "item" number: 1 type: TYPE_STRING }
      field { name: "title" number: 2 type: TYPE_STRING }
      field { name: "quantity" number: 3 type: TYPE_INT32 }
      field { name: "price" number: 4 type: TYPE_DOUBLE } }""",
    FileDescriptorProto(),
)
SCHEMAS = {
    "/schemas/ids/1": {"schema": json.dumps(record("Order", **_HEAD, **_BODY))},
    "/schemas/ids/2": {
        "schemaType": "PROTOBUF",
        "schema": base64.b64encode(_PROTO.SerializeToString()).decode(),
    },
}
"""What a registry must answer."""

Part = Callable[[dict], bytes]


def orders(shape: str, hours: int) -> Iterator[list[Record]]:
    """An hour's records at a time.

    `shape` is json, avro or protobuf; or in JSON, `lines` with a record for each, or a large `catalog`.
    In each shape a record is its head's bytes and then its body's, so a basket is encoded only once.
    """
    write_head, write_body = _writers(shape)
    bodies = itertools.cycle(
        [write_body({"channel": "web", **line}) for line in lines]
        if shape == "lines"
        else [write_body({"channel": "web", "items": lines})]
        for lines in _baskets(VARIANTS if shape == "catalog" else 1)
    )
    for hour in range(hours):
        records = []
        for number in range(hour * ORDERS_AN_HOUR, (hour + 1) * ORDERS_AN_HOUR):
            name, time = f"order-{number}", FIRST_TIME + number * HOUR // ORDERS_AN_HOUR
            head = write_head({"order_id" if shape == "lines" else "id": name, "time": time})
            records += [(name.encode(), head + body) for body in next(bodies)]
        yield records


def _baskets(variants: int) -> Iterator[list[dict]]:
    quest = Quest.named(f"T10I4D{_BASKETS}")
    products = [
        {
            "item": f"SKU-{name}{size}",
            "title": f"Everyday product {name}{size}",
            "price": round(price - 0.01, 2),
        }
        for name, price in zip(quest.names, quest.prices.tolist(), strict=True)
        for size in ("", *(f"/{number}" for number in range(1, variants)))
    ]
    sales, popularity = next(quest.sales(_BASKETS)), 1 / np.arange(1, variants + 1)
    chosen = np.random.default_rng(1).choice(variants, len(sales.items), p=popularity / popularity.sum())
    items, quantities = (sales.items * variants + chosen).tolist(), sales.quantities.tolist()
    for start, stop in itertools.pairwise(sales.starts.tolist()):
        yield [products[items[line]] | {"quantity": quantities[line]} for line in range(start, stop)]


def _writers(shape: str) -> tuple[Part, Part]:
    if shape == "avro":
        head, body = (
            functools.partial(_avro, fastavro.parse_schema(record("Part", **each))) for each in (_HEAD, _BODY)
        )
        return lambda fields: framed(1, head(fields)), body
    if shape == "protobuf":
        file = descriptor_pool.DescriptorPool().AddSerializedFile(_PROTO.SerializeToString())
        order = message_factory.GetMessageClass(file.message_types_by_name["Order"])

        def part(fields: dict) -> bytes:
            return order(**fields).SerializeToString()

        return lambda fields: framed(2, b"\0" + part(fields)), part
    text = json.JSONEncoder(separators=(",", ":")).encode
    return lambda fields: text(fields)[:-1].encode(), lambda fields: f",{text(fields)[1:]}".encode()


def _avro(schema: dict, fields: dict) -> bytes:
    written = io.BytesIO()
    fastavro.schemaless_writer(written, schema, fields)
    return written.getvalue()
