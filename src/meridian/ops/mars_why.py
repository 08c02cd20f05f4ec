"""Say why an agent or a skill is installed."""

from typing import Annotated, Literal, TypedDict

from meridian.catalog import discovery
from meridian.catalog.packages import inspection, lock, manager, plan
from meridian.ops._operation import operation
from meridian.ops.mars import Root, folder_of
from meridian.schema import Arg
from meridian.store.project import Project


class ItemOrigin(TypedDict):
    """`source` is its package, `needed_by` the packages that need that, and `required_by` the agents naming it."""

    name: str
    kind: Literal["agent", "skill"]
    source: str
    version: str | None
    path: str
    needed_by: list[str]
    required_by: list[str]


def _text(result: ItemOrigin) -> str:
    reason = f"for {', '.join(result['needed_by'])}" if result["needed_by"] else "in mars.toml"
    package = " ".join(filter(None, [result["source"], result["version"]]))
    line = f"{result['path']} comes from {package} ({reason})."
    return f"{line}\nNamed by: {', '.join(result['required_by'])}" if result["required_by"] else line


@operation("mars why", text=_text)
def why(
    project: Project,
    name: Annotated[str, Arg("An agent or a skill, such as coder or skills/style", positional=True)],
    root: Root = None,
) -> ItemOrigin:
    """Say which package an agent or a skill comes from, and which agents name it."""
    project = project._replace(root=folder_of(project, root))
    locked = lock.read(project.root)
    destination = locked.find(name)
    item, kind, own = locked.items[destination], lock.kind_of(destination), lock.name_of(destination)
    with manager.opened(project.root) as packages:
        needed_by = packages.needed_by(item.package)
    users: list[str] = []
    for profile in inspection.load(project, locked, locked.packages).agents:
        named = profile.subagents or () if kind == "agent" else (*profile.skills, *profile.available_skills)
        if discovery.current_name(own) in map(discovery.current_name, named):
            users.append(profile.name)
    return {
        "name": own,
        "kind": kind,
        "source": item.package,
        "version": item.version or None,
        "path": f"{plan.MANAGED}/{destination}",
        "needed_by": needed_by,
        "required_by": users,
    }
