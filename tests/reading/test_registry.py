"""Framed records, against a small Schema Registry on loopback."""

import io
import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest

from mhui_stream.errors import JobError
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import MessageDecoder, RegistryUnavailable, pack_message
from tests.reading.registry import CREDENTIALS, framed, record, serving
from tests.reading.support import NOW, baskets, decode, job_with

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 6}
LINE = record("Line", sku="string", quantity=["null", "float"], price=MONEY)
MOMENT = {"type": "long", "logicalType": "timestamp-micros"}
SALE = record("Sale", placed=MOMENT, lines={"type": "array", "items": "Line"})
ANSWERS = {
    "/schemas/ids/1": {
        "schema": json.dumps(SALE),
        "references": [{"name": "Line", "subject": "line", "version": 1}],
    },
    "/subjects/line/versions/1": {"subject": "line", "version": 1, "id": 3, "schema": json.dumps(LINE)},
    "/schemas/ids/2": {"schemaType": "JSON", "schema": '{"type": "object"}'},
}
FIELDS = {"time": "placed", "items": "lines", "item": "sku"}


@pytest.fixture
def registry():
    with serving(ANSWERS) as server:
        yield server


def job_for(registry, format="avro", **settings):
    settings = {"url": registry.url, **(settings or CREDENTIALS)}
    return job_with(format=format, fields=FIELDS, registry=settings)


def avro_sale():
    lines = [
        {"sku": "tea", "quantity": 1234.56, "price": Decimal(1000)},
        {"sku": "mug", "quantity": None, "price": Decimal("0.00025")},
    ]
    payload, named = io.BytesIO(), {}
    fastavro.parse_schema(LINE, named)
    sale = {"placed": datetime(2024, 7, 1, 12, tzinfo=UTC), "lines": lines}
    fastavro.schemaless_writer(payload, fastavro.parse_schema(SALE, named), sale)
    return framed(1, payload.getvalue())


def test_avro_with_logical_types_and_references(registry):
    sale = avro_sale()
    decoded = decode([sale, b"garbage", None, sale[:-3], *[framed(9, b"x")] * 50, sale], job_for(registry))
    assert baskets(decoded.batch) == [[("tea", 12_345_600_000), ("mug", 2)]] * 2
    assert decoded.batch.times.tolist() == [1_719_835_200_000] * 2
    assert [reject.cause for reject in decoded.rejects] == ["Malformed"] * 2 + ["UnknownSchema"] * 50
    assert registry.requests == 5  # each schema once, and not each record


def test_json_schema_with_a_password_from_the_environment(registry, monkeypatch):
    job = job_for(registry, "json-schema", username="shop", password="${REGISTRY_PASSWORD}")
    with pytest.raises(JobError, match=r"^input\.registry\.password needs .*REGISTRY_PASSWORD"):
        decode([], job)
    monkeypatch.setenv("REGISTRY_PASSWORD", "hunter2")
    decoded = decode([framed(2, b'{"lines": [{"sku": 7, "price": 0.1}]}'), framed(2, b"{]")], job)
    assert (baskets(decoded.batch), [reject.cause for reject in decoded.rejects]) == (
        [[("7", 1000)]],
        ["Malformed"],
    )


@pytest.mark.parametrize("status", [200, 404, 429, 503])
def test_a_failing_registry_makes_no_rejects(registry, status):
    decoder, registry.failure = MessageDecoder(job_for(registry), Catalog()), status
    with pytest.raises(RegistryUnavailable, match=registry.url):
        decoder.decode([avro_sale()], None, [NOW])
    registry.failure = None
    assert len(decoder.decode([avro_sale()], None, [NOW]).batch) == 1


def test_a_registry_that_refuses_us_or_is_away(registry):
    in_url = job_for(registry, url=registry.url.replace("//", "//shop:wrong-secret@"))
    for job in (job_for(registry, username="shop", password="wrong-secret"), in_url):
        with pytest.raises(RegistryUnavailable, match="refuses us") as refusal:
            decode([avro_sale()], job)
        assert "secret" not in f"{refusal.value!r} {job!r} {job.input}"
    registry.shutdown()
    registry.server_close()
    with pytest.raises(RegistryUnavailable, match="ConnectError"):
        decode([avro_sale()], job_for(registry))


def test_settings_that_cannot_be_honoured(registry):
    with pytest.raises(JobError, match=r"input\.registry\.url"):
        job_with(format="avro")
    with pytest.raises(JobError, match="https://"):
        decode([], job_for(registry, ca_location="ca.pem"))
    with pytest.raises(JobError, match="not written"):
        pack_message({"items": []}, job_for(registry))


def test_a_stray_frame_is_a_reject_and_holds_nothing_up(registry):
    strays = [b"\0\xff\1\2\3abc", b"\1 some other binary payload", b"\1short", b"", framed(2, b"{}")]
    decoded = decode([*strays, avro_sale()], job_for(registry))
    assert len(decoded.batch) == 1
    assert [each.cause for each in decoded.rejects] == ["UnknownSchema"] * 2 + ["Malformed"] * 3
    assert "is json-schema" in decoded.rejects[-1].message


def test_a_guid_names_a_schema_too_but_not_at_a_wrong_address(registry):
    guid = uuid.uuid4()
    registry.answers[f"/schemas/guids/{guid}"] = ANSWERS["/schemas/ids/1"]
    sale = b"\1" + guid.bytes + avro_sale()[5:]
    assert len(decode([sale, avro_sale()], job_for(registry)).batch) == 2
    with pytest.raises(RegistryUnavailable):
        decode([sale], job_for(registry, url=f"{registry.url}/wrong", **CREDENTIALS))


@pytest.mark.parametrize(
    "answer",
    [
        {"schema": json.dumps(SALE)},
        {"schema": "not JSON"},
        {"schema": json.dumps(SALE), "references": [{"name": "Line", "subject": "gone", "version": 1}]},
    ],
)
def test_a_schema_that_we_cannot_use_is_not_the_records_fault(registry, answer):
    registry.answers["/schemas/ids/1"] = answer
    with pytest.raises(RegistryUnavailable, match="schema 1 "):
        decode([avro_sale()], job_for(registry))


def test_a_schema_and_its_references_are_found_in_the_topics_context(registry):
    registry.answers = {
        "/schemas/ids/1?transactions-value": ANSWERS["/schemas/ids/1"],
        "/schemas/ids/1/subjects?transactions-value": [":.shop:transactions-value"],
        "/subjects/:.shop:line/versions/1": ANSWERS["/subjects/line/versions/1"],
        "/schemas/ids/1": {"schema": '"string"'},  # the default context has such an id too
    }
    assert len(decode([avro_sale()], job_for(registry)).batch) == 1
    registry.answers = {f"/contexts/.shop{path}": answer for path, answer in ANSWERS.items()}
    job = job_for(registry, url=f"{registry.url}/contexts/.shop", **CREDENTIALS)
    assert len(decode([avro_sale()], job).batch) == 1
