"""The built form, such as `dist/`, in which the packages of a Node workspace import one another."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import Json, as_list, as_object, as_text
from meridian.store import files
from meridian.workspace.environments.base import Copy, Folder, Survey, Update

_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


class _Package(NamedTuple):
    folder: Folder
    manifest: Json
    program: str
    """Its workspace's package manager."""


def find(survey: Survey, roots: Mapping[Path, str]) -> Iterator[Copy | Update]:
    """Copy what the user has built, and build a package again once it differs from theirs.

    `roots` gives the package manager of each folder in which one has installed.
    """
    packages: dict[str, _Package] = {}
    for folder in survey.folders:
        if "package.json" not in folder.at_home:
            continue
        if root := next((each for each in (folder.here, *folder.here.parents) if each in roots), None):
            manifest = files.read_json(folder.home / "package.json")
            packages.setdefault(
                as_text(manifest.get("name")) or str(folder.here), _Package(folder, manifest, roots[root])
            )
    needed = [name for package in packages.values() for name in _dependencies(package)]
    for folder, manifest, program in _dependencies_first(needed, packages, set()):
        entries = (path for key in ("main", "module", "types", "exports", "bin") for path in _paths(manifest.get(key)))
        tops = sorted({os.path.normpath(path).split("/")[0] for path in entries} & folder.at_home.keys())
        built = [name for name in tops if _is_built(survey, folder, name)]
        yield from (Copy(folder.home / name, folder.here / name) for name in built)
        if built and "build" in as_object(manifest.get("scripts")):
            sources = [name for name in survey.files_in(folder.here) if name.split("/")[0] not in built]
            yield Update(folder.here, f"{program} run build", sources, folder.home / built[0], folder.here / built[0])


def _is_built(survey: Survey, folder: Folder, name: str) -> bool:
    if str(folder.here / name) in survey.record.made:
        return True
    return name in folder.missing and folder.home / name in survey.ignored


def _dependencies(package: _Package) -> list[str]:
    return [name for key in _DEPENDENCIES for name in as_object(package.manifest.get(key))]


def _dependencies_first(names: list[str], packages: Mapping[str, _Package], seen: set[str]) -> Iterator[_Package]:
    for name in names:
        if name in packages and name not in seen:
            seen.add(name)
            yield from _dependencies_first(_dependencies(packages[name]), packages, seen)
            yield packages[name]


def _paths(entry: object) -> Iterator[str]:
    """The paths in a field of package.json, however they are nested."""
    if isinstance(entry, str):
        yield entry
    for inner in (*as_object(entry).values(), *as_list(entry)):
        yield from _paths(inner)
