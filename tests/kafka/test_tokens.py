"""OAUTHBEARER on a broker that checks each token's signature and ends each session when its token expires."""

import asyncio
import base64
import json
import os
import signal
import ssl
import threading
import time
import urllib.parse
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from joserfc import jwk, jwt
from msgspec import structs

from mhui_stream.demo.local_broker import LocalBroker
from mhui_stream.errors import ClusterError
from mhui_stream.job import build_job
from mhui_stream.job.cluster import resolve
from mhui_stream.kafka.connection import client_config, connect, faust_credentials
from mhui_stream.kafka.tokens import Token, Tokens
from mhui_stream.kafka.topics import count_partitions
from tests.kafka.certificates import issue
from tests.kafka.support import DAILY, TOP, sales, send, worker

SECRET = "correct-horse-battery"
LIFETIME = 4
KEY = jwk.RSAKey.generate_key(2048, {"kid": "one", "use": "sig", "alg": "RS256"})


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"keys": [KEY.as_dict(private=False)]})

    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if self.path == "/moved":
            self.answer(302, {})
        elif client != f"bundles:{SECRET}" or form["grant_type"] != ["client_credentials"]:
            self.answer(401, {"error": "invalid_client", "error_description": f"{client} is wrong"})
        else:
            now = int(time.time()) + 1
            claims = {
                "sub": "bundles",
                "iss": "shop",
                "aud": form["scope"],
                "iat": now,
                "exp": now + LIFETIME,
            }
            self.server.issued.append(jwt.encode({"alg": "RS256", "kid": "one"}, claims, KEY))
            self.answer(200, {"access_token": self.server.issued[-1], "expires_in": LIFETIME})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Location", "/token")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def providing(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        server.issued, server.url = [], f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def provider():
    with providing() as server:
        yield server


@pytest.fixture(scope="module")
def broker(provider):
    oauth, listener = "org.apache.kafka.common.security.oauthbearer", "listener.name.tokens.oauthbearer"
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "sasl.oauthbearer.jwks.endpoint.url": f"{provider.url}/keys",
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.expected.issuer": "shop",
        "sasl.oauthbearer.clock.skew.seconds": 0,
        "connections.max.reauth.ms": 60_000,
        f"{listener}.sasl.jaas.config": f"{oauth}.OAuthBearerLoginModule required;",
        f"{listener}.sasl.server.callback.handler.class": f"{oauth}.OAuthBearerValidatorCallbackHandler",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "JAVA_TOOL_OPTIONS", f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={provider.url}/keys"
        )
        with LocalBroker(properties, {"TOKENS": "SASL_PLAINTEXT"}) as running:
            patch.undo()
            yield running


@pytest.fixture
def oidc_job(broker, provider, monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", SECRET)

    def build(secret="${CLIENT_SECRET}", scope="kafka", path="token"):
        kafka = {
            "bootstrap.servers": broker.addresses["TOKENS"],
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": f"{provider.url}/{path}",
            "sasl.oauthbearer.client.id": "bundles",
            "sasl.oauthbearer.client.secret": secret,
            "sasl.oauthbearer.scope": scope,
            "sasl.oauthbearer.extensions": "cluster=a, pool=b",
        }
        return build_job({"name": f"test-{uuid.uuid4().hex}", "kafka": kafka, "window": DAILY, "mine": TOP})

    return build


def test_a_worker_outlives_its_tokens_and_logs_no_secret(cli, broker, oidc_job, provider, tmp_path):
    job = oidc_job()
    plain = structs.replace(job, kafka={"bootstrap.servers": broker.address})
    assert cli(job, "topics", "apply").code == 0
    never_polled, days = connect(job), sales(5)
    send(plain, days[:60])
    with worker(job, tmp_path, "--http=off", "--log-level=debug") as process:
        process.wait_for_finals(plain, 2)
        time.sleep(LIFETIME + 2)
        send(plain, days[60:])
        process.wait_for_finals(plain, 4)
        process.end(signal.SIGTERM)
    assert count_partitions(never_polled, "transactions") == 1
    assert [each["window"]["transactions"] for each in cli(plain, "tail", "--until-end").finals] == [
        24,
        48,
        48,
        48,
    ]
    log = process.log.read_text()
    assert not [secret for secret in (SECRET, *provider.issued) if secret[-20:] in log]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"secret": "wrong-secret"}, "HTTP 401, invalid_client"),
        ({"path": "moved"}, "HTTP 302"),
        ({"scope": "elsewhere"}, "refused the credentials"),
    ],
)
def test_a_refusal_is_one_line_with_no_secret(cli, oidc_job, provider, settings, complaint):
    outcome = cli(oidc_job(**settings), "topics", "check")
    [line] = outcome.err.splitlines()
    assert outcome.code == 1 and complaint in line
    assert not [secret for secret in (SECRET, "wrong-secret", *provider.issued) if secret in line]


def test_the_secret_goes_only_to_a_provider_that_can_be_verified(oidc_job, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    issue(tmp_path, "provider", issue(tmp_path, "ca"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "provider.crt", tmp_path / "provider.key")
    with providing(tls) as server:
        kafka = oidc_job().kafka | {"sasl.oauthbearer.token.endpoint.url": server.url}
        with pytest.raises(ClusterError, match="certificate verify failed"):
            connect(build_job({"kafka": kafka}))
        assert not server.issued
        connect(build_job({"kafka": kafka | {"https.ca.location": str(tmp_path / "ca.crt")}}))
        assert server.issued


def test_a_token_is_shared_renewed_early_and_kept_while_its_issuer_is_away(monkeypatch):
    now, answers = 0, ["first", None, None, "second"]
    monkeypatch.setattr("mhui_stream.kafka.tokens.time", type("Clock", (), {"time": lambda: now}))

    def next_token():
        if value := answers.pop(0):
            return Token(value, now + 100)
        raise ClusterError("away")

    tokens = Tokens(next_token, {})
    for now in (0, 49, 50):  # noqa: B007
        assert tokens.current().value == "first"
    now = 100
    with pytest.raises(ClusterError, match="away"):
        tokens.current()
    now = 102
    assert (tokens.current().value, tokens.failure) == ("second", None)


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """An environment in which the AWS SDK has nothing to find and nobody to ask."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"}


def test_both_clients_get_a_token_signed_for_msk(aws, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    named = {"bootstrap.servers": "b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098"}
    assert resolve(aws | named)["sasl.aws.region"] == "eu-west-1"

    job = build_job({"kafka": aws | {"sasl.aws.region": "eu-west-1"}})
    config, credentials = client_config(job), faust_credentials(job)
    token, expires, *_ = config["oauth_cb"]("")
    assert (config["sasl.mechanism"], credentials.protocol.value) == ("OAUTHBEARER", "SASL_SSL")
    assert asyncio.run(credentials.oauth_cb.token()) == token and 800 < expires - time.time() <= 900
    signed = urllib.parse.unquote(base64.urlsafe_b64decode(token + "==").decode())
    assert "kafka-cluster:Connect" in signed and "MADEUP/" in signed and "/eu-west-1/kafka-cluster/" in signed
    assert SECRET not in signed


def test_msk_with_no_credentials_says_so(aws):
    with pytest.raises(ClusterError, match="AWS SDK finds credentials"):
        client_config(build_job({"kafka": aws | {"sasl.aws.region": "eu-north-1"}}))
