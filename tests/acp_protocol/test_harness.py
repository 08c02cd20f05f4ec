"""`protocol = "acp"`: the real `opencode acp`, our own server, and agents that misbehave."""

import json

import pytest
from acp import schema

from meridian.acp.permissions import Permissions
from support import eventually


def harness(meridian, *command):
    meridian.configure(f'[harnesses.agent]\ncommand = {json.dumps([*map(str, command)])}\nprotocol = "acp"')


def scripted(meridian, on_prompt):
    """An agent that can load no session. `on_prompt` is its one line of Python for a prompt."""
    source = f"""
        #!/usr/bin/env python
        import json, os, sys, time
        def send(**message): print(json.dumps({{"jsonrpc": "2.0", **message}}), flush=True)
        def say(text, **more):
            update = {{"sessionUpdate": "agent_message_chunk", "content": {{"type": "text", "text": text}}, **more}}
            send(method="session/update", params={{"sessionId": "s", "update": update}})
        def used(**usage):
            update = {{"sessionUpdate": "token_usage", "usage": usage}}
            send(method="session/update", params={{"sessionId": "s", "update": update}})
        def end(reason="end_turn", **more): send(id=request["id"], result={{"stopReason": reason, **more}})
        print("a banner")
        for request in map(json.loads, sys.stdin):
            if request.get("method") == "session/prompt":
                prompt = request["params"]["prompt"][0]["text"]
                {on_prompt}
            elif "method" in request:
                send(id=request["id"], result={{"protocolVersion": 1, "sessionId": "s"}})
    """
    harness(meridian, meridian.script("scripted-agent", source))


@pytest.mark.real
def test_real_opencode(meridian, model_server):
    model = f"agent:{meridian.use('opencode', model_server)}"
    meridian.env["OPENCODE_PERMISSION"] = '{"bash": "ask", "edit": "ask"}'
    harness(meridian, "opencode", "acp")
    write = 'TOOL: write {"filePath": "a.txt", "content": "x"}'
    first = meridian.run("-m", model, "--effort", "high", "-p", f"plum\n{write}\nRUN: echo hi\nSAY: got {{result}}")
    assert (first["status"], first["report_body"], first["changed_files"]) == ("succeeded", "got hi", ["a.txt"])
    assert first["input_tokens"] and first["cost_usd"] == pytest.approx(0.0006) and not first["warnings"]
    assert "execute: echo hi" in meridian("spawn", "log", "p1").stdout

    second = meridian.run("--continue", "p1", "-p", "SAY: again")
    assert (second["report_body"], second["harness_session_id"]) == ("again", first["harness_session_id"])
    assert second["cost_usd"] == pytest.approx(0.0002) and "plum" in json.dumps(model_server.requests()[-1])

    fork = meridian.run("--fork", "p2", "--sandbox", "read-only", "-p", "RUN: touch b.txt")
    assert fork["denials"] == ["touch b.txt: this spawn is read-only"] and not (meridian.root / "b.txt").exists()
    assert fork["harness_session_id"] != first["harness_session_id"] and "read-only only where" in fork["warnings"][0]


@pytest.mark.real
def test_real_opencode_failing(meridian, model_server):
    model = f"agent:{meridian.use('opencode', model_server)}"
    harness(meridian, "opencode", "acp")
    assert meridian.run("-m", model, "-p", "STATUS: 401")["failure_reason"] == "auth"
    assert "Did you mean mock/mock-model?" in meridian.run("-m", "agent:mock/mok-model", "-p", "Hi")["failure_detail"]


def test_our_own_server(meridian, model_server):
    model = f"agent:{meridian.use('worker', model_server)}"
    harness(meridian, "meridian", "acp")
    first = meridian.run("-m", model, "-p", "plum\nRUN: echo hi | tee a.txt\nSAY: got {result}")
    assert (first["status"], first["report_body"], first["changed_files"]) == ("succeeded", "got hi", ["a.txt"])
    second = meridian.run("--continue", "p1", "--sandbox", "read-only", "-p", "RUN: touch b.txt\nSAY: refused")
    assert (second["report_body"], second["denials"]) == ("refused", ["touch b.txt: this spawn is read-only"])
    assert "plum" in json.dumps(model_server.requests()[-1])
    assert (meridian.show("p2")["parent_id"], meridian.show("p2")["input_tokens"]) == ("p1", 200)
    assert not first["input_tokens"]

    slow = meridian.spawn("-m", model, "-p", "RUN: touch begun; sleep 300")
    eventually((meridian.root / "begun").exists, 120)
    assert meridian("spawn", "cancel", slow).stdout == f"{slow} cancelled\n"
    eventually(lambda: not meridian.processes())


