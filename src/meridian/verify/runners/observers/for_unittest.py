"""Observe unittest, which has no plugins, by wrapping what starts a run and the result that the run fills."""

from __future__ import annotations

import functools
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .events import Run

_ENDS_IN_MAIN = r"""(?m)^if __name__ == ["']__main__["']:\s+unittest\.main\("""
_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
}


class _State:
    script: Run | None = None
    """The run of a test file that was started as a script, until it reaches `unittest.main()`."""
    awaiting_suite: Run | None = None
    """The run under way, except while its outermost suite runs: a suite inside that one belongs to a test."""


def is_test_script(path: str) -> bool:
    """True for a file such as `test_calc.py` that ends by running its own tests."""
    if not re.fullmatch(r"test.*\.py|.*_test\.py", os.path.basename(path)):
        return False
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return re.search(_ENDS_IN_MAIN, file.read()) is not None
    except OSError:
        return False


def begin_script(path: str) -> None:
    """Begin the run of `python test_calc.py` now, since its imports come before `unittest.main()`."""
    run = Run.begin("unittest") if is_test_script(path) else None
    if not run:
        return
    _State.script = run
    file, report = os.path.abspath(path), sys.excepthook

    def record_and_report(kind: Any, error: BaseException, trace: Any) -> None:
        if _State.script:
            run.unloaded(file, _describe(error))
            run.end()
        report(kind, error, trace)

    sys.excepthook = record_and_report


def attach(unittest: Any) -> None:
    unittest.TestProgram.__init__ = _as_run(unittest.TestProgram.__init__)
    unittest.TextTestRunner.run = _as_run(unittest.TextTestRunner.run)
    run_suite = unittest.TestSuite.run

    @functools.wraps(run_suite)
    def run_observed(suite: Any, result: Any, *more: Any, **named: Any) -> Any:
        run = _State.awaiting_suite
        _State.awaiting_suite = None
        if not run:
            return run_suite(suite, result, *more, **named)
        _Listener(run, suite).listen_to(result)
        try:
            returned = run_suite(suite, result, *more, **named)
        finally:
            _State.awaiting_suite = run
        if result.shouldStop and result.wasSuccessful():
            run.stopped("it was told to stop although no test had failed")
        return returned

    unittest.TestSuite.run = run_observed


def _as_run(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that a call of it is one run, unless a run is under way."""

    @functools.wraps(function)
    def observed(*arguments: Any, **named: Any) -> Any:
        run = _State.script or Run.begin("unittest")
        _State.script = None
        if not run:
            return function(*arguments, **named)
        _State.awaiting_suite = run
        try:
            return function(*arguments, **named)
        except SystemExit as error:
            if not _is_regular_exit(error):
                run.stopped("sys.exit() was called")
            raise
        except Exception as error:
            if not isinstance(error, BrokenPipeError):
                run.unloaded(_first_file("".join(traceback.format_tb(error.__traceback__))), _describe(error))
            raise
        finally:
            _State.awaiting_suite = None
            run.end()

    return observed


def _is_regular_exit(error: SystemExit) -> bool:
    """True if unittest exits after a run or after `--help`, and not a file that it imports or a fixture."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return not any(frame.f_globals.get("__name__") in ("unittest.loader", "unittest.suite") for frame in frames)


class _Listener:
    """Records what one result object is told."""

    def __init__(self, run: Run, suite: Any) -> None:
        self._run = run
        self._tests = [_identify(test) for test in _leaves(suite)]
        self._failed: set[str] = set()

    def listen_to(self, result: Any) -> None:
        if self._run.is_thorough:
            result.failfast = False
        for method in (*_OUTCOMES, "addSubTest", "startTest"):
            if hasattr(result, method):
                setattr(result, method, self._listening(method, getattr(result, method)))

    def _listening(self, method: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def listening(test: Any, *details: Any, **named: Any) -> Any:
            # The last detail is what `sys.exc_info()` gave, or the reason for a skip, or None.
            has_error = method != "addSkip" and details and details[-1]
            self._hear(method, test, _describe(details[-1][1]) if has_error else "")
            return original(test, *details, **named)

        return listening

    def _hear(self, method: str, test: Any, error: str) -> None:
        kind = type(test).__name__
        if kind == "_SubTest":
            test = test.test_case
        if method == "startTest":
            self._failed.discard(_identify(test).id)
        elif kind == "_FailedTest":
            module = os.path.abspath(test._testMethodName.replace(".", os.sep) + ".py")
            self._run.unloaded(_first_file(test._exception.args[0]) or module, error)
        elif kind == "_ErrorHolder":
            # A fixture of a class or a module failed or skipped, as in "setUpClass (test_calc.Sums)".
            owner = test.description.partition("(")[2].rstrip(")")
            for each in self._tests:
                if owner in each.owners:
                    self._record(each, _OUTCOMES[method], error)
        elif kind != "ModuleSkipped" and (method != "addSubTest" or error):
            self._record(_identify(test), _OUTCOMES.get(method, "failed"), error)

    def _record(self, test: _Test, outcome: str, error: str) -> None:
        if test.id not in self._failed:
            self._run.test(test.id, test.file, test.name, outcome, error)
        if outcome == "failed":
            self._failed.add(test.id)


class _Test:
    def __init__(self, test_id: str, file: str, name: str, owners: tuple[str, ...] = ()) -> None:
        self.id, self.file, self.name = test_id, file, name
        self.owners = owners
        """The dotted names of its module and its class."""


def _identify(test: Any) -> _Test:
    kind: Any = test.__class__
    module, name = kind.__module__, getattr(test, "_testMethodName", "")
    file = getattr(sys.modules.get(module), "__file__", None)
    if not (file and name) or module in ("doctest", "unittest.case"):
        title = str(test.id() if hasattr(test, "id") else test)
        return _Test(title, "", title.rpartition(".")[2])
    file = os.path.abspath(file)
    return _Test(f"{file}::{kind.__qualname__}::{name}", file, name, (module, f"{module}.{kind.__qualname__}"))


def _leaves(suite: Any) -> Iterator[Any]:
    for test in suite._tests:
        if hasattr(test, "_tests"):
            yield from _leaves(test)
        elif test is not None:
            yield test


def _describe(error: object) -> str:
    """The exception's type and message, and the places that it came through."""
    if not isinstance(error, BaseException):
        return str(error)
    places = [f"  at {frame.f_code.co_filename}:{line}\n" for frame, line in traceback.walk_tb(error.__traceback__)]
    return "".join([*traceback.format_exception_only(type(error), error), *places[-10:]])


def _first_file(trace: str) -> str:
    """The first file of a printed traceback that is neither Python's nor ours, and so is the test's."""
    skipped = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(__file__) + os.sep, "<")
    files = [file for file in re.findall(r'File "(.+)", line', trace) if not file.startswith(skipped)]
    return os.path.abspath(files[0]) if files else ""
