"""What npm, pnpm and Yarn have installed: `node_modules`, or the files of Yarn's Plug'n'Play."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from meridian.workspace.environments import node_builds
from meridian.workspace.environments.base import Copy, Folder, Survey, Update
from meridian.workspace.environments.relocation import Relocation, rewrite


class Manager(NamedTuple):
    program: str
    install: str
    """The arguments that install what the lock file says, from the cache if they can, and write no tracked file."""
    inputs: tuple[str, ...]
    """The files that an install depends on. The first is the lock file."""
    traces: tuple[str, ...]
    """Files that show that this manager has installed in a folder."""


_MANAGERS = (
    Manager(
        "pnpm",
        "install --frozen-lockfile --prefer-offline --config.confirmModulesPurge=false",
        ("pnpm-lock.yaml",),
        ("node_modules/.modules.yaml",),
    ),
    Manager("yarn", "install --immutable", ("yarn.lock",), (".pnp.cjs", "node_modules/.yarn-state.yml", ".yarnrc.yml")),
    Manager(
        "yarn",
        "install --frozen-lockfile --prefer-offline --non-interactive",
        ("yarn.lock",),
        ("node_modules/.yarn-integrity",),
    ),
    Manager(
        "npm",
        "install --no-save --prefer-offline --no-audit --no-fund",
        ("package-lock.json", "npm-shrinkwrap.json", "package.json"),
        ("node_modules/.package-lock.json",),
    ),
)
_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
_WITH_PATHS = (
    *(".bin/*", ".pnpm/node_modules/.bin/*", ".modules.yaml", ".pnpm-workspace-state*.json"),
    *(".pnpm/*/node_modules/*/node_modules/.bin/*", ".pnpm/*/node_modules/@*/*/node_modules/.bin/*"),
)
_YARN_FILES = (".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz")
_PNP_MAPS = (".pnp.cjs", ".pnp.data.json")


def find(survey: Survey) -> Iterator[Copy | Update]:
    roots: dict[Path, str] = {}
    for folder in survey.folders:
        if "node_modules" in folder.at_home and folder.at_home["node_modules"].is_dir():
            yield Copy((folder.home / "node_modules").resolve(), folder.here / "node_modules", _adapt, _CACHES)
        if "yarn.lock" in folder.at_home:
            yield from _of_yarn(folder)
        if manager := _manager(survey, folder):
            roots[folder.here] = manager.program
            yield Update(folder.here, f"{manager.program} {manager.install}", manager.inputs, _trace(folder, manager))
    yield from node_builds.find(survey, roots)


def _manager(survey: Survey, folder: Folder) -> Manager | None:
    """The package manager that the user installed with, or that of the first lock file, if the work adds one."""
    if "package.json" in folder.at_home:
        for manager in _MANAGERS:
            is_installed = "node_modules" in folder.at_home or ".pnp.cjs" in folder.at_home
            if is_installed and _trace(folder, manager):
                return manager
    if folder.here == survey.cwd:
        for manager in reversed(_MANAGERS):
            if (folder.here / manager.inputs[0]).is_file() and manager.inputs[0] not in folder.at_home:
                return manager
    return None


def _trace(folder: Folder, manager: Manager) -> Path | None:
    return next(filter(os.path.exists, (folder.home / name for name in manager.traces)), None)


def _adapt(staged: Path, relocation: Relocation) -> None:
    """Rewrite the absolute paths that pnpm puts in its launcher scripts and its own records."""
    for file in (file for pattern in _WITH_PATHS for file in staged.glob(pattern)):
        rewrite(file, relocation.text)


def _of_yarn(folder: Folder) -> Iterator[Copy]:
    for name in _YARN_FILES:
        if (folder.home / name).exists():
            yield Copy((folder.home / name).resolve(), folder.here / name)
    for name in _PNP_MAPS:
        if name in folder.at_home:
            yield Copy(folder.home / name, folder.here / name, partial(_adapt_map, folder))


def _adapt_map(folder: Folder, staged: Path, relocation: Relocation) -> None:
    """Rewrite the relative paths by which Plug'n'Play reaches Yarn's global cache, to start from the worktree."""

    def from_here(relative: str, start: str = "") -> str:
        path = relocation.path(os.path.normpath(folder.home / start / relative))
        return os.path.relpath(path, folder.here / start)

    def moved(found: re.Match[str]) -> str:
        location = found[0]
        if location.startswith("../"):
            return f"{from_here(location)}/"
        # A package with peers is at START/__virtual__/NAME/DEPTH/REST, which stands for REST, DEPTH levels above START.
        if virtual := re.fullmatch(r"(.*?)(/__virtual__/[^/]+/)(\d+)/(.+)", location):
            start, name, depth, rest = virtual.groups()
            parts = from_here("../" * int(depth) + rest, start).split("/")
            return f"{start}{name}{parts.count('..')}/{'/'.join(part for part in parts if part != '..')}/"
        return location

    rewrite(staged, partial(re.sub, r'(?<="packageLocation": ")[^"]+', moved))