def test_a_message_is_a_further_prompt_with_the_task_for_an_agent_with_no_memory(meridian):
    wait = "open('begun', 'w'); [time.sleep(0.05) for _ in iter(lambda: os.path.exists('go'), True)]"
    scripted(meridian, f"{wait}; say(prompt); end()")
    spawn_id = meridian.spawn("-m", "agent:big", "-p", "The task")
    eventually((meridian.root / "begun").exists, 120)
    assert meridian("spawn", "send", spawn_id, "And this").stdout == "queued\n"
    (meridian.root / "go").touch()
    spawn = meridian.wait(spawn_id)
    assert spawn["report_body"].count("The task") > 1 and spawn["report_body"].endswith("And this")
    assert spawn["warnings"] == ["the ACP agent could not be given the model 'big': it has no such setting"]


def test_the_report_is_the_last_message_by_its_id_however_long(meridian):
    scripted(
        meridian, "say('Looking.', messageId='a'); say('x' * 99999, messageId='b'); say('!', messageId='b'); end()"
    )
    assert meridian.run("-m", "agent", "-p", "Go")["report_body"] == "x" * 99999 + "!"


@pytest.mark.smoke
@pytest.mark.parametrize(
    "reporting",
    [
        "end(usage={'totalTokens': 120, 'inputTokens': 30, 'cachedReadTokens': 70, 'outputTokens': 20})",
        "used(totalTokens=50); used(totalTokens=70, inputTokens=50, outputTokens=20); end(usage={'totalTokens': 120})",
    ],
    ids=["in the answer", "for each call"],
)
def test_tokens_are_counted_once_in_either_form(meridian, reporting):
    scripted(meridian, f"say('Done.'); {reporting}")
    spawn = meridian.run("-m", "agent", "-p", "Go")
    assert (spawn["status"], spawn["input_tokens"], spawn["output_tokens"]) == ("succeeded", 100, 20)


def test_a_budget_stops_an_agent_that_reports_each_call(meridian):
    scripted(meridian, "used(totalTokens=900); time.sleep(300)")
    assert meridian.run("-m", "agent", "--max-tokens", "600", "-p", "Go")["failure_reason"] == "budget"


@pytest.mark.parametrize(
    ("on_prompt", "reason", "detail"),
    [
        ("sys.exit('out of credit')", "quota", "exited with code 1: out of credit"),
        ("send(id=request['id'], error={'code': -32000, 'message': 'Authentication required'})", "auth", "required"),
        ("say('No.'); end('refusal')", "harness_error", "the agent refused to go on"),
        ("end()", "harness_error", "without a word"),
        ("end('who knows')", "harness_error", "not valid ACP"),
    ],
)
def test_a_failure_has_its_cause(meridian, on_prompt, reason, detail):
    scripted(meridian, on_prompt)
    spawn = meridian.run("-m", "agent", "-p", "Go")
    assert (spawn["status"], spawn["failure_reason"]) == ("failed", reason) and detail in spawn["failure_detail"]


@pytest.mark.parametrize(
    ("kind", "path", "allowed_from"),
    [
        ("read", "/etc/hosts", "read-only"),
        ("edit", "a.txt", "workspace-write"),
        ("execute", None, "workspace-write"),
        ("edit", "../a.txt", "full-access"),
        ("edit", "link/a.txt", "full-access"),
        ("edit", None, "full-access"),
        ("other", None, "full-access"),
    ],
)
def test_each_level_allows_what_it_should(tmp_path, monkeypatch, kind, path, allowed_from):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path.parent)
    call = schema.ToolCallUpdate(tool_call_id="1", kind=kind, raw_input={"path": path})
    levels = ["read-only", "workspace-write", "full-access"]
    allowed = [level for level in levels if not Permissions(level, [tmp_path]).objection(call)]
    assert allowed == levels[levels.index(allowed_from) :]
