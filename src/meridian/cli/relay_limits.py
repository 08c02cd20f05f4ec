"""What a confined agent may have its supervisor do. Anything more would be a way out of its sandbox."""

import os
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from meridian.config.sections.sandbox import Settings
from meridian.errors import MeridianError
from meridian.process.sandbox.policy import existing, is_within, secret_paths
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_text
from meridian.spawn import prompt, questions
from meridian.spawn.admission import continuation, lineage
from meridian.spawn.running import waiting
from meridian.spawn.starting.environment import RELAYED
from meridian.store.project import Project
from meridian.verify import confinement
from meridian.workspace import git, lending

_ALLOWED = (
    *("spawn", "report create", "evolve"),
    *(f"spawn {verb}" for verb in ("answer", "cancel", "collect", "discard", "merge", "send", "sync")),
    *(f"mission {verb}" for verb in ("cancel", "discard", "edit", "merge", "note", "propose", "resume", "run", "sync")),
)
# An agent may do these to the mission that it has a task in.
_FOR_OWN_MISSION = ("mission note", "mission propose")
_MERGES = ("spawn merge", "mission merge")


@contextmanager
def applied(project: Project, operation: str, arguments: Json) -> Generator[None, None, None]:
    """Refuse a confined caller's request if it reaches beyond the caller's own spawns and worktree."""
    caller = lineage.parent(project).plan
    if not (caller and caller.options.confine):
        yield
        return
    if operation not in _ALLOWED:
        raise MeridianError(f"a confined agent cannot use `{operation}`", "Say in your report what is needed.")
    for name in ("spawn_id", "continue_from", "fork_from"):
        if reference := as_text(arguments.get(name)):
            _require_own(project, continuation.find(project, reference), operation)
    if operation.startswith("mission ") and operation != "mission run":
        _require_own_mission(project, as_text(arguments.get("mission_id")), operation)
    for name in as_list(arguments.get("files")):
        _require_readable(project, Settings(**caller.sandbox), as_text(name))
    found = git.locate(Path(os.environ[RELAYED]))
    worktree = found if found and found.ours and lending.is_lent(found) else None
    if operation in _MERGES and not worktree:
        raise MeridianError(
            "a confined agent can merge only into a worktree of its own, and this one has none",
            "Name the work in your report, for your caller to merge.",
        )
    with lending.shared(worktree) if worktree else nullcontext():
        yield


def _require_readable(project: Project, configured: Settings, name: str) -> None:
    """Refuse a file that is hidden from the caller, since a child's worktree would get a copy of it."""
    path = os.path.realpath(prompt.existing(project, name))
    hidden = secret_paths(confinement.placed(project, configured.hidden))
    readable = existing(confinement.placed(project, configured.readable))
    if is_within(path, hidden) and not is_within(path, readable):
        raise MeridianError(f"a confined agent cannot read {name}, and so cannot hand it on", "Leave that file out.")


def _require_own(project: Project, spawn: Spawn, operation: str) -> None:
    own = waiting.own_ids(project)
    if spawn.id != waiting.caller() and not any(each.id in own for each in questions.ancestors(project, spawn)):
        raise MeridianError(
            f"a confined agent can use `{operation}` only on what it has started, and {spawn.id} is not that",
            "Say in your report what is needed.",
        )


def _require_own_mission(project: Project, reference: str, operation: str) -> None:
    from meridian.mission import record

    mission = record.find(project, reference or None)
    if operation in _FOR_OWN_MISSION and mission.id == record.caller(project)[0]:
        return
    # Its first spawn is a child of whoever started it.
    for first in mission.spawns()[:1]:
        _require_own(project, first, operation)
