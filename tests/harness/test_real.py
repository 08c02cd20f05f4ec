"""The real Claude Code, Codex, OpenCode and Aider, against the scripted model."""

import json

import pytest

from support import eventually, program

pytestmark = pytest.mark.real
VENDORS = ["claude", "codex", "opencode"]


@pytest.mark.parametrize("harness", VENDORS)
def test_it_works_and_is_continued_and_forked_each_at_its_own_cost(meridian, model_server, harness):
    model = meridian.use(harness, model_server)
    task = "RUN: python3 -c \"open('made.txt', 'w')\" && meridian --version\nSAY: made it: {result}"
    first = meridian.run("-m", model, "-p", task, "--effort", "high")
    assert (first["status"], first["changed_files"], first["denials"]) == ("succeeded", ["made.txt"], [])
    assert first["report_body"].startswith("made it: ")
    assert "meridian 0." in first["report_body"]
    assert (first["input_tokens"], first["output_tokens"]) == (200, 40)
    assert '"high"' in json.dumps(model_server.requests()[-1])
    roles = [each["role"] for each in meridian("spawn", "log", "p1", "-n", "0", "--json").json()["messages"]]
    assert roles == ["user", "tool", "result", "assistant"]

    for flag, same in (("--continue", True), ("--fork", False)):
        again = meridian.run(flag, "p1", "-p", "SAY: again")
        assert (again["status"], again["report_body"], again["input_tokens"]) == ("succeeded", "again", 100)
        assert again["cost_usd"] == pytest.approx(first["cost_usd"] / 2)
        assert (again["harness_session_id"] == first["harness_session_id"]) == same
        assert "made it" in json.dumps(model_server.requests()[-1])


@pytest.mark.parametrize("harness", VENDORS)
def test_read_only_holds_and_the_denial_shows(meridian, model_server, harness):
    model = meridian.use(harness, model_server)
    task = "RUN: touch no.txt\nRUN: git log > no.txt\nRUN: meridian spawn list\nSAY: {result}"
    shown = meridian.run("-m", model, "-p", task, "--sandbox", "read-only")
    assert not (meridian.root / "no.txt").exists()
    assert "p1  running" in shown["report_body"]
    assert "no.txt" in shown["denials"][0]
    assert "\nDenied: " in meridian("spawn", "show", "p1").stdout


@pytest.mark.parametrize("harness", VENDORS)
def test_full_access_reaches_outside_the_project(meridian, model_server, harness):
    model = meridian.use(harness, model_server)
    meridian.run("-m", model, "-p", f"RUN: touch {meridian.home}/outside", "--sandbox", "full-access")
    assert (meridian.home / "outside").exists()


@pytest.mark.parametrize("harness", VENDORS)
@pytest.mark.parametrize(("status", "reason"), [("401", "auth"), ("429 quota", "quota")])
def test_a_hopeless_failure_ends_without_the_harnesss_retries(meridian, model_server, harness, status, reason):
    shown = meridian.run("-m", meridian.use(harness, model_server), "-p", f"STATUS: {status}")
    assert (shown["status"], shown["failure_reason"], shown["report_body"]) == ("failed", reason, None)
    assert len(model_server.requests()) <= (6 if (harness, reason) == ("claude", "quota") else 4)


@pytest.mark.parametrize("harness", ["claude", "codex"])
@pytest.mark.parametrize("flags", [[], ["--worktree"]])
def test_an_agent_starts_a_child_and_gets_its_report(meridian, model_server, harness, flags):
    model = meridian.use(harness, model_server)
    meridian.write("child.md", "SAY: from the child")
    task = f"RUN: meridian spawn -m {model} --prompt-file child.md\nRUN: meridian spawn wait\nSAY: done"
    assert meridian.run("-m", model, "-p", task, *flags)["status"] == "succeeded"
    child = meridian.wait("p2")
    assert (child["parent_id"], child["status"], child["report_body"]) == ("p1", "succeeded", "from the child")


def test_claude_code_cannot_move_its_work_to_a_worktree_of_its_own(meridian, model_server):
    task = 'TOOL: EnterWorktree {"name": "aside"}\nRUN: touch made.txt'
    assert meridian.run("-m", meridian.use("claude", model_server), "-p", task)["changed_files"] == ["made.txt"]
    assert "aside" not in meridian.git("branch")


