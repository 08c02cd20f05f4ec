"""What a spawn's checks said."""

from typing import Annotated, TypedDict

from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.ops._spawns import CheckResult, check_results
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.running import reconcile, waiting
from meridian.store import files
from meridian.store.project import Project

_LONGEST_OUTPUT = 20_000


class SpawnChecks(TypedDict):
    spawn_id: str
    checks: list[CheckResult]
    output: str


@operation("spawn checks", text=lambda result: result["output"] or f"{result['spawn_id']} has run no checks.")
def checks(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    hidden: Annotated[
        bool, Arg("Show its hidden checks and its examiner's tests instead. Its own agent may not")
    ] = False,
) -> SpawnChecks:
    """Show the end of what a spawn's checks printed."""
    spawn = reconcile.find(project, spawn_id)
    folder = Folder.of(project, spawn.id)
    output = _hidden_output(project, spawn) if hidden else files.read_tail(folder.path / "checks.log", _LONGEST_OUTPUT)
    return {"spawn_id": spawn.id, "checks": check_results(folder.facts()), "output": output}


def _hidden_output(project: Project, spawn: Spawn) -> str:
    _require_outsider(project, spawn)
    # A race's hidden checks ran in its entrants.
    entrants = history.select(project, parent_id=[spawn.id])[::-1] if spawn.kind == "race" else []
    parts: list[str] = []
    for each in (*entrants, spawn):
        kept = HiddenFiles.of_spawn(each)
        if log := files.read_tail(kept.log, _LONGEST_OUTPUT).rstrip():
            parts.append(f"== {each.id}\n{log}" if entrants else log)
        if kept.exam.exists():
            parts.append(f"== The examiner's tests and transcript are in {kept.path}")
    return "\n".join(parts) or f"{spawn.id} has run no hidden check on this machine."


def _require_outsider(project: Project, spawn: Spawn) -> None:
    """Only the user, a session that the user talks to, and the spawns above this one may see what is hidden."""
    caller = history.get(project, waiting.caller() or "")
    if not caller or caller.kind in ("primary", "chat"):
        return
    below = spawn
    while (above := history.get(project, below.parent_id or "")) and above.number < below.number:
        if above.id == caller.id:
            return
        below = above
    raise MeridianError(
        f"the hidden checks of {spawn.id} are shown only to the user, and to the agent that started it",
        "Work from the task, and from the checks that you were told.",
    )
