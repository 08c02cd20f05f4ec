"""The primary session in a real terminal, on the real programs, against the scripted model."""

import json
import re

import pytest

from support import eventually
from support.terminal import Terminal

pytestmark = pytest.mark.real

READY = {"claude": "accept edits on", "codex": "for shortcuts", "opencode": "ctrl+p commands"}
NEW = {"claude": "/clear", "codex": "/new"}


def install(meridian, harness, server):
    """The program as a user has it after its first-run questions."""
    meridian.use(harness, server)
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["mock-key"]},
        "projects": {str(meridian.root): {"hasTrustDialogAccepted": True}},
    }
    (meridian.home / ".claude.json").write_text(json.dumps(answers))
    with open(meridian.home / ".codex/config.toml", "a") as file:
        file.write(f'[projects."{meridian.root}"]\ntrust_level = "trusted"\n')


def open_session(meridian, harness, flags=""):
    terminal = Terminal(meridian)
    # In this mode Claude Code asks about every shell command that no rule allows.
    terminal.enter(f'meridian --approval auto {flags}; echo "exit=$?"')
    terminal.expect(READY[harness])
    return terminal


def log(meridian, reference, *flags):
    found = meridian("session", "log", reference, "-n", "0", "--json", *flags).json()["messages"]
    return [(each["role"], each["content"]) for each in found]


def say(meridian, terminal, reference, words):
    terminal.enter(f"SAY: {words}")
    # A program that is still loading keeps the text and drops the Enter.
    terminal.until(lambda: terminal.screen().count(words) > 1 or terminal.press("Enter"))
    terminal.until(lambda: ("assistant", words) in log(meridian, reference))
    terminal.until(lambda: not re.search("esc (to )?interrupt", terminal.screen()))


def leave(terminal):
    terminal.enter("/exit")
    terminal.expect("exit=0")


@pytest.mark.timeout(900)  # OpenCode starts three times, and slowly on a busy machine.
@pytest.mark.parametrize("harness", READY)
def test_a_session_delegates_and_can_be_searched_continued_and_forked(meridian, model_server, harness):
    install(meridian, harness, model_server)
    child = meridian.harness("slow", 'until [ -e "$HOME/go" ]; do sleep 0.1; done; echo "$MERIDIAN_CHAT_ID"')
    terminal = open_session(meridian, harness, "--work auth")
    terminal.enter(f"RUN: meridian spawn -m {child} -p dig")
    terminal.until(lambda: "OK" in terminal.screen() and ("assistant", "OK") in log(meridian, "c1"))
    say(meridian, terminal, "c1", "use marmalade tokens")
    told = json.dumps(model_server.requests())
    assert "You lead a team of agents" in told and "Work: auth (open)" in told
    if harness != "codex":
        offered = [tool.get("function", tool) for each in model_server.requests() for tool in each.get("tools", ())]
        names = {tool["name"].lower() for tool in offered}
        assert "bash" in names and not names & {"edit", "write"}
    leave(terminal)
    assert "Still running: p2" in terminal.screen()

    (meridian.home / "go").touch()
    dug = meridian.wait("p2")
    assert (dug["parent_id"], dug["work_id"], dug["report_body"]) == ("p1", "auth", "c1")
    first = meridian.show("p1")
    assert (first["status"], first["kind"], first["output_tokens"] > 0) == ("succeeded", "primary", True)
    assert meridian("session", "search", "marmalade", "--json").json()["results"][0]["spawn_id"] == "p1"
    assert "use marmalade tokens" in (meridian.state / "work/auth/session-handoff.md").read_text()

    again, copy = open_session(meridian, harness, "--continue c1"), open_session(meridian, harness, "--fork c1")
    again.expect("use marmalade tokens"), copy.expect("use marmalade tokens")
    say(meridian, copy, "c2", "in the copy")
    assert "use marmalade tokens" in json.dumps(model_server.requests()[-3:])
    say(meridian, again, "c1", "once more")
    leave(again), leave(copy)
    assert meridian.show("p3")["harness_session_id"] == first["harness_session_id"]
    assert meridian.show("p4")["harness_session_id"] not in (None, first["harness_session_id"])
    answers = [text for role, text in log(meridian, "c1") if role == "assistant"]
    assert answers == ["OK", "use marmalade tokens", "once more"]
    assert log(meridian, "c2") == [("user", "SAY: in the copy"), ("assistant", "in the copy")]


@pytest.mark.parametrize("harness", NEW)
def test_two_sessions_at_once_keep_their_own_words_through_compaction_and_a_new_start(meridian, model_server, harness):
    install(meridian, harness, model_server)
    one, two = open_session(meridian, harness), open_session(meridian, harness)
    say(meridian, two, "c2", "second")
    say(meridian, one, "c1", "first")
    one.enter("/compact")
    one.until(lambda: log(meridian, "c1")[0][0] == "compaction")
    assert ("assistant", "first") in log(meridian, "c1", "-c", "1")

    two.press("C-z")
    two.expect("Stopped")
    two.enter("fg")
    two.expect(READY[harness])
    before = eventually(lambda: meridian.show("p2")["harness_session_id"])
    two.enter(NEW[harness])
    if harness == "codex":
        two.expect("Where should the new conversation run?")
        two.press("Enter")
    two.until(lambda: "SAY: second" not in two.screen())
    two.expect(READY[harness])
    say(meridian, two, "c2", "afresh")
    two.close()
    ended = meridian.wait("p2")
    assert ended["status"] == "succeeded" and ended["harness_session_id"] not in (None, before)
    assert [text for role, text in log(meridian, "c2") if role == "assistant"] == ["second", "afresh"]

    # The command is killed, and its harness goes down with the terminal.
    command = next(each for each in meridian.processes() if each.name() == "meridian")
    command.kill()
    one.close()
    assert meridian.wait("p1")["harness_session_id"] not in (None, before, ended["harness_session_id"])
    assert ("assistant", "first") in log(meridian, "c1", "-c", "1")

    native = max(meridian.home.glob(f".{harness}/**/*{before}.jsonl"))
    from_file = meridian("session", "log", "--file", native, "--json").json()["messages"]
    assert [(each["role"], each["content"]) for each in from_file][:2] == [
        ("user", "SAY: second"),
        ("assistant", "second"),
    ]
