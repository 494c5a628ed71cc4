"""`[kafka]` and `[topics]`: how to reach the cluster, and how to create topics on it."""

import os
import re
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from mhui_stream.errors import JobError, suggest
from mhui_stream.job.values import Section

KafkaProperties = dict[str, str | int | float | bool]

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_SERVER = re.compile(r"(?:(\w+)://)?([\w.-]+|\[[\w:.%]+\])(:\d+)?")
_MSK_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")
_SAFE_URL = re.compile(r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d+)?(/[!-~]*)?")
_EXTENSIONS = re.compile(r"( *[A-Za-z]+=[^,\s]+ *(,|$))*")
_ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "request.required.acks": "acks",
    "auto.commit.enable": "enable.auto.commit",
}

# The worker runs two client libraries, so a security setting is accepted only if both can honour it.
TOKEN_URL = "sasl.oauthbearer.token.endpoint.url"
_OIDC_NEEDS = (TOKEN_URL, "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret")
_OIDC_TAKES = ("sasl.oauthbearer.method", "sasl.oauthbearer.scope", "sasl.oauthbearer.extensions")
TOKEN_KEYS = {
    "OAUTHBEARER": (*_OIDC_NEEDS, *_OIDC_TAKES, "https.ca.location"),
    "AWS_MSK_IAM": ("sasl.aws.region",),
}
"""The settings of each mechanism that takes tokens. They are for us, who fetch those for both libraries."""
_LOGIN_KEYS = ("sasl.username", "sasl.password")
_SASL_KEYS = ("sasl.mechanism", *_LOGIN_KEYS, *(key for keys in TOKEN_KEYS.values() for key in keys))
_TLS_KEYS = (
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.crl.location",
    "ssl.cipher.suites",
    "ssl.endpoint.identification.algorithm",
    "enable.ssl.certificate.verification",
)
_SECURITY_KEYS = ("security.protocol", *_SASL_KEYS, *_TLS_KEYS)
_CHOICES = {
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", *TOKEN_KEYS),
    "sasl.oauthbearer.method": ("oidc",),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
    "enable.ssl.certificate.verification": ("true", "false"),
}

# Properties that the guarantees rest on: the values that agree with ours, and why no other will do.
_RESERVED: dict[str, tuple[tuple[str, ...], str]] = {
    "acks": (("all", "-1"), "a write counts only once every replica in sync has it"),
    "enable.idempotence": (("true",), "a retry must not write a record twice"),
    "isolation.level": (("read_committed",), "aborted records must not count"),
    "enable.auto.commit": (("false",), "positions are stored with the window"),
    "enable.auto.offset.store": (("false",), "positions are stored with the window"),
    "auto.offset.reset": (("earliest", "error"), "no input may be skipped; `reset` sets the start"),
    "allow.auto.create.topics": (("false",), "`topics apply` creates the topics as they must be"),
    "enable.partition.eof": ((), "readers use it to find a topic's end"),
    "delivery.report.only.error": ((), "every delivery is checked"),
    "group.id": ((), "the job's name is its group"),
    "group.instance.id": ((), "each worker needs its own"),
    "transactional.id": ((), "each partition needs its own"),
}


class Topics(Section, frozen=True):
    """How `topics apply` creates what is missing."""

    partitions: Annotated[int, Meta(ge=1, le=10_000)] = 1
    """Of an input topic that does not exist yet."""
    replication_factor: Annotated[int, Meta(ge=1, le=32)] | None = None
    """By default 3, or on a smaller cluster one for each broker, whether up or down."""


def resolve(stated: KafkaProperties) -> dict[str, str]:
    """Fill in `${NAME}` from the environment, and refuse what is unsafe. No error quotes a value."""
    properties: dict[str, str] = {}
    for spelling, value in stated.items():
        name = spelling.removeprefix("topic.")  # librdkafka allows this prefix on a topic's properties
        name = _ALIASES.get(name, name)
        name = name if name in _RESERVED or spelling in _ALIASES else spelling
        if name in properties:
            raise JobError(f"kafka.{name} is given twice, once under another name")
        properties[name] = (
            str(value).lower() if isinstance(value, bool) else expand(str(value), f"kafka.{name}")
        )
    for name, (agreeable, reason) in _RESERVED.items():
        if name in properties and properties.pop(name).lower() not in agreeable:
            raise JobError(f"kafka.{name} cannot be changed: {reason}. Remove it.")
    _check_security(properties)
    servers = properties.get("bootstrap.servers", "localhost:9092").replace(",", " ").split() or [""]
    protocol = properties["security.protocol"]
    properties["bootstrap.servers"] = ",".join(_address(server, protocol) for server in servers)
    return properties


