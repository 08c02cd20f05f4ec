"""An agent asks, its spawn ends as blocked, and an answer goes on with it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.records import question_line
from support import eventually, program

QUESTION = 'Keep "größe" or\ndrop it?'
TAG = "0123456789abcdef"


def calls_for_a_person(meridian):
    """Configure the hook, and give a function that lists its events."""
    log = meridian.home / "calls"
    meridian.configure(f"[hooks]\nneeds_person = ['cat >> {log}']")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@pytest.mark.real
@pytest.mark.parametrize("harness", ["claude", "codex", "opencode", "worker"])
def test_a_read_only_agent_asks_and_goes_on_in_its_session(meridian, model_server, harness):
    if harness == "worker":
        meridian.link(program("bwrap", system=True))
    model = meridian.use(harness, model_server)
    task = "RUN: meridian ask 'Tabs or spaces?'\nSAY: I stopped at the first file."
    asked = meridian.run("-m", model, "--sandbox", "read-only", "-p", task)
    assert (asked["status"], asked["failure_reason"], asked["question"]) == ("failed", "blocked", "Tabs or spaces?")
    assert "meridian ask" in json.dumps(model_server.requests()[0]).replace("meridian ask 'Tabs", "")

    answered = meridian.wait(meridian("spawn", "answer", "p1", "Spaces.\nSAY: Done.").json()["spawn_id"])
    assert (answered["status"], answered["question"], answered["sandbox"]) == ("succeeded", None, "read-only")
    assert answered["harness_session_id"] == asked["harness_session_id"]
    assert "I stopped at the first file." in json.dumps(model_server.requests()[-1])


def test_a_question_keeps_the_work_and_stops_retries_fallbacks_and_dependants(agent):
    calls = calls_for_a_person(agent)
    limits = ("--retries", "0", "--fallback", "sh:other", "--timeout", "1h")
    task = "$ echo half > half.txt; printf 'Keep \"größe\" or\\r\\ndrop it?' | meridian ask -; echo I need to know."
    agent.spawn("-p", task, "--worktree", "--check", "test -e half.txt -a -e rest.txt", *limits)
    agent.spawn("-p", "$ true", "--after", "p1")
    waited = agent("spawn", "wait", "p1")
    assert waited.exit_code == 1 and waited.stdout.startswith("p1 blocked")
    assert "drop it?" in waited.stdout and "meridian spawn answer p1" in waited.stdout
    shown = agent.show("p1")
    assert (shown["question"], shown["changed_files"], shown["checks"]) == (QUESTION, ["half.txt"], [])
    assert [each["failure_reason"] for each in shown["attempts"]] == ["blocked"]
    assert agent.wait("p2")["status"] == "cancelled"
    assert [(each["spawn_id"], each["question"]) for each in eventually(calls)] == [("p1", QUESTION)]

    assert agent("spawn", "answer", "p1", " ").exit_code == 2
    assert "p2 asked no question" in agent("spawn", "answer", "p2", "Yes").stderr
    with ThreadPoolExecutor() as pool:
        both = sorted(pool.map(lambda _: agent("spawn", "answer", "p1", "Keep it.\n$ touch rest.txt"), range(2)))
    assert [each.exit_code for each in both] == [0, 1] and "already answered: p3" in both[1].stderr
    done = agent.wait("p3")
    assert (done["status"], done["branch"], len(done["checks"])) == ("succeeded", shown["branch"], 1)
    assert "need to know" not in agent.git("log", "--format=%s", shown["branch"])

    agent.run("-m", agent.harness("echo", "cat"), "-p", "Should the new table keep or drop größe?")
    assert "Answer: Keep it." in agent.show("p4")["report_body"]


def test_an_answer_goes_on_under_the_same_limits(agent):
    agent.run("-p", "$ meridian ask Which?", "--check", "false", "--retries", "1", "--fallback", "sh:other")
    done = agent.wait(agent("spawn", "answer", "p1", "This one.").json()["spawn_id"])
    assert [each["model"] for each in done["attempts"]] == ["sh:m", "sh:m", "sh:other", "sh:other"]


def test_an_answer_can_allow_the_change_of_a_test(agent):
    agent.write("old.py", "")
    agent.write("test_old.py", "import unittest, old\nclass T(unittest.TestCase):\n    def test_it(self): pass\n")
    agent.write("test_kept.py", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n")
    agent.git("add", "-A")
    agent.git("commit", "-qm", "Add tests")
    terms = ("--worktree", "--check", "python -B -m unittest", "--proof", "intact", "--retries", "0")
    agent.run("-p", "$ meridian ask 'May I skip the old test?'", *terms)
    skip = "Yes.\n$ echo 1/0 > old.py; echo 'import unittest; raise unittest.SkipTest' > test_old.py"
    done = agent.wait(agent("spawn", "answer", "p1", skip, "--may-change-tests", "test_old.py").json()["spawn_id"])
    assert done["status"] == "succeeded" and done["proof"]["grade"] != "weakened"
    assert "test_old.py" in {each["path"] for each in done["proof"]["findings"]}


def test_a_parent_gets_the_question_and_a_person_only_what_it_passes_up(agent):
    calls = calls_for_a_person(agent)
    task = (
        "$ meridian spawn -p '$ meridian ask Colour?'; meridian spawn wait p2\n"
        "$ MERIDIAN_SANDBOXED=1 meridian spawn answer p2 '$ meridian ask Shade?'; meridian spawn wait p3\n"
        "$ MERIDIAN_SANDBOXED=1 meridian spawn answer p1 Mine 2>&1\n"
        "$ meridian ask 'My child asks for a shade'"
    )
    parent = agent.run("-p", task)
    assert "Question: Colour?" in parent["report_body"] and "pass it up" in parent["report_body"]
    assert "p1 was not started by this spawn" in parent["report_body"]
    assert parent["question"] == "My child asks for a shade"
    eventually(lambda: not agent.processes())
    assert [each["spawn_id"] for each in calls()] == ["p1"]


def test_a_race_without_a_winner_asks_what_its_entrant_asked(agent):
    asks, fails = agent.harness("asks", "grep -q 'The answer' || meridian ask Why?"), agent.harness("fails", "exit 1")
    raced = agent.run("--race", asks, "--race", fails, "-p", "Do it")
    assert (raced["failure_reason"], raced["question"]) == ("blocked", "Why?")
    assert "only a part of p1" in agent("spawn", "answer", "p2", "Because.").stderr
    done = agent.wait(agent("spawn", "answer", "p1", "Because.").json()["spawn_id"])
    assert (done["status"], done["model"], done["branch"]) == ("succeeded", asks, raced["branch"])


def test_the_worker_has_a_tool_that_ends_its_turn(meridian, model):
    model.parameters = 7_000_000_000
    model.replies += [("ask", {"question": QUESTION})]
    assert meridian.run("-p", "Tidy up", "--", "--protocol=native")["question"] == QUESTION
    (request,) = model.requests
    (spec,) = (each for each in request["tools"] if each["function"]["name"] == "ask")
    assert len(json.dumps(spec)) < 280 and "meridian ask" not in json.dumps(request["messages"])


def test_an_agent_without_a_shell_asks_in_its_last_line(meridian, model):
    model.replies += ['I read the files.\n`meridian ask "Which one?"`', 'I could meridian ask "x", but need not.']
    assert meridian.run("-p", "Look")["question"] == "Which one?"
    assert meridian.run("-p", "Look")["status"] == "succeeded"


def test_asking_needs_a_running_spawn_and_a_question(meridian):
    assert "inside a running spawn" in meridian("ask", "Anyone?").stderr
    assert [meridian("ask", text).exit_code for text in (" ", "x" * 5000)] == [2, 2]


@given(st.text(min_size=1, max_size=200), st.integers(0, 40))
def test_a_line_is_found_however_it_is_escaped_and_only_by_its_own_spawn(tmp_path_factory, question, shift):
    path = tmp_path_factory.getbasetemp() / "question-lines"
    lines = f"{question_line.make(TAG, question)}\n{question_line.make('f' * 16, 'Not mine')}\n" * 2
    # So that a line lies across two of the blocks in which the file is read.
    path.write_text("x" * ((1 << 18) - shift) + json.dumps(json.dumps(lines)))
    assert question_line.find(TAG, path) == [question]
