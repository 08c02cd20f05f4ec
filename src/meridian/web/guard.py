"""Check the host, origin and token of every request, and add security headers to every response."""

import hmac
import ipaddress
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meridian.text import one_line
from meridian.web import replies
from meridian.web.replies import Refusal

# Trusted types make the browser refuse any string that is given to it as markup.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


_MOST_OPEN = 200
"""Requests at once. Each stream and each wait is one for as long as it lasts."""
_RESERVED_PLACES = 50
"""Further places for approvals and cancels, which are what ends a wait."""


class Access(NamedTuple):
    token: str
    names: Collection[str]
    """The values of Host that are accepted besides addresses, in lower case."""
    loopback: bool
    """Whether the server listens only on loopback."""


class Guard:
    def __init__(self, app: ASGIApp, access: Access, public: Collection[str]) -> None:
        """`public` are the paths of the console's own files, which a browser must load before it can send a token."""
        self._app, self._access, self._public = app, access, public
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app, headers = self._app, Headers(scope=scope)
        try:
            self._check_host(headers.get("host", ""))
            _check_origin(headers)
            if scope["path"] not in self._public:
                self._check_token(headers.get("authorization", ""))
            self._check_open_requests(scope["path"])
        except Refusal as refusal:
            app = replies.failure(refusal)
        self._open += 1
        try:
            await app(scope, receive, send_with_headers)
        finally:
            self._open -= 1

    def _check_open_requests(self, path: str) -> None:
        ends_a_wait = path.endswith(("/cancel", "/approvals"))
        limit = _MOST_OPEN + _RESERVED_PLACES if ends_a_wait else _MOST_OPEN
        if self._open >= limit:
            raise Refusal(
                429,
                f"{_MOST_OPEN} requests, waits and streams are open already",
                "Close some. One stream of /api/events/stream tells of every spawn's end.",
                {"Retry-After": "1"},
            )

    def _check_host(self, host: str) -> None:
        """Refuse a host name that this server was not told of.

        Another site can point its own name at this machine, and so pass for the same origin. An address is safe.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
            known = name in self._access.names or ipaddress.ip_address(name).is_loopback or not self._access.loopback
        except ValueError:
            known = False
        if not known or "@" in host:
            raise Refusal(
                403,
                f"this server does not answer to the host '{one_line(host, 80)}'",
                "Use the address that it printed, or start it with --allow-host NAME.",
            )

    def _check_token(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        is_right = hmac.compare_digest(given.strip().encode("latin-1"), self._access.token.encode())
        if not (is_right and scheme.lower() == "bearer"):
            raise Refusal(
                401,
                f"the token is {'wrong' if authorization else 'missing'}",
                "Send `Authorization: Bearer TOKEN`, with MERIDIAN_WEB_TOKEN or the token that the server printed.",
                {"WWW-Authenticate": "Bearer"},
            )


def _check_origin(headers: Headers) -> None:
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise Refusal(
            403,
            f"requests from pages of '{one_line(origin, 80)}' are refused",
            "Use the console that this server serves, or a client that is not a web page.",
        )
