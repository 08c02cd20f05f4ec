"""Search the web through the user's own provider, and fetch public pages."""

import ipaddress
import re
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from html.parser import HTMLParser

import httpx

from meridian.decoding import decode
from meridian.errors import MeridianError
from meridian.process.sandbox import Policy, hosts
from meridian.shapes import as_objects, as_text, parse_object
from meridian.text import one_line, plain_newlines, quote
from meridian.worker.tools.base import Denied, ToolContext, tool

_SECONDS = 30
_MOST_BYTES = 2 << 20
_MOST_REDIRECTS = 5
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@tool("read", cues=r"\b(web|online|internet|look up)\b", usable=lambda context: context.settings.search_url)
def web_search(context: ToolContext, query: str) -> str:
    """Search the web."""
    if not context.settings.search_url:
        raise MeridianError("no search provider is configured", "The user can set search_url under [worker].")
    url = context.settings.search_url.rstrip("/").removesuffix("/search") + "/search"
    try:
        response = httpx.get(url, params={"q": query, "format": "json"}, timeout=_SECONDS, follow_redirects=True)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise MeridianError(f"the search failed: {error}", "The user should check search_url under [worker].") from None
    answer = parse_object(response.content)
    if "results" not in answer:
        raise MeridianError(
            f"the search provider answered HTTP {response.status_code} without results",
            "The user should check that SearXNG has `json` among its search formats.",
        )
    hits = as_objects(answer["results"])[:8]
    shown = ("\n".join(one_line(as_text(hit.get(key)), 300) for key in ("title", "url", "content")) for hit in hits)
    return quote("\n\n".join(shown)) or "No results."


@tool("read", cues=r"https?://|\b(web|online|internet)\b")
def web_fetch(context: ToolContext, url: str) -> str:
    """Fetch a web page as text."""
    try:
        address = httpx.URL(url)
        for _ in range(_MOST_REDIRECTS + 1):
            response, body = _get(address, context.settings.private_hosts)
            if not response.has_redirect_location:
                return quote(_as_text(response, body))
            address = address.join(response.headers["location"])
    except (httpx.HTTPError, httpx.InvalidURL, socket.gaierror, UnicodeError) as error:
        raise MeridianError(f"could not fetch {one_line(url)}: {error}", "Check the address, or do without.") from None
    raise MeridianError(f"{one_line(url)} redirects too often", "Try another address.")


def may_reach(host: str, address: str, allowed: Sequence[str]) -> bool:
    """Whether an IP address is public, or it or its host name is among the allowed ones."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip)
    for entry in allowed:
        with suppress(ValueError):
            if entry.lower() == host or ip in ipaddress.ip_network(entry, strict=False):
                return True
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _get(url: httpx.URL, allowed: Sequence[str]) -> tuple[httpx.Response, bytes]:
    """Fetch one address.

    It connects to the very IP address that was checked, so a second DNS answer cannot divert it.
    """
    if url.scheme not in ("http", "https") or not url.host:
        raise MeridianError(f"{one_line(str(url))} is not a web address", "Give one that starts with https://.")
    host = url.raw_host.decode()
    policy, port = Policy.handed(), url.port or (443 if url.scheme == "https" else 80)
    if policy and policy.hosts is not None and not hosts.is_allowed(host, port, policy.hosts):
        raise Denied(f"the sandbox does not allow {host}", "The user can allow it with hosts under [sandbox].")
    addresses = sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)}, key=lambda each: ":" in each)
    if not all(may_reach(host, address, allowed) for address in addresses):
        raise Denied(f"{host} is a private address", "The user can allow it with private_hosts under [worker].")
    pinned, headers = url.copy_with(host=addresses[0]), {"Host": url.netloc.decode()}
    body, deadline = b"", time.monotonic() + _SECONDS
    with (
        httpx.Client(timeout=_SECONDS, trust_env=False) as client,
        client.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as response,
    ):
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > _MOST_BYTES or time.monotonic() > deadline:
                return response, body[:_MOST_BYTES] + b"\n[the rest was not fetched]"
    return response, body


def _as_text(response: httpx.Response, body: bytes) -> str:
    if response.is_error:
        raise MeridianError(f"the server answered HTTP {response.status_code}", "Check the address, or do without.")
    if b"\0" in body[:4096]:
        raise MeridianError("the page is not text", "Look for an HTML or text version.")
    if response.charset_encoding:
        text = body.decode(response.encoding or "utf-8", "replace")
    else:
        text = plain_newlines(decode(body))
    if "html" not in response.headers.get("content-type", ""):
        return text
    page = _Page()
    page.feed(text)
    page.close()
    return re.sub(r"\n\s*\n", "\n", "".join(page.parts)).strip()


class _Page(HTMLParser):
    """The visible text of a page."""

    _HIDDEN = ("script", "style", "svg", "template", "noscript")
    _BLOCKS = re.compile(r"p|div|br|li|tr|pre|h[1-6]|section|article|title|dt|dd|blockquote")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden_depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._HIDDEN:
            self._hidden_depth += 1
        if self._BLOCKS.fullmatch(tag):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._HIDDEN and self._hidden_depth:
            self._hidden_depth -= 1
        if self._BLOCKS.fullmatch(tag):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth:
            self.parts.append(data)
