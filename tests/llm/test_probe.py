import json

import pytest

from support import models


@pytest.fixture
def probe(meridian, scripted):
    meridian.env["LLM_BASE_URL"] = f"{scripted.url}/v1"
    return lambda *arguments: meridian("models", "probe", *arguments)


def native(name, **arguments):
    return {"tool_calls": [{"index": 0, "id": "x", "function": {"name": name, "arguments": json.dumps(arguments)}}]}


def test_native_calls_that_work_end_the_probe(probe, scripted):
    scripted.stream(native("read_file", path="src/app.py"))
    scripted.stream(native("git_status"))
    result = probe("api:m", "--tool", "read_file", "--tool", "git_status")
    assert (result.exit_code, result.stdout) == (0, "native  2/2\napi:m will use the native protocol.\n")


def test_the_protocol_that_works_is_remembered_for_that_model_alone(probe, scripted, use):
    scripted.refuse(400, "this model does not support tools")
    scripted.stream({"content": '{"tool": "run_command", "command": "something else"}'})
    scripted.stream(
        {"content": '<tool_call>{"name": "run_command", "arguments": {"command": "make test"}}</tool_call>'}
    )
    result = probe("api:m", "--tool", "run_command", "--json").json()
    assert [(trial["passed"], trial["failed"]) for trial in result["trials"]] == [
        ([], []),
        ([], ["run_command"]),
        (["run_command"], []),
    ]
    assert (result["protocol"], use("api:m").protocol, use("api:other").protocol) == ("text", "text", "native")


def test_a_protocol_that_can_no_longer_win_costs_no_more_requests(probe, scripted):
    scripted.stream(native("git_status"))
    for _ in range(3):
        scripted.stream({"content": "Sure!"})
    result = probe("api:m", "--tool", "git_status", "--tool", "git_log", "--json").json()
    assert (result["protocol"], len(scripted.heard)) == ("native", 4)


def test_a_model_that_calls_nothing_fails_early(probe, scripted, use):
    for _ in range(9):
        scripted.stream({"content": "Sure!"})
    result = probe("api:m")
    assert (result.exit_code, scripted.answers, use().protocol) == (1, [], "native")
    assert "called no tool correctly" in result.stdout


def test_bad_input_is_refused(probe, meridian, scripted):
    assert "Did you mean read_file" in probe("api:m", "--tool", "readfile").stderr
    assert "nothing to probe" in probe(meridian.harness("mine", "cat")).stderr
    scripted.refuse(401, "bad key")
    assert "LLM_API_KEY" in probe("api:m").stderr


@pytest.mark.real
def test_a_real_model_without_native_calls_is_probed(meridian):
    result = meridian("models", "probe", models.embedded(meridian), "--tool", "read_file", "--json").json()
    assert "no native tool calls" in result["trials"][0]["note"]
    assert result["protocol"] == "constrained"
