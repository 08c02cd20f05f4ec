"""HTTP to a model server: keys, time limits and back-off."""

import json
import random
import re
from collections.abc import Callable, Iterator
from itertools import count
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
_LONGEST_PAUSE = 300
_CONNECT_SECONDS = 10
_LOOKUP_SECONDS = 5


class Interrupted(ModelError):
    """No answer, or half of one."""

    def __init__(self, cause: str, next_step: str, *, retries: int | None = None) -> None:
        super().__init__("outage", cause, next_step)
        self.retries = retries


class Server:
    def __init__(self, provider: Provider, notify: Notify, socket: str | None = None) -> None:
        self.provider = provider
        self.notify = notify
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
        """One quick look, without retries."""
        timeout = _LOOKUP_SECONDS if self.provider.timeout else None
        return self._once(self._client.build_request("GET", url, timeout=timeout), _whole)

    def post(self, url: str, body: Json) -> Json:
        return self.stream(url, body, _whole)

    def stream(self, url: str, body: Json, read: Callable[[httpx.Response], T]) -> T:
        """Send a request and have `read` take the answer; on a passing failure, do both again."""
        request = self._client.build_request("POST", url, content=encode(json.dumps(body, ensure_ascii=False)))
        tries = count()
        while True:
            try:
                return self._once(request, read)
            except (Refusal, Interrupted) as error:
                self._pause(error, next(tries))

    def objects(self, response: httpx.Response) -> Iterator[Json]:
        is_empty = True
        for found in framing.objects(response.iter_bytes()):
            if found is None:
                raise self.cut_short()  # To skip it would leave a hole in the reply, and perhaps in a file.
            is_empty = False
            yield self._checked(found)
        if is_empty and "html" in response.headers.get("content-type", ""):
            raise Refusal(self.provider, response.status_code, "a web page, not a model's reply", {})

    def cut_short(self) -> Interrupted:
        return Interrupted(f"{self.provider.host} ended its reply early", "Look at the server's log, then try again.")

    def _checked(self, found: Json) -> Json:
        """Once a stream has begun, an error comes as one of its objects."""
        if error := found.get("error"):
            codes = (str(as_object(error).get(key)) for key in ("code", "status_code"))
            status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 500)
            raise Refusal(self.provider, status, json.dumps(found), {})
        return found

    def _once(self, request: httpx.Request, read: Callable[[httpx.Response], T]) -> T:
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

    def _pause(self, error: Refusal | Interrupted, done: int) -> None:
        """Wait before the next try, or raise the error if there is to be none."""
        allowed, asked = self.provider.entry.retries, None
        if isinstance(error, Refusal):
            allowed, asked = allowed if error.passing else 0, error.retry_after
        elif error.retries:
            allowed = min(allowed, error.retries)
        if done >= allowed:
            raise error
        if asked and asked > _LONGEST_PAUSE:
            raise ModelError(error.reason, f"{error.cause} (it asks for a wait of {duration(asked)})", error.next_step)
        # The jitter keeps parallel spawns from all coming back at once.
        seconds = min(0.5 * 2**done, 30) * random.uniform(1, 1.25) if asked is None else asked
        self.notify(f"{error.cause}; trying again in {duration(seconds)}")
        sleep(seconds)


def _headers(provider: Provider) -> dict[str, str]:
    headers = {"Content-Type": "application/json", **(provider.entry.headers or {})}
    if provider.key:
        headers |= (
            {"api-key": provider.key} if provider.kind == "azure" else {"Authorization": f"Bearer {provider.key}"}
        )
    return headers


def _whole(response: httpx.Response) -> Json:
    return parse_object(response.read())
