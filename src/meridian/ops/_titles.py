"""A few words by which a person knows a spawn."""

from meridian import secrets
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.text import one_line

_ENOUGH = 8192


def of(project: Project, spawn: Spawn) -> str:
    """Its description, or else the first line of its task that is not quoted material."""
    if label := spawn.desc or spawn.task_id:
        return label
    try:
        with open(Folder.of(project, spawn.id).prompt, encoding="utf-8", errors="replace") as file:
            lines = [line for line in file.read(_ENOUGH).splitlines() if line.strip() and not line.startswith(">")]
    except OSError:
        return ""
    # A line that ends in a colon introduces the material.
    line = next((line for line in lines if not line.endswith(":")), lines[0] if lines else "")
    return one_line(secrets.mask(line).lstrip("# "))
