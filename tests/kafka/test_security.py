"""Both client libraries against a broker with TLS, SASL and the authorizer on."""

import asyncio
import json
import re
import shlex
import signal
import ssl
import subprocess
import time
import uuid

import pytest
import yaml
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError
from confluent_kafka import admin as kafka
from faust.transport.drivers.aiokafka import credentials_to_aiokafka_auth
from msgspec import structs

from mhui_stream.demo.local_broker import LocalBroker, free_ports
from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job import build_job, load_job
from mhui_stream.kafka.connection import CONNECT_TIMEOUT, bootstrap_servers, connect, faust_credentials
from mhui_stream.kafka.topics import record_limit
from tests.kafka.certificates import issue, revoke
from tests.kafka.support import DAILY, DEPLOY, TOP, deployed, eventually, running, sales, send, worker

PASSWORD = "correct-horse-battery"
COMMANDS = ("worker", "topics", "produce", "tail", "replay", "dead-letters")
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "BOTH": "SASL_SSL"}


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    authority = issue(folder, "ca")
    issue(folder, "broker", authority)
    issue(folder, "client", authority, PASSWORD)
    issue(folder, "other-ca")
    revoke(folder, "empty", authority)
    revoke(folder, "revoked", authority, "broker")
    (folder / "broker.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    )
    return folder


@pytest.fixture(scope="module")
def secure(pki):
    """Anonymous clients may do anything, and named ones only what their ACLs allow."""
    modules = "org.apache.kafka.common.security"
    users = " ".join(f'user_{name.replace("-", "")}="{PASSWORD}"' for name in (*COMMANDS, "ann"))
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pki / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pki / "ca.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    for listener in ("listener.name.sasl", "listener.name.both"):
        properties[f"{listener}.plain.sasl.jaas.config"] = (
            f"{modules}.plain.PlainLoginModule required {users};"
        )
        for bits in (256, 512):
            properties[f"{listener}.scram-sha-{bits}.sasl.jaas.config"] = (
                f"{modules}.scram.ScramLoginModule required;"
            )
    with LocalBroker(properties, LISTENERS) as broker:
        broker.admin = kafka.AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        for name, mechanism in (("ann", "SHA_256"), ("ann", "SHA_512"), ("worker", "SHA_512")):
            scram = kafka.ScramCredentialInfo(kafka.ScramMechanism[f"SCRAM_{mechanism}"], 4096)
            change = kafka.UserScramCredentialUpsertion(name, scram, PASSWORD.encode())
            broker.admin.alter_user_scram_credentials([change])[name].result()
        yield broker


@pytest.fixture
def settings(secure, pki, monkeypatch):
    """The `[kafka]` section for a listener. Each underscore of an override stands for a dot."""
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)

    def section(listener, **overrides):
        protocol = LISTENERS[listener]
        stated = {"bootstrap_servers": secure.addresses[listener], "security_protocol": protocol.lower()}
        if "SSL" in protocol:
            stated |= {"ssl_ca_location": "ca.crt"}
        if "SASL" in protocol:
            stated |= {
                "sasl_mechanism": "PLAIN",
                "sasl_username": "ann",
                "sasl_password": "${KAFKA_PASSWORD}",
            }
        if listener == "MUTUAL":
            stated |= {"ssl_certificate_location": "client.crt", "ssl_key_location": "client.key"}
            stated |= {"ssl_key_password": "${KAFKA_PASSWORD}"}
        return {
            key.replace("_", "."): str(pki / value) if key.endswith("location") else value
            for key, value in (stated | overrides).items()
            if value is not None
        }

    return section


def connect_as_faust_does(job):
    async def attempt():
        security = credentials_to_aiokafka_auth(faust_credentials(job))
        client = AIOKafkaProducer(bootstrap_servers=bootstrap_servers(job), **security)
        try:
            await client.start()
            return client.client.cluster.brokers()
        finally:
            await client.stop()

    return asyncio.run(attempt())


