"""Avro and JSON Schema input, against a small Schema Registry on loopback."""

import base64
import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from mhui_stream.errors import JobError
from mhui_stream.reading.catalog import Catalog
from mhui_stream.reading.messages import MessageDecoder, RegistryUnavailable, pack_message
from tests.reading.support import NOW, baskets, decode, job_with


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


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


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        answer = ANSWERS.get(self.path.partition("?")[0])
        status, body = (
            (200, answer) if answer else (404, {"error_code": 40403, "message": "Schema not found"})
        )
        allowed = "Basic " + base64.b64encode(b"shop:hunter2").decode()
        if self.headers["Authorization"] != allowed:
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        if self.server.failure:
            status, body = self.server.failure, "<html>"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.failure, server.requests, server.url = None, 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def job_for(registry, format="avro", **settings):
    settings = {"url": registry.url, **(settings or {"username": "shop", "password": "hunter2"})}
    return job_with(format=format, fields=FIELDS, registry=settings)


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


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
    assert registry.requests == 3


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
