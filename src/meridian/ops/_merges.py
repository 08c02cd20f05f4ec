"""What `spawn merge` and `mission merge` have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from meridian import notice, secrets
from meridian.errors import MeridianError, UsageError
from meridian.inbox import dealing
from meridian.ops._spawns import CheckResult
from meridian.records import history
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn.running import relay
from meridian.store.project import Project
from meridian.text import one_line, quote, some

if TYPE_CHECKING:
    from meridian.merge.merging import Merged
    from meridian.verify.gate import Gate
    from meridian.workspace.work import Work

_MOST_NAMED = 20

MoreChecks = Annotated[Sequence[str], Arg("A command that must pass too", "--check", shown="COMMAND")]
SkipChecks = Annotated[
    Sequence[str], Arg("A check to pass over, as `show` names it; this is recorded", "--skip-check", shown="COMMAND")
]
Squash = Annotated[bool, Arg("Make one commit of the work")]
Into = Annotated[str | None, Arg("Another branch, made if need be; your checkout is left alone", shown="BRANCH")]
Message = Annotated[str | None, Arg("The commit's message")]
Seen = Annotated[str | None, Arg("Refuse if the work differs from the preview that gave this stamp", "-")]


class MergeResult(TypedDict):
    status: Literal["merged", "already_merged", "conflict", "checks_failed"]
    branch: str | None
    target: str
    commit: str | None
    conflicts: list[str]
    checks: list[CheckResult]
    skipped_checks: list[str]
    checked_with: list[str]
    """Your uncommitted files that the checks saw too."""
    left_uncommitted: list[str]
    """Files whose change went into your checkout alone, since it builds on what you have not committed."""
    warnings: list[str]
    error: str | None
    next_step: str | None


def require_commands(commands: Sequence[str]) -> None:
    if any(not command.strip() or "\0" in command for command in commands):
        raise UsageError("--check needs a command", 'Such as --check "pytest -q".')


def merge(
    project: Project,
    name: str,
    series: "Sequence[Work]",
    gate: "Gate",
    *,
    squash: bool,
    into: str | None,
    message: str | None,
    to_mend: str,
    skip_checks: Sequence[str],
    record: Folder | None,
    seen: str | None,
    unreadable: Sequence[str] = (),
) -> MergeResult:
    """Merge the work of the spawn or mission `name`. `to_mend` is the next step if it conflicts or fails its checks.

    `record` is the folder of the spawn, or of the mission's conductor, in which skipped checks are noted.
    """
    from meridian.merge import merging, skipping
    from meridian.merge.landing import Shape
    from meridian.workspace import flaws, git, worktrees

    if message is not None and not message.strip():
        raise UsageError("--message is empty", "Give the commit's message, or leave the flag out.")
    main, work = git.require(project.root, "a merge"), series[-1]
    target = _target(project, name, work, into)
    gate, skipped = skipping.skip(gate, skip_checks)
    skipped = [secrets.mask(each) for each in skipped]
    if unreadable:
        merged = merging.Merged("conflict", conflicts=unreadable, obstacle="unreadable")
    else:
        worktrees.add_target(main, work.name, target)
        shape = Shape(squash, secrets.mask(message or "").strip(), skipped)
        merged = merging.merge(project, series, target, gate, shape, seen)
    if skipped and record and merged.status == "merged":
        record.ensure()
        record.add_facts(Facts(skipped_checks=list(dict.fromkeys([*record.facts().skipped_checks, *skipped]))))
    failed = {each.command for each in merged.checks if not each.passed}
    if record and any(each.label in failed for each in gate.hidden):
        to_mend += f" `meridian spawn checks {record.path.name} --hidden` shows why a hidden check failed."
    error, next_step = _why_not(merged, name, target, to_mend)
    return {
        "status": merged.status,
        "branch": work.branch,
        "target": target,
        "commit": merged.commit,
        "conflicts": list(merged.conflicts),
        "checks": [{"command": each.command, "passed": each.passed} for each in merged.checks],
        "skipped_checks": skipped,
        "checked_with": list(merged.checked_with),
        "left_uncommitted": list(merged.left_uncommitted),
        "warnings": [*flaws.warnings(main, work, ()), *merged.warnings],
        "error": error,
        "next_step": next_step,
    }


def require_unchanged(project: Project, name: str, seen: str | None) -> None:
    """Refuse if the latest work in the worktree `name` is not the one that the stamp `seen` names."""
    from meridian.merge.seen import require_work
    from meridian.workspace import old_work, worktrees

    if seen is not None and (series := old_work.series(project, name)):
        require_work(seen, worktrees.look(project, series[-1]).work)


def require_same_sync(project: Project, name: str, seen: str | None) -> None:
    """Refuse a sync of other work, or onto another branch, than the stamp `seen` names."""
    if seen is not None:
        from meridian.merge import targets
        from meridian.merge.seen import require_branch

        require_unchanged(project, name, seen)
        require_branch(seen, targets.current(project))


def record_outcome(project: Project, spawn: Spawn, result: MergeResult) -> None:
    """Tell the inbox how a merge went, and warn of a pull request. For a mission, `spawn` is its latest conductor."""
    if result["status"] == "merged" and (pull_url := dealing.pull_of(project, spawn)):
        result["warnings"].append(f"a merge here, even once pushed, does not close its pull request: {pull_url}")
    if not result["error"]:
        dealing.close(project, [spawn], "merged")
    elif result["status"] == "checks_failed":
        history.update(project, spawn.id, needs_sync=True)


def record_discard(project: Project, spawns: Sequence[Spawn]) -> None:
    """Take discarded work off the inbox, and warn of a pull request. The first of `spawns` is the latest."""
    if spawns and (pull_url := dealing.pull_of(project, spawns[0])):
        notice.warn(f"a discard does not close its pull request, and `intake` mends one that is open: {pull_url}")
    dealing.close(project, spawns, "discarded")


def _target(project: Project, name: str, work: "Work", into: str | None) -> str:
    from meridian.merge import targets
    from meridian.workspace import git

    current = targets.current(project)
    if into is not None:
        targets.require_name(git.require(project.root, "a merge"), into)
    target = (into or current).removeprefix("refs/heads/")
    if target == work.branch:
        raise MeridianError(
            f"{target} is the branch of {name} itself, so the work has nowhere to go",
            "Run this in a checkout of the branch that should get the work, or name that with --into.",
        )
    if target != current and relay.is_relayed():
        raise MeridianError("an agent in a sandbox can merge only into its own branch", "Leave out --into.")
    return target


def _why_not(merged: "Merged", name: str, target: str, to_mend: str) -> tuple[str | None, str | None]:
    """Why the work was not merged, and the next step."""
    from meridian.merge.merging import OBSTACLES

    if merged.obstacle:
        obstacle = OBSTACLES[merged.obstacle]
        cause = obstacle.cause.format(name=name, target=target, files=_named(merged.conflicts))
        return f"{cause}. Nothing was changed", obstacle.next_step.format(to_mend=to_mend)
    if failed := "\n".join(f"`{each.command}`\n{quote(each.excerpt)}" for each in merged.checks if not each.passed):
        if merged.checked_with:
            to_mend += f" The checks also saw your uncommitted files: {_named(merged.checked_with)}."
        to_mend += " If a check fails without this work too, --skip-check COMMAND passes over it."
        return f"checks failed on the merged result, so {name} was not merged: {failed}", to_mend
    return None, None


def unmerged_files_warning(spawn: Spawn, paths: Sequence[str]) -> str:
    """The warning for the files in a spawn's worktree that no merge brings."""
    named = _named(paths)
    return f"what is ignored by git or in a submodule is not merged, and stays in {spawn.worktree}: {named}"


