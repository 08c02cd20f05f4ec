"""What a spawn's checks said."""

from typing import Annotated, TypedDict

from meridian.ops._operation import operation
from meridian.ops._spawns import CheckResult, check_results
from meridian.records.folder import Folder
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store import files
from meridian.store.project import Project

_LONGEST_OUTPUT = 20_000


class SpawnChecks(TypedDict):
    spawn_id: str
    checks: list[CheckResult]
    output: str


@operation("spawn checks", text=lambda result: result["output"] or f"{result['spawn_id']} has run no checks.")
def checks(project: Project, spawn_id: Annotated[str, Arg("The spawn", positional=True)]) -> SpawnChecks:
    """Show the end of what a spawn's checks printed."""
    spawn = reconcile.find(project, spawn_id)
    folder = Folder.of(project, spawn.id)
    output = files.read_tail(folder.path / "checks.log", _LONGEST_OUTPUT)
    return {"spawn_id": spawn.id, "checks": check_results(folder.facts()), "output": output}
