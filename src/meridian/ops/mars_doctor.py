"""Check an installation of packages."""

import os
from collections.abc import Iterator
from typing import TypedDict

from meridian.catalog.packages import inspection, listing, lock, manifest, overrides, plan
from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.ops.mars import Root, folder_of
from meridian.store.project import Project
from meridian.text import some


class InstallationCheck(TypedDict):
    """`notes` are worth knowing, and are no faults."""

    ok: bool
    problems: list[str]
    notes: list[str]


def _text(result: InstallationCheck) -> str:
    lines = [*(f"problem: {each}" for each in result["problems"]), *(f"note: {each}" for each in result["notes"])]
    return "\n".join([*lines, "The packages are in order."] if result["ok"] else lines)


@operation("mars doctor", text=_text, exit_code=lambda result: 0 if result["ok"] else 2)
def doctor(project: Project, root: Root = None) -> InstallationCheck:
    """Check mars.toml, mars.lock, the installed files and their links against each other. It fetches nothing."""
    project = project._replace(root=folder_of(project, root))
    try:
        problems, notes = list(_problems(project)), list(_notes(project))
    except MeridianError as error:
        problems, notes = [f"{error.cause}. {error.next_step}"], []
    return {"ok": not problems, "problems": problems, "notes": notes}


def _problems(project: Project) -> Iterator[str]:
    listed, locked = listing.installed(project.root), lock.read(project.root)
    wanted = manifest.Manifest.read(project.root)
    behind = [each.name for each in wanted.dependencies() if not locked.satisfies(each.name, each.source, each.version)]
    missing = [each["name"] for each in (*listed["agents"], *listed["skills"]) if each["status"] == "missing"]
    unlinked = [
        f"{folder}/{destination}"
        for folder in wanted.links()
        for destination in locked.items
        if plan.is_linked_into(folder, destination, locked) and not os.path.lexists(project.root / folder / destination)
    ]
    for names, what in (
        (behind, "mars.lock does not match mars.toml for"),
        (missing, "missing:"),
        (unlinked, "not linked:"),
    ):
        if names:
            yield f"{what} {some(names, 8)}. Run `meridian mars sync`."
    if not missing:
        yield from inspection.load(project, locked, locked.packages).problems
    for name in overrides.read(project.root).keys() - locked.packages.keys():
        yield f"{overrides.FILE} names {name}, which is not installed. Run `meridian mars override {name} --remove`."


def _notes(project: Project) -> Iterator[str]:
    listed, locked = listing.installed(project.root), lock.read(project.root)
    if edited := [each["name"] for each in (*listed["agents"], *listed["skills"]) if each["status"] == "edited"]:
        yield f"you have edited {some(edited, 8)}, so they are not updated."
    for name in (name for name, pin in locked.packages.items() if not pin.dialect):
        yield f"{name} has no dialect, so its agents are read as our own. `meridian mars upgrade {name}` records it."
    for name, folder in overrides.read(project.root).items():
        yield f"{name} comes from {folder}, by {overrides.FILE}."
    agents = inspection.load(project, locked, locked.packages).agents
    yield from (
        f"{each}, not installed." for each in inspection.missing_references(agents, inspection.known_names(project))
    )