@pytest.mark.parametrize(
    ("listener", "overrides"),
    [
        ("TLS", {}),
        ("TLS", {"ssl_ca_location": None, "ssl_ca_pem": "${CA}"}),
        ("TLS", {"ssl_ca_location": None, "enable_ssl_certificate_verification": False}),
        ("TLS", {"ssl_crl_location": "empty.crl", "ssl_cipher_suites": "ECDHE+AESGCM"}),
        ("MUTUAL", {}),
        ("SASL", {}),
        ("SASL", {"sasl_mechanism": "scram-sha-256"}),
        ("BOTH", {}),
        ("BOTH", {"sasl_mechanism": None, "sasl_mechanisms": "SCRAM-SHA-512"}),
    ],
)
def test_both_clients_connect(settings, pki, monkeypatch, listener, overrides):
    monkeypatch.setenv("CA", (pki / "ca.crt").read_text())
    job = build_job({"kafka": settings(listener, **overrides)})
    assert connect(job).list_topics(timeout=10).brokers
    assert connect_as_faust_does(job)


@pytest.mark.parametrize(
    ("listener", "overrides", "complaint"),
    [
        ("BOTH", {"sasl_password": "wrong-password"}, "refused the credentials"),
        (
            "SASL",
            {"sasl_password": "wrong-password", "sasl_mechanism": "SCRAM-SHA-256"},
            "refused the credentials",
        ),
        ("TLS", {"ssl_ca_location": "other-ca.crt"}, "certificate verify failed"),
        ("BOTH", {"ssl_ca_location": None}, "certificate verify failed"),
        (
            "MUTUAL",
            dict.fromkeys(["ssl_certificate_location", "ssl_key_location", "ssl_key_password"]),
            "certificate",
        ),
        ("TLS", {"security_protocol": None, "ssl_ca_location": None}, "security.protocol (PLAINTEXT)"),
        (
            "SASL",
            dict.fromkeys(["security_protocol", "sasl_mechanism", "sasl_username", "sasl_password"]),
            "security.protocol",
        ),
    ],
)
def test_a_refusal_is_one_line_within_seconds(cli, settings, listener, overrides, complaint):
    job, started = build_job({"kafka": settings(listener, **overrides)}), time.monotonic()
    outcome = cli(job, "topics", "check")
    assert time.monotonic() - started < CONNECT_TIMEOUT
    [line] = outcome.err.splitlines()
    assert outcome.code == 1 and complaint in line
    assert "wrong-password" not in line and PASSWORD not in line


@pytest.mark.parametrize("fault", ["authority", "name", "revoked"])
def test_neither_client_trusts_a_broker_that_it_cannot_verify(settings, secure, fault):
    by_name = secure.addresses["TLS"].replace("127.0.0.1", "localhost")
    overrides = {
        "authority": {"ssl_ca_location": "other-ca.crt"},
        "name": {"bootstrap_servers": by_name},
        "revoked": {"ssl_crl_location": "revoked.crl"},
    }
    job = build_job({"kafka": settings("TLS", **overrides[fault])})
    with pytest.raises(ClusterError, match="certificate verify failed"):
        connect(job)
    with pytest.raises((KafkaConnectionError, ssl.SSLError)):
        connect_as_faust_does(job)


def test_a_wrong_key_password_is_a_job_error(settings):
    with pytest.raises(JobError, match=r"ssl\.key\.password"):
        connect(build_job({"kafka": settings("MUTUAL", ssl_key_password=None)}))


def allow(broker, script):
    """Create the ACLs of a script that `topics acls` printed."""
    bindings = []
    for words in (shlex.split(line) for line in script.splitlines() if line.startswith("kafka-acls.sh")):
        _, _, _, _, principal, kind, name, *options = words
        resource = kafka.ResourceType[kind.removeprefix("--").replace("-", "_").upper()]
        pattern = "PREFIXED" if "prefixed" in options else "LITERAL"
        for option, value in zip(options[::2], options[1::2], strict=True):
            if option == "--operation":
                operation = value.replace("Configs", "_Configs")
                bindings.append(kafka.AclBinding(resource, name, pattern, principal, "*", operation, "ALLOW"))
    for done in broker.admin.create_acls(bindings).values():
        done.result()


