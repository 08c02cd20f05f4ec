"""Turns, sessions, recovery and plans."""

import io
import json

import pytest

from meridian.llm.connect import connect
from meridian.llm.types import ToolCall
from meridian.worker import model_client, task
from meridian.worker.channel import Channel
from meridian.worker.monitor import Monitor
from meridian.worker.options import Options
from meridian.worker.tools.base import Change, Result
from support import eventually

THREE = "1. Add a parser\n2. Write its tests\n3. Update the manual"


def run(command):
    return "run_command", {"command": command}


def said(request):
    return "\n".join(message["content"] or "" for message in request["messages"])


def test_a_message_during_a_turn_is_taken_at_the_next_step(worker, meridian, model):
    running = worker.start(run("until [ -e go ]; do sleep 0.05; done; sleep 0.3"), "Done.", "Done.")
    running.until("tool_call")
    running.send(type="user", id="2", text="Use tabs.")
    (meridian.root / "go").touch()
    events = running.finish()
    assert [event["id"] for event in events.of("heard")] == ["1", "2"]
    assert model.requests[-1]["messages"][-1] == {"role": "user", "content": "Use tabs."}


def test_sessions_resume_and_fork_and_keep_no_secret(worker, meridian, model):
    meridian.env["MY_TOKEN"] = "made-up-secret"
    meridian.write("a.txt", "made-up-secret")
    first = worker(("read_file", {"path": "a.txt"}), "One.", task="First.").of("session")[0]["id"]
    forked = worker("Two.", task="Forked.", session=first, fork=True).of("session")[0]["id"]
    assert forked != first and "One." in said(model.requests[-1])
    worker("Three.", task="Resumed.", session=first)
    assert "First." in said(model.requests[-1]) and "Forked." not in said(model.requests[-1])
    folder = meridian.state / "worker"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert not any("made-up-secret" in path.read_text() for path in folder.rglob("*.*"))
    assert "no session" in worker(session="../spawns")[-1]["text"]


@pytest.mark.parametrize(
    ("replies", "launch", "expected"),
    [
        ([run(f"echo {n}") for n in range(40)], {"context_budget": 16000}, "the limit of 30 steps"),
        ([run("echo same")] * 20, {}, "the same call gave the same result 6 times"),
        (["GAVE UP: there is no database."], {}, "there is no database"),
        ([], {"extra_args": ["--max-step=3"]}, "--max-steps"),
    ],
)
def test_a_limit_or_giving_up_is_an_error(worker, replies, launch, expected):
    events = worker(*replies, **launch)
    assert events[-1]["type"] == "error" and expected in events[-1]["text"] and not events.of("result")


def verdicts(*pairs):
    monitor = Monitor()
    return [monitor.observe(ToolCall("", name, json.dumps(given)), result).action for (name, given), result in pairs]


def test_the_monitor_tells_loops_from_progress():
    def edit(old, new):
        return ("edit_file", {"old": old, "new": new}), Result("Changed a.", change=Change("a", old, new))

    failing = run("pytest"), Result("1 failed in 0.31s", failed=True)
    assert set(verdicts(*((run(f"mkdir d{n}{'x' * n}"), Result(f"{n}")) for n in range(40)))) == {"continue"}
    assert set(verdicts(*(pair for n in range(20) for pair in (edit(f"{n}", f"{n + 1}"), failing)))) == {"continue"}
    assert verdicts(*[edit("a", "b"), edit("b", "a")] * 7)[-1] == "give up"
    assert verdicts(*((run("x" * n**3), Result("no", failed=True)) for n in range(8)))[2::5] == [
        "interrupt",
        "give up",
    ]
    assert verdicts(*((("search_code", {"query": f"parse_{n}"}), Result("None.")) for n in range(4)))[-1] == "interrupt"
    again = ("write_file", {"path": "a"}), Result("a already has this content; nothing changed.", unchanged=True)
    assert verdicts(edit("a", "b"), again, again)[-1] == "complete"
    assert "complete" not in verdicts(edit("a", "b"), failing, again, again)
    quoting = ("read_file", {"path": "log"}), Result("a already has this content; nothing changed.")
    assert "complete" not in verdicts(edit("a", "b"), quoting, quoting)


