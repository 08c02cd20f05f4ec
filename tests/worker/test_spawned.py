"""The worker under the real supervisor."""

import json

import psutil
import pytest

from support import eventually


def calls(*pairs):
    return "\n".join(f"TOOL: {name} {json.dumps(arguments)}" for name, arguments in pairs)


def test_a_spawn_uses_the_five_tools_and_reports(meridian, model_server):
    meridian.write("calc.py", "def add(a, b):\n    return a - b\n")
    script = calls(
        ("search_code", {"query": "a - b"}),
        ("read_file", {"path": "calc.py"}),
        ("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        ("write_file", {"path": "try.py", "content": "from calc import add\nprint(add(2, 3))\n"}),
        ("run_command", {"command": "python try.py", "timeout": 60}),
    )
    spawn = meridian.run("-m", meridian.use("worker", model_server), "-p", f"Fix add.\n{script}\nSAY: got {{result}}")
    assert (spawn["status"], spawn["input_tokens"], spawn["output_tokens"]) == ("succeeded", 600, 120)
    assert "got 5" in meridian("spawn", "wait", spawn["spawn_id"]).stdout
    requests = model_server.requests()
    assert len(requests) == 6
    assert requests[1]["messages"][-1]["content"] == "calc.py:2:    return a - b"


@pytest.mark.parametrize(("directive", "reason"), [("STATUS: 401", "auth"), ("STATUS: 429 quota", "quota")])
def test_a_refusal_by_the_server_is_the_failure_reason(meridian, model_server, directive, reason):
    spawn = meridian.run("-m", meridian.use("worker", model_server), "-p", directive)
    assert (spawn["status"], spawn["failure_reason"]) == ("failed", reason)


@pytest.mark.real
def test_a_child_starts_from_inside_the_sandbox_and_by_delegate(meridian, model_server, sandboxed):
    name = meridian.use("worker", model_server)
    script = f"RUN: meridian spawn -m {name} -p 'SAY: first' && meridian spawn wait\n"
    spawn = meridian.run("-m", name, "-p", script + calls(("delegate", {"prompt": "SAY: second"})))
    results = [each["content"] for each in model_server.requests()[-1]["messages"] if each["role"] == "tool"]
    assert spawn["status"] == "succeeded"
    assert "first" in results[0] and "second" in results[1], results
    assert [meridian.show(child)["parent_id"] for child in ("p2", "p3")] == ["p1", "p1"]


def test_after_kill_9_continue_goes_on_without_repeating_a_command(meridian, model_server):
    script = "RUN: echo one >> log\nRUN: echo two >> log; sleep 200\nRUN: echo three >> log\nSAY: finished"
    first = meridian.spawn("-m", meridian.use("worker", model_server), "-p", script)
    eventually(lambda: (meridian.root / "log").exists() and "two" in (meridian.root / "log").read_text())
    for process in meridian.processes():
        if process.status() != psutil.STATUS_ZOMBIE and "meridian.worker" in process.cmdline()[:4]:
            process.kill()
    assert meridian.wait(first)["status"] == "failed"
    assert meridian.run("--continue", first, "-p", "Go on.")["status"] == "succeeded"
    assert (meridian.root / "log").read_text() == "one\ntwo\nthree\n"
    assert "may have taken effect" in json.dumps(model_server.requests()[-1])
