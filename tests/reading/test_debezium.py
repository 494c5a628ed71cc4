"""Change events in the shapes that Debezium 3.3 writes for PostgreSQL."""

import io
import json
from datetime import UTC, datetime

import fastavro
import pytest

from mhui_stream.errors import JobError
from tests.reading.registry import CREDENTIALS, framed, record, serving
from tests.reading.support import WEEKLY, baskets, decode, job_with

NEW_YORK = WEEKLY | {"timezone": "America/New_York"}
SOLD = int(datetime(2024, 7, 1, 17, tzinfo=UTC).timestamp()) * 1000 + 123  # 13:00 there
ROW = {
    "id": 1,
    "order_id": 7,
    "sku": "tea",
    "quantity": {"scale": 1, "value": "Dw=="},
    "price": "B88=",
    "created_at": 1_719_838_800_123_456,
    "expires": 9_223_372_036_825_200_000,
}
GONE = ROW | {"order_id": 0, "sku": "", "price": "AA==", "created_at": 0}  # only the primary key is logged
MICROS = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}
COLUMNS = [
    {"field": "id", "type": "int32"},
    {"field": "order_id", "type": "int32"},
    {"field": "sku", "type": "string"},
    {"field": "quantity", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
    {"field": "price", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
    {"field": "created_at", **MICROS},
    {"field": "expires", **MICROS},
]
SCHEMA = {"type": "struct", "fields": [{"field": side, "fields": COLUMNS} for side in ("before", "after")]}
TEA = [("tea", 299_850)]


def event(op, before=None, after=None):
    return {"before": before, "after": after, "source": {"table": "lines"}, "op": op}


def enveloped(payload, schema=SCHEMA):
    return {"schema": schema, "payload": payload}


def key(value):
    return json.dumps(value).encode()


def changes(events, keys=None, **settings):
    job = job_with(NEW_YORK, **{"format": "json", "records": "debezium", **settings})
    return decode(events, job, keys or [key({"id": 1})] * len(events))


@pytest.mark.parametrize(("wrap", "settings"), [(enveloped, {}), (dict, {"decimal_scales": {"price": 2}})])
def test_a_row_is_read_changed_and_deleted(wrap, settings):
    events = [event("r", after=ROW), event("u", after=ROW | {"price": "/wY="}), event("d", GONE)]
    keys = [key({"id": 1}), key(enveloped({"id": 1}, {})), key({"id": 1}), key({"id": 1}), key({"id": 2})]
    decoded = changes([*map(wrap, events), None, wrap(event("c", after=ROW))], keys, **settings)
    batch = decoded.batch
    assert (baskets(batch), decoded.tombstones) == ([TEA, [("tea", -37_500)], [], TEA], 1)
    assert batch.times[[0, 1, 3]].tolist() == [SOLD] * 3
    assert (batch.line_ids == batch.line_ids[0]).tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("written", "settings", "time"),
    [
        (1_719_838_800_123, {}, SOLD),
        (1_719_838_800_123_456_789, {}, SOLD),
        ("2024-07-01T17:00:00.123000Z", {}, SOLD),
        (19_905, {}, SOLD - 123 - 13 * 3_600_000),
        (SOLD, {"time_unit": "ms"}, SOLD),
    ],
)
def test_with_no_schema_a_time_goes_by_its_size(written, settings, time):
    row = ROW | {"created_at": written, "price": "19.99"}
    batch = changes([event("c", after=row)], **settings).batch
    assert (baskets(batch), batch.times.tolist()) == ([TEA], [time])


def test_avro_with_keys_whose_schema_changes():
    variable = record("VariableScaleDecimal", scale="int", value="bytes")
    row = record(
        "Value",
        order_id="int",
        sku="string",
        quantity=variable | {"connect.name": "io.debezium.data.VariableScaleDecimal"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2},
        created_at={"type": "long", "connect.name": MICROS["name"]},
    )
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    schemas = [envelope, record("Key", id="int"), record("Key", id="long")]

    def written(number, value):
        payload = io.BytesIO()
        fastavro.schemaless_writer(payload, schemas[number], value)
        return framed(number, payload.getvalue())

    tea = ROW | {"quantity": {"scale": 1, "value": b"\x0f"}, "price": (1999).to_bytes(2)}
    events = [written(0, event("c", after=tea)), written(0, event("d", tea))]
    answers = {f"/schemas/ids/{number}": {"schema": json.dumps(each)} for number, each in enumerate(schemas)}
    with serving(answers) as registry:
        keys = [written(1, {"id": 1}), written(2, {"id": 1})]
        batch = changes(events, keys, format="avro", registry={"url": registry.url, **CREDENTIALS}).batch
    assert (baskets(batch), batch.times[0]) == ([TEA, []], SOLD)
    assert batch.line_ids[0] == batch.line_ids[1] != 0


BY_ID = {"fields": {"line": "id"}}


@pytest.mark.parametrize(
    ("message", "record_key", "settings", "advice"),
    [
        (event("c", after=ROW), {"id": 1}, {}, "input.decimal_scales.price = 2"),
        (event("c", after=ROW | {"price": 1, "quantity": "A+g="}), {"id": 1}, {}, "decimal_scales.quantity"),
        (enveloped(event("c", after=ROW)), {"order_id": 7}, {}, "set input.fields.line"),
        (enveloped(event("u", after=ROW)), None, {}, "primary key"),
        (enveloped(event("d", GONE)), {"order_id": 0}, BY_ID, "REPLICA IDENTITY FULL"),
        (enveloped(event("u", ROW, ROW | {"id": 2})), {"order_id": 7}, BY_ID, "the update changes id"),
        (enveloped(event("t")), None, {}, "truncated"),
        (ROW, {"id": 1}, {}, 'input.records = "lines"'),
        (b"[1]", {"id": 1}, {}, "no change event"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_fix(message, record_key, settings, advice):
    [reject] = changes([message], [record_key and key(record_key)], **settings).rejects
    assert advice in reject.message


def test_a_row_that_a_filter_leaves_out_withdraws_its_line():
    batch = changes([enveloped(event("u", after=ROW))], unless={"sku": "tea"}).batch
    assert baskets(batch) == [[]] and batch.line_ids.all()


def test_the_record_key_names_no_store():
    with pytest.raises(JobError, match=r"input\.fields\.key"):
        decode([], job_with(WEEKLY | {"scope": "key"}, format="json", records="debezium"), [])
