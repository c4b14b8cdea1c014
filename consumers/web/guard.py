"""Who may ask: the token, the Host and Origin checks, and the headers that confine the page."""

import hmac
from collections.abc import Collection, Iterable
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from consumers.web.replies import refusal

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    # Keeps messages out of the browser's disk cache.
    (b"cache-control", b"no-store"),
]


class Guard:
    """Lets through requests for `open_paths`, and those with the token. `hosts` are the trusted names."""

    def __init__(self, app: ASGIApp, token: str, open_paths: Collection[str], hosts: Iterable[str]) -> None:
        self._app, self._token, self._open_paths = app, token.encode(), open_paths
        self._hosts = {_host_name(host) for host in hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refused = self._refusal(scope) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send_confined)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1")
        if not (_cannot_be_rebound(host) or _host_name(host) in self._hosts):
            return refusal(403, "the Host header is not a name of this service: add it to http_hosts")
        if (origin := headers.get(b"origin")) is not None:
            site = origin.decode("latin-1").partition("://")[2]
            # A proxy that rewrites Host leaves its own name in Origin.
            proxied = _cannot_be_rebound(host) and not _cannot_be_rebound(site)
            if site != host and not (proxied and _host_name(site) in self._hosts):
                return refusal(403, "another site's page may not call this service")
        if scope["path"] in self._open_paths:
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), self._token):
            return None
        cause = "the token is missing or wrong: send it as 'Authorization: Bearer TOKEN'"
        return refusal(401, cause, {"WWW-Authenticate": "Bearer"})


def _host_name(address: str) -> str:
    try:
        return urlsplit(f"//{address}").hostname or ""
    except ValueError:
        return ""


@lru_cache(maxsize=16)
def _cannot_be_rebound(address: str) -> bool:
    """Whoever owns a name can point it at this machine, and so pass for the page's own origin."""
    name = _host_name(address)
    try:
        return bool(ip_address(name))
    except ValueError:
        return name == "localhost"
