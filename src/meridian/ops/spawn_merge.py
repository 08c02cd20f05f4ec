"""Merge a spawn's branch into the caller's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from meridian import notice, schema
from meridian.config import settings
from meridian.config.sections import checks as check_settings
from meridian.config.sections import worktree
from meridian.errors import MeridianError, UsageError
from meridian.ops import _merges
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import plan, reconcile, relay
from meridian.store.project import Project
from meridian.text import one_line

if TYPE_CHECKING:
    from meridian.workspace.git import Repository
    from meridian.workspace.merging import Gate


def _text(result: Json) -> str:
    return _merges.text(result["spawn_id"], result)


@operation("spawn merge", text=_text, tool="spawn_merge", exit_code=_merges.exit_code, relayed=True)
def merge(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn that was started with --worktree", positional=True)],
    checks: Annotated[Sequence[str], Arg("A command that must pass too", "--check")] = (),
) -> Json:
    """Merge a spawn's work into the current branch, if its checks pass on the merged result."""
    if relay.needed():
        return relay.ask(project, "spawn merge", {"spawn_id": spawn_id, "checks": list(checks)})
    from meridian.workspace import git, merging

    spawn = reconcile.find(project, spawn_id)
    repository = git.require(project.checkout, "a merge")
    source, target = _work_of(project, repository, spawn), repository.branch() or merging.DETACHED
    if target == spawn.branch:
        raise MeridianError(
            f"{repository.top} is on {target}, so {spawn.id} has nowhere to go",
            "Run this in a checkout of the branch that should get the work.",
        )
    message = f"Merge {spawn.branch}" + (f": {spawn.desc}" if spawn.desc else "")
    result = merging.merge(project, source, target, message, _gate(project, spawn, checks))
    if result.status == "merged" and spawn.status != "succeeded":
        notice.warn(f"{spawn.id} was merged although it did not succeed ({spawn.error or spawn.status})")
    if left := Folder.of(project, spawn.id).facts().not_on_branch:
        notice.warn(
            f"work in a submodule is not merged, and stays in {spawn.worktree}: {one_line(', '.join(left), 400)}"
        )
    redo = f"`meridian spawn --worktree --from {spawn.id} -p TASK` has an agent redo it on {target} as it is now."
    return {"spawn_id": spawn.id} | _merges.result(result, spawn.id, spawn.branch, target, redo)


def _work_of(project: Project, repository: "Repository", spawn: Spawn) -> str:
    """The branch, short of what later spawns that continued this one have added."""
    if not spawn.done:
        raise MeridianError(f"{spawn.id} is still {spawn.status}", f"Run `meridian spawn wait {spawn.id}` first.")
    if not spawn.branch:
        raise MeridianError(
            f"{spawn.id} has no branch: it did not work in a worktree",
            f"Whatever it changed is in the checkout already; see `meridian spawn diff {spawn.id}`.",
        )
    if not (tip := repository.resolve(f"refs/heads/{spawn.branch}")):
        step = f"`meridian mission merge {spawn.mission_id}` brings its work." if spawn.mission_id else ""
        raise MeridianError(
            f"the branch {spawn.branch} no longer exists", step or f"See `meridian spawn diff {spawn.id}`."
        )
    continued = history.select(project, branch=[spawn.branch])
    head = Folder.of(project, spawn.id).facts().head
    return head if head and any(spawn.id == later.continues for later in continued) else tip


def _gate(project: Project, spawn: Spawn, more: Sequence[str]) -> "Gate":
    from meridian.workspace.merging import Gate

    if any(not command.strip() or "\0" in command for command in more):
        raise UsageError("--check needs a command", 'Such as --check "pytest -q".')
    kept, folder = plan.kept_checks(project, spawn), Folder.of(project, spawn.id)
    if not (kept.commands or more) and folder.facts().checks:
        raise MeridianError(
            f"{spawn.id} had checks, but they are not known to this user on this machine",
            f"Name them with --check; `meridian spawn show {spawn.id}` lists them.",
        )
    configured = settings.read(project, check_settings.Settings, without=["commands"] if kept.commands else [])
    commands = list(dict.fromkeys([*(kept.commands or configured.commands), *more]))
    if not commands:
        return Gate()
    needs = settings.read(project, worktree.Settings)
    limit = kept.limit if kept.commands else schema.seconds(configured.timeout)
    sandboxed = kept.sandboxed or relay.is_relayed()
    return Gate(commands, limit, sandboxed, needs.copy, needs.setup, folder.path / "merge.log")
