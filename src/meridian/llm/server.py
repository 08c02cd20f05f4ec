"""HTTP to a model server: keys, time limits and back-off."""

import json
import random
import re
from collections.abc import Callable, Iterator
from time import sleep
from typing import TypeVar

import httpx

from meridian.llm import framing
from meridian.llm.failures import Refusal
from meridian.llm.providers import Provider
from meridian.llm.types import ModelError, Notify
from meridian.shapes import Json, as_object, parse_object
from meridian.text import duration, encode, one_line

T = TypeVar("T")
OnThrottled = Callable[[float], None]
"""Is told how many seconds the client is about to sleep for a rate limit."""
_LONGEST_PAUSE = 300
_CONNECT_SECONDS = 10
_LOOKUP_SECONDS = 5


class Interrupted(ModelError):
    """The server gave no answer, or half of one. `retries` lowers how often the request is tried again."""

    def __init__(self, cause: str, next_step: str, *, retries: int | None = None) -> None:
        super().__init__("outage", cause, next_step)
        self.retries = retries


class Server:
    """An HTTP client for one provider. Its errors are all ModelErrors."""

    def __init__(
        self, provider: Provider, notify: Notify, socket: str | None = None, on_throttled: OnThrottled | None = None
    ) -> None:
        self.provider = provider
        self.notify = notify
        self.on_throttled = on_throttled
        try:
            url = httpx.URL(provider.base_url)
            # A proxy named in the environment cannot reach this machine's own servers.
            direct = socket or url.host in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
            self._client = httpx.Client(
                headers=_headers(provider),
                timeout=httpx.Timeout(provider.timeout, connect=_CONNECT_SECONDS),
                transport=httpx.HTTPTransport(uds=socket, verify=url.scheme == "https") if direct else None,
            )
        except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
            raise ModelError(
                "other",
                f"cannot set up a connection to {provider.host}: {error}",
                f"Check its address, the headers under [providers.{provider.name}] and any proxy variables.",
            ) from None

    def close(self) -> None:
        self._client.close()

    def get(self, url: str) -> Json:
        """Get a JSON object, with a short time limit and no retries."""
        timeout = _LOOKUP_SECONDS if self.provider.timeout else None
        return self._send_once(self._client.build_request("GET", url, timeout=timeout), _read_json)

    def post(self, url: str, body: Json) -> Json:
        return self.stream(url, body, _read_json)

    def stream(self, url: str, body: Json, read: Callable[[httpx.Response], T]) -> T:
        """Send a request and have `read` take the answer. After a temporary failure, do both again."""
        request = self._client.build_request("POST", url, content=encode(json.dumps(body, ensure_ascii=False)))
        retries_done = 0
        while True:
            try:
                return self._send_once(request, read)
            except (Refusal, Interrupted) as error:
                self._back_off(error, retries_done)
                retries_done += 1

    def objects(self, response: httpx.Response) -> Iterator[Json]:
        """Yield the JSON objects of a streamed response."""
        is_empty = True
        for found in framing.objects(response.iter_bytes()):
            if found is None:
                raise self.cut_short()  # To skip it would leave a hole in the reply, and perhaps in a file.
            is_empty = False
            yield self._raise_if_error(found)
        if is_empty and "html" in response.headers.get("content-type", ""):
            raise Refusal(self.provider, response.status_code, "a web page, not a model's reply", {})

    def cut_short(self) -> Interrupted:
        """The error for a reply that ended before it was complete."""
        return Interrupted(f"{self.provider.host} ended its reply early", "Look at the server's log, then try again.")

    def _raise_if_error(self, found: Json) -> Json:
        """Return a streamed object unless it is an error, which is how one comes once a stream has begun."""
        if error := found.get("error"):
            codes = (str(as_object(error).get(key)) for key in ("code", "status_code"))
            status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 500)
            raise Refusal(self.provider, status, json.dumps(found), {})
        return found

    def _send_once(self, request: httpx.Request, read: Callable[[httpx.Response], T]) -> T:
        name, host = self.provider.name, self.provider.host
        try:
            response = self._client.send(request, stream=True)
            try:
                if not response.is_success:
                    body = response.read().decode("utf-8", "replace")
                    raise Refusal(self.provider, response.status_code, body, response.headers)
                return read(response)
            finally:
                response.close()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            start = "Start it with `ollama serve`" if self.provider.kind == "ollama" else "Start the server"
            raise Interrupted(f"cannot reach {host}: {error}", f"{start}, or correct its address.", retries=2) from None
        except httpx.TimeoutException:
            advice = f"If it is only slow, raise timeout under [providers.{name}]."
            raise Interrupted(f"{host} was silent for too long", advice, retries=1) from None
        except httpx.HTTPError as error:
            raise Interrupted(f"the connection to {host} broke: {one_line(str(error))}", "Try again.") from None

    def _back_off(self, error: Refusal | Interrupted, retries_done: int) -> None:
        """Wait before the next try, or raise the error if there is to be none."""
        allowed = self.provider.entry.retries
        requested_wait = None
        if isinstance(error, Refusal):
            requested_wait = error.retry_after
            if not error.is_temporary:
                allowed = 0
        elif error.retries:
            allowed = min(allowed, error.retries)
        if retries_done >= allowed:
            raise error
        if requested_wait and requested_wait > _LONGEST_PAUSE:
            cause = f"{error.cause} (it asks for a wait of {duration(requested_wait)})"
            raise ModelError(error.reason, cause, error.next_step, error.resets_at)
        if requested_wait is None:
            # The jitter keeps parallel spawns from all coming back at once.
            seconds = min(0.5 * 2**retries_done, 30) * random.uniform(1, 1.25)
        else:
            seconds = requested_wait
        self.notify(f"{error.cause}; trying again in {duration(seconds)}")
        if self.on_throttled and error.reason == "quota":
            self.on_throttled(seconds)
        sleep(seconds)


def _headers(provider: Provider) -> dict[str, str]:
    headers = {"Content-Type": "application/json", **(provider.entry.headers or {})}
    if provider.key and provider.kind == "azure":
        headers["api-key"] = provider.key
    elif provider.key:
        headers["Authorization"] = f"Bearer {provider.key}"
    return headers


def _read_json(response: httpx.Response) -> Json:
    return parse_object(response.read())
