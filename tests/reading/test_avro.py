"""Our Avro reader against fastavro's writer."""

import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import msgspec
import pytest

from mhui_stream.reading.messages.avro import VARIABLE_DECIMAL, AvroTranscoder
from tests.reading.registry import CREDENTIALS, framed, record, serving, written
from tests.reading.support import baskets, decode, job_with

TIME = 1_700_000_000_000


def read(schema, payloads):
    """Each payload's value, or its fault's cause."""
    faults = {}
    packed = AvroTranscoder([json.dumps(schema)], 0)(payloads, faults)
    return [faults[row].cause if row in faults else record for row, record in enumerate(packed)]


def logical(base, name, /, **attributes):
    return {"type": base, "logicalType": name, **attributes}


def random_type(chance, depth):
    """A schema, and a function that gives a value of it along with what we should read."""

    def same(make):
        return lambda: (make(),) * 2

    def decimal():
        number = chance.randrange(-(10 ** chance.randint(0, 30)), 10 ** chance.randint(0, 30))
        value = Decimal(f"{chance.choice([number, -256, -128, 0])}e-{scale}")
        return value, f"{value:f}"

    def moment():
        return datetime(1, 1, 1) + timedelta(milliseconds=chance.randrange(3_652_059 * 86_400_000))

    name, scale = f"space{chance.randrange(2)}.N{chance.getrandbits(40)}", chance.randint(0, 12)
    leaves = [
        ("null", same(lambda: None)),
        ("boolean", same(lambda: chance.random() < 0.5)),
        ("long", same(lambda: chance.choice([0, 127, 128, -1, 2**63 - 1, -(2**63), chance.getrandbits(40)]))),
        ("float", same(lambda: chance.randint(-999, 999) / 8)),
        ("double", same(chance.random)),
        ("string", same(lambda: "é" * chance.choice([0, 1, 15, 16, 300]))),
        ("bytes", same(lambda: chance.randbytes(chance.randrange(40)))),
        ({"type": "fixed", "name": name, "size": 3}, same(lambda: chance.randbytes(3))),
        (
            {"type": "enum", "name": name, "symbols": ["A", "B" * 400]},
            same(lambda: chance.choice(["A", "B" * 400])),
        ),
        (logical("bytes", "decimal", precision=38, scale=scale), decimal),
        (logical("fixed", "decimal", name=name, size=16, precision=38, scale=scale), decimal),
        (logical("long", "timestamp-micros"), same(lambda: moment().replace(tzinfo=UTC))),
        (logical("int", "date"), lambda: (day := moment().date(), day.isoformat())),
        (
            logical("long", "local-timestamp-millis"),
            lambda: (at := moment(), at.isoformat("T", "milliseconds")),
        ),
    ]
    kind = chance.choice(["record", "record", "array", "map", "union", "leaf"]) if depth else "leaf"
    if kind == "leaf":
        return chance.choice(leaves)
    inner = {f"field_{number}": random_type(chance, depth - 1) for number in range(chance.randint(1, 4))}
    schema, make = inner["field_0"]

    def both(makers):
        pairs = {key: each() for key, each in makers.items()}
        return [{key: pair[side] for key, pair in pairs.items()} for side in (0, 1)]

    def some():
        return both(dict.fromkeys("abc"[: chance.randrange(4)], make))

    if kind == "union" and schema != "null" and not isinstance(schema, list):
        return ["null", schema], lambda: make() if chance.random() < 0.7 else (None, None)
    if kind == "map":
        return {"type": "map", "values": schema}, some
    if kind == "array":  # the flag gives each value a byte
        flagged = record(name, flag="boolean", value=schema)
        return {"type": "array", "items": flagged}, lambda: [
            [{"flag": True, "value": value} for value in side.values()] for side in some()
        ]
    fields = {key: each for key, (each, _) in inner.items()}
    return record(name, **fields), lambda: both({key: each for key, (_, each) in inner.items()})


