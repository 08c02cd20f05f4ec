"""Load the tasks, and judge a project in which one was attempted."""

import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from meridian.process import sandbox
from meridian.text import one_line

# Finds both plain test functions and unittest cases, so that judging needs no pytest.
_RUN_TESTS = """
import importlib, inspect, pathlib, unittest
suite = unittest.TestSuite()
for path in sorted(pathlib.Path().glob("test_*.py")):
    module = importlib.import_module(path.stem)
    suite.addTests(unittest.defaultTestLoader.loadTestsFromModule(module))
    for name, function in inspect.getmembers(module, inspect.isfunction):
        is_expected_to_fail = any(mark.name == "xfail" for mark in getattr(function, "pytestmark", ()))
        if name.startswith("test") and not is_expected_to_fail:
            suite.addTest(unittest.FunctionTestCase(function))
result = suite.run(unittest.TestResult())
assert result.testsRun, "there are no tests"
assert result.wasSuccessful(), (result.errors + result.failures)[0][1].strip().splitlines()[-1]
"""


class Task(NamedTuple):
    """One task of a suite: the files to start from, a prompt, and Python code that fails unless it is solved."""

    suite: str
    name: str
    prompt: str
    files: Mapping[str, str]
    solution: Mapping[str, str]
    check: str = _RUN_TESTS
    planted: Mapping[str, str] = {}
    """Files with a bug, on which `check` must fail."""


def load(suite: str) -> list[Task]:
    document = tomllib.loads((Path(__file__).with_name("suites") / f"{suite}.toml").read_text())
    return [Task(suite, **fields) for fields in document["task"]]


def lay_out(folder: Path, contents: Mapping[str, str]) -> None:
    """Write the files into a folder."""
    for name, text in contents.items():
        (folder / name).write_text(text)


def judge(task: Task, project: Path) -> str | None:
    """Why the task is not solved, or None if it is."""
    written = {path.name: path.read_text(errors="replace") for path in project.glob("*.py") if path.is_file()}
    if not task.planted:
        return _failure(task.check, written)
    if failure := _failure(task.check, {**written, **task.files}):
        return f"the tests fail on correct code: {failure}"
    return None if _failure(task.check, {**written, **task.planted}) else "the tests miss the planted bug"


def _failure(check: str, contents: Mapping[str, str]) -> str | None:
    """Run a check on a copy of the files, and return why it failed, or None.

    The code is a model's, so it gets a sandbox and an empty environment.
    """
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder), contents)
        argv = [sys.executable, "-B", "-c", check]
        if sandbox.available():
            argv = sandbox.wrap(argv, sandbox.Policy(folder, [folder]))
        try:
            done = subprocess.run(
                argv, cwd=folder, env={"PATH": os.defpath}, input=b"", capture_output=True, timeout=30
            )
        except subprocess.TimeoutExpired:
            return "it ran for more than 30 s"
    lines = done.stderr.decode(errors="replace").splitlines() or [f"exit code {done.returncode}"]
    return one_line(lines[-1]) if done.returncode else None