def expand(text: str, name: str) -> str:
    """Replace each `${NAME}` in the value of `name` with that environment variable."""

    def look_up(variable: re.Match[str]) -> str:
        if not os.environ.get(variable[1]):
            raise JobError(f"{name} needs the environment variable {variable[1]}, which is not set")
        return os.environ[variable[1]]

    return _VARIABLE.sub(look_up, text)


def _address(server: str, protocol: str) -> str:
    parts = _SERVER.fullmatch(server)
    if parts is None:
        raise JobError('kafka.bootstrap.servers must be a list such as "kafka-1:9092,kafka-2:9092"')
    scheme, host, port = parts.groups()
    if scheme and scheme.upper() != protocol:
        raise JobError(f"kafka.bootstrap.servers has {scheme}://, but kafka.security.protocol is {protocol}")
    return host + (port or ":9092")


def _check_security(properties: dict[str, str]) -> None:
    properties.setdefault("security.protocol", "PLAINTEXT")
    for name, value in properties.items():
        if name not in _SECURITY_KEYS and re.search(
            "ssl|sasl|tls|https|oauth|secur|plugin", name, re.IGNORECASE
        ):
            raise JobError(f"kafka.{name} is not a supported setting. {suggest(name, _SECURITY_KEYS)}")
        if choices := _CHOICES.get(name):
            properties[name] = next((each for each in choices if each.lower() == value.lower()), "")
            if not properties[name]:
                raise JobError(f"kafka.{name} must be one of {', '.join(choices)}")
    protocol = properties["security.protocol"]
    for layer, names in (("SASL", _SASL_KEYS), ("SSL", _TLS_KEYS)):
        for name in names:
            if name in properties and layer not in protocol:
                fitting = " or ".join(each for each in _CHOICES["security.protocol"] if layer in each)
                raise JobError(
                    f"kafka.{name} would be ignored, as kafka.security.protocol is {protocol}. "
                    f"Set that to {fitting}."
                )
    if "SASL" in protocol:
        _require(properties, f"security.protocol {protocol}", "sasl.mechanism")
        _check_mechanism(properties)
    for name in ("ssl.certificate.location", "ssl.key.location", "ssl.key.password"):
        if name in properties:
            _require(properties, name, "ssl.certificate.location", "ssl.key.location")
    if "ssl.ca.location" in properties and "ssl.ca.pem" in properties:
        raise JobError("give kafka.ssl.ca.location or kafka.ssl.ca.pem, not both")


def _check_mechanism(properties: dict[str, str]) -> None:
    mechanism = properties["sasl.mechanism"]
    own = TOKEN_KEYS.get(mechanism, _LOGIN_KEYS)
    for name in _SASL_KEYS[1:]:
        if name in properties and name not in own:
            raise JobError(f"kafka.{name} would be ignored, as kafka.sasl.mechanism is {mechanism}")
    if mechanism == "AWS_MSK_IAM":
        if properties["security.protocol"] != "SASL_SSL":
            raise JobError("kafka.sasl.mechanism AWS_MSK_IAM needs kafka.security.protocol SASL_SSL")
        if region := _MSK_REGION.search(properties.get("bootstrap.servers", "")):
            properties.setdefault("sasl.aws.region", region[1])
    _require(properties, f"sasl.mechanism {mechanism}", *(_OIDC_NEEDS if mechanism == "OAUTHBEARER" else own))
    if TOKEN_URL in properties and not _SAFE_URL.fullmatch(properties[TOKEN_URL]):
        raise JobError(f"kafka.{TOKEN_URL} must be an https:// address with no credentials in it")
    if not _EXTENSIONS.fullmatch(properties.get("sasl.oauthbearer.extensions", "")):
        raise JobError('kafka.sasl.oauthbearer.extensions must be a list such as "cluster=a,pool=b"')


def _require(properties: Mapping[str, str], reason: str, *names: str) -> None:
    if missing := [f"kafka.{name}" for name in names if not properties.get(name)]:
        raise JobError(f"kafka.{reason} needs {' and '.join(missing)}")