def test_the_published_acls_are_enough_for_each_command(cli, settings, secure, tmp_path):
    name = f"test-{uuid.uuid4().hex[:12]}"
    sections = {"name": name, "window": DAILY | {"scope": "global"}, "mine": TOP}
    job = build_job({**sections, "kafka": {"bootstrap.servers": secure.address}})

    def as_user(command, **overrides):
        return structs.replace(
            job, kafka=settings("BOTH", sasl_username=command.replace("-", ""), **overrides)
        )

    def run(command, *words):
        outcome = cli(as_user(command), command, *words)
        assert outcome.code == 0, outcome.err
        return outcome

    denied = cli(as_user("topics"), "topics", "apply")
    assert denied.code == 1 and "topics acls" in denied.err
    for command in COMMANDS:
        principal = f"--principal=User:{command.replace('-', '')}"
        allow(secure, cli(job, "topics", "acls", f"--for={command}", principal).out)
    eventually(lambda: cli(as_user("topics"), "topics", "apply").code == 0, 20)

    (file := tmp_path / "sales.jsonl").write_text("".join(f"{json.dumps(sale)}\n" for sale in sales(4)))
    send(job, [b"\xc1"])
    run("produce", file)
    with worker(as_user("worker", sasl_mechanism="SCRAM-SHA-512"), tmp_path) as process:
        process.wait_for_finals(job, 3)
        process.end(signal.SIGTERM)
    assert PASSWORD not in process.log.read_text()
    assert run("tail", "--until-end").finals == run("replay").finals != []
    assert "3 same" in run("replay", "--verify").err
    assert "Sent 1 dead letter" in run("dead-letters", "--resend").err
    assert cli(as_user("worker"), "reset").code == 0
    assert "topics acls" in cli(as_user("tail"), "produce", file).err


def test_hidden_settings_are_a_note_and_no_failure(cli, settings, secure):
    name = f"test-{uuid.uuid4().hex[:12]}"
    topics = {"input": {"topics": [f"{name}-in"]}, "output": {"topic": f"{name}-out"}}
    job = build_job({"name": name, "window": DAILY, "kafka": settings("SASL"), **topics})
    script = cli(job, "topics", "acls", "--for=topics", "--principal=User:ann").out
    allow(secure, re.sub(r" --operation \w+Configs", "", script))
    eventually(lambda: cli(job, "topics", "apply").code == 0, 20)
    outcome = cli(job, "topics", "check")
    assert outcome.code == 0 and f"Note: topic {name}-out does not show its settings" in outcome.err
    assert "__transaction_state (Kafka's transaction log) is hidden" in outcome.err
    assert record_limit(connect(job), f"{name}-out") == 1_000_000


def test_the_kubernetes_commands_run_with_secrets_from_the_environment(
    secure, pki, cli, tmp_path, monkeypatch
):
    def arguments(name):
        *_, workload = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
        return workload["spec"]["template"]["spec"]["containers"][0]["args"]

    text = (DEPLOY / "kubernetes/job.toml").read_text().replace("/etc/kafka-ca", str(pki))
    job_file = tmp_path / "job.toml"
    job_file.write_text(text.replace("kafka-kafka-bootstrap:9093", secure.addresses["BOTH"]))
    monkeypatch.setenv("KAFKA_USERNAME", "ann")
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    job = load_job(job_file)
    for command in ("topics", "worker", "produce"):
        allow(secure, cli(job, "topics", "acls", f"--for={command}", "--principal=User:ann").out)
    eventually(lambda: subprocess.run(deployed(arguments("topics"), job_file)).returncode == 0, 20)
    send(job, sales(2))
    with running(deployed(arguments("workers"), job_file, free_ports(1)[0]), tmp_path / "log") as process:
        process.wait_for_finals(job, 1)
