"""`spawn attach` in a real terminal, on the real programs and the worker, against the scripted model."""

import json
import re

import pytest
import tomlkit

from support import eventually
from support.terminal import Terminal

READY = {"claude": "accept edits on", "codex": "for shortcuts", "opencode": "ctrl+p commands", "worker": "/help lists"}
CHECK = "test -f agent.txt && test -f person.txt"


def trust(meridian, folder):
    """Answer the programs' first-run questions for this folder."""
    folders = (str(meridian.root), folder)
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["mock-key"]},
        "projects": {each: {"hasTrustDialogAccepted": True} for each in folders},
    }
    (meridian.home / ".claude.json").write_text(json.dumps(answers))
    (meridian.home / ".codex").mkdir(exist_ok=True)
    with open(meridian.home / ".codex/config.toml", "a") as file:
        file.writelines(f'[projects."{each}"]\ntrust_level = "trusted"\n' for each in folders)


def attach(meridian, arguments, harness="worker"):
    terminal = Terminal(meridian)
    terminal.enter(f'meridian spawn attach {arguments}; echo "exit=$?"')
    terminal.expect(READY[harness])
    return terminal


def have_it_write(meridian, terminal, server, name):
    """Type a request, and wait until the agent has carried it out and replied."""
    asked = len(server.requests())
    terminal.enter(f"RUN: touch {name}")
    # A program that is still loading keeps the text and drops the Enter.
    terminal.until(lambda: len(server.requests()) > asked or terminal.press("Enter"))
    terminal.until(lambda: any((each / name).exists() for each in meridian.worktrees()))
    terminal.until(lambda: "OK" in terminal.screen() and not re.search("esc (to )?interrupt", terminal.screen()))


def leave(terminal, code):
    terminal.enter("/exit")
    terminal.expect(f"exit={code}")


@pytest.mark.real
@pytest.mark.timeout(600)
@pytest.mark.parametrize("harness", READY)
def test_a_person_takes_a_running_agent_over_and_the_work_is_checked_and_merged(meridian, model_server, harness):
    model = meridian.use(harness, model_server)
    meridian.env["npm_config_offline"] = "true"
    task = "the marmalade task\nRUN: touch agent.txt\nSLEEP: 500\nSAY: too late"
    meridian.spawn("-m", model, "-p", task, "--worktree", "--check", CHECK, "--approval", "auto")
    eventually(lambda: any((each / "agent.txt").exists() for each in meridian.worktrees()), 200)
    first = eventually(lambda: (shown := meridian.show("p1"))["harness_session_id"] and shown)
    trust(meridian, first["worktree"])

    terminal = attach(meridian, "p1", harness)
    have_it_write(meridian, terminal, model_server, "person.txt")
    assert "the marmalade task" in json.dumps(model_server.requests()[-3:])
    leave(terminal, 0)
    assert "Next: `meridian spawn merge p2`" in terminal.screen()
    assert meridian.show("p1")["status"] == "cancelled"
    shown = meridian.show("p2")
    assert (shown["changed_files"], shown["report_body"]) == (["person.txt"], "OK")
    assert shown["checks"] == [{"command": CHECK, "passed": True}]
    assert shown["harness_session_id"] == first["harness_session_id"]
    assert meridian("spawn", "merge", "p2").exit_code == 0
    assert sorted(path.name for path in meridian.root.glob("*.txt")) == ["agent.txt", "person.txt"]


def test_a_blocked_task_with_no_session_is_opened_elsewhere_and_its_mission_merges_it(meridian, model_server):
    worker = meridian.use("worker", model_server)
    asker = meridian.harness("asker", "touch agent.txt; meridian ask 'Which colour?'")
    meridian.configure('[defaults]\napproval = "auto"')
    task = {"id": "paint", "prompt": "Paint the shed", "model": asker, "checks": [CHECK]}
    plan = meridian.write("../plan.toml", tomlkit.dumps({"goal": "A shed", "task": [task]}))
    meridian("mission", "run", plan)
    meridian("mission", "wait", "m1")
    refused = meridian("spawn", "attach", "p2")
    assert (refused.exit_code, "needs a terminal" in refused.stderr) == (2, True)
    assert 'meridian spawn answer p2 "..."' in refused.stderr
    assert "conducts a mission" in meridian("spawn", "attach", "p1").stderr

    terminal = Terminal(meridian)
    terminal.enter("meridian spawn attach p2")
    terminal.expect("asker has no terminal interface")
    terminal = attach(meridian, f"p2 -m {worker}")
    assert "p2 asked: Which colour?" in terminal.screen()
    leave(terminal, 1)
    assert "Next: `meridian spawn attach p3`" in terminal.screen()
    assert meridian.show("p3")["failure_reason"] == "checks"

    terminal = attach(meridian, "p2")
    have_it_write(meridian, terminal, model_server, "person.txt")
    assert "Paint the shed" in json.dumps(model_server.requests()[-1])
    leave(terminal, 0)
    assert "Next: `meridian mission resume m1`" in terminal.screen()
    meridian("mission", "resume", "m1")
    assert meridian("mission", "wait", "m1").exit_code == 0
    assert meridian("mission", "merge", "m1").exit_code == 0
    assert (meridian.root / "person.txt").exists()


def test_the_work_is_checked_when_the_window_is_closed(meridian, model_server):
    model = meridian.use("worker", model_server)
    meridian.run("-m", model, "-p", "RUN: touch agent.txt", "--worktree", "--check", CHECK, "--retries", "0")
    terminal = attach(meridian, "p1")
    assert "a person has taken it over" in meridian("spawn", "send", "p2", "hello").stdout
    (meridian.worktrees()[0] / "person.txt").touch()
    terminal.close()
    shown = meridian.wait("p2")
    assert (shown["status"], shown["changed_files"], shown["checks"][0]["passed"]) == (
        "succeeded",
        ["person.txt"],
        True,
    )


def test_a_running_mission_merges_a_task_that_was_taken_over(meridian, model_server):
    worker = meridian.use("worker", model_server)
    slow = meridian.harness("slow", 'touch "$HOME/$1"; until [ -e "$HOME/go" ]; do sleep 0.2; done')
    tasks = [{"id": name, "prompt": "Work", "model": slow.replace(":m", f":{name}")} for name in ("taken", "other")]
    meridian("mission", "run", meridian.write("../plan.toml", tomlkit.dumps({"goal": "Two", "task": tasks})))
    eventually(lambda: (meridian.home / "taken").exists() and (meridian.home / "other").exists(), 200)
    terminal = attach(meridian, f"p2 -m {worker}")
    (meridian.worktrees()[0] / "person.txt").touch()
    leave(terminal, 0)
    assert "Next: `meridian mission wait m1`" in terminal.screen()
    (meridian.home / "go").touch()
    assert meridian("mission", "wait", "m1").exit_code == 0
    assert "person.txt" in meridian.git("ls-tree", "--name-only", "meridian/m1")
