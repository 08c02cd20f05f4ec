"""A program that runs inside a sandbox whose network is limited, and then becomes the command that it is given.

It opens ports on the sandbox's own loopback and hands them to the gateway outside, which serves them. The first is
the proxy's. Each other stands for the port of the same number on the machine's loopback.
"""

import os
import signal
import socket
import sys

CHANNEL = "MERIDIAN_GATEWAY"
"""The variable that holds the descriptor of a socket to the gateway, and then the ports to open."""


def main(argv: list[str]) -> None:
    descriptor, *ports = map(int, os.environ.pop(CHANNEL).split())
    servers = [socket.create_server(("127.0.0.1", port)) for port in (0, *ports)]
    with socket.socket(fileno=descriptor) as channel:
        socket.send_fds(channel, [b"."], [server.fileno() for server in servers])
    proxy = f"http://127.0.0.1:{servers[0].getsockname()[1]}"
    variables = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "ALL_PROXY": proxy, "NO_PROXY": "localhost,127.0.0.1,::1"}
    os.environ.update(variables | {name.lower(): value for name, value in variables.items()}, NODE_USE_ENV_PROXY="1")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
