"""Install packages of profiles and skills."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from meridian.catalog.discovery import Dialect
from meridian.catalog.packages.results import (
    InstalledItem,
    InstallResult,
    InstallSummary,
    OutdatedPackages,
    PackageChange,
    PackageList,
)
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import counted, some, table

if TYPE_CHECKING:
    from meridian.catalog.packages.manager import Manager

_MOST_NAMED = 12
DryRun = Annotated[bool, Arg("Say what would change, and change nothing", "--dry-run --diff")]
Root = Annotated[str | None, Arg("The folder that holds mars.toml; by default the project's")]


def _changes_text(result: InstallResult) -> str:
    lines = [_package_line(each) for each in result["packages"] if each["action"] != "unchanged"]
    for action in ("installed", "updated", "removed", "kept"):
        if paths := [each["path"].partition("/")[2] for each in result["items"] if each["action"] == action]:
            lines.append(f"{'kept your edits to' if action == 'kept' else action}: {some(paths, _MOST_NAMED)}")
    if not lines:
        lines.append(f"updated: {', '.join(result['written'])}" if result["written"] else "Nothing to change.")
    lines += (f"warning: {each}" for each in result["warnings"])
    if "summary" in result:
        lines += _summary_lines(result["summary"])
    return "\n".join(["Dry run; nothing was changed.", *lines] if result["dry_run"] else lines)


def _summary_lines(summary: InstallSummary) -> Iterator[str]:
    if summary["agents"] or summary["skills"] or summary["problems"]:
        failing = f"; {len(summary['problems'])} will not" if summary["problems"] else ""
        yield f"{counted(summary['agents'], 'agent')} and {counted(summary['skills'], 'skill')} load{failing}."
    yield from summary["notes"]
    yield from (f"Will not load: {each}" for each in summary["problems"])
    yield from (f"Cannot run here: {each}." for each in summary["cannot_run"])
    if summary["missing"]:
        yield f"Named but not installed: {some([f'({each})' for each in summary['missing']], 4)}."
    for heading, names in (
        ("Run on a fallback model, since their first cannot run here", summary["on_fallback_model"]),
        ("Have none of a harness's tools", summary["without_tools"]),
        ("Have settings that are not applied (`meridian agents show NAME`)", summary["not_all_applied"]),
        ("Need `meridian trust`, for full access or for commands", summary["needs_trust"]),
    ):
        if names:
            yield f"{heading}: {some(names, 2 * _MOST_NAMED if names is summary['needs_trust'] else _MOST_NAMED)}."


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
    if result.get("by_status") and (items := [*result["agents"], *result["skills"]]):
        return table(
            (each["kind"], each["name"], each["source"], each["status"], each["checksum"][:19]) for each in items
        )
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
    plugins: Annotated[
        Sequence[str], Arg("Install only this plugin of the package", "--plugin --plugins", shown="NAME")
    ] = (),
    dialect: Annotated[Dialect | None, Arg("The tool that its agents were written for; by default detected")] = None,
) -> InstallResult:
    """Add packages to mars.toml, and install them into .agents/ with links in .claude/."""
    from meridian.catalog.packages import manager, manifest
    from meridian.catalog.packages.sources import inner_path, parse

    filters = manifest.Filters(agents, skills, exclude, only_agents, only_skills, plugins)
    if len(sources) > 1 and (name or subpath or any(filters)):
        raise UsageError("--name, --subpath and filters are for one source", "Add the packages one at a time.")
    parsed = [parse(each, project.cwd) for each in sources]
    with manager.opened(folder_of(project, root)) as packages:
        for source, version in parsed:
            packages.add(source._replace(subpath=inner_path(subpath)), version, filters, name, dialect)
        return _install(project, packages, dry_run=dry_run)


@operation("mars remove", text=_changes_text)
def remove(
    project: Project,
    names: Annotated[Sequence[str], Arg("Packages, by name or by source", positional=True)],
    dry_run: DryRun = False,
    root: Root = None,
    plugins: Annotated[
        Sequence[str], Arg("Remove only this plugin of the package", "--plugin --plugins", shown="NAME")
    ] = (),
) -> InstallResult:
    """Remove packages, and the packages that only they needed. Files that you have edited stay."""
    from meridian.catalog.packages import manager, sources

    with manager.opened(folder_of(project, root)) as packages:
        removed: list[str] = []
        for name in dict.fromkeys(names):
            if plugins and packages.remove_plugins(name, plugins):
                continue
            source = None
            with suppress(MeridianError):
                source, _ = sources.parse(name, project.cwd)
            removed.append(packages.remove(name, source))
        result = _install(project, packages, dry_run=dry_run)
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
    force: Annotated[bool, Arg("Replace your edits too. They are first copied to ~/.meridian/replaced/")] = False,
) -> InstallResult:
    """Make .agents/ match mars.toml, at the commits in mars.lock."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        return _install(project, packages, dry_run=dry_run, frozen=frozen, force=force)