def test_opencode_names_a_model_that_it_does_not_know(meridian, model_server):
    shown = meridian.run("-m", meridian.use("opencode", model_server) + "s", "-p", "x")
    assert shown["failure_detail"].endswith("Model not found: mock/mock-models. Did you mean: mock-model?")


def test_codexs_read_only_sandbox_refuses_a_child_at_once(meridian, model_server):
    model = meridian.use("codex", model_server)
    shown = meridian.run(
        "-m", model, "-p", f"RUN: meridian spawn -m {model} -p x\nSAY: {{result}}", "--sandbox", "read-only"
    )
    assert "cannot work in a read-only sandbox" in shown["report_body"]


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_megabyte_that_starts_with_a_slash_reaches_the_model(meridian, model_server, harness):
    task = "/cost " + "word " * 200_000 + "\nSAY: whole"
    model = meridian.use(harness, model_server).replace("sonnet-4-6", "opus-5-6")  # one with room for it
    assert meridian.run("-m", model, "-p", "-", stdin=task)["report_body"] == "whole"
    assert json.dumps(task)[1:-1] in json.dumps(model_server.requests()[-1])


@pytest.mark.parametrize(
    ("harness", "delivery"), [("claude", "delivered"), ("worker", "delivered"), ("codex", "queued")]
)
def test_a_message_reaches_a_running_agent(meridian, model_server, harness, delivery):
    model = meridian.use(harness, model_server)
    meridian.write("pause.sh", "touch waiting; until [ -e go ]; do sleep 0.1; done")
    meridian.spawn("-m", model, "-p", "RUN: sh pause.sh\nSAY: first")
    eventually((meridian.root / "waiting").exists)
    assert meridian("spawn", "send", "p1", "Change of plan.\nSAY: steered").stdout == f"{delivery}\n"
    eventually(
        lambda: delivery == "queued" or "Change of plan" in (meridian.state / "spawns/p1/turns.jsonl").read_text()
    )
    meridian.write("go", "")
    shown = meridian.wait("p1")
    assert (shown["status"], shown["undelivered"]) == ("succeeded", [])
    assert json.dumps(model_server.requests()[-1]).count("Change of plan.") == 1
    assert len(model_server.requests()) == (2 if delivery == "delivered" else 3)
    assert delivery == "delivered" or shown["report_body"] == "first\n\nsteered"
    assert shown["input_tokens"] == 100 * len(model_server.requests())
    assert "[user] Change of plan." in meridian("spawn", "log", "p1", "-n", "0").stdout


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_token_budget_stops_a_running_agent(meridian, model_server, harness):
    task = "RUN: sleep 1\n" * 30
    shown = meridian.run("-m", meridian.use(harness, model_server), "-p", task, "--max-tokens", "250")
    assert shown["failure_reason"] == "budget"
    assert len(model_server.requests()) < 8


@pytest.mark.parametrize("harness", VENDORS)
def test_a_model_that_never_answers_is_a_stall(meridian, model_server, harness):
    model = meridian.use(harness, model_server)
    shown = meridian.run("-m", model, "-p", "SLEEP: 280", "--idle-timeout", "8s")
    assert shown["failure_reason"] == "stalled"
    eventually(lambda: not meridian.processes())


@pytest.mark.parametrize(
    ("task", "path", "reason"),
    [
        ("SAY: all done", "/v1", None),
        ("SAY: x", "/v1/nowhere?", "harness_error"),
        ("/a.py fails", "/v1", "harness_error"),
    ],
)
def test_the_aider_preset(meridian, model_server, task, path, reason):
    meridian.link(program("aider"))
    meridian.write("a.py", "def f(): ...\n")
    meridian.git("add", "a.py")
    meridian.env |= {"OPENAI_API_BASE": f"http://127.0.0.1:{model_server.port}{path}", "OPENAI_API_KEY": "mock-key"}
    meridian.env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    # With this cache in place Aider does not look for a price list on the network.
    (meridian.home / ".aider/caches").mkdir(parents=True)
    (meridian.home / ".aider/caches/model_prices_and_context_window.json").write_text('{"x": {}}')
    shown = meridian.run("-m", "aider:openai/gpt-4o", "-p", task)
    assert (shown["failure_reason"], shown["changed_files"]) == (reason, [])
    assert reason or "all done" in shown["report_body"]
