"""Run the project's own type checker and linter, with the settings that they had before the change."""

import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian.config.choices import Sandboxing
from meridian.process import sandbox
from meridian.review import mypy_scope
from meridian.review.case import Case
from meridian.review.known_tools import TOOLS, Kind, Tool
from meridian.review.scoring import Finding
from meridian.store import files, temporary
from meridian.text import one_line, printable
from meridian.verify import checks, environments
from meridian.workspace import git, snapshot

_PLACE = r"\S:\d+:|\(\d+,\d+\):|^\s+\d+:\d+\s"
"""Matches a place in a file, as tools print it: `a.py:3:`, `a.ts(3,1):` or an indented `3:1`."""
_INSTALLED = (".venv/bin", "venv/bin", "node_modules/.bin")


class _Run(NamedTuple):
    passed: bool
    excerpt: str
    complaints: list[str]
    """The lines of its output that name a place in a file."""


def run(case: Case, kind: Kind) -> Finding:
    if not case.changes.files:
        return Finding(None, "no file changed")
    if command := getattr(case.settings, kind):
        with _with_old_settings(case, kind) as folder:
            ran = _execute(case, command, folder, case.sandboxed)
        return Finding(ran.passed, f"`{command}` passed" if ran.passed else f"`{command}` failed:\n{ran.excerpt}")
    found = [_run_detected(case, tool) for tool in TOOLS if tool.kind == kind and _applies(case, tool)]
    if not found:
        return Finding(None, f"the project sets up no such tool for these files, and review.{kind} names none")
    outcomes = [each.passed for each in found if each.passed is not None]
    return Finding(all(outcomes) if outcomes else None, "\n".join(each.evidence for each in found))


def _applies(case: Case, tool: Tool) -> bool:
    if not any(path.endswith(tool.suffixes) for path in case.changes.files):
        return False
    listed = git.split(case.repository.run("ls-tree", "-z", "--name-only", case.base, f"{case.in_repository('.')}/"))
    return any(
        name == tool.marker or (tool.may_read(name) and _settings(case, tool, case.base, path) is not None)
        for name, path in zip(map(os.path.basename, listed), listed, strict=True)
    )


def _run_detected(case: Case, tool: Tool) -> Finding:
    """Run a tool that the project has and config does not name. Only its new complaints count against the change."""
    name, _, arguments = tool.command.partition(" ")
    own = [str(root / each) for root in (case.project.root, case.folder) for each in _INSTALLED]
    program = shutil.which(name, path=os.pathsep.join([*own, *os.get_exec_path()]))
    if not program:
        return Finding(None, f"the project sets up {name}, but it is not installed")
    # The author may have written what the tool loads, or the tool itself.
    is_exposed = tool.runs_code or Path(program).is_relative_to(case.project.root)
    command = f"{shlex.quote(program)} {arguments}"
    new_scope, old_scope = (
        mypy_scope.arguments(case, tree) if name == "mypy" else [] for tree in (case.head, case.base)
    )
    if new_scope is None:
        return Finding(None, f"the project's settings for {name} leave out these files")
    sandboxed = case.sandboxed or (is_exposed and bool(sandbox.available()))
    with _with_old_settings(case, tool.kind) as folder:
        after = _execute(case, f"{command} {shlex.join(new_scope)}", folder, sandboxed)
    if after.passed:
        return Finding(True, f"`{tool.command}` passed")
    before = _Run(True, "", [])
    if old_scope is not None:
        with _checkout(case, case.base) as folder:
            before = _execute(case, f"{command} {shlex.join(old_scope)}", folder, sandboxed)
    if before.passed or (before.complaints and not after.complaints):
        return Finding(False, f"`{tool.command}` failed:\n{after.excerpt}")
    if not after.complaints:
        return Finding(None, f"`{tool.command}` cannot run here: {one_line(after.excerpt, 300)}")
    if new := _new_complaints(after.complaints, before.complaints):
        return Finding(False, "\n".join([f"`{tool.command}` has new complaints:", *new[:20]]))
    return Finding(True, f"`{tool.command}` has no complaint that it did not have before")


def _new_complaints(after: list[str], before: list[str]) -> list[str]:
    """The complaints that are new. Their numbers are ignored, since an edit moves the lines below it."""

    def kind(line: str) -> str:
        return re.sub(r"[\d\s]+", "", line)

    extra = Counter(map(kind, after)) - Counter(map(kind, before))
    return [one_line(line, 300) for line in after if kind(line) in extra]


def _execute(case: Case, command: str, folder: Path, sandboxed: Sandboxing) -> _Run:
    env = checks.own_environment()
    with temporary.folder() as scratch:
        log = scratch / "log"
        [result] = checks.run(
            [command],
            folder,
            limit=case.limit,
            env=env,
            sandboxed=sandboxed,
            log=log,
            byproducts=case.byproducts,
            project=case.project,
        )
        lines = printable(files.read_text(log) or "").replace(f"{folder}/", "").splitlines()[1:]
    return _Run(
        result.passed, result.excerpt.replace(f"{folder}/", ""), [line for line in lines if re.search(_PLACE, line)]
    )


@contextmanager
def _checkout(case: Case, tree: str) -> Generator[Path, None, None]:
    """A copy with the user's packages, without which a tool finds neither its plug-ins nor the code's imports."""
    with case.checkout(tree) as folder:
        environments.reproduce(folder, environments.Terms([], checks.own_environment(), case.limit, case.sandboxed))
        yield folder


@contextmanager
def _with_old_settings(case: Case, kind: Kind) -> Generator[Path, None, None]:
    """The author's files; or if it changed how a tool is set up, a copy of them in which that is undone."""
    altered = {
        path
        for path in map(case.in_repository, case.changes.files)
        for tool in TOOLS
        if tool.kind == kind
        and tool.may_read(os.path.basename(path))
        and _settings(case, tool, case.base, path) != _settings(case, tool, case.head, path)
    }
    if not altered:
        yield case.folder
        return
    repository = case.repository
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", case.head, env=index)
        repository.run("update-index", "--force-remove", "-z", "--stdin", stdin=git.join(altered), env=index)
        old = git.split(repository.run("ls-tree", "-z", case.base, "--", *altered))
        repository.run("update-index", "-z", "--index-info", stdin=git.join(old), env=index)
        tree = repository.run("write-tree", env=index)
    with _checkout(case, tree) as folder:
        yield folder


def _settings(case: Case, tool: Tool, tree: str, path: str) -> str | None:
    return tool.settings_in(os.path.basename(path), case.content(tree, path))
