"""Run a file's examples, and print each that fails. The exit code is how many did.

The worker copies this script, with a call of `main` added, and runs the copy with the project's own Python. So it
uses only the standard library, and syntax that an old Python knows.
"""

from __future__ import annotations

import ast
import contextlib
import doctest
import importlib
import io
import math
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

SECONDS = 5
_MOST_FAILURES = 100
_LONGEST_VALUE = 200


def main(path: str, examples: list[tuple[str, str]]) -> int:
    file = Path(path).resolve()
    signal.signal(signal.SIGVTALRM, _stop)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            names = _load(file)
    except BaseException as error:
        print(f"Importing {path} {_raised(error, file)}")
        return _MOST_FAILURES
    failures = [f"{source} {fault}" for source, want in examples if (fault := _fault(source, want, names, file))]
    print("\n".join(failures) or f"The examples for {path} pass.")
    return min(len(failures), _MOST_FAILURES)


def _stop(*_: object) -> None:
    raise TimeoutError("it does not end")


def _load(file: Path) -> dict[str, Any]:
    """The names in a file, which is imported as part of its package."""
    folder, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    sys.path[:1] = [str(folder), str(Path.cwd())]
    sys.modules.pop(parts[0], None)  # It may be named like a module that this script uses.
    module = importlib.import_module(".".join(parts))
    return {parts[0]: sys.modules[parts[0]], **vars(module)}


def _fault(source: str, want: str, names: dict[str, Any], file: Path) -> str:
    """What is wrong with one example; empty if nothing is."""
    values: list[object] = []
    printed, sys.displayhook = io.StringIO(), values.append
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        with contextlib.redirect_stdout(printed):
            exec(compile(f"{source}\n", "<example>", "single", dont_inherit=True), names)
    except BaseException as error:
        # A line that only prepares the next is judged by that.
        is_wanted = not want or (want.startswith("Traceback") and type(error).__name__ in want)
        return "" if is_wanted else _raised(error, file)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    value = values[-1] if values else None
    shown = printed.getvalue() + ("" if value is None else repr(value))
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if not want or doctest.OutputChecker().check_output(want, shown, flags) or _is_value(want, value):
        return ""
    return f"returned {(shown.strip() or 'None')[:_LONGEST_VALUE]}, but should return {want[:_LONGEST_VALUE]}"


def _is_value(want: str, value: object) -> bool:
    """Whether `want` is this value written another way, or rounded, or with a remark on the lines below it."""
    for text in (want, want.splitlines()[0]):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            return _is_close(ast.literal_eval(text.strip()), value)
    return False


def _is_close(want: Any, value: Any) -> bool:
    if type(want) in (list, tuple) and type(want) is type(value):
        return len(want) == len(value) and all(map(_is_close, want, value))
    if isinstance(want, float) and isinstance(value, float):
        places = len(repr(want).partition(".")[2])
        return math.isclose(want, value, rel_tol=1e-6) or (places > 1 and round(value, places) == want)
    return bool(want == value)


def _raised(error: BaseException, file: Path) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == str(file)]
    where = f" at the line `{frames[-1].line}`" if frames else ""
    return f"raised {type(error).__name__}: {str(error)[:_LONGEST_VALUE]}{where}"
