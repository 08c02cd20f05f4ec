"""A small model's change is run against what the task holds, and written again until that passes."""

import json
import random
import subprocess
import sys

import pytest

from meridian.worker import task
from meridian.worker.evidence import examples, run_examples
from meridian.worker.protocols.file_writer import call_to_store
from meridian.worker.tools import edits
from support import program

HEAD = 'def double(x):\n    """Twice x.\n\n    >>> double(2)\n    4\n    >>> double(3)\n    6\n    """\n'
TASK = "Implement double in maths.py."


def version(expression):
    return f"{HEAD}    return {expression}\n"


def replies(*expressions):
    return [f"```python\n{version(each)}```" for each in expressions]


def calls(events):
    return [each["name"] for each in events.of("tool_call")]


@pytest.fixture
def maths(meridian, model):
    model.parameters = 3_075_098_624
    return meridian.write("maths.py", HEAD)


def found(prompt, before="", after="def f(*a): pass\ndef g(*a): pass\n"):
    return [tuple(each) for each in examples.find(task.read(prompt), before, after)]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("f(1) == 2", "2"),
        (">>> f(1) == 2", "2"),
        (">>> f(1)\n2", "2"),
        ("assert f(1) == [1, (2, ']')], 'why'", "[1, (2, ']')]"),
        ("f(1) ➞ -2.5 # rounded", "-2.5"),
        ("f(1)  # returns None", "None"),
        ("`f(1)` should return `'a b'`.", "'a b'"),
        ("f(1)\n-> {1: [2,\n 3]}", "{1: [2,\n 3]}"),
        ("f(1) = 2 * 3", None),
        ("f(1) returns 3 items", None),
        ("f(1) should not return 2", None),
        ("f(1) != 2", None),
        ("f(x) == 2", None),
        ("os.f(1) == 2", None),
        ("f(1) is slow, and h(2) takes 3", None),
    ],
)
def test_an_example_is_a_call_with_literals_and_its_whole_result(text, want):
    assert found(f"Implement it.\n{text}") == ([("f(1)", want)] if want else [])


def test_what_a_bug_report_shows_going_wrong_is_no_example():
    assert (
        found("Fix it: f(1) returns 0 instead of 2.") == found("Fix it: f(1) is 0 but should be 2") == [("f(1)", "2")]
    )
    assert found("Fix it: f(1) returns 0.") == found("Fix this:\n>>> f(1)\n0") == []
    assert found("Fix it: f(1) crashes, while g(1) should give 2") == [("g(1)", "2")]


def test_a_docstring_counts_as_it_was_and_only_while_its_purpose_stays():
    stub, working, bent = HEAD, version("x * 2"), version("0").replace("    4", "    0")
    both = [("double(2)", "4"), ("double(3)", "6")]
    assert found(TASK, stub, bent) == found("Fix it", working, bent) == both
    assert found("Change double to triple x", working, bent) == found("Rename double", working, "def twice(): 0") == []
    assert found("Fix it: double(3) should be 7", working, bent) == [("double(3)", "7"), both[0]]


def test_any_text_can_be_searched_for_examples():
    chance, pieces = (
        random.Random(1),
        ["f(", ")", "'", '"', "[", "]", "1", " == ", "\n", ">>> ", "\\", "\0", " should "],
    )
    for _ in range(500):
        for source, _want in found("Write " + "".join(chance.choices(pieces, k=12))):
            compile(source, "example", "exec")


def test_the_runner_names_each_failure_with_its_line(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text("N = 3\n")
    code = "from . import N\nprint('noise')\ndef f(x):\n    while x < 0: pass\n    return N / x\n"
    (tmp_path / "shop/math.py").write_text(code)
    cases = [("y = 9", ""), ("f(y)", "0.333"), ("[f(3), 'a']", '[1, "a"]\nA remark.'), ("print(1)", "1")]
    cases += [("f(0)", "Traceback ...\nZeroDivisionError"), ("f(0)", "1"), ("f(1)", "2"), ("f(-1)", "1")]
    script = f"from runpy import run_path\nmain = run_path({run_examples.__file__!r})['main']\n"
    script += f"main.__globals__['SECONDS'] = 0.2\nraise SystemExit(main('shop/math.py', {cases!r}))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "f(0) raised ZeroDivisionError: division by zero at the line `return N / x`",
        "f(1) returned 3.0, but should return 2",
        "f(-1) raised TimeoutError: it does not end at the line `while x < 0: pass`",
    ]
    assert done.returncode == 3


