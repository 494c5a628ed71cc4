"""A small Schema Registry on loopback, and records framed for it."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote

import fastavro

CREDENTIALS = {"username": "shop", "password": "hunter2"}


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


def written(schema, value):
    """In Avro's binary encoding."""
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, schema, value)
    return payload.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        path, _, query = unquote(self.path).partition("?")
        [subject] = parse_qs(query).get("subject", [""])
        answer = self.server.answers.get(f"{path}?{subject}") or self.server.answers.get(path)
        code = 40403 if path.startswith("/schemas/ids/") else 404
        status, body = (200, answer) if answer else (404, {"error_code": code, "message": "Not found"})
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"shop:hunter2").decode():
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        if self.server.failure:
            status, body = self.server.failure, "<html>"
        self._answer(status, body)

    def do_POST(self):
        """Register a schema, or look it up."""
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(self.path).partition("?")[0].removeprefix("/subjects/").removesuffix("/versions")
        schema |= {"id": len(self.server.answers) + 1, "subject": subject, "version": 1}
        self.server.answers[f"/schemas/ids/{schema['id']}"] = schema
        self.server.answers[f"/subjects/{subject}/versions/1"] = schema
        self._answer(200, schema)

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(answers=()):
    """`answers` go by path, or by `path?subject`."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answers, server.failure, server.requests = dict(answers), None, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
