"""From the job's `[kafka]` section to clients of both libraries, and from their failures to one message."""

import asyncio
import functools
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job import Job
from mhui_stream.job.cluster import TOKEN_KEYS, resolve
from mhui_stream.kafka.tls import tls_context
from mhui_stream.kafka.tokens import Tokens, tokens_for

REQUEST_TIMEOUT = 30.0
CONNECT_TIMEOUT = 10.0
REFUSAL_TIMEOUT = 2.0
"""How long to keep trying when every address has already turned us away."""
ATTEMPTS = (2.0, 2.0, 4.0, 4.0, 8.0)
"""The timeouts of `ask`. They outlast the 9 s in which Kafka gives up on a silent broker."""
NO_ANSWER = (
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._DESTROY_BROKER,
)
TRANSACTION_LOG = "__transaction_state"

Answer = TypeVar("Answer")

_DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)


class Denied(ClusterError):
    """An ACL is missing."""


def client_config(job: Job, **overrides: Any) -> dict[str, Any]:
    """confluent-kafka's configuration. An override may spell its dots as underscores."""
    resolved = resolve(job.kafka)
    properties: dict[str, Any] = dict(resolved)
    if tokens := tokens_for(resolved):
        for name in TOKEN_KEYS[resolved["sasl.mechanism"]]:
            properties.pop(name, None)
        properties["sasl.mechanism"] = "OAUTHBEARER"
    _check_with_librdkafka(tuple(properties.items()))
    if tokens:
        tokens.current()  # a new client with no token would wait ten seconds, and not say why
        properties["oauth_cb"] = tokens.for_librdkafka
    # librdkafka would print a line for every attempt to connect; failures are reported once, by us.
    quiet = {} if "debug" in properties else {"log_level": 0}
    return {"client.id": job.name, **quiet, **properties, "allow.auto.create.topics": False} | {
        name if name.endswith("_cb") or name == "log_level" else name.replace("_", "."): value
        for name, value in overrides.items()
    }


def producer_config(job: Job, **overrides: Any) -> dict[str, Any]:
    """For a producer that writes each record once, to the partition that Java's would choose."""
    preferred = {
        "partitioner": "murmur2_random",
        "message.max.bytes": 100_000_000,  # the topic's own limit decides
    }
    return preferred | client_config(job, **{"enable.idempotence": True, "acks": "all", **overrides})


def consumer_config(job: Job, **overrides: Any) -> dict[str, Any]:
    """For a consumer that is assigned its partitions, sees committed records only and commits nothing."""
    preferred = {
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 5,  # by default a full queue stops fetching for a second
    }
    needed = {
        "group.id": f"{job.name}-reader",
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "error",
    }
    return _within_fetch_limit(preferred | client_config(job, **(needed | overrides)))


def _within_fetch_limit(config: dict[str, Any]) -> dict[str, Any]:
    """librdkafka refuses a consumer whose fetches are smaller than the records that it might send."""
    if "fetch.max.bytes" not in config:
        return config
    largest = min(int(config["fetch.max.bytes"]), int(config.get("message.max.bytes", 1_000_000)))
    return config | {"message.max.bytes": largest}


def bootstrap_servers(job: Job) -> list[str]:
    """Each as `host:port`."""
    return resolve(job.kafka)["bootstrap.servers"].split(",")


def faust_credentials(job: Job) -> Any:
    """The same security settings for Faust; None for plaintext."""
    from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials

    properties = resolve(job.kafka)
    context = tls_context(properties)
    if "SASL" not in properties["security.protocol"]:
        return context and SSLCredentials(context)
    if tokens := tokens_for(properties):
        return OAuthCredentials(oauth_cb=_token_provider(tokens), ssl_context=context)
    return SASLCredentials(
        username=properties["sasl.username"],
        password=properties["sasl.password"],
        mechanism=properties["sasl.mechanism"],
        ssl_context=context,
    )


def _token_provider(tokens: Tokens) -> Any:
    """aiokafka asks for a token at each connection, and connects again when a broker ends a session."""
    from aiokafka.abc import AbstractTokenProvider
    from aiokafka.errors import KafkaConnectionError

    class Provider(AbstractTokenProvider):  # type: ignore[misc]
        async def token(self) -> str:
            try:
                return (await asyncio.to_thread(tokens.current)).value
            except ClusterError as error:
                raise KafkaConnectionError(str(error)) from None  # which it tries again

        def extensions(self) -> dict[str, str]:
            return tokens.extensions

    return Provider()


def admin_client(job: Job, trouble: "Trouble") -> AdminClient:
    """A client that soon lets go of a hung broker. By default it would keep asking that one for a minute."""
    preferred = {
        "socket.timeout.ms": 5000,
        "socket.connection.setup.timeout.ms": 5000,
        "reconnect.backoff.max.ms": 1000,
    }
    return AdminClient(preferred | client_config(job, error_cb=trouble))


