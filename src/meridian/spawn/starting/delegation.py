"""A request that is handed whole to one of our programs, which has it carried out elsewhere and reports as its own.

The spawn that runs the program keeps the id, the key, the time limit, the budget and the wait for `--after`. So
`cancel`, `wait` and adoption need to know nothing about it.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from meridian.errors import MeridianError, UsageError, explained
from meridian.process.tree import TAG
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn.plan import Checks, Private
from meridian.spawn.request import Role, SpawnRequest
from meridian.store import files
from meridian.store.project import Project, find_project

_FILE = "request.json"
_RECORD = ("model", "harness", "branch", "worktree", "verified", "harness_session_id", "execution_cwd")


class Handed(NamedTuple):
    request: SpawnRequest
    base: str | None
    """The commit to start from, if not what the caller sees."""
    checks: Checks
    """Whoever does the work runs these. They are kept here too, for `merge` and `--continue`."""
    task: str = ""
    """The `task` of its role."""


def entrants(request: SpawnRequest) -> list[SpawnRequest]:
    """One request for each model of a race."""
    if request.continue_from or request.fork_from:
        raise UsageError("a race cannot go on with one session", "Use --from ID to hand its report to each entrant.")
    if not all(model.strip() for model in request.race):
        raise UsageError("--race needs a model", "Such as --race sonnet --race codex.")
    models = [request.model, *request.race] if request.model else request.race
    return [request._replace(model=model, race=(), worktree=True) for model in models]


def hand(request: SpawnRequest, role: Role, params: Json, checks: Checks) -> Handed:
    """What the entrants get. Paths and `@latest` are resolved now, since they would mean something else later."""
    for_entrants = SpawnRequest(**request.select(lambda scope: scope.entrants))
    settled = for_entrants._replace(files=params["reference_files"], context_from=params["context_from"])
    settled = settled._replace(task_dir=params["task_dir"])
    return Handed(settled, role.base, checks, role.task)


def save(private: Private, handed: Handed) -> None:
    files.replace(
        private.path / _FILE, json.dumps([handed.request.arguments(), handed.base, handed.checks, handed.task])
    )


def received() -> Handed:
    """The request that was handed to the program in this process."""
    arguments, base, checks, *task = json.loads((Private.of(os.environ[TAG]).path / _FILE).read_bytes())
    return Handed(SpawnRequest(**arguments), base, Checks(*checks), *task)


def emit(kind: str, **fields: object) -> None:
    """Print one line of the native stream."""
    print(json.dumps({"type": kind, **fields}), flush=True)


def report_as_own(project: Project, worker: Spawn, **changes: object) -> None:
    """Make another spawn's branch, session, diff and findings those of the spawn that runs this program."""
    theirs, mine = Folder.of(project, worker.id), Folder.of(project, os.environ["MERIDIAN_SPAWN_ID"])
    if theirs.diff.exists():
        files.replace(mine.diff, theirs.diff.read_bytes())
    emit("facts", facts=theirs.facts().to_json() | {name: getattr(worker, name) for name in _RECORD} | changes)


def serve(program: Callable[[Project], None]) -> None:
    """Run the body of one of our programs, so that a refusal becomes its spawn's verdict."""
    try:
        program(find_project())
    except (MeridianError, OSError) as caught:
        error = explained(caught)
        emit("error", reason=getattr(error, "code", None), text=f"{error.cause}. {error.next_step}")
        sys.exit(1)
