"""Find a program that a check needs and the shell cannot find, without running any part of the check.

Only what is certain counts. A check is followed from left to right, up to the first thing whose effect is unknown.
"""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.verify import checks, shell
from meridian.workspace import git

_ASSIGNMENT = r"[A-Za-z_]\w*=.*"
_NEEDS_EXPANDING = r"[$*?{~]|\[."
_PREFIXES = ("{", "}", "exec", "env", "nohup")
# After one of these it is unknown what runs next, or where the shell looks for it.
_UNFOLLOWED = (
    *("!", "if", "for", "while", "until", "case", "select", "function", "exit", "return"),
    *("eval", "alias", "hash", "pushd", "popd"),
)
_CREATES_NO_PROGRAM = ("true", "false", ":", "test", "[", "echo", "printf", "pwd", "set", "export", "unset", "sleep")
# A command with one of these words may install or build the programs that follow it.
_INSTALLING = (
    *("install", "i", "ci", "sync", "add", "venv", "virtualenv", "build", "setup", "bootstrap", "enable"),
    *("make", "just", "sh", "bash", "cp", "mv", "ln", "cc", "gcc", "g++", "clang", "rustc"),
)
# These folders hold installed packages, which are no part of a change even where git is not told to ignore them.
_ENVIRONMENTS = (".venv", "venv", "node_modules")


class Missing(NamedTuple):
    check: str
    program: str
    """As the check spells it."""
    path: Path | None
    """Where it would be, if the check gives a path and not a name to look up."""


class _Shell(NamedTuple):
    """The state of the shell at one point of a check."""

    folder: Path
    env: Mapping[str, str]


class _Need(NamedTuple):
    """A program that a check runs, or a file that it reads with `source`."""

    program: str
    shell: _Shell

    @property
    def path(self) -> Path | None:
        return Path(os.path.normpath(self.shell.folder / self.program)) if "/" in self.program else None


def first_missing(
    commands: Sequence[str], cwd: Path, env: Mapping[str, str], *, task: str, checkout: Path
) -> Missing | None:
    """The first program that the shell cannot find and that the agent is not expected to provide.

    The checks will run in `cwd` with `env`. `checkout` is the same folder in the user's own checkout.
    """

    def is_missing(need: _Need) -> bool:
        return not (_is_found(need) or _is_mentioned(need, task) or _can_be_committed(need, cwd, checkout))

    for command in commands:
        line = shell.split(command)
        # Of `a || b`, either side is enough.
        missing = [next(filter(is_missing, needs), None) for needs in _alternatives(line, _Shell(cwd, env))]
        if all(missing) and (first := missing[0]):
            return Missing(command.removesuffix(checks.SANDBOXED), first.program, first.path)
        if any(_may_install(part) for part in line.parts if isinstance(part, list)):
            return None
    return None


def _alternatives(line: shell.Line, start: _Shell) -> list[list[_Need]]:
    """What a check is certain to need, as one list for each side of its `||` operators."""
    found: list[list[_Need]] = [[]]
    current: _Shell | None = start
    outer: list[_Shell | None] = []
    has_run_program = False
    for part in line.parts:
        if part == "||":
            found.append([])
        elif part == "(":
            outer.append(current)
        elif part == ")" and outer and current:
            current = outer.pop()
        elif isinstance(part, list) and current:
            words = _without_prefixes(part)
            need = _need(part, current)
            # A program that ran earlier may have built a file, as in `cc main.c && ./a.out`.
            if need and not (need.path and has_run_program):
                found[-1].append(need)
            if need and words[0] not in (*_CREATES_NO_PROGRAM, "source", "."):
                has_run_program = True
            current = _after(part, current)
    if "||" in line.unread:
        found.append([])
    return found


def _without_prefixes(command: list[str]) -> list[str]:
    """The words from the program's name on, so without the `A=1` of `A=1 pytest`."""
    for index, word in enumerate(command):
        if word not in _PREFIXES and not re.fullmatch(_ASSIGNMENT, word, re.DOTALL):
            return command[index:]
    return []


def _need(command: list[str], current: _Shell) -> _Need | None:
    """What a simple command needs; None if it needs nothing, or if that is unknown."""
    words = _without_prefixes(command)
    if not words or words[0] in ("cd", *_UNFOLLOWED) or words[0].startswith("-") or _sets_search_path(command):
        return None
    program = words[0]
    if program in ("source", "."):
        # Shells differ in where they look for a file that is named without a folder.
        program = words[1] if len(words) > 1 and "/" in words[1] else ""
    if program.startswith("~/") and "HOME" in current.env:
        program = current.env["HOME"] + program[1:]
    return _Need(program, current) if program and not re.search(_NEEDS_EXPANDING, program) else None


def _after(command: list[str], current: _Shell) -> _Shell | None:
    """The shell after a simple command; None if that is unknown."""
    if _sets_search_path(command) or _may_install(command):
        return None
    match _without_prefixes(command):
        case []:
            return current
        case ["cd", folder] if os.path.isdir(current.folder / folder):
            return current._replace(folder=current.folder / folder)
        case ["source" | ".", script] if script.endswith("bin/activate") and os.path.isfile(current.folder / script):
            search_path = os.pathsep.join([str((current.folder / script).parent), current.env.get("PATH", os.defpath)])
            return current._replace(env={**current.env, "PATH": search_path})
        case ["cd" | "source" | ".", *_]:
            return None
        case _:
            return current if _need(command, current) else None


def _sets_search_path(command: list[str]) -> bool:
    return any(re.match(r"(CD)?PATH\b", word) for word in command)


def _may_install(command: list[str]) -> bool:
    """True for a command such as `npm ci`, `make tools` or `./setup.sh`."""
    words = _without_prefixes(command)
    if not words or words[0] in (*_CREATES_NO_PROGRAM, "cd", "source", "."):
        return False
    return any(Path(word).stem in _INSTALLING for word in words)


def _is_found(need: _Need) -> bool:
    if need.path:
        return os.path.exists(need.shell.folder / need.program)
    # The shell itself is asked, since only it knows its builtins.
    question = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", need.program]
    return subprocess.run(question, cwd=need.shell.folder, env=need.shell.env, capture_output=True).stdout != b""


def _is_mentioned(need: _Need, task: str) -> bool:
    """Whether the task names the program. If so, the task may be to install or write it."""
    name = re.escape(os.path.basename(need.program))
    return re.search(rf"(?<![\w-]){name}(?![\w-])", task, re.IGNORECASE) is not None


def _can_be_committed(need: _Need, cwd: Path, checkout: Path) -> bool:
    """True for a path in the project that git does not ignore, such as `./new-script.sh`."""
    if not need.path:
        return False
    repository = git.locate(cwd)
    top = repository.top if repository else cwd.resolve()
    path = Path(os.path.realpath(need.path))
    if not path.is_relative_to(top) or not set(path.relative_to(top).parts).isdisjoint(_ENVIRONMENTS):
        return False
    # A folder may hold its own .gitignore, as a virtualenv does. Then only the user's checkout has that rule.
    repositories = {each for each in (repository, git.locate(checkout)) if each}
    return not any(_is_ignored(each, path.relative_to(top)) for each in repositories)


def _is_ignored(repository: git.Repository, path: Path) -> bool:
    # check-ignore refuses to run with literal pathspecs.
    return repository.attempt("check-ignore", "--quiet", f"./{path}", env={"GIT_LITERAL_PATHSPECS": "0"})[0] == 0
