"""Bearer tokens for SASL, from an OIDC provider or signed for Amazon MSK. All clients share each token."""

import base64
import functools
import json
import re
import ssl
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from http.client import HTTPException
from typing import NamedTuple

from mhui_stream.errors import ClusterError, JobError
from mhui_stream.job.cluster import TOKEN_KEYS, TOKEN_URL

_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = 1
_UNSTATED_LIFETIME = 120
_OAUTH_ERRORS = "invalid_request|invalid_client|invalid_grant|invalid_scope|unauthorized_client|access_denied"


class Token(NamedTuple):
    value: str
    expires: float
    """In seconds since 1970."""

    def __repr__(self) -> str:
        return "Token(***)"


class Tokens:
    """Keeps a token, and renews it from half way through its life. Any thread may ask."""

    def __init__(self, issue: Callable[[], Token], extensions: dict[str, str]) -> None:
        self._issue, self._lock = issue, threading.Lock()
        self._token, self._renew_at = Token("", 0), 0.0
        self.extensions = extensions
        self.failure: str | None = None
        """Why the last renewal failed, if it did."""

    def current(self) -> Token:
        """While the issuer is away the old token serves, for as long as it lasts."""
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._token, self.failure = self._issue(), None
                    self._renew_at = (time.time() + self._token.expires) / 2
                except ClusterError as error:
                    self._renew_at, self.failure = time.time() + _RETRY_SECONDS, str(error)
            if time.time() >= self._token.expires:
                raise ClusterError(self.failure or "the token for Kafka had expired when it was issued")
            return self._token

    def for_librdkafka(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        """Its `oauth_cb`, which a thread of its own calls: a client that is never polled is renewed too."""
        return *self.current(), "", self.extensions


def tokens_for(properties: Mapping[str, str]) -> Tokens | None:
    """None unless the SASL mechanism takes tokens."""
    mechanism = properties.get("sasl.mechanism")
    if mechanism not in TOKEN_KEYS:
        return None
    return _shared(mechanism, tuple((key, properties.get(key, "")) for key in TOKEN_KEYS[mechanism]))


@functools.cache
def _shared(mechanism: str, pairs: tuple[tuple[str, str], ...]) -> Tokens:
    settings = dict(pairs)
    if mechanism == "AWS_MSK_IAM":
        return Tokens(functools.partial(_sign_for_msk, settings["sasl.aws.region"]), {})
    listed = re.findall(r"(\w+)=([^,]+)", settings["sasl.oauthbearer.extensions"])
    return Tokens(functools.partial(_ask_provider, settings), {name: value.strip() for name, value in listed})


def _sign_for_msk(region: str) -> Token:
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise JobError('AWS_MSK_IAM needs an extra: pip install "mhui-stream[aws]"') from None
    try:
        value, expires_ms = generate_auth_token(region)
    except Exception as error:  # with no credentials at all, an AttributeError
        raise ClusterError(
            f"could not sign in to Amazon MSK ({type(error).__name__}). "
            "Check that the AWS SDK finds credentials: in the environment, a profile or a role."
        ) from None
    return Token(value, expires_ms / 1000)


def _ask_provider(settings: Mapping[str, str]) -> Token:
    """OAuth's client credentials grant. No error quotes the answer, which may hold a secret."""
    url, asked_at = settings[TOKEN_URL], time.time()
    form = {"grant_type": "client_credentials"}
    if scope := settings["sasl.oauthbearer.scope"]:
        form["scope"] = scope
    client = f"{settings['sasl.oauthbearer.client.id']}:{settings['sasl.oauthbearer.client.secret']}"
    headers = {"Authorization": f"Basic {base64.b64encode(client.encode()).decode()}"}
    request = urllib.request.Request(url, urllib.parse.urlencode(form).encode(), headers)
    try:
        with _opener(url, settings["https.ca.location"]).open(request, timeout=_TIMEOUT_SECONDS) as response:
            answer = json.load(response)
        lifetime = float(answer.get("expires_in") or _UNSTATED_LIFETIME)
        return Token(answer["access_token"].strip(), asked_at + lifetime)
    except urllib.error.HTTPError as error:
        named = re.search(_OAUTH_ERRORS, error.read(10_000).decode(errors="replace"))
        reason = f"HTTP {error.code}{f', {named[0]}' if named else ''}"
    except (OSError, HTTPException) as error:
        reason = str(error.reason) if isinstance(error, urllib.error.URLError) else type(error).__name__
    except (AttributeError, KeyError, TypeError, ValueError):
        reason = "its answer has no access_token"
    raise ClusterError(
        f"could not get a token for Kafka from {urllib.parse.urlsplit(url).netloc}: {reason}. "
        "Check the sasl.oauthbearer settings in the job's [kafka]."
    )


def _opener(url: str, authority: str) -> urllib.request.OpenerDirector:
    """It follows no redirect, and lets no proxy see plain HTTP: either would be handed the secret."""
    try:
        context = ssl.create_default_context(cafile=authority or None)
    except OSError as error:
        raise JobError(f"kafka.https.ca.location cannot be used (it must be PEM): {error.strerror}") from None
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.ProxyHandler(None if url.startswith("https:") else {}),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(context=context),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
    ):
        opener.add_handler(handler)
    return opener
