"""Give a check the environment in which its test runners are observed, without changing its command."""

import os
import tempfile
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian.verify.runners import reading
from meridian.verify.runners.observers import events
from meridian.verify.runners.results import TestRun
from meridian.workspace import git

_OBSERVERS = Path(__file__).with_name("observers")


class Watch(NamedTuple):
    folder: Path
    """A private folder that the check must be able to write in."""
    env: Mapping[str, str]
    top: Path

    def results(self, has_passed: bool) -> TestRun | None:
        file = Path(self.env[events.FILE])
        if not file.is_file():
            return None
        with open(file, "rb") as lines:
            return reading.read(lines, self.top, has_passed)


@contextmanager
def watch(command: str, cwd: Path, env: Mapping[str, str], is_thorough: bool) -> Generator[Watch, None, None]:
    """Prepare to observe one command. Its results can be read until the block ends."""
    repository = git.locate(cwd)
    with tempfile.TemporaryDirectory(prefix="meridian-tests-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "events").touch()
        variables = {name: value for name, value in env.items() if name not in (events.OWNER, events.THOROUGH)}
        variables[events.FILE] = str(folder / "events")
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_OBSERVERS / "startup"), env.get("PYTHONPATH")]))
        if is_thorough:
            variables[events.THOROUGH] = "1"
        yield Watch(folder, variables, repository.top if repository else cwd)
