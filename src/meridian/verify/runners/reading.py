"""Read the events that the observers wrote, and work out the results of a check's tests."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, cast, get_args

from meridian.verify.runners.results import Outcome, TestResult, TestRun, Unloaded

_PYTHON = (
    r"(?m)^(ModuleNotFoundError|NameError|ImportError: (cannot import name|No module named)"
    r"|AttributeError: (?!'NoneType').*(has no|does not have the) attribute"
    r"|TypeError: .*unexpected keyword argument)"
)
_JAVASCRIPT = (
    r"is not a (function|constructor)|ReferenceError: .* is not defined|Cannot find (module|package)"
    r"|Failed to (resolve import|load url)|does not provide an export named|has no exported member"
    r"|Property .* does not exist"
)
_LACKS_NAME = {
    "pytest": _PYTHON,
    "unittest": _PYTHON,
    "Jest": _JAVASCRIPT,
    "Vitest": _JAVASCRIPT,
    "go test": r"undefined: |has no field or method|unknown field|no required module provides|is not in std",
    "cargo test": r"error\[E0(405|412|422|425|432|433|531|560|583|599|609)\]|cannot find macro",
}
"""For each runner, how an error reads that says that a module, function or attribute does not exist."""


class _Event(NamedTuple):
    """One line of the file. `observers/events.py` says what each kind means."""

    kind: str = ""
    runner: str = ""
    run: str = ""
    id: str = ""
    file: str = ""
    name: str = ""
    outcome: str = ""
    error: str = ""


def read(lines: Iterable[bytes], top: Path, has_passed: bool) -> TestRun | None:
    """The tests' results; None if no run began. `top` is the repository's top; `has_passed` means exit code 0."""
    runs: list[dict[str, TestResult]] = []
    under_way: dict[tuple[str, str], dict[str, TestResult]] = {}
    unloaded: dict[str, Unloaded] = {}
    unfinished: list[str] = []
    real_top = os.path.realpath(top)
    relative = cache(partial(_relative, top=real_top))
    for event in _events(lines):
        key = (event.runner, event.run)
        lacks_name = bool(event.error and re.search(_LACKS_NAME[event.runner], event.error))
        if event.kind == "begin":
            under_way[key] = {}
            runs.append(under_way[key])
        elif key not in under_way:
            continue
        elif event.kind == "test" and event.outcome in get_args(Outcome):
            path = relative(event.file)
            test_id = event.id.replace(event.file, path) if path else event.id
            test_id = test_id.replace(real_top + os.sep, "").replace(real_top, ".")
            under_way[key][test_id] = TestResult(
                path, event.name, cast(Outcome, event.outcome), lacks_name, event.error
            )
        elif event.kind == "unloaded":
            unloaded[relative(event.file)] = Unloaded(relative(event.file), lacks_name, event.error)
        elif event.kind == "stopped":
            reason = event.error.replace(real_top + os.sep, "")
            unfinished.append(f"the {event.runner} run did not finish: {reason}")
        elif event.kind == "end":
            del under_way[key]
    unfinished += [f"the {runner} run did not finish: its process ended early" for runner, _ in under_way]
    if not runs:
        return None
    return TestRun(_merged(runs, has_passed), tuple(unloaded.values()), unfinished[0] if unfinished else "")


def _events(lines: Iterable[bytes]) -> Iterator[_Event]:
    """The lines that are whole. Any process of the check can write to the file, or die in the middle of a line."""
    for line in lines:
        try:
            event = _Event(**json.loads(line))
        except (ValueError, TypeError, RecursionError):
            continue
        if all(type(field) is str for field in event) and event.runner in _LACKS_NAME:
            yield event


def _relative(file: str, top: str) -> str:
    """A path from the top of the repository. Empty for the top itself, and for what lies outside."""
    if not os.path.isabs(file) or "\0" in file:
        return ""
    for path in (os.path.normpath(file), os.path.realpath(file)):
        if path.startswith(top + os.sep):
            return path[len(top) + 1 :]
    return ""


def _merged(runs: list[dict[str, TestResult]], has_passed: bool) -> dict[str, TestResult]:
    """One result for a test that several runs have.

    A skip never replaces a result. A pass replaces a failure only if the check passed, as `pytest || pytest --lf` may.
    """
    tests: dict[str, TestResult] = {}
    for run in runs:
        for test_id, result in run.items():
            earlier = tests.get(test_id)
            if earlier and (result.outcome == "skipped" or (earlier.outcome == "failed" and not has_passed)):
                continue
            tests[test_id] = result
    return tests
