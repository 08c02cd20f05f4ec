"""Check a package before it is published."""

from typing import Annotated, TypedDict

from meridian.errors import NotFound
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import counted


class PackageCheck(TypedDict):
    """`problems` would keep an agent or a skill from loading, and `warnings` would not."""

    agents: int
    skills: int
    dialect: str
    plugins: list[str]
    problems: list[str]
    warnings: list[str]


def _text(result: PackageCheck) -> str:
    found = f"{counted(result['agents'], 'agent')} and {counted(result['skills'], 'skill')}"
    lines = [f"{found} load, in the dialect {result['dialect']}."]
    if result["plugins"]:
        lines.append(f"Plugins: {', '.join(result['plugins'])}")
    lines += (f"error: {each}" for each in result["problems"])
    return "\n".join([*lines, *(f"warning: {each}" for each in result["warnings"])])


@operation("mars check", text=_text, exit_code=lambda result: 1 if result["problems"] else 0)
def check(
    project: Project, path: Annotated[str, Arg("The package's folder; by default this one", positional=True)] = "."
) -> PackageCheck:
    """Say what a package's folder holds, and what of it would not load. Its dependencies are not fetched."""
    from meridian.catalog.packages import inspection
    from meridian.catalog.packages.contents import Package

    if not (folder := project.cwd / path).is_dir():
        raise NotFound(f"there is no folder {folder}", "Name the package's folder.")
    package = Package(folder.resolve().name, folder)
    has_dependencies = bool(package.manifest.dependencies(lenient=True))
    loaded = inspection.load_unpublished(package)
    problems = loaded.problems
    if not (package.destinations() or has_dependencies):
        problems.append("it has no agents, skills or dependencies")
    warnings = [warning for profile in loaded.agents for warning in profile.warnings]
    warnings += (f"{each.path} has no description" for each in loaded.agents if not each.description)
    if not has_dependencies:
        own = {
            "agents": {name for each in loaded.agents for name in (each.name, *each.other_names)},
            "skills": {each.name for each in loaded.skills},
        }
        warnings += (f"{each}, which the package lacks" for each in inspection.missing_references(loaded.agents, own))
    return {
        "agents": len(loaded.agents),
        "skills": len(loaded.skills),
        "dialect": package.detected_dialect(),
        "plugins": package.plugin_names(),
        "problems": problems,
        "warnings": [*warnings, *package.remarks()],
    }