def connect(job: Job) -> AdminClient:
    """An admin client that the cluster has answered, or within seconds the reason why there is none."""
    trouble = Trouble(job)
    admin = admin_client(job, trouble)
    started = time.monotonic()
    while not _refresh(admin):
        admin.poll(0)
        patience = REFUSAL_TIMEOUT if trouble.all_down else CONNECT_TIMEOUT
        if trouble.refused or time.monotonic() - started > patience:
            raise trouble.error()
    return admin


def ask(
    admin: AdminClient, question: Callable[[float], Answer], timeouts: Sequence[float] = ATTEMPTS
) -> Answer:
    """Put a question, which takes a timeout, until a broker answers it.

    Most admin requests go to one broker that the cluster picked at random, even if it has just died or
    hangs. Fresh metadata picks again.
    """
    for timeout in timeouts[:-1]:
        try:
            return question(timeout)
        except KafkaException as failure:
            if failure.args[0].code() not in NO_ANSWER:
                raise
        _refresh(admin)
    return question(timeouts[-1])


def _refresh(admin: AdminClient) -> bool:
    """Ask any broker for metadata. Any topic's will do, whether or not we may see that topic."""
    try:
        return bool(admin.list_topics(TRANSACTION_LOG, timeout=1).brokers)
    except KafkaException:
        return False


class Trouble:
    """A client's `error_cb`: it remembers what went wrong with the connections, to tell it once."""

    def __init__(self, job: Job) -> None:
        self._properties = resolve(job.kafka)
        self._last: KafkaError | None = None
        self.all_down = False
        self.refused = False
        """Whether the credentials or certificates failed, which trying again will not cure."""

    def __call__(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.all_down = True
        elif not self.refused:
            self._last = error
            is_refusal = error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
            self.refused = is_refusal and not self._token_failure()  # its issuer may come back

    def clear(self) -> None:
        self._last, self.all_down, self.refused = None, False, False

    def _token_failure(self) -> str | None:
        tokens = tokens_for(self._properties)
        return tokens.failure if tokens else None

    def error(self) -> ClusterError:
        if failure := self._token_failure():
            return ClusterError(failure)
        servers, protocol = self._properties["bootstrap.servers"], self._properties["security.protocol"]
        code, detail = (self._last.code(), self._last.str()) if self._last else (None, "no answer")
        node = re.match(r"(?:\w+://)?(\S+)/\d+: ", detail)  # a broker that the cluster itself has named
        detail = re.sub(r"^\S+://\S+ |^\S+/\w+: | \(after \d+ms in state.*", "", detail)
        detail = _redact(detail, self._properties).rstrip(".")
        if code == KafkaError._AUTHENTICATION:
            problem, keys = "Kafka at {} refused the credentials", "the sasl settings"
        elif code == KafkaError._SSL:
            problem, keys = "TLS with Kafka at {} failed", "ssl.ca.location and the client's certificate"
        elif node and node[1] not in servers.split(","):
            return ClusterError(
                f"cannot reach {node[1]}, which Kafka at {servers} gives as a broker's address: {detail}. "
                "If that broker is up, check its advertised.listeners."
            )
        else:
            problem, keys = (
                "cannot reach Kafka at {}",
                f"bootstrap.servers and security.protocol ({protocol})",
            )
        return ClusterError(f"{problem.format(servers)}: {detail}. Check {keys} in the job's [kafka].")


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Report a failed request as "could not `action`"."""
    try:
        yield
    except KafkaException as failure:
        raise cluster_error(action, failure.args[0]) from None


def cluster_error(action: str, error: KafkaError) -> ClusterError:
    message = f"could not {action}: {error.str().rstrip('.')}."
    if error.code() in _DENIED:
        return Denied(f"{message} `mhui-stream topics acls` lists the rights that the job needs.")
    return ClusterError(message)


@functools.cache
def _check_with_librdkafka(pairs: tuple[tuple[str, str], ...]) -> None:
    """Have librdkafka judge the names and values, with no address to connect to."""
    properties = dict(pairs)
    tls_context(properties)
    unconnected: dict[str, Any] = {**properties, "bootstrap.servers": "", "log_level": 0}
    try:
        Producer(unconnected | {"enable.idempotence": True})
        Consumer(_within_fetch_limit(unconnected) | {"group.id": "none"}).close()
    except (KafkaException, TypeError, ValueError) as failure:
        reason = failure.args[0].str() if isinstance(failure, KafkaException) else str(failure)
        raise JobError(f"[kafka] takes librdkafka's properties: {_redact(reason, properties)}") from None


def _redact(text: str, properties: Mapping[str, str]) -> str:
    for name, value in properties.items():
        if name.endswith("password") and value:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", text)
    return text
