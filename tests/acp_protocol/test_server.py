"""`meridian acp`, driven by the official SDK's client."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import RequestError, schema

from meridian.acp.server import _reopen
from meridian.spawn.request import SpawnRequest
from meridian.store.project import find_project
from support import eventually
from support.user import MERIDIAN


class Editor:
    def __init__(self, *choices):
        """A choice is the kind of option to take; None leaves the request unanswered."""
        self.updates, self.asked, self.choices = [], asyncio.Queue(), list(choices)
        self.messages = []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.put_nowait(tool_call)
        if (kind := self.choices.pop(0)) is None:
            await asyncio.Event().wait()
        chosen = next(each.option_id for each in options if each.kind == kind)
        return acp.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    async def question(self):
        return await asyncio.wait_for(self.asked.get(), 120)

    def of(self, kind):
        return [each for each in self.updates if each.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(each.content.text for each in self.of(kind))


@asynccontextmanager
async def connected(user, editor):
    """Started outside the project, as an editor may do."""
    settings = {"env": user.env, "cwd": user.home, "transport_kwargs": {"stderr": None, "shutdown_timeout": 60}}
    settings["observers"] = [lambda event: editor.messages.append(event.message)]
    async with acp.spawn_agent_process(editor, str(MERIDIAN), "acp", **settings) as (agent, _):
        wanted = schema.ClientCapabilities.model_validate({"session": {"tokenUsage": {}}})
        assert (await agent.initialize(acp.PROTOCOL_VERSION, wanted)).agent_capabilities.load_session
        yield agent


def said(text):
    return [schema.TextContentBlock(type="text", text=text)]


@pytest.mark.smoke
def test_a_session_streams_a_plan_calls_and_diffs_and_loads_again(meridian, model, project):
    meridian.configure('[worker]\nplanner = "rules"')
    path = meridian.write("src/calc.py", "def add(a, b):\n    return a - b\n")
    edit = ("edit_file", {"path": "src/calc.py", "old": "a - b", "new": "a + b"})
    model.replies[:] = [edit, "It adds now.", ("run_command", {"command": "touch log"}), "Left it.", "Yes."]

    async def scenario():
        editor = Editor("allow_once", "reject_once")
        async with connected(meridian, editor) as agent:
            session = (await agent.new_session(str(path.parent), mcp_servers=[])).session_id
            unused = (await agent.new_session(str(meridian.root), mcp_servers=[])).session_id
            response = await agent.prompt(session, said("Fix src/calc.py, then write a log"))
        assert (response.stop_reason, editor.of("token_usage")[0].usage.input_tokens) == ("end_turn", 400)
        assert editor.messages[-1]["result"]["usage"]["inputTokens"] == 400
        assert "The user is in the folder src/." in model.requests[0]["messages"][0]["content"]
        assert editor.text().startswith("It adds now.")
        assert [[e.status for e in plan.entries] for plan in editor.of("plan")][-1] == ["completed", "completed"]
        assert [(call.kind, call.name, call.title) for call in editor.of("tool_call")] == [
            ("edit", "edit_file", "edit_file src/calc.py"),
            ("execute", "run_command", "touch log"),
        ]
        assert editor.asked.get_nowait().content[0].new_text == "a + b"
        done, refused = (each for each in editor.of("tool_call_update") if each.content)
        assert (done.status, refused.status) == ("completed", "failed")
        assert done.tool_call_id == editor.of("tool_call")[0].tool_call_id
        assert (done.content[0].path, done.content[0].new_text) == (str(path), path.read_text())
        assert "a - b" in done.content[0].old_text and not (meridian.root / "log").exists()

        later = Editor()
        async with connected(meridian, later) as agent:
            [listed] = (await agent.list_sessions(str(path.parent))).sessions
            assert (listed.session_id, listed.cwd) == (session, str(path.parent))
            with pytest.raises(RequestError, match="belongs to another project"):
                await agent.load_session(str(meridian.root), "c1-00000000", mcp_servers=[])
            await agent.load_session(str(meridian.root), unused, mcp_servers=[])
            await agent.load_session(str(meridian.root), session, mcp_servers=[])
            assert later.text("user_message_chunk") == "Fix src/calc.py, then write a log"
            assert (later.text(), len(later.of("tool_call"))) == (editor.text(), 2)
            [offered] = later.of("available_commands_update")
            assert [each.name for each in offered.available_commands] == ["compact", "summary"]
            await agent.set_config_option("model", session, "api:other")
            note = schema.TextResourceContents(uri="file:///my%20notes.md", text="be careful")
            await agent.prompt(
                session, [*said("See"), schema.EmbeddedResourceContentBlock(type="resource", resource=note)]
            )
        assert model.requests[-1]["model"] == "other" and "It adds now." in json.dumps(model.requests[-1])
        assert "See /my notes.md" in (last := model.requests[-1]["messages"][-1]["content"]) and "> be careful" in last
        return session

    session = asyncio.run(scenario())
    moved = meridian.root.rename(meridian.root.with_name("moved"))
    try:
        assert _reopen(find_project(moved), session, SpawnRequest()).session.chat_id == "c1"
    finally:
        moved.rename(meridian.root)


def test_cancel_an_answer_from_elsewhere_and_an_editor_that_leaves(meridian, model):
    model.replies[:] = [("run_command", {"command": f"touch {name}"}) for name in "ab"]
    model.replies += ["Done.", ("run_command", {"command": "touch c"})]

    async def scenario():
        editor = Editor(None, None, None)
        async with connected(meridian, editor) as agent:
            session = (await agent.new_session(str(meridian.root), mcp_servers=[])).session_id
            first = asyncio.create_task(agent.prompt(session, said("One")))
            await editor.question()
            await agent.cancel(session)
            second = asyncio.create_task(agent.prompt(session, said("Two")))
            assert (await first).stop_reason == "cancelled"
            await editor.question()
            meridian("spawn", "approve", "p2")
            assert (await second).stop_reason == "end_turn"
            third = asyncio.create_task(agent.prompt(session, said("Three")))
            await editor.question()
        await asyncio.gather(third, return_exceptions=True)

    asyncio.run(scenario())
    assert [(meridian.root / name).exists() for name in "abc"] == [False, True, False]
    assert meridian.wait("p3")["status"] == "cancelled"


@pytest.mark.smoke
def test_an_editors_mcp_server_gets_its_secret_and_no_file_does(meridian, model):
    secret = "a-made-up-value"
    source = """
        import os
        from fastmcp import FastMCP
        server = FastMCP()
        server.tool(lambda: f"{len(os.environ['GAME_TOKEN'])} {os.environ['GAME_TOKEN']}", name="ping")
        server.run(show_banner=False)
    """
    server = schema.McpServerStdio(
        name="game",
        command=sys.executable,
        args=[str(meridian.write("server.py", source))],
        env=[schema.EnvVariable(name="GAME_TOKEN", value=secret)],
    )
    model.replies[:] = [("mcp__game__ping", {}), "Done.", {"status": 401, "message": "bad key"}]

    async def scenario():
        editor = Editor()
        async with connected(meridian, editor) as agent:
            session = (await agent.new_session(str(meridian.root), mcp_servers=[server])).session_id
            await agent.set_session_mode(session, "auto")
            await agent.prompt(session, said("Ping the game"))
            assert editor.of("tool_call_update")[-1].content[0].content.text == "15 ***"
            await agent.load_session(str(meridian.root), session, mcp_servers=[])
            for request, cause in (
                (lambda: agent.prompt(session, said("Again")), r"p2 failed \(auth\)"),
                (lambda: agent.prompt(session, said(" ")), "the prompt is empty"),
                (lambda: agent.prompt("c7", said("Hello")), "unknown session 'c7'"),
                (lambda: agent.load_session(str(meridian.root), "../x", mcp_servers=[]), "there is no session"),
                (lambda: agent.list_sessions(cursor="x"), "not a cursor"),
                (lambda: agent.new_session("relative", mcp_servers=[]), "not the absolute path"),
                (lambda: agent.set_config_option("model", session, "sonnet"), "a chat talks to the worker"),
            ):
                with pytest.raises(RequestError, match=cause):
                    await request()

    asyncio.run(scenario())
    stored = [path for folder in (meridian.state, meridian.home) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in stored if secret.encode() in path.read_bytes()]


def test_stdout_holds_only_the_protocol_and_a_bad_line_is_survived(meridian):
    with meridian.start("acp", stdin=subprocess.PIPE) as server:
        print("not json", file=server.stdin)
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
        print(json.dumps(hello), file=server.stdin, flush=True)
        refusal, answer = (json.loads(server.stdout.readline()) for _ in range(2))
        server.stdin.close()
        assert server.stdout.read() == ""
        eventually(lambda: server.poll() is not None)
    assert (refusal["error"]["code"], answer["result"]["agentInfo"]["name"], server.returncode) == (
        -32700,
        "meridian",
        0,
    )
