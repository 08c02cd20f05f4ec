"""The commands that put a change to the test. They run as `run_command` calls, so under the spawn's rules."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.process.programs import which
from meridian.store import files
from meridian.worker import task as tasks
from meridian.worker.evidence import examples, run_examples
from meridian.worker.tools.base import ToolContext
from meridian.worker.transcript import Action
from meridian.workspace import testfiles

_OUTERMOST_FRAME = re.compile(r'Traceback \(most recent call last\):[\s>]+File "([^"]+\.py)", line \d+, in <module>')
_NOT_RUN = (None, 126, 127)


class Command(NamedTuple):
    """One piece of evidence."""

    name: str
    """What a report calls it."""
    line: str
    counts_failures: bool = False
    """Whether its exit code is the number of things that failed."""


class Evidence(NamedTuple):
    """What one piece of work can be tested by."""

    context: ToolContext
    session: Path
    goal: str
    checks: Sequence[str]
    project_files: Sequence[str]
    text_of: Callable[[str], str]

    def commands(self, path: str, before: str) -> list[Command]:
        """The commands for a file that has been changed from `before`, the quickest first."""
        scripts = dict.fromkeys(self._scripts())
        lines = [line for name, line in scripts if not any(name in check for check in self.checks)]
        others = [Command(f"`{line}`", line) for line in dict.fromkeys([*lines, *self.checks])]
        return [*self._examples(path, before), *others]

    def _examples(self, path: str, before: str) -> Iterator[Command]:
        found = examples.find(tasks.read(self.goal), before, self.text_of(path)) if path.endswith(".py") else []
        if count := sum(bool(each.want) for each in found):
            script, call = (
                self.session / "examples.py",
                f"sys.exit(main({path!r}, {[tuple(each) for each in found]!r}))",
            )
            files.replace(script, f"{Path(run_examples.__file__).read_text()}\n\n{call}\n", 0o600)
            line = f"{_python()} {shlex.quote(self.context.name_of(script))}"
            yield Command("1 example" if count == 1 else f"{count} examples", line, counts_failures=True)

    def _scripts(self) -> Iterator[tuple[str, str]]:
        """Each Python test file that the task names and each script that its traceback starts in, with its command."""
        crashed = _OUTERMOST_FRAME.findall(self.goal)
        named = tasks.read(self.goal).files
        for name in self.project_files:
            is_test = name.endswith(".py") and testfiles.is_in_suite(name) and "test" in Path(name).stem
            if is_test and any(f"/{name}".endswith(f"/{each}") for each in named):
                yield name, for_tests(name, self.text_of(name))
            elif any(f"/{each}".endswith(f"/{name}") for each in crashed if "-packages/" not in each):
                yield name, f"{_python()} {shlex.quote(name)}"


def for_tests(path: str, text: str) -> str:
    """The command that runs a file of Python tests."""
    if "TestCase" in text:
        return f"{_python()} -m unittest {shlex.quote(path)}"
    if re.search(r"^\s*def test", text, re.M):
        return f"{_python()} -m pytest -q --tb=short -p no:cacheprovider {shlex.quote(path)}"
    return f"{_python()} {shlex.quote(path)}"


def has_run(action: Action) -> bool:
    """Whether a command got to judge the code: it was not denied, and its program is installed."""
    return action.exit_code not in _NOT_RUN and "No module named pytest" not in (action.result or "")


def _python() -> str:
    return "python" if which("python") else "python3"
