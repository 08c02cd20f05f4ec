"""The user's git remote. Reading it moves none of the user's refs, and no push replaces a commit."""

import os
import subprocess

from meridian import secrets
from meridian.errors import MeridianError
from meridian.process.tree import kill_group
from meridian.text import one_line
from meridian.workspace.git import FETCH, GitError, Repository

NAME = "origin"
_FETCHED = "refs/meridian/fetched"
"""The tip of a base as it was last fetched, so that the next fetch brings only what is new."""
_LIMIT_SECONDS = 600
_TRIES = 3
_HALF_MADE_WORKTREE = "bad object worktrees/"
"""A part of git's complaint."""


class RemoteError(GitError):
    """The remote could not be reached, or has refused."""


class Remote:
    def __init__(self, main: Repository) -> None:
        self._main = main
        self._heads: dict[str, str] | None = None
        self._present: set[str] = set()

    def forget(self) -> None:
        """Have the next question ask the remote again."""
        self._heads = None

    def heads(self) -> dict[str, str]:
        """The commit of each of its branches."""
        if self._heads is None:
            rows = (line.partition("\trefs/heads/") for line in self._run("ls-remote", "--heads", NAME).splitlines())
            self._heads = {branch: commit for commit, _, branch in rows}
        return self._heads

    def head(self, branch: str) -> str | None:
        """A branch's commit, which is fetched if need be. None if there is no such branch."""
        for _ in range(_TRIES):
            commit = self.heads().get(branch)
            if commit is None or self._is_present(commit):
                return commit
            self._fetch(branch)
            if self._is_present(commit):
                return commit
            self.forget()
        raise MeridianError(f"{branch} on {NAME} was rewritten each time that it was fetched", "Try again.")

    def tip(self, base: str) -> str:
        """Like `head`, for a branch that must exist."""
        is_known = self.heads().get(base) in self._present
        if not (commit := self.head(base)):
            raise MeridianError(
                f"the remote {NAME} has no branch '{one_line(base, 80)}'", f"Push it first: git push {NAME} BRANCH"
            )
        if not is_known:
            with self._main.lock("fetched"):
                self._main.set_own_ref(_FETCHED, commit)
        return commit

    def push(self, commit: str, branch: str, parent: str | None) -> bool:
        """Move a branch forward from `parent`, or make it. False if someone else has moved or made it meanwhile."""
        ref = f"refs/heads/{branch}"
        # An empty lease holds only if there is no such branch.
        only_if_new = [] if parent else [f"--force-with-lease={ref}:"]
        self.forget()
        if (self._main.common / "lfs" / "objects").is_dir():
            # Git LFS uploads its files from a hook, and no hook runs here.
            self._run("lfs", "push", NAME, commit)
        try:
            self._run(
                "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", *only_if_new, NAME, f"{commit}:{ref}"
            )
        except RemoteError:
            if self.heads().get(branch) == parent:
                raise
            return False
        return True

    def _fetch(self, branch: str) -> None:
        command = (*FETCH, "--refmap=", NAME, f"refs/heads/{branch}")
        try:
            self._run(*command)
        except RemoteError as error:
            # Git trips over a worktree that is half made. Spawns wait for this lock, so the first try goes without it.
            if _HALF_MADE_WORKTREE not in error.cause:
                raise
            with self._main.lock("worktrees"):
                self._run(*command)

    def _is_present(self, commit: str) -> bool:
        """Whether the commit is here with all that it needs, which a fetch that was killed may not have brought."""
        if commit not in self._present:
            code, _, _ = self._main.attempt("rev-list", "--quiet", "--objects", commit, "--not", "--all", "--")
            if not code:
                self._present.add(commit)
        return commit in self._present

    def _run(self, *arguments: str) -> str:
        """Run a command that reaches the remote. It gets the withheld variables, which the user's login may need."""
        login = {name: os.environ[name] for name in secrets.withheld() if name in os.environ}
        with self._main.start(*arguments, env=login, terminal=False) as process:
            try:
                output, complaint = process.communicate(b"", _LIMIT_SECONDS)
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
                kill_group(process.pid)
                if isinstance(stop, KeyboardInterrupt):
                    raise
                output, complaint = b"", b"it did not finish in time"
        if process.returncode:
            said = one_line(complaint.decode("utf-8", "replace"), 400)
            raise RemoteError(
                f"git {arguments[0]} failed for the remote {NAME}: {said}",
                f"Nothing is lost. Check that `git fetch {NAME}` and `git push {NAME}` work without a prompt.",
            )
        return os.fsdecode(output)
