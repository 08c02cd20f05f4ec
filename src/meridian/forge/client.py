"""Speak HTTP to one forge: the token, redirects, paging, conditional requests and waiting."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx

from meridian import __version__, secrets
from meridian.forge import refusals
from meridian.forge.errors import ForgeError, RateLimited, Unavailable
from meridian.forge.memory import Memory
from meridian.forge.protocol import Place
from meridian.forge.tokens import Token
from meridian.shapes import Json, as_list, as_number, as_object, as_objects, as_text

Query = Mapping[str, str | int]

LONGEST_WAIT = 10
"""A rate limit that ends within this many seconds is waited for. A longer one is the caller's to handle."""
_PAUSE_BEFORE_RETRY = 0.5
_MOST_REDIRECTS = 5
_MOST_LOG_BYTES = 16 << 20


class Page(NamedTuple):
    value: Any
    has_next: bool
    total: int
    """How many items all the pages hold; 0 if the forge does not say."""


class Client:
    """Paths are relative to `api`. A path that starts with `http` is a whole address on the same server."""

    def __init__(
        self, place: Place, token: Token, api: str, page_size: tuple[str, int], headers: Mapping[str, str] | None = None
    ) -> None:
        self.memory = Memory()
        self._place = place
        self._token = token
        self._api = api
        self._page_size = page_size
        """The name of the query parameter, and its greatest value."""
        self._headers = {"Accept": "application/json", "Authorization": f"Bearer {token.value}", **(headers or {})}
        self._http = _http_client()
        self._limited_until = 0.0
        self._writing = threading.Lock()
        self._last_write = float("-inf")

    def get(self, path: str, query: Query | None = None) -> Json:
        return as_object(self._read(path, query).value)

    def get_list(self, path: str) -> list[Json]:
        """A list that the forge does not split into pages."""
        return as_objects(self._read(path, None).value)

    def pages(self, path: str, query: Query | None = None, key: str = "") -> Iterator[Json]:
        """The items of every page. With `key`, each page is an object that holds its items under that key."""
        size_name, size = self._page_size
        seen, number = 0, 1
        previous: list[Any] = []
        while True:
            page = self._read(path, {**(query or {}), size_name: size, "page": number})
            items = as_list(as_object(page.value).get(key) if key else page.value)
            # A server that ignores `page` gives the same items for ever.
            if items and items == previous:
                return
            yield from as_objects(items)
            seen += len(items)
            # A full page is "not modified" when an item is added after it, and Gitea leaves `Link` out of some lists.
            if not items or not (page.has_next or len(items) >= size or seen < page.total):
                return
            previous, number = items, number + 1

    def write(self, method: str, path: str, body: Json, gap: float = 0) -> Json:
        """Send a change, at least `gap` seconds after the last one, and give the object in the reply."""
        return as_object(self._parsed(self.change(method, path, body, gap)))

    def change(self, method: str, path: str, body: Json, gap: float = 0) -> httpx.Response:
        """Like `write`, for a change whose reply may be empty."""
        content = self._without_token(json.dumps(body)).encode()
        with self._writing:
            time.sleep(max(0, self._last_write + gap - time.monotonic()))
            try:
                return self._send(method, self._url(path), {"Content-Type": "application/json"}, content)
            finally:
                self._last_write = time.monotonic()

    def download(self, path: str, *, anonymous: bool = False) -> str:
        """The end of a text such as a log, or nothing if it is gone or forbidden. Only the forge gets the token."""
        url = self._url(path)
        for _ in range(_MOST_REDIRECTS):
            headers = self._headers | {"Accept": "*/*"} if self._is_ours(url) and not anonymous else {}
            try:
                with self._http.stream("GET", url, headers=headers) as response:
                    if response.is_success:
                        is_page = "html" in response.headers.get("Content-Type", "")
                        return "" if is_page else self._without_token(_tail(response).decode("utf-8", "replace"))
                    response.read()
            except httpx.HTTPError as error:
                raise refusals.unreachable(url, error, self._token) from None
            if not response.has_redirect_location:
                refusal = refusals.explain(response, self._place, self._token)
                if isinstance(refusal, Unavailable):
                    raise refusal
                break
            url = url.join(response.headers["Location"])
        return ""

    def _read(self, path: str, query: Query | None) -> Page:
        url = self._url(path).copy_merge_params(dict(query or {}))
        known = self.memory.get(str(url))
        headers = {"If-None-Match": etag} if (etag := as_text(known.get("etag"))) else {}
        try:
            response = self._send("GET", url, headers)
        except RateLimited:
            raise
        except Unavailable:
            time.sleep(_PAUSE_BEFORE_RETRY)
            response = self._send("GET", url, headers)
        if response.status_code == HTTPStatus.NOT_MODIFIED:
            return Page(known.get("value"), bool(known.get("has_next")), int(as_number(known.get("total"))))
        total = response.headers.get("X-Total-Count", "")
        page = Page(self._parsed(response), "next" in response.links, int(total) if total.isdecimal() else 0)
        if etag := response.headers.get("ETag"):
            self.memory.put(str(url), {"etag": etag, **page._asdict()})
        return page

    def _send(self, method: str, url: httpx.URL, headers: dict[str, str], content: bytes = b"") -> httpx.Response:
        """A request's successful response. A request that a rate limit refused did nothing, so it can be repeated."""
        waits_left = 2
        while True:
            self._wait_for_limit()
            response = self._follow(method, url, headers, content)
            if response.is_success or response.status_code == HTTPStatus.NOT_MODIFIED:
                return response
            refusal = refusals.explain(response, self._place, self._token)
            if not isinstance(refusal, RateLimited):
                raise refusal
            self._limited_until = time.time() + refusal.retry_after
            if not waits_left:
                raise refusal
            waits_left -= 1

    def _wait_for_limit(self) -> None:
        """Send nothing while a rate limit lasts: GitHub bans clients that go on."""
        left = self._limited_until - time.time()
        if left > LONGEST_WAIT:
            raise refusals.rate_limited(self._place, left)
        time.sleep(max(0, left))

    def _follow(self, method: str, url: httpx.URL, headers: dict[str, str], content: bytes) -> httpx.Response:
        """Send a request, and follow redirects within the forge, such as those of a renamed repository."""
        for _ in range(_MOST_REDIRECTS):
            try:
                response = self._http.request(method, url, headers=self._headers | headers, content=content or None)
            except httpx.HTTPError as error:
                raise refusals.unreachable(url, error, self._token) from None
            if not response.has_redirect_location:
                return response
            url = url.join(response.headers["Location"])
            if not self._is_ours(url):
                raise ForgeError(
                    f"{self._place.url} redirects to {refusals.site(url)}, to which the token is not sent",
                    "If the forge has moved there, set forge.url to that address.",
                )
        raise ForgeError(f"{self._place.url} redirects in a circle", "Check forge.url.")

    def _parsed(self, response: httpx.Response) -> Any:
        try:
            return json.loads(self._without_token(response.text))
        except ValueError:
            raise refusals.not_json(self._place) from None

    def _url(self, path: str) -> httpx.URL:
        return httpx.URL(path if path.startswith("http") else self._api + path)

    def _is_ours(self, url: httpx.URL) -> bool:
        return refusals.site(url) == refusals.site(httpx.URL(self._api))

    def _without_token(self, text: str) -> str:
        """Mask the token in all that is sent or received. A very short one would match ordinary words."""
        return text.replace(self._token.value, secrets.MASK) if len(self._token.value) >= 8 else text


def _http_client() -> httpx.Client:
    try:
        return httpx.Client(headers={"User-Agent": f"meridian/{__version__}"}, timeout=httpx.Timeout(60, connect=10))
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise ForgeError(
            f"cannot set up HTTP: {secrets.mask(str(error))}", "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from None


def _tail(response: httpx.Response) -> bytes:
    kept = bytearray()
    for block in response.iter_bytes():
        kept += block
        del kept[:-_MOST_LOG_BYTES]
    return bytes(kept)
