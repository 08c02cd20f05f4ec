"""Give a check the environment in which its test runners are observed, without changing its command."""

import json
import os
import shutil
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian.store import temporary
from meridian.verify.runners import reading, recognition, shims
from meridian.verify.runners.observers import events
from meridian.verify.runners.results import TestRun
from meridian.workspace import git

_STARTUP = Path(__file__).with_name("observers") / "startup"


class _Preload(NamedTuple):
    """A variable that makes an interpreter load our code when it starts."""

    variable: str
    value: str
    separator: str
    programs: tuple[str, ...]
    """What a check may start after it has overwritten the variable, as in `PYTHONPATH=src pytest`."""


_PRELOADS = (
    _Preload(
        "PYTHONPATH",
        str(_STARTUP),
        os.pathsep,
        ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry", "pipenv", "pdm", "hatch"),
    ),
    _Preload(
        "NODE_OPTIONS", f"--require {json.dumps(str(_STARTUP / 'preload.cjs'), ensure_ascii=False)}", " ", ("node",)
    ),
)
_SHIMMED = {"go": "for_go", "cargo": "for_cargo"}
"""The programs that load no code of ours, each with the observer that runs it."""
_NO_SNAPSHOTS = {"INSTA_UPDATE": "no", "INSTA_FORCE_PASS": "0"}
_UPDATES_SNAPSHOTS = ("UPDATE_SNAPSHOT", "UPDATE_SNAPSHOTS", "UPDATE_SNAPS", "UPDATE_EXPECT")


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
    with temporary.folder() as folder:
        (folder / "events").touch()
        variables = _variables(env, is_thorough) | {events.FILE: str(folder / "events")}
        if _write_shims(folder / "bin", command, cwd, env.get("PATH")):
            variables["PATH"] = f"{folder / 'bin'}{os.pathsep}{env['PATH']}"
        yield Watch(folder, variables, repository.top if repository else cwd)


def _variables(env: Mapping[str, str], is_thorough: bool) -> dict[str, str]:
    # A check may itself be part of a watched one, as when Meridian's own tests are the check.
    dropped = (events.OWNER, events.THOROUGH, *(_UPDATES_SNAPSHOTS if is_thorough else ()))
    variables = {name: value for name, value in env.items() if name not in dropped}
    for preload in _PRELOADS:
        variables[preload.variable] = preload.separator.join(filter(None, [preload.value, env.get(preload.variable)]))
    if is_thorough:
        variables |= {events.THOROUGH: "1", **_NO_SNAPSHOTS}
    return variables


def _write_shims(folder: Path, command: str, cwd: Path, search_path: str | None) -> bool:
    """Write the shims that a command needs; False if none. A missing program gets none, and so stays missing."""
    if not search_path:
        return False
    for program, observer in _SHIMMED.items():
        if shutil.which(program, path=search_path):
            shims.observing(folder, program, observer)
    texts = recognition.texts_run(command, cwd)
    for preload in _PRELOADS:
        if any(preload.variable in text for text in texts):
            for program in preload.programs:
                if shutil.which(program, path=search_path):
                    shims.restoring(folder, program, preload.variable, preload.value, preload.separator)
    return folder.exists()
