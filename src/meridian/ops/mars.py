"""Install packages of profiles and skills."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from meridian.catalog.packages.results import InstalledItem, InstallResult, OutdatedPackages, PackageChange, PackageList
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import table

DryRun = Annotated[bool, Arg("Say what would change, and change nothing", "--dry-run --diff")]
Root = Annotated[str | None, Arg("The folder that holds mars.toml; by default the project's")]


def _changes_text(result: InstallResult) -> str:
    lines = [_package_line(each) for each in result["packages"] if each["action"] != "unchanged"]
    for action in ("installed", "updated", "removed", "kept"):
        if paths := [each["path"].partition("/")[2] for each in result["items"] if each["action"] == action]:
            lines.append(f"{'kept your edits to' if action == 'kept' else action}: {', '.join(paths)}")
    if not lines:
        lines.append(f"updated: {', '.join(result['written'])}" if result["written"] else "Nothing to change.")
    lines += (f"warning: {each}" for each in result["warnings"])
    return "\n".join(["Dry run; nothing was changed.", *lines] if result["dry_run"] else lines)


def _package_line(package: PackageChange) -> str:
    line = f"{package['action']} package {package['name']}"
    previous, version = package["previous"], package["version"]
    if previous and version and previous != version:
        line += f" {previous} -> {version}"
    elif previous or version:
        line += f" {previous or version}"
    if package["needed_by"]:
        line += f" (for {', '.join(package['needed_by'])})"
    return line


def _outdated_text(result: OutdatedPackages) -> str:
    heading = ("name", "locked", "allowed", "latest")
    rows = [
        (each["name"], each["locked"], each["allowed"], each["latest"])
        for each in result["packages"]
        if each["outdated"]
    ]
    if not rows:
        return "Every package is up to date."
    advice = "`meridian mars upgrade` takes the allowed versions; `meridian mars add SOURCE@VERSION` goes beyond them."
    return f"{table([heading, *rows])}\n{advice}"


def _list_text(result: PackageList) -> str:
    lines: list[str] = []
    for package in result["packages"]:
        words = [package["name"], package["version"], package["source"], "" if package["direct"] else "(a dependency)"]
        lines.append("  ".join(word for word in words if word))
        for kind in ("agents", "skills"):
            if names := [_item_label(each) for each in result[kind] if each["source"] == package["name"]]:
                lines.append(f"  {kind}: {', '.join(names)}")
    lines += [f"{name} is not installed yet: run `meridian mars sync`." for name in result["not_installed"]]
    return "\n".join(lines) or "No packages. Add one with `meridian mars add owner/repo`."


def _item_label(item: InstalledItem) -> str:
    return item["name"] if item["status"] == "ok" else f"{item['name']} ({item['status']})"


@operation("mars add", text=_changes_text)
def add(
    project: Project,
    sources: Annotated[
        Sequence[str], Arg("owner/repo, a git URL or a folder, with @VERSION if wanted", positional=True)
    ],
    agents: Annotated[Sequence[str], Arg("Only these agents (a,b), with the skills that they name")] = (),
    skills: Annotated[Sequence[str], Arg("Only these skills")] = (),
    exclude: Annotated[Sequence[str], Arg("All but these agents and skills")] = (),
    only_agents: Annotated[bool, Arg("All agents, with only the skills that they name")] = False,
    only_skills: Annotated[bool, Arg("No agents")] = False,
    name: Annotated[str | None, Arg("The package's name in mars.toml; by default the source's last part")] = None,
    subpath: Annotated[str, Arg("The package's folder inside the source")] = "",
    dry_run: DryRun = False,
    root: Root = None,
) -> InstallResult:
    """Add packages to mars.toml, and install them into .agents/ with links in .claude/."""
    from meridian.catalog.packages import manager, manifest
    from meridian.catalog.packages.sources import inner_path, parse

    filters = manifest.Filters(agents, skills, exclude, only_agents, only_skills)
    if len(sources) > 1 and (name or subpath or any(filters)):
        raise UsageError("--name, --subpath and filters are for one source", "Add the packages one at a time.")
    parsed = [parse(each, project.cwd) for each in sources]
    with manager.opened(_folder(project, root)) as packages:
        for source, version in parsed:
            packages.add(source._replace(subpath=inner_path(subpath)), version, filters, name)
        return packages.install(dry_run=dry_run)


@operation("mars remove", text=_changes_text)
def remove(
    project: Project,
    names: Annotated[Sequence[str], Arg("Packages, by name or by source", positional=True)],
    dry_run: DryRun = False,
    root: Root = None,
) -> InstallResult:
    """Remove packages, and the packages that only they needed. Files that you have edited stay."""
    from meridian.catalog.packages import manager, sources

    with manager.opened(_folder(project, root)) as packages:
        removed: list[str] = []
        for name in dict.fromkeys(names):
            source = None
            with suppress(MeridianError):
                source, _ = sources.parse(name, project.cwd)
            removed.append(packages.remove(name, source))
        result = packages.install(dry_run=dry_run)
    for each in result["packages"]:
        if each["name"] in removed and each["needed_by"]:
            result["warnings"].append(f"{each['name']} stays installed for {', '.join(each['needed_by'])}.")
    return result


@operation("mars sync", text=_changes_text)
def sync(
    project: Project,
    frozen: Annotated[bool, Arg("Fail rather than change mars.lock")] = False,
    dry_run: DryRun = False,
    root: Root = None,
) -> InstallResult:
    """Make .agents/ match mars.toml, at the commits in mars.lock."""
    from meridian.catalog.packages import manager

    with manager.opened(_folder(project, root)) as packages:
        return packages.install(dry_run=dry_run, frozen=frozen)


@operation("mars upgrade", text=_changes_text)
def upgrade(
    project: Project,
    names: Annotated[Sequence[str], Arg("Packages; by default all", positional=True)] = (),
    dry_run: DryRun = False,
    root: Root = None,
) -> InstallResult:
    """Move packages to the newest versions that mars.toml allows."""
    from meridian.catalog.packages import manager

    with manager.opened(_folder(project, root)) as packages:
        packages.unlock(names)
        result = packages.install(dry_run=dry_run)
        result["warnings"] += packages.held_back(names)
    return result


@operation("mars outdated", text=_outdated_text)
def outdated(project: Project, root: Root = None) -> OutdatedPackages:
    """Show packages that have a newer version."""
    from meridian.catalog.packages import manager

    with manager.opened(_folder(project, root)) as packages:
        return {"packages": packages.outdated()}


@operation("mars list", text=_list_text)
def list_packages(project: Project, root: Root = None) -> PackageList:
    """List installed packages with their agents and skills, and mark those that are edited or missing."""
    from meridian.catalog.packages import manager

    return manager.installed(_folder(project, root))


def _folder(project: Project, root: str | None) -> Path:
    if root and not (project.cwd / root).is_dir():
        raise MeridianError(f"there is no folder {project.cwd / root}", "Correct --root.")
    return (project.cwd / root if root else project.checkout).resolve()
