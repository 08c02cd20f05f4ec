"""Work that a spawn takes over from earlier ones that did not succeed. It never passed, so it is judged now."""

from collections.abc import Iterator

from meridian.records import history
from meridian.records.folder import Folder
from meridian.shapes import as_text
from meridian.store.project import Project
from meridian.workspace.git import Repository


def folders(project: Project, spawn_id: str) -> Iterator[Folder]:
    """Those of the earlier spawns, latest first."""
    later = history.get(project, spawn_id)
    while later and (earlier := history.get(project, later.continues or "")):
        if earlier.status == "succeeded" or earlier.number >= later.number:
            return
        yield Folder.of(project, earlier.id)
        later = earlier


def start(project: Project, repository: Repository, spawn_id: str, base: str) -> str:
    """The commit at which that work began; `base` if there is none, or it is not on a branch."""
    for folder in folders(project, spawn_id):
        # An agent can write that folder, so what it says may widen the change but never narrow it.
        began = as_text(folder.facts().get("base"))
        if began.isalnum() and repository.attempt("merge-base", "--is-ancestor", began, base)[0] == 0:
            base = began
    return base
