"""What only some of the real harnesses do, against the scripted model. test_conformance.py has what all do."""

import json

import pytest

from support import eventually, program
from support.model_server import running

pytestmark = pytest.mark.real


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_an_agent_in_a_worktree_starts_a_child_and_gets_its_report(meridian, model_server, harness):
    model = meridian.use(harness, model_server)
    meridian.write("child.md", "SAY: from the child")
    task = f"RUN: meridian spawn -m {model} --prompt-file child.md\nRUN: meridian spawn wait\nSAY: done"
    assert meridian.run("-m", model, "-p", task, "--worktree")["status"] == "succeeded"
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


@pytest.mark.parametrize(
    ("policy", "sandbox"),
    [
        ('inherit = "core"', "workspace-write"),
        ('inherit = "core"', "full-access"),
        ('filters = {PATH = "include", HOME = "include", "OWN*" = "include"}', "workspace-write"),
    ],
)
def test_a_child_knows_its_parent_whatever_codex_keeps_from_commands(meridian, model_server, policy, sandbox):
    model, child = meridian.use("codex", model_server), meridian.harness("child", "echo from the child")
    with open(meridian.home / ".codex/config.toml", "a") as file:
        file.write(f'[shell_environment_policy]\n{policy}\nset = {{OWN = "kept"}}\n')
    task = f"RUN: meridian spawn -m {child} -p x; echo [$OWN$PRIVATE]\nSAY: {{result}}"
    shown = meridian.run("-m", model, "-p", task, "--sandbox", sandbox, env={"PRIVATE": "leaked"})
    assert "[kept]" in shown["report_body"]
    assert meridian.wait("p2")["parent_id"] == "p1"


@pytest.mark.parametrize(("alias", "harness"), [("sonnet", "claude"), ("codex", "codex")])
def test_a_harness_picks_the_model_for_an_alias_and_that_is_priced(meridian, model_server, alias, harness):
    meridian.use(harness, model_server)
    meridian.env["ANTHROPIC_DEFAULT_SONNET_MODEL"] = "claude-sonnet-5"
    config = meridian.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("mock-model", "gpt-6.1-sol"))
    assert meridian.run("-m", alias, "-p", "x")["cost_usd"] == pytest.approx((100 * 2 + 20 * 10) / 1e6)
    assert model_server.requests()[-1]["model"] == {"sonnet": "claude-sonnet-5", "codex": "gpt-6.1-sol"}[alias]


def test_a_sub_agent_that_works_for_longer_than_the_idle_limit_is_progress(meridian, model_server):
    """Only OpenCode's plugin tells of it. The limit leaves a loaded machine time to start OpenCode."""
    steps = "".join(f"SLEEP: 13\nRUN: echo {number}\n" for number in range(5))
    call = {"description": "d", "subagent_type": "general", "prompt": f"Do this.\n{steps}"}
    model = meridian.use("opencode", model_server)
    shown = meridian.run("-m", model, "-p", f"TOOL: task {json.dumps(call)}", "--idle-timeout", "60s")
    assert (shown["status"], shown["input_tokens"]) == ("succeeded", 800)


def test_the_later_harnesses_race_fall_back_and_review(meridian, tmp_path):
    verdict = {"verdict": "pass", "summary": "Fine.", "criteria": []}
    with running(tmp_path, {"verdict": f"SAY: {json.dumps(verdict)}"}) as server:
        pi, copilot = meridian.use("pi", server), meridian.use("copilot", server)
        spent = meridian.harness("spent", "echo Quota exceeded >&2; exit 1")
        race = meridian.run("--race", spent, "--race", pi, "-p", "RUN: touch a", "--check", "test -e a")
        assert (race["status"], race["changed_files"]) == ("succeeded", ["a"])

        meridian.configure('[harness]\npi = "mock/mock-model"\ncopilot = "gpt-5.4"')
        shown = meridian.run("-m", spent, "--fallback", pi, "-p", "RUN: touch b", "--worktree", "--review")
        assert (shown["harness"], shown["changed_files"]) == ("pi", ["b"])
        spawns = meridian("spawn", "children", shown["spawn_id"], "--json").json()["spawns"]
        reviewer = meridian.show(min(each["spawn_id"] for each in spawns))
        assert (reviewer["harness"], reviewer["status"]) == (copilot.partition(":")[0], "succeeded")


def test_pi_is_held_to_its_folder_and_to_a_profiles_commands(meridian, model_server):
    meridian.write(".agents/agents/narrow.md", "---\nname: narrow\ntools: ['Write', 'Bash(touch *)']\n---\nWork.")
    (meridian.root / "link").symlink_to(meridian.home)
    writes = (json.dumps({"path": path, "content": "x"}) for path in ("new/a", "~/no", "link/no", "../home/no"))
    commands = ("touch 'b;c'", "touch d; mkdir no", "touch $(mkdir no)", "touched")
    task = "\n".join([*(f"TOOL: write {each}" for each in writes), *(f"RUN: {each}" for each in commands)])
    shown = meridian.run("-m", meridian.use("pi", model_server), "-a", "narrow", "-p", task)
    assert (shown["changed_files"], len(shown["denials"])) == (["b;c", "new/a"], 6)
    assert not (meridian.home / "no").exists()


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
