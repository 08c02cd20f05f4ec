"""Choose the next move by fixed rules, for a model so small that it would choose worse.

For example, the commands that such a model makes up to test its work mostly fail, and then lead it to undo that work.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from meridian.text import quote
from meridian.worker.evidence import commands
from meridian.worker.protocols import menu, repair
from meridian.worker.protocols.dialects import Move, new_call
from meridian.worker.task import Task
from meridian.worker.transcript import Action
from meridian.workspace import testfiles

_FAILED_TEST = re.compile(r"^(?:FAIL: |ERROR: |FAILED \S+::)(test\w*)", re.M)


def only_target(task: Task, files: Sequence[str]) -> str | None:
    """The one file that the task clearly means to have written, if there is one."""
    if task.kind == "other":
        return None
    possible = menu.targets(task, [], files) or []
    named = [name for name in possible if name in menu.named_paths(task, files)]
    may_be_new = task.kind == "test_gen" or re.match(r"(create|write) ", task.text, re.I)
    return named[0] if len(possible) == len(named) == 1 and (named[0] in files or may_be_new) else None


def code_then_tests(task: Task, files: Sequence[str]) -> list[str]:
    """Two orders for a task that changes one Python file and wants tests too. Left alone, the model does only one."""
    code = [name for name in menu.named_paths(task, files) if not testfiles.is_in_suite(name)]
    if not (task.also_asks_for_tests and len(code) == 1 and code[0].endswith(".py")):
        return []
    path = PurePosixPath(code[0])
    folder = "tests" if any(name.startswith("tests/") for name in files) else path.parent
    named = [name for name in task.files if name.endswith(".py") and testfiles.is_in_suite(name)]
    tests = named[0] if named else PurePosixPath(folder, f"test_{path.name}")
    return [
        f"Change only {path} now, and leave the tests for later. The task:\n{quote(task.text)}",
        f"Write a few tests in {tests} for this change to {path}:\n{quote(task.text)}",
    ]


def obvious_move(
    task: Task, done: Sequence[Action], files: Sequence[str], text_of: Callable[[str], str]
) -> Move | None:
    """The next move if it is obvious, else None.

    It is obvious to start on the one file that is meant, and to stop once the named files are changed and have no
    problems.
    """
    if task.kind == "other":
        return None
    if task.old_name:
        return _go_on_renaming(task, done, text_of)
    if not done:
        path = only_target(task, files)
        return _call("write_file", path=path) if path else None
    named = [name for name in menu.targets(task, [], files) or [] if name in menu.named_paths(task, files)]
    changes = [action for action in done if action.changed]
    changed = list(dict.fromkeys(action.changed for action in changes))
    if not changes or set(named) - set(changed) or changes[-1].has_problems:
        return None
    if task.kind == "test_gen" and len(changed) == 1 and _is_new_python(changes[0]):
        return _check_new_tests(changed[0], text_of(changed[0]), done)
    if not done[-1].changed or task.asks_for_a_run:
        return None
    return Move(f"Changed {', '.join(changed)}.")


def reading_for(task: Task, done: Sequence[Action], files: Sequence[str]) -> Move | None:
    """A move that reads the next file that a question names, or None if all are read."""
    read = {action.arguments.get("path") for action in done}
    unread = (name for name in menu.named_paths(task, files) if name in files and name not in read)
    return next((_call("read_file", path=name) for name in unread), None)


def _go_on_renaming(task: Task, done: Sequence[Action], text_of: Callable[[str], str]) -> Move:
    tried = {action.arguments.get("path") for action in done}
    if path := next((name for name in task.files if name not in tried), None):
        return _call("write_file", path=path)
    changed = ", ".join(action.changed for action in done if action.changed) or "nothing"
    left = [name for name in task.files if re.search(rf"\b{task.old_name}\b", text_of(name))]
    return Move(f"Changed {changed}." + (f" {task.old_name} still occurs in {', '.join(left)}." if left else ""))


def _check_new_tests(path: str, text: str, done: Sequence[Action]) -> Move | None:
    """Run new tests. One that fails may have found a bug, so it stays, marked as an expected failure."""
    last, command = done[-1], commands.for_tests(path, text)
    if last.changed:
        return _call("run_command", command=command)
    if last.arguments.get("command") != command:
        return None
    runs = [action for action in done if action.arguments.get("command") == command]
    failing = list(dict.fromkeys(_FAILED_TEST.findall(runs[0].result or "")))
    if len(runs) == 1 and (marked := repair.with_expected_failures(text, failing)) != text:
        return _call("write_file", path=path, content=marked)
    if last.failed:
        return Move(f"Wrote {path}. Its tests {'fail' if commands.has_run(last) else 'could not be run here'}.")
    if not failing:
        return Move(f"Wrote {path}. Its tests pass.")
    doubt = "Each has either found a bug or is wrong itself."
    return Move(f"Wrote {path}. These tests fail, and are marked as expected failures: {', '.join(failing)}. {doubt}")


def _is_new_python(change: Action) -> bool:
    return change.changed.endswith(".py") and change.created


def _call(tool: str, **arguments: str) -> Move:
    return Move("", [new_call(tool, arguments)])