def test_versions_are_drawn_until_one_passes(worker, maths, model, sandboxed):
    events = worker(*replies("x + 2", "x + 2", "x * 2"), task=TASK)
    assert maths.read_text() == version("x * 2") and events.report == "Changed maths.py. Passed: 2 examples."
    assert calls(events) == ["write_file", "run_command"] * 2
    assert "double(3) returned 5, but should return 6" in model.requests[1]["messages"][1]["content"]
    assert len({each["temperature"] for each in model.requests}) == 3


@pytest.mark.parametrize(("effort", "kept", "tries"), [("low", "0", 1), (None, "x + 2", 6)])
def test_effort_sets_the_number_of_versions_and_the_best_is_kept(worker, maths, model, effort, kept, tries):
    events = worker(*replies("0", "x + 2", "x + 3", "1", "1", "1"), task=TASK, effort=effort)
    assert maths.read_text() == version(kept) and len(model.requests) == tries
    assert "Still failing: 2 examples: double(" in events.report


def test_a_repair_that_fails_is_followed_by_a_start_without_the_faulty_code(worker, maths, model):
    maths.write_text(version("x + 2"))
    events = worker(*replies("x + 2", "x + 2", "x * 2"), task="Fix double in maths.py.")
    _, repair, fresh = (each["messages"][1]["content"] for each in model.requests)
    assert "x + 2" in repair and "should return 6" in repair and "x + 2" not in fresh and "Twice x" in fresh
    assert calls(events) == ["run_command", "write_file", "run_command"] and maths.read_text() == version("x * 2")


@pytest.mark.parametrize("rules", [{"disallowed_tools": ["Bash"]}, {"approval": "confirm"}])
def test_nothing_is_run_that_the_rules_forbid(worker, meridian, maths, rules):
    meridian.configure('[worker]\nallow = ["write_file"]')
    events = worker(*replies("open('ran', 'w')"), task=TASK, **rules)
    assert events.report == "Changed maths.py. Could not be run: 2 examples." and not (meridian.root / "ran").exists()


def test_a_read_only_spawn_writes_and_runs_nothing(worker, maths):
    events = worker("It would be x * 2.", task=TASK, sandbox="read-only", checks=["touch ran"])
    assert calls(events) == [] and maths.read_text() == HEAD


def test_a_spawns_checks_are_evidence_and_its_hidden_checks_are_not(meridian, maths, model):
    meridian.link(program("bwrap", system=True)) if sys.platform == "linux" else None
    model.replies += replies("min(x * 2, 6)", "x * 2")
    check = "python -c 'import maths; assert maths.double(5) == 10, \"too small\"'"
    flags = "--check", check, "--hidden-check", "test -f maths.py", "--retries=0"
    shown = meridian.run("-m", meridian.use("worker", model), "-p", TASK, *flags)
    assert shown["status"] == "succeeded" and "too small" in model.requests[1]["messages"][1]["content"]
    assert "test -f" not in (meridian.state / "spawns/p1/output.jsonl").read_text()


def test_a_report_waits_until_the_script_in_a_traceback_runs(worker, meridian, maths, model):
    model.parameters = 7 * 10**9
    meridian.write("maths.py", "def half(x):\n    return x / 0\n")
    meridian.write("main.py", "from maths import half\nhalf(1)\n")
    prompt = (
        'Fix this.\nTraceback (most recent call last):\n  File "/app/main.py", line 2, in <module>\nZeroDivisionError'
    )
    edit = ("edit_file", {"path": "maths.py", "old": "/ 0", "new": "// 0"})
    events = worker(edit, "Fixed.", "```\ndef half(x):\n    return x / 2\n```", task=prompt)
    assert maths.read_text().endswith("x / 2\n") and events.report.endswith("again. Passed: `python main.py`.")


def test_a_large_file_is_stored_by_an_edit_that_applies():
    chance = random.Random(2)
    for _ in range(30):
        lines = [f"line {chance.randrange(3)}\n" for _ in range(1000)]
        at = chance.choice([0, 500, 1000])
        before, after = "".join(lines), "".join([*lines[:at], "new\n", *lines[at + chance.randrange(3) :]])
        arguments = json.loads(call_to_store("a", before, after).arguments)
        assert edits.replace(before, arguments["old"], arguments["new"], "a") == after and len(arguments["old"]) < 500


@pytest.mark.parametrize(
    ("prompt", "kind"),
    [
        ("Complete the parser in a.py", "feature"),
        ("Finish a.py so that add does what its docstring says", "feature"),
        ("Write f from its docstring", "feature"),
        ("Update the docstring of f", "docstring_pass"),
        ("a.py is broken", "bug_fix"),
        ("Find the bug in a.py", "other"),
        ("Is a.py complete", "other"),
        ("Add a test for the bug in a.py", "test_gen"),
    ],
)
def test_a_complaint_is_an_order_unless_the_task_only_looks(prompt, kind):
    assert task.read(prompt).kind == kind
