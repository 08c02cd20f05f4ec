"""The files that a spawn changed."""

from typing import Annotated, NotRequired

from meridian.ops import _changes
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project


class WrittenFiles(_changes.ChangeSource):
    written_files: list[str]
    null: NotRequired[bool]


def _text(result: WrittenFiles) -> str:
    _changes.explain(result, is_empty=not result["written_files"])
    ending = "\0" if result.get("null") else "\n"
    return "".join(path + ending for path in result["written_files"])


@operation("spawn files", exact=True, text=_text)
def files(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    null: Annotated[bool, Arg("End each path with NUL, for `xargs -0`", "-0 --null", local=True)] = False,
) -> WrittenFiles:
    """List the files that a spawn added, changed or deleted, according to git."""
    found = _changes.of(project, reconcile.find(project, spawn_id), own=True)
    result: WrittenFiles = {
        "spawn_id": found["spawn_id"],
        "status": found["status"],
        "known": found["known"],
        "shared_checkout": found["shared_checkout"],
        "written_files": found["changed_files"],
    }
    if null:
        result["null"] = True
    return result
