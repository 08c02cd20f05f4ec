"""What is refused, and how. These requests change nothing, so they share one server."""

import httpx
import pytest

from meridian import json_schema
from meridian.web.routes import ROUTES
from support.user import User
from support.web import TOKEN, serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(User(tmp_path_factory.mktemp("guard")), "--allow-host", "Meridian.example:443") as server:
        yield server
        assert server.get("/spawns")["spawns"] == []


def refusal(response):
    assert response.json()["next_step"]
    return response.status_code, response.json()["error"]


@pytest.mark.parametrize(
    "given", [None, "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xff"]
)
def test_every_route_needs_the_token(server, given):
    routes = [(route.method, route.path) for route in ROUTES]
    routes += [("GET", path) for path in ("/api/events/stream", "/api/project", "/openapi.json", "/api/none")]
    with httpx.Client(
        base_url=server.url, headers={"Authorization": given} if given else {}, trust_env=False
    ) as client:
        for method, path in routes:
            response = client.request(method, path, params={"token": TOKEN})
            assert (refusal(response)[0], response.headers["www-authenticate"]) == (401, "Bearer"), path


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:1", "127.0.0.1", "[::1]:80", "meridian.example")),
        *((host, 403) for host in ("other.example", "localhost.other.example", "192.0.2.1", "a@localhost", "[", "")),
    ],
)
def test_the_host_is_checked(server, host, status):
    for path in ("/", "/api/project"):
        assert server.client.get(path, headers={"Host": host}).status_code == status


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_another_origin_is_refused_even_with_the_token(server, origin):
    response = server.client.post("/api/spawns", json={"prompt": "x"}, headers={"Origin": origin})
    assert refusal(response)[0] == 403
    assert "access-control-allow-origin" not in response.headers
    assert server.client.get("/api/project", headers={"Origin": server.url}).status_code == 200


def test_sizes_are_limited(server):
    assert refusal(server.client.post("/api/spawns", content=b" " * (4 * 2**20 + 1)))[0] == 413
    assert refusal(server.client.post("/api/spawns", content=iter([b" " * 2**20] * 5)))[0] == 413
    assert refusal(server.client.get("/api/search/reports", params={"query": "x" * 9000}))[0] == 414


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="nested"),
        (b'{"prompt": "\\ud800"}', "not valid JSON"),
        (b'{"max_cost": NaN}', "not valid JSON"),
        (b"[]", "not a JSON object"),
        (b'{"prompt": 3}', "'prompt' must be text"),
        (b'{"promt": "x"}', "unknown key 'promt'"),
        (b'{"prompt_file": "-"}', "unknown key 'prompt_file'"),
        (b'{"prompt": "x", "files": ["a\\u0000"]}', "'files' holds a NUL"),
        (b'{"prompt": "x", "model": "sonet"}', "sonet"),
        (b'{"prompt": "x", "repo_root": ".."}', "serves only"),
    ],
)
def test_a_bad_body_gets_its_cause(server, body, cause):
    status, error = refusal(server.client.post("/api/spawns", content=body))
    assert status == 400
    assert cause in error


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((f"/api/events?after={cursor}", 400) for cursor in ("-1", "x", "7", "0&after=0")),
        ("/api/events/stream?after=7", 400),
        ("/api/spawns?limt=3", 400),
        ("/api/search/transcripts?query=x&file=notes.txt", 400),
        ("/api/spawns/p1/messages?follow=true", 400),
        *((f"/api/{path}", 404) for path in ("spawns/p1", "missions/m1", "sessions/c1", "spawns/..%2Fp1")),
        ("/..%2Fapp.py", 404),
        ("/api/chat", 405),
    ],
)
def test_a_bad_url_gets_its_cause(server, path, status):
    assert refusal(server.client.get(path))[0] == status


def test_nothing_that_grants_trust_or_writes_config_is_offered():
    assert {route.name.split()[0] for route in ROUTES}.isdisjoint({"trust", "init", "config", "mars", "models", "gc"})


def test_a_new_spawn_takes_the_arguments_of_the_mcp_tool(server):
    body = server.get("/openapi.json")["paths"]["/api/spawns"]["post"]["requestBody"]["content"]["application/json"]
    tool = next(route.operation for route in ROUTES if route.operation.tool == "spawn_create")
    assert set(body["schema"]["properties"]) == {"repo_root", *(each.name for each in json_schema.remote(tool.fields))}


def test_the_console_loads_without_a_token_under_a_strict_policy(server):
    response = httpx.get(server.url, trust_env=False)
    assert (response.status_code, TOKEN in response.text) == (200, False)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]
