"""Models without native tool calls."""

import json
import re
import textwrap

import pytest

from meridian.llm.types import ToolCall
from meridian.mission.prompts import ORIENTATION
from meridian.spawn.prompt import join, material
from meridian.worker import task
from meridian.worker.protocols import repair
from meridian.worker.protocols.rule_moves import obvious_move
from meridian.worker.transcript import Action
from support import models

BUGGY = "def double(x):\r\n    return x + 2\r\n\r\n\r\ndef half(x):\r\n    return x / 2\r\n"
FIXED = BUGGY.replace("+", "*")
CONSTRAINED = {"extra_args": ["--protocol=constrained"], "context_budget": 4096}


def action(tool, **arguments):
    return json.dumps({"tool": tool, **arguments})


def fenced(code):
    return f"Here it is:\n```python\n{code.replace(chr(13), '')}```\nThat is all."


def menu(request):
    options = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return {each["properties"]["tool"]["const"]: each["properties"].get("path", {}).get("enum") for each in options}


def test_the_action_is_picked_under_a_schema_and_the_file_written_from_a_fresh_prompt(worker, meridian, model):
    (meridian.root / "maths.py").write_bytes(BUGGY.encode())
    meridian.write("test_maths.py", "from maths import double\nassert double(5) == 10\n")
    events = worker(
        action("write_file", path="maths.py"),
        fenced(BUGGY),
        fenced("def double(x):\n    return x * 2\n\n\ndef invented():\n    pass\n"),
        action("finish", report="Fixed."),
        task="Fix the bug that makes test_maths.py fail.",
        **CONSTRAINED,
    )
    first, fresh, again, last = model.requests
    assert menu(first)["write_file"] == ["maths.py"] and "finish" not in menu(first) and "finish" in menu(last)
    assert len(fresh["messages"]) == 2 and "> assert double(5) == 10" in fresh["messages"][1]["content"]
    assert "it changed nothing" in again["messages"][1]["content"]
    assert ((meridian.root / "maths.py").read_bytes(), events.report) == (FIXED.encode(), "Fixed.")


def test_rules_start_and_stop_the_smallest_models():
    def move(prompt, *results, **facts):
        call = ToolCall("", "write_file", "{}")
        done = [Action(1, call, result=text, changed="src/a.py", **facts) for text in results]
        return obvious_move(task.read(prompt), done, ["src/a.py", "src/b.py", "test_a.py"], lambda name: "")

    assert move("Fix a.py, so that test_a.py passes").calls[0].arguments == '{"path": "src/a.py"}'
    assert move("Fix a.py", "Changed.").text == "Changed src/a.py."
    assert move("Fix a.py and b.py") is move("Fix a.py and b.py", "Changed.") is move("What is in a.py?") is None
    assert move("Fix a.py and run it", "Changed.") is move("Fix a.py", "Changed.", has_problems=True) is None


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_a_generated_test_that_fails_is_kept_as_an_expected_failure_and_reported(worker, meridian, model, runner):
    model.parameters = 10**9
    meridian.write("maths.py", BUGGY)
    head = '"""Tests."""\nfrom maths import double\n'
    tests = "".join(f"\ndef test_{n}(self=None):\n    assert double({n}) == {2 * n}\n" for n in (2, 3))
    if runner == "unittest":
        tests = "from unittest import TestCase\nclass T(TestCase):" + textwrap.indent(tests, "    ")
    events = worker(fenced(head + tests), task="Write tests for maths.py in test_maths.py.", **CONSTRAINED)
    written = (meridian.root / "test_maths.py").read_text()
    assert written.startswith(f'"""Tests."""\nimport {runner}\n') and "double(3) == 6" in written
    assert re.findall(rf"@{runner}.*\s+def (\w+)", written) == ["test_3"]
    assert "marked as expected failures: test_3." in events.report and len(model.requests) == 1
    assert [each["is_error"] for each in events.of("tool_result")] == [False, True, False, False]


def test_a_demonstration_is_dropped_and_a_docstring_pass_may_not_change_code():
    code = "def f():\n    return 1\n"
    assert repair.without_demonstration(code, f"{code}\n# Try it\nprint(f())\nprint(2)\n") == code
    assert repair.without_demonstration("print(1)\n", "x = 2\nprint(x)\n") == "x = 2\nprint(x)\n"
    assert not repair.changes_code(code, 'def f():\n    """One."""\n    return 1  # Always\n')
    assert repair.changes_code(code, 'def f():\n    """Two."""\n    return 2\n')
    assert task.read("Add a docstring to f. Do not change the code.").is_documentation_only
    assert not task.read("Add a docstring to f, and rename it to g.").is_documentation_only


