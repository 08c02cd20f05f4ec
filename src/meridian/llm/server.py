"""HTTP to a model server: requests, time limits and errors."""

import json
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import httpx

from meridian.llm import failures, framing, retries
from meridian.llm.failures import Interrupted, Refusal
from meridian.llm.providers import Provider
from meridian.llm.retries import OnThrottled
from meridian.llm.types import ModelError, Notify
from meridian.shapes import Json, as_object, parse_object
from meridian.text import encode

T = TypeVar("T")
_CONNECT_SECONDS = 10
_LOOKUP_SECONDS = 5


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
            direct = socket or provider.is_on_this_machine
            self._client = httpx.Client(
                headers={"Content-Type": "application/json", **provider.headers},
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
        return retries.repeating(self, lambda: self._send_once(request, read))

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
            raise failures.unreachable(self.provider, error) from None
        except httpx.TimeoutException:
            raise failures.silent(self.provider) from None
        except httpx.HTTPError as error:
            raise failures.broken(self.provider, error) from None


def _read_json(response: httpx.Response) -> Json:
    return parse_object(response.read())
