"""What it takes to use a vendor's SDK under our own settings: its connection, its events and its errors."""

import json
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol
from urllib.parse import parse_qsl

import httpx2

from meridian.llm import failures
from meridian.llm.failures import Refusal
from meridian.llm.providers import Provider
from meridian.llm.server import Server
from meridian.shapes import Json, as_object, as_text, parse_object
from meridian.text import encode

_CONNECT_SECONDS = 10
# An error within a stream has a name, but no status. Any other name is taken for a fault of the server.
_STATUSES = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


class Vendor(Protocol):
    """The module of an SDK. Both name their errors alike."""

    @property
    def APIError(self) -> type[Exception]: ...


def client_options(provider: Provider, base_url: str) -> dict[str, Any]:
    """The arguments for either SDK's client. Retries stay ours, so that the user hears of each wait."""
    # A proxy named in the environment cannot reach this machine's own servers.
    transport = httpx2.HTTPTransport(verify=base_url.startswith("https")) if provider.is_on_this_machine else None
    return {
        "api_key": provider.key or "none",  # Without one, an SDK would look for a login of its own.
        "base_url": base_url,
        "default_query": dict(parse_qsl(provider.base_url.partition("?")[2])),
        "max_retries": 0,
        "timeout": httpx2.Timeout(provider.timeout, connect=_CONNECT_SECONDS),
        # Unlike the SDKs' own, this client follows no redirect, which would take the key elsewhere.
        "http_client": httpx2.Client(transport=transport),
    }


def headers(provider: Provider, omit: object) -> dict[str, Any]:
    """The headers of each request. `omit` is the SDK's value that leaves a header out."""
    has_own = any(name.lower() == "authorization" for name in provider.headers)
    return dict(provider.headers) if has_own else {"Authorization": omit, **provider.headers}


@contextmanager
def without_variables(prefix: str) -> Generator[None, None, None]:
    """Hide a vendor's variables while its client is made. They hold keys and headers meant for other servers."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def sendable(body: Json) -> Json:
    """The body without the undecodable bytes that a tool's output may hold, on which an SDK fails."""
    return parse_object(encode(json.dumps(body, ensure_ascii=False)))


def events(stream: Iterable[Any]) -> Iterator[Json]:
    """A stream's events as JSON. The SDKs do not validate them, so their types promise nothing about a gateway's."""
    for event in stream:
        yield as_json(event)


def as_json(value: Any) -> Json:
    return as_object(value.to_dict(mode="json", warnings=False) if hasattr(value, "to_dict") else value)


def refusal_in_stream(provider: Provider, error: Json) -> Refusal:
    names = (as_text(error.get("code")), as_text(error.get("type")))
    status = next((_STATUSES[name] for name in names if name in _STATUSES), 500)
    return Refusal(provider, status, json.dumps({"error": error}), {})


def require_event_stream(provider: Provider, response: httpx2.Response) -> None:
    """Refuse a web page, with which some servers answer each path that they do not know."""
    if "html" in response.headers.get("content-type", ""):
        raise Refusal(provider, 404, "a web page", {})


@contextmanager
def as_model_errors(server: Server, vendor: Vendor) -> Generator[None, None, None]:
    """Turn an SDK's errors into ours."""
    try:
        yield
    except vendor.APIError as error:
        response: httpx2.Response | None = getattr(error, "response", None)
        body = as_object(getattr(error, "body", None))
        if response is not None and not response.is_success:
            raise Refusal(server.provider, response.status_code, response.text, response.headers) from None
        if body or error.__cause__ is None:
            details = as_object(body.get("error")) or body or {"message": str(error)}
            raise refusal_in_stream(server.provider, details) from None
        raise _interruption(server, error.__cause__) from None
    except httpx2.HTTPError as error:
        raise _interruption(server, error) from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise server.cut_short() from None


def _interruption(server: Server, error: BaseException) -> Exception:
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return failures.unreachable(server.provider, error)
    if isinstance(error, httpx2.TimeoutException):
        return failures.silent(server.provider)
    return failures.broken(server.provider, error)
