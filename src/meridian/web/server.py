"""Listen, say where, and serve until a signal."""

import errno
import ipaddress
import os
import re
import socket
import threading
from collections.abc import Sequence
from secrets import token_urlsafe
from types import FrameType

import uvicorn

from meridian import notice
from meridian.errors import MeridianError
from meridian.store.project import Project
from meridian.text import one_line, printable
from meridian.web import app
from meridian.web.calls import Served
from meridian.web.guard import Access

_TOKEN_VARIABLE = "MERIDIAN_WEB_TOKEN"
_GRACE_SECONDS = 10
_MOST_CONNECTIONS = 500


def serve(project: Project, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    given = _take_token()
    with _listen(host, port) as listener:
        address = ipaddress.ip_address(listener.getsockname()[0])
        names = {"localhost", host.lower(), *(re.sub(r":\d+$", "", name.lower()) for name in allowed_hosts)}
        access = Access(given or token_urlsafe(24), names, address.is_loopback)
        served = Served(project, threading.Event())
        server = _server(served, access)
        if not address.is_loopback:
            notice.warn("other machines can reach this server, and plain HTTP shows them the token: put TLS in front")
        _announce(project, listener, None if given else access.token)
        server.run([listener])


def _take_token() -> str:
    """Take the token out of the environment. A spawn that inherited it could approve its own requests."""
    token = os.environ.pop(_TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise MeridianError(
            f"{_TOKEN_VARIABLE} has characters that a header cannot carry", "Use printable ASCII, or unset it."
        )
    return token


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise MeridianError(f"port {port} is in use", "Give another with --port, or --port 0 for any.") from None
        raise MeridianError(
            f"cannot listen on '{one_line(host, 80)}', port {port}: {error}",
            "Give one of this machine's addresses with --host, and a port above 1023.",
        ) from None
    # Connections inherit this. Without it a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _server(served: Served, access: Access) -> uvicorn.Server:
    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            served.stopping.set()
            # The base class is not called: it would raise the signal again, as if the stop had been a failure.
            self.force_exit = self.should_exit  # A second signal does not wait for open requests.
            self.should_exit = True

    config = uvicorn.Config(
        app.build(served, access),
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        log_level="critical",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return Server(config)


def _announce(project: Project, listener: socket.socket, made_token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host) or str(host)
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    # A browser sends no fragment, so the token in this link reaches no log.
    lines = (
        f"Serving {project.root}. Ctrl-C stops the server; spawns go on.",
        f"Console: {url}#token={made_token}" if made_token else f"Console: {url}",
        f"Token: {made_token}" if made_token else f"The token is the value of {_TOKEN_VARIABLE}.",
    )
    print(printable("\n".join(lines)), flush=True)
