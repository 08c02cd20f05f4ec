"""A program that runs a sandboxed command, and is its only way to the network: an HTTP proxy for the allowed hosts.

It lives as long as the command does, and so does not depend on a supervisor. `listener.py` is its other half.
"""

import base64
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from meridian.process.sandbox.hosts import is_allowed, loopback_ports
from meridian.process.sandbox.listener import CHANNEL

_LONGEST_HEAD = 65536
_CONNECT_SECONDS = 30
_NOT_PASSED_ON = (b"connection:", b"proxy-connection:", b"proxy-authorization:")


class _Request(NamedTuple):
    method: str
    target: str
    version: str
    host: str
    port: int
    headers: list[bytes]
    """Without those that are meant for this proxy."""
    following: bytes
    """What arrived together with the head: the start of a body, or of anything else."""

    def head(self, target: str, *further: bytes) -> bytes:
        return b"\r\n".join([f"{self.method} {target} {self.version}".encode(), *self.headers, *further, b"", b""])

    def values(self, name: bytes) -> list[bytes]:
        """Those of a header, by its name in lower case."""
        pairs = (each.partition(b":") for each in self.headers)
        return [value.strip() for key, _, value in pairs if key.lower() == name]

    @property
    def is_plain(self) -> bool:
        """Whether every server would read the same host and the same headers in it."""
        address = re.fullmatch(r"(?i)(https?://)?[\w.:\[\]-]+([/?][!-~]*)?", self.target)
        return bool(address) and all(re.match(rb"[!-9;-~]+:", each) for each in self.headers)


def main(arguments: list[str]) -> None:
    hosts, argv = arguments[0].split(), arguments[1:]
    # On macOS the sandbox shares the machine's loopback, so it reaches those ports directly.
    ports = [] if sys.platform == "darwin" else loopback_ports(hosts)
    ours, theirs = socket.socketpair()
    with theirs:
        env = os.environ | {CHANNEL: " ".join(map(str, [theirs.fileno(), *ports]))}
        command = subprocess.Popen(argv, env=env, pass_fds=[theirs.fileno()])
    _in_background(_serve_all, ours, hosts, ports)
    code = command.wait()
    os._exit(code if code >= 0 else 128 - code)


def _serve_all(channel: socket.socket, hosts: Sequence[str], ports: Sequence[int]) -> None:
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1 + len(ports))
    handlers = [partial(_proxy, hosts), *(partial(_forward, port) for port in ports)]
    for descriptor, handler in zip(descriptors, handlers, strict=False):
        _in_background(_accept, socket.socket(fileno=descriptor), handler)


def _accept(server: socket.socket, handler: Callable[[socket.socket], None]) -> None:
    def handle(client: socket.socket) -> None:
        with client, suppress(OSError):
            handler(client)

    while True:
        with suppress(ConnectionError):
            _in_background(handle, server.accept()[0])


def _forward(port: int, client: socket.socket) -> None:
    with _connect("localhost", port) as server:
        _join(client, server)


def _proxy(hosts: Sequence[str], client: socket.socket) -> None:
    try:
        request = _read_request(client)
    except ValueError:
        return _refuse(client, "400 Bad Request", "this is an HTTP proxy")
    host, port, is_tunnel = request.host, request.port, request.method == "CONNECT"
    if not is_allowed(host, port, hosts):
        return _refuse(client, "403 Forbidden", f"the sandbox does not allow {host}:{port}; see sandbox.hosts")
    try:
        upstream = _users_proxy(host, "https" if is_tunnel else "http")
        server = _connect(upstream.hostname or "", upstream.port or 80) if upstream else _connect(host, port)
    except (OSError, ValueError) as error:
        return _refuse(client, "502 Bad Gateway", f"{host}:{port} cannot be reached: {error}")
    with server:
        if not upstream:
            return _send_directly(request, client, server)
        # The user's proxy would serve any host, so nothing may reach it that it could take for a second request.
        if not request.is_plain:
            return _refuse(client, "400 Bad Request", "the user's proxy might read another address or other headers")
        if is_tunnel:
            return _tunnel_through(request, client, server, _login(upstream))
        return _send_through(request, client, server, _login(upstream))


def _read_request(client: socket.socket) -> _Request:
    """Raises `ValueError` if what the client sends is no request for a proxy."""
    head, following = _read_head(client)
    first, *headers = lines = head.split(b"\r\n")
    if any(b"\r" in line or b"\n" in line for line in lines):
        raise ValueError("the next server might end a line elsewhere")
    method, target, version = first.decode("ascii").split(" ")
    address = urlsplit(f"//{target}" if method == "CONNECT" else target)
    headers = [each for each in headers if not each.lower().startswith(_NOT_PASSED_ON)]
    return _Request(method, target, version, address.hostname or "", address.port or 80, headers, following)


def _send_directly(request: _Request, client: socket.socket, server: socket.socket) -> None:
    if request.method == "CONNECT":
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
    else:
        path = urlsplit(request.target)._replace(scheme="", netloc="").geturl() or "/"
        # One request to a connection, since the next could be for another host.
        server.sendall(request.head(path, b"Connection: close"))
    server.sendall(request.following)
    _join(client, server)


def _tunnel_through(request: _Request, client: socket.socket, proxy: socket.socket, login: list[bytes]) -> None:
    proxy.sendall(request.head(request.target, *login))
    answer, rest = _read_head(proxy)
    client.sendall(answer + b"\r\n\r\n" + rest)
    if answer.split(b" ")[1:2] == [b"200"]:
        proxy.sendall(request.following)
        _join(client, proxy)


def _send_through(request: _Request, client: socket.socket, proxy: socket.socket, login: list[bytes]) -> None:
    """Pass on one request with its body, and nothing after that."""
    length, *others = request.values(b"content-length") or [b"0"]
    if others or request.values(b"transfer-encoding") or not (length.isdigit() and len(length) < 20):
        return _refuse(client, "411 Length Required", "a body for the user's proxy needs a Content-Length")
    start = request.following[: int(length)]
    proxy.sendall(request.head(request.target, *login, b"Connection: close") + start)
    left = int(length) - len(start)
    while left > 0 and (data := client.recv(min(left, 65536))):
        proxy.sendall(data)
        left -= len(data)
    return _copy(proxy, client)


def _users_proxy(host: str, scheme: str) -> SplitResult | None:
    """The proxy through which the user's own programs reach a host, if there is one."""
    from urllib.request import getproxies, proxy_bypass

    named = getproxies().get(scheme)
    return urlsplit(named if "//" in named else f"//{named}") if named and not proxy_bypass(host) else None


def _login(proxy: SplitResult) -> list[bytes]:
    if not proxy.username:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [b"Proxy-Authorization: Basic " + base64.b64encode(pair.encode())]


def _read_head(source: socket.socket) -> tuple[bytes, bytes]:
    """The head of a request or an answer, and what has arrived after it."""
    data = b""
    while b"\r\n\r\n" not in data and len(data) < _LONGEST_HEAD and (more := source.recv(_LONGEST_HEAD)):
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head, rest


def _refuse(client: socket.socket, status: str, why: str) -> None:
    body = f"{why}\n".encode()
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)


def _connect(host: str, port: int) -> socket.socket:
    server = socket.create_connection((host, port), _CONNECT_SECONDS)
    server.settimeout(None)
    return server


def _join(client: socket.socket, server: socket.socket) -> None:
    sending = _in_background(_copy, client, server)
    _copy(server, client)
    sending.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


if __name__ == "__main__":
    main(sys.argv[1:])