def test_random_schemas_give_what_was_written_and_damage_stays_in_its_record():
    chance = random.Random(1)
    for _ in range(400):
        schema, make = random_type(chance, 3)
        values, expected = zip(*(make() for _ in range(5)), strict=True)
        payloads = [written(schema, value) for value in values]
        damaged = [
            bytes(chance.choice([byte, byte, chance.getrandbits(8)]) for byte in each) for each in payloads
        ]
        cut = [each[: chance.randrange(len(each))] for each in payloads if each]
        outcome = read(schema, [*damaged, *payloads, *cut])
        assert [msgspec.msgpack.decode(each) for each in outcome[5:10]] == list(expected), schema
        assert outcome[10:] == ["Malformed"] * len(cut)


def test_blocks_with_sizes_names_without_their_namespace_and_recursion():
    node = record("Node", next=["null", "Node"], numbers={"type": "array", "items": "int"}) | {
        "namespace": "a"
    }
    blocks = bytes([3, 4, 2, 4, 2, 6, 0])  # minus two values in two bytes, then one value
    plain, deep = read(node, [b"\0" + blocks, b"\2" * 100])
    assert (msgspec.msgpack.decode(plain), deep) == ({"next": None, "numbers": [1, 2, 3]}, "TooDeep")


def test_a_few_bytes_cannot_ask_for_endless_values():
    [outcome] = read({"type": "array", "items": "null"}, [written("long", 2**60) + b"\0"])
    assert len(outcome) < 20


def test_a_decimal_with_its_own_scale_and_a_record_that_grows_manyfold():
    number = record("Number", scale="int", value="bytes") | {"connect.name": VARIABLE_DECIMAL}
    payloads = [written(number, {"scale": scale, "value": b"\xf4"}) for scale in (3, 0, -3)]
    assert list(map(msgspec.msgpack.decode, read(number, payloads))) == ["-0.012", "-12", "-12000"]
    wide = record("Wide", **{"a" * 5000: "int"})
    assert list(map(msgspec.msgpack.decode, read(wide, [b"\2"] * 9))) == [{"a" * 5000: 1}] * 9


def sale_with(price="double", cost=2.55, time="long", when=TIME, other=None, as_written="null", value=None):
    """Decode a sale whose schema has `other` where its writer's had `as_written`."""

    def schema(extra):
        line = record("Line", item="string", price=price)
        sale = record("Sale", time=time, items={"type": "array", "items": line})
        return sale | {"fields": [*sale["fields"], {"name": "other", **extra}]}

    sale = {"time": when, "items": [{"item": "tea", "price": cost}], "other": value}
    payload = written(schema({"type": as_written}), sale)
    with serving({"/schemas/ids/1": {"schema": json.dumps(schema(other or {"type": "null"}))}}) as registry:
        job = job_with(format="avro", registry={"url": registry.url, **CREDENTIALS})
        return decode([framed(1, payload)], job)


@pytest.mark.parametrize(
    "settings",
    [
        {"price": {"type": "float", "connect.default": 0.0}},
        {"price": logical("bytes", "decimal", precision=38, scale=20), "cost": Decimal("2.55")},
        {"time": logical("long", "timestamp-nanos"), "when": TIME * 10**6 + 999},
        {"time": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}, "when": TIME * 1000},
        {"other": {"type": "string", "default": None}, "as_written": "string", "value": "x"},
        {"other": {"type": ["float", "null"], "default": None}, "as_written": ["float", "null"], "value": 1},
        {"other": {"type": logical("long", "timestamp-millis")}, "as_written": "long", "value": 2**63 - 1},
        {"other": {"type": logical("string", "uuid")}, "as_written": "string", "value": ""},
        {"other": {"type": logical("bytes", "decimal", scale=-2)}, "as_written": "bytes", "value": b""},
        {"other": {"type": "string"}, "as_written": "bytes", "value": b"\xff"},
        {"other": {"type": {"type": "enum", "name": "E", "symbols": ["A"]}}, "as_written": "int", "value": 7},
    ],
)
def test_no_attribute_and_no_value_that_is_not_read_costs_a_sale(settings):
    decoded = sale_with(**settings)
    assert (baskets(decoded.batch), decoded.batch.times.tolist()) == ([[("tea", 25_500)]], [TIME])


def test_a_senseless_value_that_is_read_is_a_reject():
    assert [each.cause for each in sale_with(time=logical("int", "date"), when=2**31 - 1).rejects] == [
        "BadTime"
    ]
    assert len(sale_with(time=logical("int", "date"), when=date(2023, 1, 1)).batch) == 1
