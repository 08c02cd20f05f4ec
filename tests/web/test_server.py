"""Starting and stopping."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest

from meridian.cli.commands.web import web
from meridian.errors import MeridianError
from support import eventually
from support.records import finished
from support.web import TOKEN, serving


def test_without_a_token_it_makes_one_and_listens_on_loopback(meridian):
    with serving(meridian, token=None) as server:
        token = server.printed.split()[-1]
        assert len(token) >= 32
        assert f"{server.url}/#token={token}" in server.printed
        assert server.get("/project")["root"] == str(meridian.root)
        listening = [each for each in psutil.Process(server.process.pid).net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    assert not meridian.state.exists()


def test_a_port_in_use_is_named(meridian):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = meridian("web", "--port", taken.getsockname()[1])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "is in use" in result.stderr


def test_a_missing_extra_gives_the_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(MeridianError, match=r"pip install .*\[web\]"):
        web(project)


def test_ctrl_c_ends_streams_and_waits_and_leaves_spawns_running(meridian, agent):
    prompt = "$ until [ -e go ]; do sleep 0.1; done; echo token=$MERIDIAN_WEB_TOKEN."
    with serving(meridian, stderr=subprocess.PIPE) as server, ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            server.client.post, "/api/spawns", json={"prompt": prompt, "model": agent, "background": False}
        )
        eventually(lambda: server.get("/spawns")["spawns"])
        with server.client.stream("GET", "/api/events/stream") as stream:
            server.process.send_signal(signal.SIGINT)
            assert b'"spawn_id": "p1"' in stream.read()
        assert waiting.result().status_code == 503
        assert (server.process.wait(), server.process.stderr.read()) == (0, "")
        assert TOKEN not in server.printed
        with pytest.raises(httpx.TransportError):
            server.get("/project")
    assert meridian.show("p1")["status"] == "running"
    meridian.write("go", "")
    assert meridian.wait("p1")["report_body"] == "token=."


def test_past_the_limit_of_open_requests_only_a_cancel_or_an_approval_gets_in(project, web):
    finished(project)
    request = f"GET /api/events/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    with ExitStack() as streams:
        for _ in range(200):
            stream = streams.enter_context(socket.create_connection(("127.0.0.1", web.client.base_url.port)))
            stream.sendall(request.encode())
            assert stream.recv(12) == b"HTTP/1.1 200"
        refused = web.client.get("/api/spawns")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert web.post("/spawns/p1/cancel")["status"] == "succeeded"
    eventually(lambda: web.client.get("/api/spawns").status_code == 200)
