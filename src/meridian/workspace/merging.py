"""Merge one branch into another only if the result passes its checks.

The result is made and checked away from every checkout, and the branch moves last, in one step. So a crash leaves
the branch either without the work or with all of it, and the same call again does what is left.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple

from meridian.errors import MeridianError
from meridian.store import locks
from meridian.store.project import Project
from meridian.text import quote
from meridian.workspace import carry, changes, checks, combine, commits, git, scratch, snapshot
from meridian.workspace.checks import CheckResult
from meridian.workspace.git import Repository

Status = Literal["merged", "already_merged", "conflict", "checks_failed"]
DETACHED = "HEAD"
"""As a target: the commit that the caller's checkout is at, on no branch."""
_TRIES = 5


class Gate(NamedTuple):
    """What a merged result must pass."""

    commands: Sequence[str] = ()
    limit: float = 600
    sandboxed: bool = False
    copy: Sequence[str] = ()
    setup: Sequence[str] = ()
    log: Path | None = None
    keep_going: Callable[[], bool] = lambda: True


class Merged(NamedTuple):
    status: Status
    commit: str | None = None
    """The target's tip, if the work is on it."""
    conflicts: Sequence[str] = ()
    uncommitted: bool = False
    """The conflict is with uncommitted changes in the target's checkout."""
    checks: Sequence[CheckResult] = ()

    def cause(self, name: str, target: str) -> str | None:
        """Why the work called `name` was not merged, if it was not."""
        if self.conflicts:
            place = "uncommitted or ignored files here:" if self.uncommitted else f"{target} in"
            return f"{name} conflicts with {place} {', '.join(self.conflicts[:20])}. Nothing was changed"
        failed = "\n".join(f"`{each.command}`\n{quote(each.excerpt)}" for each in self.checks if not each.passed)
        return f"checks failed on the merged result, so {name} was not merged: {failed}" if failed else None


class _Target(NamedTuple):
    ref: str
    tip: str | None
    checkout: Repository | None
    """Where it is checked out, if anywhere."""
    folder: Path


def merge(project: Project, source: str, target: str, message: str, gate: Gate) -> Merged:
    """Merge a branch or commit into the branch `target`. Merges into one target take turns."""
    main = git.require(project.root, "a merge")
    work = main.resolve(f"{source}^{{commit}}")
    if not work:
        raise MeridianError(f"there is no branch {source}", "See `git branch --all`.")
    with locks.locked(main.merge_lock_file(target)):
        for _ in range(_TRIES):
            if result := _attempt(project, main, work, _find(project, main, target), message, gate):
                return result
    raise MeridianError(f"{target} moved each time that the checks ran", "Merge again when nobody commits to it.")


def _attempt(project: Project, main: Repository, work: str, target: _Target, message: str, gate: Gate) -> Merged | None:
    """None if the target moved in the meantime, so that what was checked is not what would be merged."""
    if target.checkout:
        carry.require_settled(target.checkout)
    new = combine.branches(main, target.tip, work, message)
    if new.conflicts:
        return Merged("conflict", conflicts=new.conflicts, uncommitted=new.partial and _is_dirty(target, new.conflicts))
    if new.id == (target.tip or ""):
        return Merged("already_merged", target.tip)
    results: list[CheckResult] = []
    move = _plan(target, new.id)
    if gate.commands and not (move and move.in_the_way):
        # Work that began from uncommitted changes may need them, so it is judged together with them.
        tried = commits.write(main, move.files[1], [new.id], "As checked out") if move and new.partial else new.id
        results = _check(project, tried, gate)
        if not all(result.passed for result in results):
            return Merged("checks_failed", checks=results)
        if _find(project, main, target.ref.removeprefix("refs/heads/")) != target:
            return None
        move = _plan(target, new.id)
    if move and move.in_the_way:
        return Merged("conflict", conflicts=move.in_the_way, uncommitted=True)
    with carry.made(target.checkout, target.folder, move, new.id) if target.checkout and move else nullcontext():
        (target.checkout or main).run("update-ref", "-m", f"meridian: {message}", target.ref, new.id, target.tip or "")
    return Merged("merged", new.id, checks=results)


def _find(project: Project, main: Repository, branch: str) -> _Target:
    if branch == DETACHED:
        here = git.require(project.checkout, "a merge")
        return _Target(DETACHED, here.resolve(DETACHED), here, project.checkout)
    ref = f"refs/heads/{branch}"
    with main.lock("worktrees"):
        listed = main.run("for-each-ref", "--count=1", "--format=%(refname) %(objectname) %(worktreepath)", ref)
    if listed.startswith(f"{ref} "):
        _, tip, path = listed.split(" ", 2)
        # Git names a submodule's git folder as its checkout.
        checkout = main if path == str(main.git_dir) else git.locate(Path(path)) if os.path.isdir(path) else None
    elif main.branch() == branch:
        tip, checkout = None, main
    else:
        raise MeridianError(f"there is no branch {branch} to merge into", "See `git branch`.")
    return _Target(ref, tip, checkout, checkout.top if checkout and checkout != main else project.root)


def _plan(target: _Target, new: str) -> carry.Move | None:
    return target.checkout and carry.plan(target.checkout, target.folder, target.tip, new)


def _is_dirty(target: _Target, paths: Sequence[str]) -> bool:
    if not target.checkout:
        return False
    committed = target.tip or combine.empty_tree(target.checkout)
    dirty = changes.entries(target.checkout, committed, snapshot.tree_of(target.checkout, target.folder), renames=False)
    return any(entry.new in paths for entry in dirty)


def _check(project: Project, commit: str, gate: Gate) -> list[CheckResult]:
    with scratch.checkout(project, commit, gate.copy) as folder:

        def run(commands: Sequence[str]) -> list[CheckResult]:
            return checks.run(
                commands,
                folder,
                limit=gate.limit,
                env=checks.own_environment(),
                sandboxed=gate.sandboxed,
                log=gate.log,
                keep_going=gate.keep_going,
            )

        return [result for result in run(gate.setup) if not result.passed] or run(gate.commands)
