"""Run the commands that judge a change, each within a time limit, and leave no process of theirs behind."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian import secrets
from meridian.errors import MeridianError
from meridian.process import ports, tree
from meridian.store import files
from meridian.text import duration, encode
from meridian.workspace import git, redirect, snapshot
from meridian.workspace.excerpt import Excerpt

SANDBOXED = "  # sandboxed"
"""Ends a command that must run in a sandbox, wherever the command goes and whoever runs it."""
_POLL = 0.1
_GRACE = 2
_LONGEST_LOG = 16 << 20
_LACKS = "a worktree has ignored files, such as .venv, only from `copy` or `setup` under [worktree] in config"
# The exit code comes back on stdout, so it is right even if a supervisor reaps this shell as a stray child.
# When our end of stdin closes, by our choice or our death, the shell's process group ends itself.
_WRAPPER = f"""
exec 3<&0 </dev/null
(trap '' TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
mark=$1; shift
{tree.MARK}=$mark "$@" 3<&- >&2
echo $?
"""


class CheckResult(NamedTuple):
    command: str
    passed: bool
    excerpt: str
    """The part of the output that matters. For a failure, the last line says how the command ended."""
    exit_code: int | None = None
    """None if it was ended before it finished."""


def run(
    commands: Sequence[str],
    cwd: Path,
    *,
    limit: float,
    env: Mapping[str, str],
    sandboxed: bool,
    log: Path | None = None,
    keep_going: Callable[[], bool] = lambda: True,
    litter: Path | None = None,
) -> list[CheckResult]:
    """One result for each shell command. Each gets `limit` seconds; once `keep_going` is false, the rest fail unrun.

    Every process that carries the mark in `env` is ended, so pass `own_environment()` to spare the caller's.
    """
    if not commands:
        return []
    results: list[CheckResult] = []
    env = environment(cwd, env)
    with _with_ports(env) as env, snapshot.noting_litter(cwd, litter):
        for command in commands:
            if keep_going():
                results.append(_run_one(command, _argv(command, cwd, sandboxed), cwd, limit, env, log, keep_going))
            else:
                results.append(CheckResult(command, False, "[not run]"))
    if log and log.exists():
        secrets.mask_file(log)
    return results


def environment(cwd: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables with which a check runs in `cwd`."""
    return {**env, **redirect.for_checks(cwd, env), "PWD": str(cwd)}


@contextmanager
def _with_ports(env: Mapping[str, str]) -> Generator[Mapping[str, str], None, None]:
    """A spawn's own checks use its ports. Any others get their own, since the caller may be using those it has."""
    if tree.MARK in env and ports.VARIABLE in env:
        yield env
    else:
        with ports.reserved() as first:
            yield {**env, ports.VARIABLE: str(first)}


def own_environment() -> dict[str, str]:
    """This process's variables, without the mark of the spawn that it may be part of."""
    return {name: value for name, value in os.environ.items() if name != tree.MARK}


def require_sandbox() -> None:
    from meridian.process import sandbox

    if not sandbox.available():
        raise MeridianError(
            "a check that a planner or a sandboxed agent asked for must run in a sandbox, and this machine has none",
            "Install bubblewrap, or start the spawn from outside the sandbox.",
        )


def _argv(command: str, cwd: Path, sandboxed: bool) -> list[str]:
    argv = ["/bin/sh", "-c", command.removesuffix(SANDBOXED)]
    if not (sandboxed or command.endswith(SANDBOXED)):
        return argv
    from meridian.process import sandbox

    require_sandbox()
    repository = git.locate(cwd)
    return list(sandbox.wrap(argv, cwd, [repository.top if repository and repository.ours else cwd]))


def _run_one(
    command: str,
    argv: list[str],
    cwd: Path,
    limit: float,
    env: Mapping[str, str],
    log: Path | None,
    keep_going: Callable[[], bool],
) -> CheckResult:
    mark, output, pipe = env.get(tree.MARK) or tree.new_mark(), _Output(log, command), subprocess.PIPE
    variables = {name: value for name, value in env.items() if name not in (tree.MARK, *git.LOCATION_VARIABLES)}
    # Python trusts bytecode by the source's size and whole second, so a quick fix could be judged as the old code.
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    wrapped = ["/bin/sh", "-c", _WRAPPER, "sh", mark, *argv]
    deadline = time.monotonic() + limit
    with subprocess.Popen(
        wrapped, cwd=cwd, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as shell:
        assert shell.stdout and shell.stderr
        try:
            code = output.follow(
                shell.stderr.fileno(), shell.stdout.fileno(), lambda: time.monotonic() < deadline and keep_going()
            )
            is_late = time.monotonic() >= deadline
        finally:
            tree.end(mark, _GRACE)
    ending = f"exit code {code}" if code else f"timed out after {duration(limit)}" if is_late else "stopped"
    if code == 127 and "MERIDIAN_CHECKOUTS" in env:
        ending += f"; {_LACKS}"
    elif command.endswith(SANDBOXED):
        ending += "; it had no network and could write only in its folder, unlike a check that the user names"
    text = output.excerpt.text() if code == 0 else f"{output.excerpt.text()}\n[{ending}]".lstrip("\n")
    return CheckResult(command, code == 0, secrets.mask(text, secrets.known(env)), code)


class _Output:
    def __init__(self, log: Path | None, command: str) -> None:
        self.excerpt = Excerpt()
        self._log = log
        self._record(encode(f"$ {command}\n"))

    def follow(self, source: int, status: int, may_run: Callable[[], bool]) -> int | None:
        """Read until the exit code arrives on `status`. A process left in the background may keep `source` open."""
        watched, asked = [source, status], time.monotonic()
        while status not in (ready := select.select(watched, [], [], _POLL)[0]):
            if ready and not self._read(source):
                watched = [status]
            if time.monotonic() - asked >= _POLL:
                if not may_run():
                    return None
                asked = time.monotonic()
        if select.select([source], [], [], 0)[0]:
            self._read(source)
        code = os.read(status, 16).strip()
        return int(code) if code.isdigit() else None

    def _read(self, source: int) -> bool:
        data = os.read(source, 1 << 20)
        self.excerpt.feed(data)
        self._record(data)
        return bool(data)

    def _record(self, data: bytes) -> None:
        if self._log and files.size(self._log) < _LONGEST_LOG:
            with open(self._log, "ab") as file:
                file.write(data)