@pytest.mark.parametrize(
    ("prompt", "kind", "files", "parts"),
    [
        ("Fix src/a.py, e.g. with os.path.join(x). Add a test.", "bug_fix", ["src/a.py"], 0),
        ("Write unit tests for a.py, then update README.md.", "test_gen", ["a.py", "README.md"], 2),
        ("Why did the fix fail?\n> 1. Add x\n> 2. Add y", "other", [], 0),
        ("Rename it. Mind:\n- It is public\n- Update nothing else", "refactor", [], 0),
        (THREE, "feature", [], 3),
    ],
)
def test_rules_read_a_task(prompt, kind, files, parts):
    found = task.read(prompt)
    assert (found.kind, found.files, len(found.parts)) == (kind, files, parts)


def statuses(events):
    return [(step["text"], step["status"]) for step in events.of("plan")[-1]["steps"]]


def test_a_small_model_gets_a_plan_without_a_call(worker, model):
    events = worker("Parsed.", "Tested.", "Written.", task=THREE, context_budget=8192)
    assert events.report == "1. Parsed.\n2. Tested.\n3. Written."
    assert len(model.requests) == 3 and {status for _, status in statuses(events)} == {"completed"}


def test_the_best_of_several_plans_is_kept(worker):
    proposals = [f"1. {name} one\n2. {name} two" for name in "ABC"]
    events = worker(*proposals, "Plan 1: 3\nPlan 2: 9\nPlan 3: 5", "Half.", "All.", task=THREE)
    assert statuses(events) == [("B one", "completed"), ("B two", "completed")] and events.report == "All."


def test_a_plan_cut_short_goes_on_where_it_stopped(worker, model):
    first = worker("1. Dig\n2. Build", "Dug.", task=THREE, context_budget=64000, extra_args=["--max-steps=1"])
    events = worker("Built.", task="Go on.", session=first.of("session")[0]["id"])
    assert events.report == "Built." and "Do only part 2" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(("ending", "kind"), [(["1. Rent", "1. Call", "Rented."], "result"), (["ABORT"], "error")])
def test_a_failed_phase_is_retried_then_replanned_or_aborted(worker, model, ending, kind):
    start = ["1. Dig\n2. Build", "1. Get a spade", "Dug.", "1. Get bricks", "GAVE UP: no bricks", "GAVE UP: still none"]
    events = worker(*start, *ending, extra_args=["--planner=hierarchical"])
    assert "Get bricks" not in said(model.requests[2]) and "> the model gave up: no bricks" in said(model.requests[5])
    last = ("Rent", "completed") if kind == "result" else ("Build", "failed")
    assert (events[-1]["type"], statuses(events)) == (kind, [("Dig", "completed"), last])


def test_a_call_that_the_server_cannot_parse_is_corrected_and_does_not_end_the_run(worker, model):
    events = worker({"status": 500, "message": "error parsing tool call: raw='ls'"}, "Done.")
    assert events.report == "Done." and "could not be read" in model.requests[1]["messages"][-1]["content"]


def test_a_server_that_wants_strict_turns_gets_them(worker, model):
    refusal = {"status": 400, "message": "Unexpected role 'user' after role 'tool'"}
    assert worker(("list_directory", {}), "", refusal, "Done.").report == "Done."
    assert [each["role"] for each in model.requests[-1]["messages"]][-3:] == ["tool", "assistant", "user"]


def test_a_slow_reply_shows_a_sign_of_life(project, model, monkeypatch):
    monkeypatch.setenv("LLM_BASE_URL", f"http://127.0.0.1:{model.port}/v1")
    monkeypatch.setattr(model_client, "SLOW_SECONDS", 0)
    channel = Channel([], shown := io.StringIO())
    model.replies[:] = [lambda request: eventually(shown.getvalue) and "Done."]
    slow = model_client.ModelClient(connect(project, "api:m", notify=channel.notice), Options("api:m"), "auto", channel)
    assert slow.ask("Do it.", "") == "Done." and "is reading its prompt" in shown.getvalue()
