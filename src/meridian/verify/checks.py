"""Run the commands that judge a change, each within a time limit, and leave no process of theirs behind."""

import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from meridian import secrets
from meridian.config.choices import Sandboxing
from meridian.errors import MeridianError
from meridian.process import entry_points, git_variables, ports, tree
from meridian.store.project import Project
from meridian.text import duration, encode
from meridian.verify import parallel
from meridian.verify.excerpt import Excerpt
from meridian.verify.runners.results import TestResult, TestRun
from meridian.workspace import redirect, snapshot, stash

Watch = Literal["off", "plain", "thorough"]
SANDBOXED = "  # sandboxed"
"""Ends a command that must run in a sandbox, wherever the command goes and whoever runs it."""
_POLL_SECONDS = 0.1
_LONGEST_LOG = 16 << 20
_NOT_FOUND_HINT = (
    "a worktree gets your virtualenvs and node_modules, and other ignored files by `copy` or `setup` in [worktree]"
)
# This goes before each command, on the same line, so that the command works as it does at the user's prompt.
_PRELUDE = (
    # The shell survives a `kill 0`, with which a command ends its background jobs.
    "trap : TERM; "
    # `kill 0` keeps the status from before it, so that `pytest; kill 0` does not pass because the `kill` did.
    'kill() { _status=$?; command kill "$@" || return; case " $* " in *" 0 ") return $_status;; esac; }; '
    # Debian's sh lacks this name for `.`.
    '[ -n "$BASH_VERSION" ] || source() { . "$@"; }; '
)


class CheckResult(NamedTuple):
    command: str
    passed: bool
    excerpt: str
    """The part of the output that matters. For a failure, the last line says how the command ended."""
    exit_code: int | None = None
    """None if it was ended before it finished."""
    tests: TestRun | None = None
    """None unless the check was watched and a known test runner was seen to run."""
    flaky: Sequence[str] = ()
    """The tests that failed at the first try, if the check passed at the second."""

    @property
    def was_killed(self) -> bool:
        """Whether it was ended from outside, as when the machine runs out of memory."""
        return self.exit_code in (128 + signal.SIGKILL, 128 + signal.SIGTERM)

    @property
    def by_test(self) -> Mapping[str, TestResult]:
        """The result of each test, by its id. Empty if the check names none."""
        return self.tests.tests if self.tests else {}

    @property
    def failed_ids(self) -> list[str]:
        """The ids of the tests that failed, in order."""
        return sorted(test_id for test_id, test in self.by_test.items() if test.outcome == "failed")


def run(
    commands: Sequence[str],
    cwd: Path,
    *,
    limit: float,
    env: Mapping[str, str],
    sandboxed: Sandboxing,
    log: Path | None = None,
    keep_going: Callable[[], bool] = lambda: True,
    byproducts: Path | None = None,
    project: Project | None = None,
    watch: Watch = "off",
    is_scratch: bool = False,
) -> list[CheckResult]:
    """Run each shell command for at most `limit` seconds. Once `keep_going` is false, the rest fail without running.

    After a command, processes with the tag in `env` may be ended. Pass `own_environment()` to spare the caller's.
    With `project`, the commands first wait for their turn under that project's `checks.parallel`.
    `watch` collects the result of each test. With "plain" a command behaves as typed. With "thorough" its runners go
    on after a failure and write no snapshots. With either, a test run that began and did not finish is no pass.
    `is_scratch` says that the folder is thrown away afterwards, so that what the commands write there is not noted.
    """
    if not commands:
        return []
    results: list[CheckResult] = []
    env = environment(cwd, env)
    with (
        parallel.turn(project, keep_going) as added,
        _with_ports({**env, **added}) as env,
        nullcontext() if is_scratch else snapshot.noting_byproducts(cwd, byproducts),
    ):
        for command in commands:
            if not keep_going():
                results.append(CheckResult(command, False, "[not run]"))
            elif watch == "off":
                with _prepared(command, cwd, env, sandboxed, project) as (argv, variables):
                    results.append(_run_one(command, argv, cwd, limit, variables, log, keep_going))
            else:
                from meridian.verify.runners import watching

                with (
                    watching.watch(command, cwd, env, is_thorough=watch == "thorough") as watched,
                    _prepared(command, cwd, watched.env, sandboxed, project, [watched.folder]) as (argv, variables),
                ):
                    result = _run_one(command, argv, cwd, limit, variables, log, keep_going)
                    results.append(_with_tests(result, watched.results(result.passed)))
    if log and log.exists():
        secrets.mask_file(log)
    return results


