"""A spawn's change as a diff."""

from typing import Annotated

from meridian.ops import _changes
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project


def _text(result: Json) -> str:
    _changes.explain(result, result["changed_files"])
    return result["diff"]


@operation("spawn diff", exact=True, text=_text, tool="spawn_diff")
def diff(project: Project, spawn_id: Annotated[str, Arg("The spawn", positional=True)]) -> Json:
    """Show what a spawn changed, according to git."""
    return _changes.of(project, reconcile.find(project, spawn_id))
