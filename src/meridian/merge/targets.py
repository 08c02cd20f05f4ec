"""The branch that work is merged into, and the checkout that has to move with it."""

import os
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.merge import carry
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import git, snapshot
from meridian.workspace.git import GitError, Repository

DETACHED = "HEAD"
"""The name of the target when the caller's checkout is on no branch."""

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class Target(NamedTuple):
    ref: str
    tip: str | None
    checkout: Repository | None
    """Where it is checked out, if anywhere."""
    folder: Path
    exists: bool = True
    """False for a branch that the merge would make. Its `tip` is then the caller's HEAD."""

    def files(self) -> str | None:
        """The tree that its checkout has now."""
        return snapshot.tree_of(self.checkout, self.folder) if self.checkout else None


def current(project: Project) -> str:
    """The branch that the caller is on."""
    return git.require(project.checkout, "a merge").branch() or DETACHED


def find(project: Project, branch: str) -> Target:
    """The branch as a target. It is refused while the user is in the middle of a git command there."""
    main, here = git.require(project.root, "a merge"), git.require(project.checkout, "a merge")
    if branch == DETACHED:
        require_settled(here)
        if here.branch():
            raise MeridianError("the checkout was switched to a branch during the merge", "Merge again.")
        return Target(DETACHED, here.resolve(DETACHED), here, project.checkout)
    ref = f"refs/heads/{branch}"
    _require_not_being_rebased(main, ref)
    with main.lock("worktrees"):
        listed = main.run("for-each-ref", "--count=1", "--format=%(refname) %(objectname) %(worktreepath)", ref)
    if listed.startswith(f"{ref} "):
        _, tip, path = listed.split(" ", 2)
        checkout = here if here.branch() == branch else _checkout_at(main, path)
    elif here.branch() == branch:
        tip, checkout = None, here
    else:
        return Target(ref, here.resolve("HEAD"), None, project.root, exists=False)
    if checkout:
        require_settled(checkout)
    return Target(ref, tip, checkout, checkout.top if checkout and checkout != main else project.root)


def require_name(repository: Repository, branch: str) -> None:
    is_plain = not branch.startswith("-") and branch != DETACHED and "\0" not in branch
    if not (is_plain and repository.ask("check-ref-format", f"refs/heads/{branch}")):
        raise MeridianError(f"'{one_line(branch, 80)}' cannot name a branch", "Give a name such as fix/login.")


def advance(main: Repository, target: Target, commit: str | None, move: carry.Move | None) -> None:
    """Move the branch to `commit` and its checkout by `move`: both, or neither."""
    repository = target.checkout or main

    def move_branch() -> None:
        if not commit or (commit == target.tip and target.exists):
            return
        expected = target.tip if target.tip and target.exists else ""
        try:
            repository.run("update-ref", "-m", "meridian: merge", target.ref, commit, expected)
        except GitError:
            # Git may have been killed after it had done the job.
            if repository.resolve(target.ref) != commit:
                raise

    if target.checkout and move:
        carry.make(target.checkout, target.folder, move, move_branch)
    else:
        move_branch()


def require_settled(repository: Repository) -> None:
    for marker, command in _UNDER_WAY.items():
        if (repository.git_dir / marker).exists():
            raise MeridianError(
                f"a git {command} is under way in {repository.top}",
                f"Finish it, or run `git {command} --abort`; then try again.",
            )
    if (repository.git_dir / "BISECT_LOG").exists():
        raise MeridianError(f"a git bisect is under way in {repository.top}", "Run `git bisect reset` and try again.")
    if repository.run("ls-files", "--unmerged"):
        raise MeridianError(f"{repository.top} has unresolved conflicts", "Resolve them (`git status`) and try again.")


def _checkout_at(main: Repository, path: str) -> Repository | None:
    # Git names a submodule's git folder as its checkout.
    if path == str(main.git_dir):
        return main
    return git.locate(Path(path)) if os.path.isdir(path) else None


def _require_not_being_rebased(main: Repository, ref: str) -> None:
    """During a rebase or a bisect HEAD is detached, so git names no checkout for the branch."""
    branch = ref.removeprefix("refs/heads/")
    notes = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}
    for git_dir in (main.common, *main.common.glob("worktrees/*")):
        for note, command in notes.items():
            if (files.read_text(git_dir / note) or "").strip() in (ref, branch):
                raise MeridianError(f"a git {command} is under way on {branch}", "Finish or abort it; then try again.")