def test_a_graft_takes_what_the_new_code_needs_and_keeps_the_rest():
    original = "# Shapes\nPI = 3\n\n\n@cache\ndef area(r):\n    return PI * r\n\n\ndef rim(r):\n    return r"
    written = "import math\nimport os\n@cache\ndef area(r):\n    return math.pi * r * r\nprint(area(1))\n"
    expected = original.replace("@cache", "import math\n\n\n@cache").replace("PI * r", "math.pi * r * r")
    assert repair.graft(original, written, "Fix it") == expected
    assert repair.graft(original, "def area(:", "Fix it") is None


def test_of_a_large_file_only_the_relevant_part_is_rewritten(worker, meridian, model):
    text = "".join(f"def step_{n}(x):\n    return x + {n}\n\n\n" for n in range(400))
    meridian.write("steps.py", text)
    replies = action("write_file", path="steps.py"), fenced("def step_250(x):\n    return x\n"), "Done."
    worker(*replies, task="Fix step_250 in steps.py.", **CONSTRAINED)
    assert (meridian.root / "steps.py").read_text() == text.replace("x + 250", "x")


def test_a_server_that_refuses_tools_and_schemas_gets_text(worker, meridian, model):
    meridian.write("a.txt", "hello")
    refusals = (
        {"status": 400, "message": f"this model does not support {what}"} for what in ("tools", "response_format")
    )
    events = worker(*refusals, '<tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call>', "Done.")
    last = model.requests[-1]
    assert events.report == "Done." and not {"tools", "response_format"} & set(last)
    assert last["messages"][-1] == {"role": "user", "content": "Result of read_file:\n> hello"}


@pytest.mark.real
def test_a_real_small_model_acts_on_the_projects_files(meridian):
    meridian.write("a.py", "x = 1\n")
    model = models.embedded(meridian)
    meridian.run("-m", model, "-p", "Look at a.py.", "--max-steps=1")
    calls = [json.loads(line) for line in (meridian.state / "worker/tool-calls.jsonl").read_text().splitlines()]
    assert [(call["model"], call["task_class"]) for call in calls] == [(model, "other")]
    assert calls[0]["tool"] != "unknown" and calls[0]["context_tokens"] > 50


def test_a_question_is_answered_and_never_becomes_an_edit_also_after_an_order(worker, meridian, model):
    model.parameters = 10**9
    meridian.write("maths.py", BUGGY)
    running = worker.start(fenced(FIXED), "It doubles.", task="Fix maths.py.", **CONSTRAINED)
    running.until("result")
    running.send(type="user", id="2", text="What does maths.py do?")
    events = running.finish()
    assert [each["name"] for each in events.of("tool_call")] == ["write_file", "read_file"]
    assert events.report == "It doubles." and "return x * 2" in model.requests[-1]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("prompt", "may_write"),
    [("Say hello", False), ("Explain a.py", False), ("What is wrong with a.py? Please fix it.", True)],
)
def test_writing_is_on_the_menu_only_if_the_task_could_mean_it(worker, meridian, model, prompt, may_write):
    meridian.write("a.py", "x = 1\n")
    worker(action("finish", report="So."), task=prompt, **CONSTRAINED)
    assert ("write_file" in menu(model.requests[0])) == may_write


def test_a_later_turn_leans_on_the_first_only_where_it_must():
    def read(first, latest):
        return task.read(task.goal(latest, f"{first}\n\n{latest}"))[1:3]

    assert read("Fix a.py", "Go on") == read("What is in a.py?", "Fix it") == ("bug_fix", ["a.py"])
    assert read("Write tests in test_a.py", "Fix the cause.") == ("test_gen", ["test_a.py"])
    assert read("Fix a.py", "Add docstrings to b.py") == ("docstring_pass", ["b.py"])


def test_the_smallest_models_get_no_tools_for_small_talk(worker, model):
    model.parameters = 10**9
    assert worker("Hello!", task="Say hello", **CONSTRAINED).report == "Hello!"
    assert "response_format" not in model.requests[0]


@pytest.mark.parametrize("order", ["Create zoo/new.py with os.path, to run fast.", "Fix the bug in old.py."])
def test_in_a_missions_task_in_a_large_project_the_named_file_is_written_and_no_other(worker, meridian, model, order):
    model.parameters = 10**9
    for name in (*(f"a{n}.txt" for n in range(210)), "zoo/old.py"):
        meridian.write(name, BUGGY)
    task = join(material("The report of task fix", "Add tests in b.py"), ORIENTATION, order)
    own_words = meridian.write("../own-words.md", order)
    events = worker(fenced(FIXED), task=task, own_words_file=str(own_words), **CONSTRAINED)
    assert events.report.startswith("Changed zoo/") and len(model.requests) == 1


def test_a_task_is_found_behind_any_amount_of_material():
    message = join(material("The tests that were added", "word\n" * 9000), "Fix a.py")
    assert task.read(task.quoted_around("Fix a.py", message))[1:3] == ("bug_fix", ["a.py"])
    assert task.quoted_around("Fix a.py", "Now b.py") == "Now b.py"


def test_a_users_words_count_whatever_they_resemble():
    assert task.read("Fix a.py, then run: meridian doctor").files == ["a.py"]
