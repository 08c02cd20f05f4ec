"""A limited network. Every server here is the test's own, on loopback."""

import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.process.sandbox import gateway, hosts

# Each argument is HOW,HOST,PORT. It prints what the server answered, or else why it did not.
CLIENT = """
    #!/usr/bin/env python3
    import http.client, os, sys
    proxy = os.environ["HTTP_PROXY"].removeprefix("http://")
    for how, host, port in (word.split(",") for word in sys.argv[1:]):
        connection = http.client.HTTPConnection(f"{host}:{port}" if how == "direct" else proxy)
        if how == "tunnel":
            connection.set_tunnel(host, int(port))
        try:
            connection.request("GET", f"http://{host}:{port}/page" if how == "proxy" else "/page")
            answer = connection.getresponse()
            print(answer.read().decode() if answer.status == 200 else answer.status)
        except OSError as error:
            print(403 if "403" in str(error) else "unreachable")
"""


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Call it to start a server that answers with the path asked for. It returns the port."""
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Echo))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
            return server.server_port

        yield start


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"], indirect=True)
def test_an_agent_and_its_check_reach_only_the_named_hosts(meridian, kind, serve):
    named, other = serve(), serve()
    meridian.configure(f'[sandbox]\nnetwork = "limited"\nhosts = ["127.0.0.1:{named}"]')
    meridian.script("client", CLIENT)
    calls = " ".join(f"{how},127.0.0.1,{port}" for port in (named, other) for how in ("direct", "proxy", "tunnel"))
    model = meridian.harness("caller", f"client {calls}")
    shown = meridian.run("-m", model, "-p", "x", "--confine", "--check", f"client {calls} > check.out")
    expected = ["/page", "/page", "/page", "unreachable", "403", "403"]
    assert shown["report_body"].split() == expected
    assert (meridian.root / "check.out").read_text().split() == expected


@pytest.mark.parametrize("kind", ["landlock"], indirect=True)
def test_named_hosts_are_reached_through_the_users_own_proxy(meridian, kind, serve):
    meridian.configure('[sandbox]\nnetwork = "limited"\nhosts = ["*.example.invalid"]')
    meridian.script("client", CLIENT)
    model = meridian.harness("caller", "client proxy,a.example.invalid,80 proxy,other.invalid,80")
    shown = meridian.run("-m", model, "-p", "x", "--confine", env={"http_proxy": f"http://127.0.0.1:{serve()}"})
    assert shown["report_body"].split() == ["http://a.example.invalid:80/page", "403"]


POST = b"POST http://a.invalid/ HTTP/1.1\r\n"
SECOND = b"GET http://other.invalid/ HTTP/1.1\r\n\r\n"
TUNNEL = b"CONNECT a.invalid:443 HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize(
    ("sent", "status", "passed_on"),
    [
        (
            POST + b"Content-Length: 2\r\n\r\nhi" + SECOND,
            200,
            POST + b"Content-Length: 2\r\nConnection: close\r\n\r\nhi",
        ),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + SECOND, 411, b""),
        (POST + b"Accept: all\n\n" + SECOND, 400, b""),
        (POST + b"Content-Length: 37\r\nContent-Length: 0\r\n\r\n" + SECOND, 411, b""),
        (POST + b"Content-Length: 42\r\nTransfer-Encoding : chunked\r\n\r\n0\r\n\r\n" + SECOND, 400, b""),
        (b"CONNECT other.invalid:443@a.invalid:443 HTTP/1.1\r\n\r\n", 400, b""),
        (TUNNEL + SECOND, 407, TUNNEL),
        (TUNNEL + b"hello", 200, TUNNEL + b"hello"),
    ],
)
def test_the_users_proxy_gets_the_allowed_request_and_nothing_behind_it(monkeypatch, sent, status, passed_on):
    (client, from_client), (proxy, to_proxy) = socket.socketpair(), socket.socketpair()
    monkeypatch.setattr(gateway, "_users_proxy", lambda host, scheme: urlsplit("//proxy.invalid"))
    monkeypatch.setattr(gateway, "_connect", lambda host, port: to_proxy)
    with client, from_client, proxy, to_proxy:
        for end, data in ((client, sent), (proxy, b"HTTP/1.1 %d So\r\n\r\n" % (407 if status == 407 else 200))):
            end.sendall(data)
            end.shutdown(socket.SHUT_WR)
        gateway._proxy(["a.invalid"], from_client)
        to_proxy.close()
        assert int(client.recv(1000).split()[1]) == status
        heard = b""
        with suppress(ConnectionResetError):  # Linux resets a connection that is closed with an answer unread.
            while data := proxy.recv(1000):
                heard += data
        assert heard == passed_on


@pytest.mark.parametrize(
    ("kind", "entry", "cause"),
    [("landlock-alone", "example.com", "cannot enforce"), ("landlock", "https://example.com/", "which is no host")],
    indirect=["kind"],
)
def test_a_limit_that_cannot_hold_is_refused(meridian, kind, entry, cause):
    meridian.configure(f'[sandbox]\nnetwork = "limited"\nhosts = ["{entry}"]')
    assert cause in meridian("spawn", "-m", meridian.harness("quiet", "true"), "-p", "x", "--confine").stderr


def test_an_entry_allows_its_host_and_port_only():
    entries = ["api.example.com", "*.example.org", "localhost:8080", hosts.of_url("https://u:p@[::1]:9000/v1")]
    for host, port in (("API.example.com.", 443), ("a.b.example.org", 80), ("localhost", 8080), ("::1", 9000)):
        assert hosts.is_allowed(host, port, entries)
    for host, port in (("api.example.com", 22), ("badexample.org", 443), ("example.org", 443), ("localhost", 80)):
        assert not hosts.is_allowed(host, port, entries)
    assert hosts.loopback_ports(entries) == [8080, 9000]


@given(st.text("ab.*:[]/@ 019", max_size=12))
def test_any_url_gives_one_word_that_is_an_entry_or_nothing(rest):
    entry = hosts.of_url(f"https://{rest}")
    assert entry is None or (hosts.split(entry) and entry.split() == [entry])
