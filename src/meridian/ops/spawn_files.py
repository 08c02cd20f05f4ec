"""The files that a spawn changed."""

from typing import Annotated

from meridian.ops import _changes
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project


def _text(result: Json) -> str:
    _changes.explain(result, result["written_files"])
    return "".join(path + ("\0" if result.get("null") else "\n") for path in result["written_files"])


@operation("spawn files", exact=True, text=_text)
def files(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    null: Annotated[bool, Arg("End each path with NUL, for `xargs -0`", "-0 --null", local=True)] = False,
) -> Json:
    """List the files that a spawn added, changed or deleted, according to git."""
    found = _changes.of(project, reconcile.find(project, spawn_id))
    listed = {key: found[key] for key in ("spawn_id", "status", "known", "shared_checkout")}
    return listed | {"written_files": found["changed_files"]} | ({"null": True} if null else {})
