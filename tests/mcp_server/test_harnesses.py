"""Real Claude Code and Codex as clients, against the scripted model."""

import json
import subprocess
import threading
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from support import mock_model, program

pytestmark = pytest.mark.real

CLAUDE = [
    *("-p", "--allowedTools", "mcp__meridian", "--strict-mcp-config", "--mcp-config"),
    json.dumps({"mcpServers": {"meridian": {"command": "meridian", "args": ["serve"]}}}),
]
CODEX = [
    *("exec", "--skip-git-repo-check", "-s", "read-only", "-c"),
    'mcp_servers.meridian={command="meridian",args=["serve"],required=true,startup_timeout_sec=120,'
    'default_tools_approval_mode="approve",env_vars=["PYTHONPYCACHEPREFIX"]}',
    "-",
]


@pytest.fixture
def model_server(monkeypatch):
    """The scripted model, with each MCP tool call in its server's namespace, as Codex expects."""
    plain = mock_model.responses_events

    def namespaced(reply, model):
        for event in plain(reply, model):
            if (item := event.get("item", {})).get("name", "").startswith("mcp__"):
                namespace, _, name = item["name"].rpartition("__")
                event = event | {"item": item | {"namespace": namespace, "name": name}}
            yield event

    monkeypatch.setattr(mock_model, "responses_events", namespaced)
    with ThreadingHTTPServer(("127.0.0.1", 0), mock_model.Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(port=server.server_port)
        server.shutdown()


@pytest.mark.parametrize(("harness", "flags"), [("claude", CLAUDE), ("codex", CODEX)], ids=["claude", "codex"])
def test_an_agent_delegates_and_its_spawn_outlives_it(meridian, model_server, gated, harness, flags):
    meridian.use(harness, model_server)
    quick = meridian.harness("quick", "echo The child has finished.")
    script = [
        f"TOOL: mcp__meridian__spawn_create {json.dumps({'prompt': 'go', 'model': gated})}",
        f"TOOL: mcp__meridian__spawn_create {json.dumps({'prompt': 'go', 'model': quick})}",
        'TOOL: mcp__meridian__spawn_wait {"spawn_id": "p2"}',
        "SAY: {result}",
    ]
    done = subprocess.run(
        [program(harness), *flags],
        input="\n".join(script),
        env=meridian.env | {"MCP_TIMEOUT": "120000"},
        cwd=meridian.root,
        capture_output=True,
        text=True,
    )
    assert "The child has finished." in done.stdout, done.stdout + done.stderr

    assert meridian.show("p1")["status"] == "running"
    meridian.write("open", "")
    assert meridian.wait("p1")["status"] == "succeeded"
