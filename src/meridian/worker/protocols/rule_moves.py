"""Choose the next move by fixed rules, for a model so small that it would choose worse.

For example, the commands that such a model makes up to test its work mostly fail, and then lead it to undo that work.
"""

import re
import shlex
from collections.abc import Callable, Sequence

from meridian.process.programs import which
from meridian.worker.protocols import menu, repair
from meridian.worker.protocols.dialects import Move, new_call
from meridian.worker.stop import GAVE_UP
from meridian.worker.task import Task
from meridian.worker.transcript import Action

_FAILED_TEST = re.compile(r"^(?:FAIL: |ERROR: |FAILED \S+::)(test\w*)", re.M)


def obvious_move(
    task: Task, done: Sequence[Action], files: Sequence[str], text_of: Callable[[str], str]
) -> Move | None:
    """The next move if it is obvious, else None.

    It is obvious to start on the one file that is meant, and to stop once the named files are changed and have no
    problems.
    """
    if task.kind == "other":
        return None
    possible = menu.targets(task, [], files) or []
    named = [name for name in possible if name in menu.named_paths(task, files)]
    if not done:
        may_be_new = task.kind == "test_gen" or re.match(r"(create|write) ", task.text, re.I)
        is_clear = len(possible) == len(named) == 1 and (named[0] in files or may_be_new)
        return _call("write_file", path=named[0]) if is_clear else None
    changes = [action for action in done if action.changed]
    changed = list(dict.fromkeys(action.changed for action in changes))
    if not changes or set(named) - set(changed) or changes[-1].has_problems:
        return None
    if task.kind == "test_gen" and len(changed) == 1 and _is_new_python(changes[0]):
        return _check_new_tests(changed[0], text_of(changed[0]), done)
    if not done[-1].changed or task.asks_for_a_run:
        return None
    return Move(f"Changed {', '.join(changed)}. The worker ran no test on the change.")


def reading_for(task: Task, done: Sequence[Action], files: Sequence[str]) -> Move | None:
    """A move that reads the next file that a question names, or None if all are read."""
    read = {action.arguments.get("path") for action in done}
    unread = (name for name in menu.named_paths(task, files) if name in files and name not in read)
    return next((_call("read_file", path=name) for name in unread), None)


def _check_new_tests(path: str, text: str, done: Sequence[Action]) -> Move | None:
    """Run new tests and drop those that fail, which is far more often their fault than the code's."""
    last = done[-1]
    python = "python" if which("python") else "python3"
    runner = "unittest" if "TestCase" in text else "pytest -q --tb=no"
    command = f"{python} -m {runner} {shlex.quote(path)}"
    if last.changed:
        return _call("run_command", command=command)
    if last.arguments.get("command") != command:
        return None
    failing = _FAILED_TEST.findall(last.result or "")
    if failing:
        rest = repair.without_tests(text, failing)
        if not rest:
            return Move(f"{GAVE_UP} the tests written in {path} fail ({', '.join(failing)}), and none would be left.")
        return _call("write_file", path=path, content=rest)
    ever_failed = {name for action in done for name in _FAILED_TEST.findall(action.result or "")}
    dropped = sorted(name for name in ever_failed if f"{name}(" not in text)
    outcome = "Its tests could not be run here." if last.failed else "Its tests pass."
    doubt = f" These failed and are gone; either they or the code were wrong: {', '.join(dropped)}." if dropped else ""
    return Move(f"Wrote {path}. {outcome}{doubt}")


def _is_new_python(change: Action) -> bool:
    return change.changed.endswith(".py") and change.created


def _call(tool: str, **arguments: str) -> Move:
    return Move("", [new_call(tool, arguments)])
