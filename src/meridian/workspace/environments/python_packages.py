"""What a virtualenv has installed, and how uv, Poetry or pip brings its copy in line with a worktree."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import Json, as_list, as_object, as_text
from meridian.store import files
from meridian.workspace.environments.base import Survey, Update

_METADATA = ("pyproject.toml", "setup.py", "setup.cfg")
_REQUIREMENTS = ("*requirements*.txt", "requirements/*.txt")


class Local(NamedTuple):
    """A package that was installed from a folder."""

    spelling: str
    """That folder, as the installer wrote it down."""
    editable: bool
    origin: Path | None
    """Its `direct_url.json`. `setup.py develop` writes none."""

    @property
    def folder(self) -> Path:
        return Path(os.path.realpath(self.spelling))


def sites(virtualenv: Path) -> list[Path]:
    return list(virtualenv.glob("lib/*/site-packages"))


def local(virtualenv: Path) -> Iterator[Local]:
    from urllib.parse import unquote

    for site in sites(virtualenv):
        for file in site.glob("*.dist-info/direct_url.json"):
            origin = files.read_json(file)
            if "dir_info" in origin and (url := as_text(origin.get("url"))).startswith("file:///"):
                editable = bool(as_object(origin["dir_info"]).get("editable"))
                yield Local(unquote(url.removeprefix("file://")), editable, file)
        for file in site.glob("*.egg-link"):
            yield Local((files.read_text(file) or "").partition("\n")[0], True, None)


def updates(survey: Survey, source: Path, copy: Path) -> Iterator[Update]:
    """The commands that update a copy of the user's virtualenv `source`. The nearest lock file decides the tool."""
    found = {survey.in_worktree(each.folder): each for each in local(source)}
    own = {here: each for here, each in found.items() if here and here.is_dir()}
    installed = {_name(info.name.partition("-")[0]) for site in sites(source) for info in site.glob("*.*-info")}
    by_uv = "\nuv = " in (files.read_text(source / "pyvenv.cfg") or "")
    above = [folder for folder in copy.parents if folder.is_relative_to(survey.worktree.top)]
    here = next((folder for folder in above if _has_manifest(folder)), copy.parent)
    extras, groups = _installed_extras_and_groups(survey, here, installed)
    place = shlex.quote(os.path.relpath(copy, here))
    if by_uv and (here / "uv.lock").is_file():
        flags = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
        if len(own) > 1:
            flags.append("--all-packages")
        sync = f"UV_PROJECT_ENVIRONMENT={place} {shlex.join(['uv', 'sync', '--frozen', '--inexact', *flags])}"
        yield Update(
            here, f"{sync} --offline || {sync}", ("uv.lock", "pyproject.toml"), _trace(source), copy, installer="uv"
        )
    elif (here / "poetry.lock").is_file():
        flags = [f"--extras={name}" for name in extras]
        if here not in own:
            flags.append("--no-root")
        install = shlex.join(["poetry", "install", "--no-interaction", *flags])
        yield Update(
            here, f". ./{place}/bin/activate && {install}", ("poetry.lock", "pyproject.toml"), _trace(source), copy
        )
    else:
        yield from _with_pip(survey, source, copy, here, own, installed)


def _with_pip(
    survey: Survey, source: Path, copy: Path, here: Path, own: dict[Path, Local], installed: set[str]
) -> Iterator[Update]:
    def install(folder: Path, *arguments: str) -> str:
        python = os.path.join(".", os.path.relpath(copy / "bin/python", folder))
        if (source / "bin/pip").exists():
            return shlex.join([python, "-m", "pip", "install", "--retries=1", *arguments])
        return shlex.join(["uv", "pip", "install", f"--python={python}", *arguments])

    for file in sorted(file for pattern in _REQUIREMENTS for file in here.glob(pattern)):
        name, at_home = str(file.relative_to(here)), files.read_text(survey.at_home(file))
        if name == "requirements.txt" or (at_home is not None and _names(at_home.splitlines()) <= installed):
            yield Update(here, install(here, f"--requirement={name}"), [name], _trace(source), copy)
    for folder, package in own.items():
        extras = _installed_extras_and_groups(survey, folder, installed)[0]
        wanted = f".[{','.join(extras)}]" if extras else "."
        if package.editable:
            yield Update(folder, install(folder, "--editable", wanted), _METADATA, _trace(source), copy)
        else:
            # The virtualenv holds a copy of the user's code, which checks would import in place of the worktree's.
            command = f"{install(folder, '--force-reinstall', '--no-deps', '.')} && {install(folder, wanted)}"
            yield Update(folder, command, survey.files_in(folder), _trace(source), copy)


def _trace(virtualenv: Path) -> Path | None:
    return next(iter(sites(virtualenv)), None)


def _has_manifest(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (*_METADATA, "requirements.txt"))


def _installed_extras_and_groups(survey: Survey, here: Path, installed: set[str]) -> tuple[list[str], list[str]]:
    """The extras and the dependency groups that the user has installed whole, and that the worktree still has."""
    before, after = _pyproject(survey.at_home(here)), _pyproject(here)

    def whole(old: object, new: object) -> list[str]:
        wanted = {name: _names(map(as_text, as_list(lines))) for name, lines in as_object(old).items()}
        return [name for name, names in wanted.items() if names and names <= installed and name in as_object(new)]

    extras = (as_object(each.get("project")).get("optional-dependencies") for each in (before, after))
    return whole(*extras), whole(before.get("dependency-groups"), after.get("dependency-groups"))


def _pyproject(folder: Path) -> Json:
    import tomllib

    try:
        return tomllib.loads(files.read_text(folder / "pyproject.toml") or "")
    except tomllib.TOMLDecodeError:
        return {}


def _names(requirements: Iterable[str]) -> set[str]:
    """The names of the packages that are required on every platform."""
    found = (re.match(r"\s*(\w[\w.-]*)\s*($|[\[<>=!~@#(])", line) for line in requirements if ";" not in line)
    return {_name(each[1]) for each in found if each}


def _name(package: str) -> str:
    return re.sub(r"[-_.]+", "_", package).lower()
