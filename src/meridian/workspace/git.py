"""Find a repository and run git in it, without hooks and without believing anything that an agent can write."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.process import git_variables
from meridian.store import locks
from meridian.store.project import find_project
from meridian.text import one_line

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "diff.suppressBlankEmpty=false",
    "grep.patternType=basic",
    "log.showSignature=false",
    "submodule.recurse=false",
)
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}


class GitError(MeridianError):
    """Git refused."""


class Repository(NamedTuple):
    top: Path
    git_dir: Path
    common: Path
    """The git folder that all worktrees share."""
    ours: bool = False
    """Whether this is a worktree that Meridian made."""

    def start(self, *arguments: str, env: Mapping[str, str] | None = None) -> "subprocess.Popen[bytes]":
        variables = git_variables.without_location(os.environ)
        if self.ours:
            # Anywhere else git finds the folder itself, and so refuses one that belongs to another user.
            variables |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top)}
        command = ["git", "-C", str(self.top), *(word for each in _SETTINGS for word in ("-c", each)), *arguments]
        pipe = subprocess.PIPE
        try:
            return subprocess.Popen(
                command, env={**variables, **_VARIABLES, **(env or {})}, stdin=pipe, stdout=pipe, stderr=pipe
            )
        except FileNotFoundError:
            raise GitError("git is not installed", "Install git 2.38 or later and put it on PATH.") from None

    def attempt(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> tuple[int, str, str]:
        """The exit code, output and complaint of a command. File names keep their bytes, as in `os.fsdecode`."""
        with self.start(*arguments, env=env) as process:
            output, complaint = process.communicate(stdin)
        return process.returncode, os.fsdecode(output), complaint.decode("utf-8", "replace")

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        code, output, complaint = self.attempt(*arguments, stdin=stdin, env=env)
        if code:
            raise self.failure(arguments[0], complaint)
        return output.removesuffix("\n")

    def failure(self, command: str, complaint: str) -> GitError:
        return GitError(f"git {command} failed in {self.top}: {one_line(complaint, 400)}", "Mend that, then try again.")

    def resolve(self, revision: str) -> str | None:
        """The id that a name such as `HEAD` or `main^{tree}` stands for, if any."""
        return self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", revision)[1].strip() or None

    def branch(self) -> str | None:
        """The branch that is checked out; None if HEAD is detached."""
        return self.attempt("symbolic-ref", "--quiet", "HEAD")[1].strip().removeprefix("refs/heads/") or None

    def lock(self, purpose: str) -> AbstractContextManager[None]:
        """Git fails when one of its own locks is taken. On this one, callers wait their turn."""
        return locks.locked(self.lock_file(purpose))

    def merge_lock_file(self, branch: str) -> Path:
        import zlib

        return self.lock_file(f"merge-{zlib.crc32(os.fsencode(branch)):x}")

    def lock_file(self, purpose: str) -> Path:
        return self.common / f"meridian-{purpose}.flock"


def locate(folder: Path) -> Repository | None:
    """The repository that holds a folder. Starts no process."""
    folder = folder.resolve()
    for top in (folder, *folder.parents):
        if main := main_of(top):
            return registered(main, top)
        if git_dir := _git_dir(top):
            return Repository(top, git_dir, _follow(git_dir / "commondir") or git_dir)
    return None


def main_of(top: Path) -> Repository | None:
    """The project's own checkout, if `top` is where one of our worktrees would be."""
    return locate(root) if top.parent.name == "worktrees" and (root := _owner(top.parent.parent)) else None


def require(folder: Path, purpose: str) -> Repository:
    if repository := locate(folder):
        return repository
    raise MeridianError(f"{purpose} needs a git repository, and {folder} is not in one", "Run `git init` there first.")


def registered(main: Repository, path: Path) -> Repository | None:
    """One of our worktrees, as the main repository knows it. Its own `.git` file is the agent's to rewrite."""
    path, records = path.resolve(), main.common / "worktrees"
    if (named := _follow(records / path.name / "gitdir")) == path / ".git":
        return Repository(path, records / path.name, main.common, ours=True)
    for record in records.glob(f"{path.name}?*"):
        if _follow(record / "gitdir") == path / ".git":
            return Repository(path, record, main.common, ours=True)
    was_moved = named and named.parent.parent.name == "worktrees" and not named.exists()
    return Repository(path, records / path.name, main.common, ours=True) if was_moved else None


def split(output: str) -> list[str]:
    """The entries of output that `-z` asked for."""
    return [entry for entry in output.split("\0") if entry]


def join(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _owner(state: Path) -> Path | None:
    """The root of the project whose state folder this is, if it is one."""
    if os.environ.get("MERIDIAN_STATE_ROOT") and (project := find_project()).state == state:
        return project.root
    return state.parent if state.name == ".meridian" else None


def _git_dir(top: Path) -> Path | None:
    found = top / ".git" if (top / ".git").is_dir() else _follow(top / ".git")
    return found if found and (found / "HEAD").exists() else None


def _follow(pointer: Path) -> Path | None:
    """The path in one of git's one-line pointer files."""
    try:
        named = os.fsdecode(pointer.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    except OSError:
        return None
    return Path(os.path.normpath(pointer.parent / named))
