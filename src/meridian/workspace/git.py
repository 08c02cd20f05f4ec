"""Find a repository and run git in it. No hook runs, and no file that an agent can write decides where git acts."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from meridian import secrets
from meridian.errors import MeridianError
from meridian.process import git_variables, programs
from meridian.process.tree import kill_group
from meridian.store import locks, worktree_folders
from meridian.store.project import find_project
from meridian.text import one_line

BRANCH_PREFIX = "meridian/"
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
"""A fetch that does nothing but bring what it is asked for."""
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


_OBJECT_ID = r"[0-9a-f]{40}|[0-9a-f]{64}"
_trees: dict[str, str] = {}
"""The tree of each commit that this process has met. An id means the same in every repository."""


class GitError(MeridianError):
    """Git refused, failed or was killed."""


class Interrupted(GitError):
    """Git ended without a word, as it does when it is killed."""


_keep_going: ContextVar[Callable[[], bool] | None] = ContextVar("keep_going", default=None)


@contextmanager
def stoppable(keep_going: Callable[[], bool]) -> Generator[None, None, None]:
    """Within the block, a git command or a wait for a lock ends with an error once `keep_going` is false."""
    token = _keep_going.set(keep_going)
    try:
        yield
    finally:
        _keep_going.reset(token)


class Repository(NamedTuple):
    top: Path
    git_dir: Path
    common: Path
    """The git folder that all worktrees share."""
    ours: bool = False
    """Whether this is a worktree that Meridian made."""

    def start(
        self, *arguments: str, env: Mapping[str, str] | None = None, terminal: bool = True
    ) -> "subprocess.Popen[bytes]":
        """Start a git command. Without `terminal`, neither git nor what it runs can ask a person for anything."""
        variables = git_variables.without_location(secrets.environment()) | programs.trusted_first()
        if self.ours:
            # Anywhere else git finds the folder itself, and so refuses one that belongs to another user.
            variables |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top)}
        command = ["git", "-C", str(self.top), *(word for each in _SETTINGS for word in ("-c", each)), *arguments]
        pipe = subprocess.PIPE
        try:
            return subprocess.Popen(
                command,
                env={**variables, **_VARIABLES, **(env or {})},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=not terminal,
            )
        except FileNotFoundError:
            raise GitError("git is not installed", "Install git 2.38 or later and put it on PATH.") from None

    def attempt(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> tuple[int, str, str]:
        """The exit code, output and complaint of a command. File names keep their bytes, as in `os.fsdecode`."""
        process = self.start(*arguments, env=env, terminal=not _keep_going.get())
        output, complaint = _communicate(process, stdin)
        return process.returncode, os.fsdecode(output), complaint.decode("utf-8", "replace")

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        code, output, complaint = self.attempt(*arguments, stdin=stdin, env=env)
        if code:
            raise self.failure(arguments[0], complaint)
        return output.removesuffix("\n")

    def ask(self, *arguments: str) -> bool:
        """Run a git command that answers yes by exit code 0 and no by exit code 1."""
        return self.look_up(*arguments) is not None

    def look_up(self, *arguments: str) -> str | None:
        """A git command's output; None if it exits with 1, which means that it found nothing. Other failures raise."""
        code, output, complaint = self.attempt(*arguments)
        if code not in (0, 1):
            raise self.failure(arguments[0], complaint)
        return None if code else output.strip()

    def failure(self, command: str, complaint: str) -> GitError:
        if not complaint.strip():
            return Interrupted(f"git {command} was interrupted in {self.top}", "Try again.")
        return GitError(f"git {command} failed in {self.top}: {one_line(complaint, 400)}", "Mend that, then try again.")

    def resolve(self, revision: str) -> str | None:
        """The id that a name such as `HEAD` or `main^{tree}` stands for, if any."""
        ref = self._ref_in_head() if revision == "HEAD" else revision
        # Most lookups are of a branch that has a file of its own, and reading that spares a process.
        if commit := self._in_own_file(ref):
            return commit
        return self.look_up("rev-parse", "--quiet", "--verify", "--end-of-options", revision)

    def branch(self) -> str | None:
        """The branch that is checked out; None if HEAD is detached."""
        ref = self._ref_in_head() or self.look_up("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def _ref_in_head(self) -> str:
        """The ref that the file HEAD names, if that is a branch stored as a loose file; else empty."""
        ref = _first_line(self.git_dir / "HEAD").removeprefix("ref: ")
        return ref if ".." not in ref and self._in_own_file(ref) else ""

    def _in_own_file(self, ref: str) -> str:
        """The commit of a branch that is stored as a loose file, and not only in `packed-refs`; else empty."""
        commit = _first_line(self.common / ref) if ref.startswith("refs/heads/") else ""
        return commit if re.fullmatch(_OBJECT_ID, commit) else ""

    def tree_of(self, commit: str | None) -> str:
        """The tree of a commit, given by its id. For no commit, the empty tree."""
        if not commit:
            return self.run("mktree")
        if commit not in _trees:
            self.note_tree(commit, self.run("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}"))
        return _trees[commit]

    def note_tree(self, commit: str, tree: str) -> None:
        """Spare `tree_of` from asking git about a commit whose tree the caller knows."""
        _trees[commit] = tree

    def has_file(self, tree: str, path: str) -> bool:
        return self.resolve(f"{tree}:{path}") is not None

    def is_ancestor(self, older: str | None, newer: str | None) -> bool:
        """Whether `newer` is `older`, or has it in its history. None stands for the history before any commit."""
        if older is None or older == newer:
            return True
        return newer is not None and self.ask("merge-base", "--is-ancestor", older, newer)

    def merge_base(self, one: str, other: str) -> str | None:
        return self.look_up("merge-base", one, other)

    def set_own_ref(self, ref: str, commit: str | None) -> None:
        """Set or delete a ref that only Meridian moves. A lasting lock on it is from a killed git, and is removed."""
        lock_timeouts = {"GIT_CONFIG_PARAMETERS": "'core.filesRefLockTimeout=1000' 'core.packedRefsTimeout=5000'"}
        arguments = ("update-ref", "-m", "meridian", *([ref, commit] if commit else ["-d", ref]))
        try:
            self.run(*arguments, env=lock_timeouts)
        except GitError:
            if not (lock := self.common / f"{ref}.lock").exists():
                raise
            lock.unlink(missing_ok=True)
            self.run(*arguments, env=lock_timeouts)

    @contextmanager
    def lock(self, purpose: str) -> Generator[None, None, None]:
        """Hold a lock of ours in the repository. Callers wait their turn, whereas git fails if its own are taken."""
        keep_going = _keep_going.get()
        while keep_going and locks.is_held(self.lock_file(purpose)):
            _require_going(keep_going)
            time.sleep(0.01)
        with locks.locked(self.lock_file(purpose)):
            yield

    def merge_lock_file(self, branch: str) -> Path:
        import zlib

        return self.lock_file(f"merge-{zlib.crc32(os.fsencode(branch)):x}")

    def lock_file(self, purpose: str) -> Path:
        return self.common / f"meridian-{purpose}.flock"


def locate(folder: Path) -> Repository | None:
    """The repository that holds a folder. Starts no process.

    In one of our worktrees that is the worktree, whatever repository or link an agent has put on the way.
    """
    for top in (*reversed(folder.parents), folder) if folder.is_absolute() and ".." not in folder.parts else ():
        if main := main_of(top):
            return registered(main, top)
    return innermost(folder)


def innermost(folder: Path) -> Repository | None:
    """The nearest repository around a folder. It may be a nested one, whose settings an agent wrote."""
    folder = folder.resolve()
    for top in (folder, *folder.parents):
        if main := main_of(top):
            return registered(main, top)
        if git_dir := _git_dir(top):
            return Repository(top, git_dir, _follow(git_dir / "commondir") or git_dir)
    return None


def main_of(top: Path) -> Repository | None:
    """The project's own checkout, if `top` is where one of our worktrees would be."""
    if owner := worktree_folders.owner_of_worktree(top):
        return locate(owner.root)
    return locate(root) if top.parent.name == "worktrees" and (root := _owner(top.parent.parent)) else None


def require(folder: Path, purpose: str) -> Repository:
    if repository := locate(folder):
        return repository
    raise MeridianError(f"{purpose} needs a git repository, and {folder} is not in one", "Run `git init` there first.")


def registered(main: Repository, path: Path) -> Repository | None:
    """Open one of our worktrees by the main repository's record, since an agent can rewrite its `.git` file."""
    path, records = path.resolve(), main.common / "worktrees"
    if (named := _follow(records / path.name / "gitdir")) == path / ".git":
        return Repository(path, records / path.name, main.common, ours=True)
    for record in records.glob(f"{path.name}?*"):
        if _follow(record / "gitdir") == path / ".git":
            return Repository(path, record, main.common, ours=True)
    # A worktree of 0.1.0 lies in the project, and so moves with it.
    was_moved = named and named.parent.parent.name == "worktrees" and not named.exists()
    is_inside = path.parent.name == "worktrees"
    return Repository(path, records / path.name, main.common, ours=True) if was_moved and is_inside else None


def split(output: str) -> list[str]:
    """The entries of output that `-z` asked for."""
    return [entry for entry in output.split("\0") if entry]


def join(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _first_line(path: Path) -> str:
    """The line in one of git's small files; empty if there is no such file."""
    try:
        return os.fsdecode(path.read_bytes()).strip() if path.is_file() else ""
    except (OSError, ValueError):
        return ""


def _communicate(process: "subprocess.Popen[bytes]", stdin: bytes) -> tuple[bytes, bytes]:
    """Feed a git command and read its output, for as long as `stoppable` allows."""
    if not (keep_going := _keep_going.get()):
        with process:
            return process.communicate(stdin)
    answers: list[tuple[bytes, bytes]] = []
    reader = threading.Thread(target=lambda: answers.append(process.communicate(stdin)), daemon=True)
    reader.start()
    try:
        reader.join(0.2)
        while reader.is_alive():
            _require_going(keep_going)
            reader.join(0.2)
    except GitError:
        # Kill its whole process group, since what hangs is usually a filter that git has started.
        if process.returncode is None:
            kill_group(process.pid)
        raise
    return answers[0]


def _require_going(keep_going: Callable[[], bool]) -> None:
    if not keep_going():
        raise GitError("git was stopped before it had finished", "Try again.")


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
