import socket
import time

import pytest

from mhui_stream.demo.local_broker import free_ports
from mhui_stream.errors import JobError
from mhui_stream.job import build_job
from mhui_stream.kafka import connection
from mhui_stream.kafka.connection import bootstrap_servers, client_config, consumer_config, producer_config
from tests.kafka.support import records, send

SECRET = "hunter2-hunter2"
SASL = {
    "security.protocol": "SASL_SSL",
    "sasl.mechanism": "PLAIN",
    "sasl.username": "ann",
    "sasl.password": SECRET,
}
URL = "sasl.oauthbearer.token.endpoint.url"
OIDC = {
    "security.protocol": "SASL_SSL",
    "sasl.mechanism": "OAUTHBEARER",
    "sasl.oauthbearer.client.id": "ann",
    "sasl.oauthbearer.client.secret": SECRET,
}
IAM = {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"}


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ({"sasl.password": SECRET}, "sasl.password would be ignored"),
        ({"ssl.ca.location": "ca.pem"}, "SSL or SASL_SSL"),
        (SASL | {"security.protocol": "SSL"}, "SASL_PLAINTEXT or SASL_SSL"),
        (SASL | {"security.protocol": "SASL_PLAINTEXT", "ssl.ca.pem": "x"}, "would be ignored"),
        ({"security.protocol": "TLS"}, "must be one of"),
        ({"security.protocl": "SSL"}, "Did you mean security.protocol"),
        ({"security_protocol": "SSL"}, "Did you mean security.protocol"),
        ({"secrity.protocol": "SSL"}, "secrity.protocol"),
        ({"bootstrap.servers": "SSL://localhost:9093"}, "has SSL://"),
        ({"bootstrap.servers": f"ann:{SECRET}@localhost"}, "must be a list"),
        ({"bootstrap.servers": ""}, "must be a list"),
        (SASL | {"sasl.mechanism": "GSSAPI"}, "must be one of PLAIN"),
        (SASL | {"sasl.mechanism": SECRET}, "must be one of PLAIN"),
        (SASL | {"sasl.mechanisms": "SCRAM-SHA-256"}, "given twice"),
        (SASL | {"sasl.jaas.config": SECRET}, "not a supported setting"),
        (SASL | {"ssl.keystore.location": "a.p12"}, "not a supported setting"),
        (SASL | {"sasl.password": ""}, "needs kafka.sasl.password"),
        (SASL | {"sasl.password": "${MHUI_UNSET}"}, "environment variable MHUI_UNSET"),
        (SASL | {"ssl.key.location": "key.pem"}, "needs kafka.ssl.certificate.location"),
        (SASL | {"ssl.ca.location": "missing.pem"}, "ssl.ca.location cannot be used"),
        (SASL | {"socket.timeout.ms": SECRET}, "socket.timeout.ms"),
        (SASL | {"compression.type": SECRET}, "compression"),
        (OIDC, f"needs kafka.{URL}"),
        (OIDC | {URL: "http://127.0.0.1.invalid/token"}, "must be an https://"),
        (OIDC | {URL: f"https://ann:{SECRET}@127.0.0.1/token"}, "no credentials in it"),
        (OIDC | {"sasl.password": SECRET}, "sasl.password would be ignored"),
        (SASL | {"sasl.oauthbearer.scope": "kafka"}, "would be ignored"),
        (IAM, "needs kafka.sasl.aws.region"),
        (IAM | {"security.protocol": "SASL_PLAINTEXT"}, "SASL_SSL"),
        ({"acks": 1}, "acks cannot be changed"),
        ({"request.required.acks": 0}, "acks cannot be changed"),
        ({"topic.request.required.acks": 0}, "acks cannot be changed"),
        ({"enable.idempotence": False}, "cannot be changed"),
        ({"isolation.level": "read_uncommitted"}, "aborted records"),
        ({"auto.offset.reset": "latest"}, "cannot be changed"),
        ({"group.id": "mine"}, "the job's name"),
        ({"retries": 0}, "retries"),
        ({"fetch.max.bytes": 5_000_000, "receive.message.max.bytes": 2_000_000}, "fetch.max.bytes"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_without_its_value(properties, complaint):
    with pytest.raises(JobError, match=complaint) as refusal:
        client_config(build_job({"kafka": properties}))
    assert SECRET not in str(refusal.value)


def test_secrets_come_from_the_environment_and_are_not_expanded_again(monkeypatch):
    monkeypatch.setenv("MHUI_PASSWORD", "a${HOME}b")
    job = build_job({"kafka": SASL | {"sasl.password": "${MHUI_PASSWORD}"}})
    assert client_config(job)["sasl.password"] == "a${HOME}b"


def test_settings_that_agree_with_ours_are_accepted():
    stated = {"acks": "all", "auto.offset.reset": "earliest", "bootstrap.servers": "a, PLAINTEXT://[::1]:1"}
    job = build_job({"kafka": stated})
    assert bootstrap_servers(job) == ["a:9092", "[::1]:1"]
    assert consumer_config(job)["auto.offset.reset"] == "error"
    assert producer_config(job)["enable.idempotence"] is True


def test_small_fetches_still_read_a_large_record(ready_job):
    job = ready_job(kafka={"fetch.max.bytes": 50_000, "message.max.bytes": 2_000_000})
    send(job, [b"x" * 300_000])
    assert len(records(job, job.input.topics[0])) == 1


@pytest.mark.parametrize("command", [["topics", "check"], ["tail"]])
def test_a_closed_port_gives_one_line_within_seconds(cli, command):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    started = time.monotonic()
    outcome = cli(build_job({"kafka": {"bootstrap.servers": address}}), *command)
    assert time.monotonic() - started < connection.CONNECT_TIMEOUT
    assert outcome.code == 1
    [line] = outcome.err.splitlines()
    assert f"cannot reach Kafka at {address}" in line and "refused" in line


def test_a_server_that_never_answers_is_given_up(cli, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        job = build_job({"kafka": {"bootstrap.servers": f"127.0.0.1:{silent.getsockname()[1]}"}})
        assert "no answer" in cli(job, "topics", "check").err
