"""`--continue` and `--fork`: a new spawn that starts from where an earlier one ended."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.config import spawn_options
from meridian.errors import MeridianError, UsageError
from meridian.harness.base import load
from meridian.records import history, sessions
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.records.usage import Usage
from meridian.schema import check_all, fields
from meridian.shapes import Json, as_text
from meridian.spawn import plan, prompt
from meridian.spawn.plan import Target
from meridian.spawn.request import SpawnRequest
from meridian.spawn.running import reconcile
from meridian.store import files
from meridian.store.project import Project


class Resumption(NamedTuple):
    session: str | None
    """None if the harness cannot go on with it, so that the task has to be told again."""
    usage: Usage
    cwd: Path


def source(project: Project, request: SpawnRequest) -> Spawn | None:
    """The spawn that `--continue` or `--fork` names. Refuses one that cannot be gone on with."""
    if request.continue_from and request.fork_from:
        raise UsageError("--continue and --fork exclude each other", "--fork leaves the old session as it is.")
    if "" in (request.continue_from, request.fork_from):
        raise UsageError("the spawn to go on with is empty", "Name one, such as --continue p3.")
    if not (reference := request.continue_from or request.fork_from):
        return None
    if request.context_from:
        flag = "--continue" if request.continue_from else "--fork"
        raise UsageError(f"{flag} and --from exclude each other", "Give --from twice to hand both to a new session.")
    spawn = find(project, reference)
    if spawn.kind == "mission":
        raise MeridianError(f"{spawn.id} conducts a mission", f"Use `meridian mission resume {spawn.mission_id}`.")
    if not spawn.done and not (spawn.kind == "primary" and request.fork_from):
        raise MeridianError(
            f"{spawn.id} is still {spawn.status}",
            f'Steer it with `meridian spawn send {spawn.id} "..."`, or run `meridian spawn wait {spawn.id}` first.',
        )
    return spawn


def find(project: Project, reference: str) -> Spawn:
    """A spawn by its id, its session's id (`c3`) or its harness's session id."""
    session = sessions.get(project, reference) if sessions.is_chat_id(reference) else None
    found = history.select(project, 1, harness_session_id=[session.harness_session_id if session else reference])
    return reconcile.find(project, found[0].id if found else reference)


def inherit(project: Project, request: SpawnRequest, earlier: Spawn) -> SpawnRequest:
    """The request, with the earlier spawn's settings wherever it has none of its own."""
    kept = plan.kept(project, earlier)
    stored = {
        "record": _options_in_record(earlier),
        "folder": files.read_json(Folder.of(project, earlier.id).params),
        # 0.1.0 kept the checks only under the name `commands`.
        "home": {"checks": kept.get("commands")} | kept,
    }
    inherited: Json = {}
    for option in SpawnRequest._fields:
        if place := spawn_options.scope(option).inherit:
            inherited[option] = stored[place].get(option)
    # Each of these pairs is inherited together or not at all.
    if request.model or request.harness:
        inherited |= {"model": None, "harness": None}
    if request.yolo or request.approval or request.sandbox:
        inherited |= {"sandbox": None, "approval": None}
    return SpawnRequest(**check_all(fields(SpawnRequest), inherited) | request.arguments())


def _options_in_record(earlier: Spawn) -> Json:
    # A primary session's profile, or a built-in one of meridian-channel, does not suit a spawn.
    has_own_profile = earlier.kind in ("child", "race", "chat") and not (earlier.agent or "").startswith("__meridian-")
    return {
        "agent": earlier.agent if has_own_profile else None,
        # The record shows the harness's name where no model was named.
        "model": earlier.model if earlier.model != earlier.harness else None,
        "harness": earlier.harness,
        "work": earlier.work_id,
    }


def resume(project: Project, earlier: Spawn, target: Target, request: SpawnRequest) -> Resumption:
    if request.worktree and not earlier.branch and not _never_ran(project, earlier):
        raise UsageError(
            f"{earlier.id} did not work in a worktree, and its session is tied to its folder",
            f"Use --from {earlier.id} with --worktree.",
        )
    session = earlier.harness_session_id if earlier.harness == target.harness else None
    if session and request.fork_from and not load(target.adapter).QUIRKS.forks:
        raise UsageError(
            f"{target.harness} cannot fork a session",
            f"Use --continue {earlier.id} to go on in it, or --from {earlier.id} to start a new one with its report.",
        )
    latest = history.select(project, 1, harness_session_id=[session])[0] if session else earlier
    usage = Folder.of(project, latest.id).facts().session_usage if session else None
    if session and not latest.process_tag:
        usage = Usage(latest.input_tokens or 0, latest.output_tokens or 0, 0, latest.total_cost_usd)
    # Codex and OpenCode go back to the folder in which the session began, whatever they are told.
    cwd = Path(earlier.execution_cwd or project.root)
    is_usable = cwd.is_dir() and (cwd.resolve().is_relative_to(project.root) or cwd == project.checkout)
    return Resumption(session, usage or Usage(), cwd if is_usable else project.root)


def untold(project: Project, earlier: Spawn) -> str | None:
    """The task of a spawn that ended before any agent had it."""
    if earlier.kind != "child" or earlier.status == "succeeded":
        return None
    is_untold = _never_ran(project, earlier) or _never_reached_session(project, earlier)
    return files.read_text(Folder.of(project, earlier.id).prompt) if is_untold else None


def _never_reached_session(project: Project, spawn: Spawn) -> bool:
    """Whether its harness ended without printing anything, so that the session may lack the spawn's prompt."""
    folder = Folder.of(project, spawn.id)
    if not (spawn.process_tag and spawn.harness_session_id) or files.size(folder.output):
        return False
    from meridian.spawn.output import transcript
    from meridian.spawn.primary.source import is_interactive

    # There is no raw output either after `gc`, or if a person had the harness's own screen.
    return not ((folder.path / transcript.KEPT).exists() or is_interactive(project, spawn))


def _never_ran(project: Project, spawn: Spawn) -> bool:
    return bool(spawn.process_tag) and not Folder.of(project, spawn.id).turns.path.exists()


def retell(project: Project, earlier: Spawn, task: str) -> str:
    """The task, with the earlier spawn's task and report before it, for an agent that has no memory of them."""
    folder = Folder.of(project, earlier.id)
    before = as_text(files.read_text(folder.prompt))
    if not task:
        return (
            prompt.join(before, prompt.material("The report of an earlier try", folder.read_report() or "")) or before
        )
    return prompt.join(prompt.material(f"The task of {earlier.id}", before), prompt.hand_over(project, earlier), task)


def unfinished(project: Project, spawn_id: str) -> Iterator[Folder]:
    """The earlier spawns that did not succeed, latest first. Their work is judged with this one's."""
    later = history.get(project, spawn_id)
    while later and (earlier := history.get(project, later.continues or "")):
        if earlier.status == "succeeded" or earlier.number >= later.number:
            return
        yield Folder.of(project, earlier.id)
        later = earlier


def unfinished_since(project: Project, spawn_id: str, base: str) -> str:
    """The commit at which that work began; `base` if there is none, or it was not done in a worktree."""
    from meridian.workspace import git, lookup, pending

    earlier = {folder.path.name for folder in unfinished(project, spawn_id)}
    spawn = history.get(project, spawn_id)
    series = lookup.of_running_spawn(project, spawn).series if earlier and spawn and spawn.branch else []
    first = next((work for work in series if work.owner in earlier), None)
    if not first:
        return base
    if first.base != series[-1].base:
        return series[-1].base.id
    return pending.own_start(git.require(project.root, "a diff"), first)
