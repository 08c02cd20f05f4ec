"""Install packages of profiles and skills."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from meridian.catalog.discovery import Dialect
from meridian.catalog.packages.results import (
    InstallResult,
    OutdatedPackages,
    PackageList,
)
from meridian.errors import MeridianError, UsageError
from meridian.ops import _mars_text
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.catalog.packages.manager import Manager

DryRun = Annotated[bool, Arg("Say what would change, and change nothing", "--dry-run --diff")]
Root = Annotated[str | None, Arg("The folder that holds mars.toml; by default the project's")]


@operation("mars add", text=_mars_text.changes)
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


@operation("mars remove", text=_mars_text.changes)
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


@operation("mars sync", text=_mars_text.changes)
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


@operation("mars upgrade", text=_mars_text.changes)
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


@operation("mars outdated", text=_mars_text.outdated)
def outdated(project: Project, root: Root = None) -> OutdatedPackages:
    """Show packages that have a newer version."""
    from meridian.catalog.packages import manager

    with manager.opened(folder_of(project, root)) as packages:
        return {"packages": packages.outdated()}


@operation("mars list", text=_mars_text.listing)
def list_packages(
    project: Project,
    root: Root = None,
    status: Annotated[bool, Arg("A line for each item, with its state and checksum")] = False,
) -> PackageList:
    """List installed packages with their agents and skills, and mark those that are edited or missing."""
    from meridian.catalog.packages import listing

    listed = listing.installed(folder_of(project, root))
    return {**listed, "by_status": True} if status else listed


@operation("mars init", text=_mars_text.changes)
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


@operation("mars link", text=_mars_text.changes)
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


@operation("mars rename", text=_mars_text.changes)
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


@operation("mars override", text=_mars_text.changes)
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


@operation("mars resolve", text=_mars_text.changes)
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


@operation("mars repair", text=_mars_text.changes)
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