def environment(cwd: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables with which a check runs in `cwd`."""
    redirected = {**env, **redirect.for_checks(cwd, env), "PWD": str(cwd)}
    return redirected | stash.variables(cwd, redirected)


@contextmanager
def _with_ports(env: Mapping[str, str]) -> Generator[Mapping[str, str], None, None]:
    """The variables, with ports for a check. A spawn's own checks use its ports, and any others get new ones."""
    if tree.TAG in env and ports.VARIABLE in env:
        yield env
    else:
        with ports.reserved() as first:
            yield {**env, ports.VARIABLE: str(first)}


def own_environment() -> dict[str, str]:
    """This process's variables, without the process tag of the spawn that it may be part of."""
    return {name: value for name, value in secrets.environment().items() if name != tree.TAG}


def require_sandbox() -> None:
    from meridian.process import sandbox

    if not sandbox.available():
        raise MeridianError(
            "a check that a planner or a sandboxed agent asked for must run in a sandbox, and this machine has none",
            "Install bubblewrap, or start the spawn from outside the sandbox.",
        )


@contextmanager
def _prepared(
    command: str,
    cwd: Path,
    env: Mapping[str, str],
    sandboxed: Sandboxing,
    project: Project | None,
    writable: Sequence[Path] = (),
) -> Generator[tuple[list[str], Mapping[str, str]], None, None]:
    """The command line and the variables that run a shell command, in the sandbox if it must be."""
    argv = ["/bin/sh", "-c", _PRELUDE + command.removesuffix(SANDBOXED)]
    if not (sandboxed or command.endswith(SANDBOXED)):
        yield argv, env
        return
    from meridian.verify import confinement

    if sandboxed is True or command.endswith(SANDBOXED):
        require_sandbox()
    with confinement.for_check(project, cwd, env, sandboxed, is_offline=command.endswith(SANDBOXED)) as policy:
        yield confinement.wrapped(argv, env, policy._replace(writable=[*policy.writable, *map(str, writable)]))


def _run_one(
    command: str,
    argv: list[str],
    cwd: Path,
    limit: float,
    env: Mapping[str, str],
    log: Path | None,
    keep_going: Callable[[], bool],
) -> CheckResult:
    deadline = time.monotonic() + limit
    with open(log, "ab", buffering=0) if log else nullcontext() as log_file:
        output = _Output(log_file, command)
        code = _execute(argv, cwd, env, output, lambda: time.monotonic() < deadline and keep_going())
    text = output.excerpt.text()
    if code != 0:
        ending = _ending(code, limit if output.stopped_at >= deadline else None)
        if code == 127 and "MERIDIAN_CHECKOUTS" in env:
            ending += f"; {_NOT_FOUND_HINT}"
        elif command.endswith(SANDBOXED):
            ending += "; it had no network and could write only in its folder, unlike a check that the user names"
        text = f"{text}\n[{ending}]".lstrip("\n")
    return CheckResult(command, code == 0, secrets.mask(text, secrets.known(env)), code)


def _with_tests(result: CheckResult, tests: TestRun | None) -> CheckResult:
    if not (result.passed and tests and tests.unfinished):
        return result._replace(tests=tests)
    excerpt = f"{result.excerpt}\n[exit code 0, but {tests.unfinished}]".lstrip("\n")
    return result._replace(passed=False, excerpt=excerpt, tests=tests)


def _ending(code: int | None, exceeded_limit: float | None) -> str:
    """How a command that did not pass came to its end."""
    if code is None:
        return "stopped" if exceeded_limit is None else f"timed out after {duration(exceeded_limit)}"
    if code == 128 + signal.SIGTERM:
        return f"exit code {code}, which means ended by TERM; a script survives its own `kill 0` after `trap '' TERM`"
    return f"exit code {code}"


def _execute(
    argv: list[str], cwd: Path, env: Mapping[str, str], output: "_Output", may_run: Callable[[], bool]
) -> int | None:
    """Run `argv` under `process/keeper.py`, and return its exit code. None if it had to be stopped."""
    tag = env.get(tree.TAG) or tree.new_tag()
    # Write no bytecode. Python judges it by the source's size and whole second, so a quick fix could go unseen.
    variables = git_variables.without_location(env) | {tree.TAG: tag, "PYTHONDONTWRITEBYTECODE": "1"}
    code = None
    with subprocess.Popen(
        entry_points.command("keeper"),
        cwd=cwd,
        env=secrets.environment() | {tree.TAG: tag},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as keeper:
        assert keeper.stdin and keeper.stdout and keeper.stderr
        try:
            with suppress(BrokenPipeError):  # The keeper could not start, and its stderr says why.
                keeper.stdin.write(json.dumps([argv, variables]).encode() + b"\n")
                keeper.stdin.flush()
            code = output.follow(keeper.stderr.fileno(), keeper.stdout.fileno(), may_run)
        finally:
            with suppress(BrokenPipeError):
                keeper.stdin.close()
            keeper.wait()
    if code is None:
        tree.end(tag, 0)  # The keeper itself may have been killed.
        if keeper.returncode == -signal.SIGKILL and not output.stopped_at:
            return 128 + signal.SIGKILL
    return code


class _Output:
    """Reads what a command prints into an excerpt, and the start of it into the log."""

    def __init__(self, log: BinaryIO | None, command: str) -> None:
        self.excerpt = Excerpt()
        self.stopped_at = 0.0
        """When the command was given up, on the monotonic clock."""
        self._log = log
        self._room_in_log = _LONGEST_LOG
        self._write_to_log(encode(f"$ {command}\n"))

    def follow(self, source: int, status: int, may_run: Callable[[], bool]) -> int | None:
        """Read until the exit code arrives on `status`. A process left in the background may keep `source` open."""
        watched = [source, status]
        next_poll = time.monotonic() + _POLL_SECONDS
        while True:
            ready, _, _ = select.select(watched, [], [], _POLL_SECONDS)
            if status in ready:
                break
            if ready and not self._read(source):
                watched = [status]
            if time.monotonic() >= next_poll:
                if not may_run():
                    self.stopped_at = time.monotonic()
                    return None
                next_poll = time.monotonic() + _POLL_SECONDS
        has_more, _, _ = select.select([source], [], [], 0)
        if has_more:
            self._read(source)
        code = os.read(status, 16).strip()
        return int(code) if code.isdigit() else None

    def _read(self, source: int) -> bool:
        """Take in what the pipe holds. False at its end."""
        data = os.read(source, 1 << 20)
        self.excerpt.feed(data)
        self._write_to_log(data)
        return bool(data)

    def _write_to_log(self, data: bytes) -> None:
        if self._log and self._room_in_log > 0:
            self._log.write(data)
            self._room_in_log -= len(data)
