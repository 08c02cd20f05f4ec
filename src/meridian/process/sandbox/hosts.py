"""The hosts of a limited network. An entry is `HOST` or `*.DOMAIN`, for ports 80 and 443, or either with `:PORT`."""

import re
from collections.abc import Iterable

_ENTRY = r"(?i)((?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?"
_URL = r"(?i)https?://(?:[^/@\s]*@)?([^/?#\s]+)"
_WEB_PORTS = (80, 443)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def split(entry: str) -> tuple[str, int | None] | None:
    """An entry's host and port. None if it is no entry."""
    if not (found := re.fullmatch(_ENTRY, entry)):
        return None
    port = int(found[2]) if found[2] else None
    return (found[1].lower().strip("[]"), port) if port is None or 0 < port < 65536 else None


def of_url(url: str) -> str | None:
    """The entry that allows a URL."""
    found = re.match(_URL, url.strip())
    return found[1] if found and split(found[1]) else None


def is_allowed(host: str, port: int, entries: Iterable[str]) -> bool:
    host = host.lower().removesuffix(".")
    for name, named_port in filter(None, map(split, entries)):
        is_same_host = host.endswith(name[1:]) if name.startswith("*.") else host == name
        if is_same_host and (port == named_port if named_port else port in _WEB_PORTS):
            return True
    return False


def loopback_ports(entries: Iterable[str]) -> list[int]:
    """The ports of the machine's loopback that are allowed. A sandbox cannot listen on one below 1024."""
    named = filter(None, map(split, entries))
    return sorted({port for host, port in named if host in _LOOPBACK and port and port >= 1024})