def text(name: str, shown: MergeResult) -> str:
    for warning in shown["warnings"]:
        notice.warn(warning)
    if shown["error"]:
        notice.say(f"error: {shown['error']}\n{shown['next_step']}")
        return ""
    if shown["status"] == "already_merged":
        return f"Nothing to merge: {shown['target']} already has all the work of {name}."
    count = len(shown["checks"])
    if count == 0:
        checked = "it has no checks"
    elif count == 1:
        checked = "1 check passed on the result"
    else:
        checked = f"{count} checks passed on the result"
    if skipped := ", ".join(f"`{one_line(each, 200)}`" for each in shown["skipped_checks"]):
        checked = f"skipped {skipped}; {checked if count else 'no check was run'}"
    if shown["checked_with"]:
        checked += f", together with your uncommitted files ({_named(shown['checked_with'])})"
    commit = f" as {shown['commit'][:10]}" if shown["commit"] else ""
    said = f"Merged {name} into {shown['target']}{commit}; {checked}."
    if shown["left_uncommitted"]:
        left = _named(shown["left_uncommitted"])
        said += f"\nIts edits to your uncommitted files are left uncommitted: {left}."
        said += " `git show refs/meridian/uncommitted:PATH` has your earlier version."
    return said


def exit_code(shown: MergeResult) -> int:
    return 1 if shown["error"] else 0


def _named(paths: Sequence[str]) -> str:
    """Some of the paths, on one line of bounded length, since an agent chooses their names."""
    return one_line(some(paths, _MOST_NAMED), 600)