@operation("mars upgrade", text=_changes_text)
def upgrade(
    project: Project,
    names: Annotated[Sequence[str], Arg("Packages; by default all", positional=True)] = (),
    dry_run: DryRun = False,
    root: Root = None,
) -> InstallResult:
    """Move packages to the newest versions that mars.toml allows."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        packages.unlock(names)
        result = _install(project, packages, dry_run=dry_run)
        result["warnings"] += packages.held_back(names)
    return result


@operation("mars outdated", text=_outdated_text)
def outdated(project: Project, root: Root = None) -> OutdatedPackages:
    """Show packages that have a newer version."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        return {"packages": packages.outdated()}


@operation("mars list", text=_list_text)
def list_packages(
    project: Project,
    root: Root = None,
    status: Annotated[bool, Arg("A line for each item, with its state and checksum")] = False,
) -> PackageList:
    """List installed packages with their agents and skills, and mark those that are edited or missing."""
    from meridian.catalog.packages import listing

    listed = listing.installed(folder_of(project, root))
    return {**listed, "by_status": True} if status else listed


@operation("mars init", text=_changes_text)
def init(
    project: Project,
    link: Annotated[Sequence[str], Arg("A further folder to link agents and skills into", shown="DIR")] = (),
    root: Root = None,
) -> InstallResult:
    """Write an empty mars.toml. `mars add` does not need it."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        packages.start()
        for folder in link:
            packages.link(folder, is_wanted=True)
        return _install(project, packages)


@operation("mars link", text=_changes_text)
def link(
    project: Project,
    folder: Annotated[str, Arg("A tool's folder in the project, such as .cursor", positional=True)],
    unlink: Annotated[bool, Arg("Remove Meridian's links from the folder instead")] = False,
    root: Root = None,
) -> InstallResult:
    """Link the installed agents and skills into another folder, from now on."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        packages.start()
        packages.link(folder, is_wanted=not unlink)
        return _install(project, packages)


@operation("mars rename", text=_changes_text)
def rename(
    project: Project,
    old: Annotated[str, Arg("An installed agent or skill, such as coder or agents/coder.md", positional=True)],
    new: Annotated[str, Arg("Its new name", positional=True)],
    root: Root = None,
) -> InstallResult:
    """Install an agent or a skill under another name."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        packages.rename(old, new)
        return _install(project, packages)


@operation("mars override", text=_changes_text)
def override(
    project: Project,
    name: Annotated[str, Arg("The package", positional=True)],
    path: Annotated[str | None, Arg("The folder to read it from", shown="DIR")] = None,
    remove: Annotated[bool, Arg("Read it from its source again")] = False,
    root: Root = None,
) -> InstallResult:
    """Read a package from a local folder while you work on it. The choice is kept in mars.local.toml."""
    from meridian.catalog.packages import manager, overrides

    if bool(path) == remove:
        raise UsageError("an override needs either --path or --remove", "Give one of them.")
    with manager.opened(folder_of(project, root)) as packages:
        packages.override(name, (project.cwd / Path(path).expanduser()).resolve() if path else None)
        result = _install(project, packages)
        overrides.keep_out_of_git(packages.root)
    return result


@operation("mars resolve", text=_changes_text)
def resolve(
    project: Project,
    name: Annotated[str | None, Arg("An edited agent or skill; by default all", positional=True)] = None,
    root: Root = None,
) -> InstallResult:
    """Keep your edits instead of a package's newer version. The warning stops until the package changes again."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        packages.keep_edits(name)
        return _install(project, packages)


@operation("mars repair", text=_changes_text)
def repair(project: Project, root: Root = None) -> InstallResult:
    """Install everything afresh, and rebuild mars.lock if it is damaged. Your edits go to ~/.meridian/replaced/."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root), repairing=True) as packages:
        return _install(project, packages, force=True)


def _install(
    project: Project, packages: "Manager", *, dry_run: bool = False, frozen: bool = False, force: bool = False
) -> InstallResult:
    from meridian.ops import _installs

    return _installs.install(project, packages, dry_run=dry_run, frozen=frozen, force=force)


def folder_of(project: Project, root: str | None) -> Path:
    """The folder that holds mars.toml."""
    if root and not (project.cwd / root).is_dir():
        raise MeridianError(f"there is no folder {project.cwd / root}", "Correct --root.")
    return (project.cwd / root if root else project.checkout).resolve()
