"""Merge a work into a branch only if the result passes its checks.

The result is made and checked away from every checkout, and the branch moves last, in one step. So a crash leaves
the branch either without the work or with all of it, and the same call again does what is left.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from meridian.errors import MeridianError
from meridian.merge import carry, landing, targets
from meridian.merge.landing import Landing, Shape
from meridian.merge.seen import require_work_and_branch
from meridian.merge.targets import Target
from meridian.store import locks
from meridian.store.project import Project
from meridian.verify import gate
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.workspace import changes, flaws, git, pending, versions
from meridian.workspace.git import Repository
from meridian.workspace.work import Work

Status = Literal["merged", "already_merged", "conflict", "checks_failed"]
Obstacle = Literal["branch", "uncommitted", "no_checkout", "markers", "unreadable"]
TRIES = 5


class Explanation(NamedTuple):
    cause: str
    next_step: str


OBSTACLES: dict[Obstacle, Explanation] = {
    "branch": Explanation("{name} conflicts with {target} in {files}", "{to_mend}"),
    "uncommitted": Explanation(
        "{name} conflicts with uncommitted or ignored files here: {files}",
        "Commit them, or move them away, and merge again. Or: {to_mend}",
    ),
    "no_checkout": Explanation(
        "{name} edits uncommitted files of yours, which {target} does not have: {files}",
        "Commit them first, or merge into the branch that you are on.",
    ),
    "markers": Explanation(
        "{name} has conflict markers in {files}",
        "{to_mend} If they are meant, give those files git's attribute conflict-marker-size=32.",
    ),
    "unreadable": Explanation(
        "these files in the worktree of {name} cannot be read: {files}", "Make them readable, and merge again."
    ),
}


class Merged(NamedTuple):
    status: Status
    commit: str | None = None
    """The target's tip, if the work is on it."""
    conflicts: Sequence[str] = ()
    obstacle: Obstacle | None = None
    """The kind of conflict that the files in `conflicts` have."""
    checks: Sequence[CheckResult] = ()
    checked_with: Sequence[str] = ()
    """The user's uncommitted files that the checks saw too."""
    left_uncommitted: Sequence[str] = ()
    """Files whose change went into the checkout alone, since it builds on uncommitted content."""
    warnings: Sequence[str] = ()


def merge(
    project: Project, series: Sequence[Work], branch: str, required: Gate, shape: Shape, stamp: str | None = None
) -> Merged:
    """Merge the last work of a series. Merges into one branch take turns.

    With a `stamp` of what a person was shown, the merge is refused if the work or the branch differs from that.
    """
    main = git.require(project.root, "a merge")
    with locks.locked(main.merge_lock_file(branch)):
        for _ in range(TRIES):
            target = targets.find(project, branch)
            require_work_and_branch(stamp, series[-1], branch, target.tip)
            if result := _attempt(project, main, series, branch, target, required, shape):
                return result
    raise MeridianError(f"{branch} moved each time that the checks ran", "Merge again when nobody commits to it.")


def _attempt(
    project: Project,
    main: Repository,
    series: Sequence[Work],
    branch: str,
    target: Target,
    required: Gate,
    shape: Shape,
) -> Merged | None:
    """Try the merge once. None if the target moved meanwhile, so what was checked is not what would be merged."""
    seen = target.files()
    committed = main.tree_of(target.tip)
    work = pending.on(main, series, target.tip, seen)
    if marked := flaws.conflict_markers(main, work):
        return Merged("conflict", conflicts=marked, obstacle="markers")
    planned = landing.plan(main, work, target.tip, seen)
    move = _move(target, committed, seen, planned)
    if refusal := _refusal(main, committed, planned, move, seen):
        return refusal
    if planned.committed == committed and planned.files == (seen or committed):
        targets.advance(main, target, target.tip, None)
        return Merged("already_merged", target.tip)
    tip = target.tip
    if planned.committed != committed:
        tip = landing.commit(main, work, target.tip, planned.committed, shape)
    checked = gate.Checked()
    checked_with: list[str] = []
    if not required.is_empty:
        # Work that began from uncommitted changes may need them, so it is judged together with them.
        needs_them = not work.base.is_clean and branch == targets.current(project)
        tried = versions.make(main, tip, planned.files if needs_them else planned.committed)
        checked = gate.check(project, tried.id, required)
        checked_with = sorted(versions.uncommitted_paths(main, tried))
        if not all(result.passed for result in checked.results):
            return Merged("checks_failed", checks=checked.results, checked_with=checked_with, warnings=checked.warnings)
    if targets.find(project, branch) != target:
        return None
    if not required.is_empty and (latest := target.files()) != seen:
        # The user went on editing. That is theirs to do, unless it is in a file that the work changes too.
        if _needs_another_check(main, work, seen, latest):
            return None
        seen = latest
        planned = landing.plan(main, work, target.tip, seen)
        move = _move(target, committed, seen, planned)
        if refusal := _refusal(main, committed, planned, move, seen):
            return refusal
    targets.advance(main, target, tip, move)
    left = changes.paths(main, seen, planned.files) - changes.paths(main, committed, planned.committed) if seen else ()
    return Merged(
        "merged",
        tip,
        checks=checked.results,
        checked_with=checked_with,
        left_uncommitted=sorted(left),
        warnings=checked.warnings,
    )


def _needs_another_check(main: Repository, work: Work, seen: str | None, latest: str | None) -> bool:
    """Whether the checks saw the user's uncommitted version of a changed file, and the user has edited it since."""
    if work.base.is_clean:
        return False
    return not changes.paths(main, seen, latest).isdisjoint(changes.paths(main, work.base.tree, work.result.tree))


def _move(target: Target, committed: str, seen: str | None, planned: Landing) -> carry.Move | None:
    if planned.conflicts or not (target.checkout and seen):
        return None
    return carry.plan(target.checkout, (committed, planned.committed), (seen, planned.files))


def _refusal(
    main: Repository, committed: str, planned: Landing, move: carry.Move | None, seen: str | None
) -> Merged | None:
    if move and move.in_the_way:
        return Merged("conflict", conflicts=move.in_the_way, obstacle="uncommitted")
    if not planned.conflicts:
        return None
    obstacle: Obstacle = "branch"
    if planned.with_uncommitted and seen is None:
        obstacle = "no_checkout"
    elif planned.with_uncommitted and changes.paths(main, committed, seen).issuperset(planned.conflicts):
        obstacle = "uncommitted"
    return Merged("conflict", conflicts=planned.conflicts, obstacle=obstacle)
