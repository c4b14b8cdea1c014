"""Tokens from OAuth's client credentials grant. The settings have librdkafka's names."""

import base64
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Annotated
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

import msgspec

from consumers.transports.kafka.bearer.tokens import Token, Tokens
from consumers.transports.kafka.client import Interrupted
from stream_nb.errors import SettingsError

_URL = "sasl_oauthbearer_token_endpoint_url"
_REQUIRED = (_URL, "sasl_oauthbearer_client_id", "sasl_oauthbearer_client_secret")
SETTINGS = (
    *_REQUIRED,
    *(f"sasl_oauthbearer_{name}" for name in ("scope", "extensions", "method", "grant_type")),
    *("https_ca_location", "https_ca_pem"),
)
_OTHER_WAYS = re.compile(r"(enable_)?sasl_oauthbearer_.*|plugin_library_paths")
# For a token that does not say how long it lasts.
_ASSUMED_SECONDS = 300
_ANSWER_BYTES = 1 << 20


def handles(given: Mapping[str, object]) -> bool:
    """librdkafka has further ways to a token, such as signed assertions. Those are left to it."""
    grant = given.get("sasl_oauthbearer_grant_type", "client_credentials")
    return grant == "client_credentials" and not any(map(_OTHER_WAYS.fullmatch, given.keys() - SETTINGS))


@cache
def tokens(timeout: float, **settings: str) -> Tokens:
    """Cached, because a worker has many connections and issuers ration their tokens."""
    if missing := [name for name in _REQUIRED if not settings[name]]:
        raise SettingsError(f"OAUTHBEARER needs the Kafka setting {missing[0]}")
    pairs = [pair.strip() for pair in settings["sasl_oauthbearer_extensions"].split(",") if pair.strip()]
    if not all(re.fullmatch(r"[A-Za-z]+=[ -~]+", pair) for pair in pairs):
        raise SettingsError("the Kafka setting sasl_oauthbearer_extensions must read NAME=VALUE,NAME=VALUE")
    return Tokens(_Endpoint(settings, timeout).fetch, dict(pair.split("=", 1) for pair in pairs))


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: float | None = None


class _Refusal(msgspec.Struct):
    # Only the standard's code is shown: the description may quote the secret.
    error: Annotated[str, msgspec.Meta(pattern=r"\A(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}\Z")]


class _Claims(msgspec.Struct):
    exp: float


class _Endpoint:
    def __init__(self, settings: Mapping[str, str], timeout: float) -> None:
        self._url, client, secret = (settings[name] for name in _REQUIRED)
        if not re.fullmatch(r"(?a)https?://([\w-]+(\.[\w-]+)*\.?|\[[\da-f:]+\])(:\d+)?(/[!-~]*)?", self._url):
            raise SettingsError(f"the Kafka setting {_URL} must read https://HOST/PATH")
        # Not URL-encoded first, as in librdkafka and Java's client.
        self._login = base64.b64encode(f"{client}:{secret}".encode()).decode()
        form = {"grant_type": "client_credentials", "scope": settings["sasl_oauthbearer_scope"]}
        self._form = urlencode({name: value for name, value in form.items() if value}).encode()
        self._timeout = timeout
        self._tls = _trusting(settings["https_ca_location"], settings["https_ca_pem"])

    def fetch(self) -> Token:
        request = Request(self._url, self._form, {"Accept": "application/json"})
        request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urlopen(request, timeout=self._timeout, context=self._tls) as answer:
                # Some issuers give the lifetime as text.
                grant = msgspec.json.decode(answer.read(_ANSWER_BYTES), type=_Grant, strict=False)
        except HTTPError as error:
            reason = f"{_describe(error)}; check the client's id, secret and scope, and {_URL}"
        except (OSError, HTTPException) as error:
            reason = f"{getattr(error, 'reason', error)}; check {_URL} and https_ca_location"
        except ValueError:
            reason = f"its answer holds no access token; check {_URL}"
        else:
            if (expiry := _expiry(grant)) > time.time():
                return Token(grant.access_token, expiry)
            reason = "its token has already expired; check this machine's clock"
        raise Interrupted(f"no token from {urlsplit(self._url).netloc}: {reason}")


def _trusting(location: str, pem: str) -> ssl.SSLContext:
    # "probe" is librdkafka's word for the system's authorities.
    path = None if location in ("", "probe") else location
    try:
        if path and Path(path).is_dir():
            return ssl.create_default_context(capath=path)
        return ssl.create_default_context(cafile=path, cadata=pem or None)
    except OSError as error:
        name = "https_ca_location" if path else "https_ca_pem"
        raise SettingsError(f"cannot read the certificates of the Kafka setting {name}: {error}") from None


def _describe(refusal: HTTPError) -> str:
    with refusal, suppress(OSError, HTTPException, ValueError):
        return f"HTTP {refusal.code}, {msgspec.json.decode(refusal.read(_ANSWER_BYTES), type=_Refusal).error}"
    return f"HTTP {refusal.code}"


def _expiry(grant: _Grant) -> float:
    if grant.expires_in is not None:
        return time.time() + grant.expires_in
    with suppress(IndexError, ValueError):
        claims = base64.urlsafe_b64decode(grant.access_token.split(".")[1] + "==")
        return msgspec.json.decode(claims, type=_Claims).exp
    return time.time() + _ASSUMED_SECONDS
