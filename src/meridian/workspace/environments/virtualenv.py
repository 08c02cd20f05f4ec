"""Python's virtualenvs: those in the checkout, the active one, and those that uv and Poetry keep elsewhere."""

import os
import re
import shlex
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from meridian.process.programs import which
from meridian.store import files
from meridian.workspace.environments import python_packages
from meridian.workspace.environments.base import Copy, Survey, Update
from meridian.workspace.environments.record import Record
from meridian.workspace.environments.relocation import Relocation, rewrite

_FOLDERS_OF_VIRTUALENVS = (".venvs", "venvs", ".direnv", ".virtualenvs")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
# In site-packages, the files that can hold the path of the virtualenv or of an editable install.
_WITH_PATHS = ("*.pth", "*.egg-link", "*editable*.py", "*.dist-info/RECORD")
_LONGEST_SHEBANG = 127
# Meridian and the harnesses run these outside any sandbox, so they must not come from a folder that an agent can write.
_TRUSTED_PROGRAMS = ("meridian", "git", "bwrap", "node", "rg", "sh", "bash")


def find(survey: Survey) -> Iterator[Copy | Update]:
    places = survey.record.virtualenvs
    for source, target in _in_checkout(survey):
        places.setdefault(str(source), str(target))
    for source, project in (*_in_poetry_cache(survey), *_active(survey)):
        if str(source) not in places:
            places[str(source)] = str(survey.in_worktree(source) or _place_for(survey, source, project))
    for source, target in ((Path(source), Path(target)) for source, target in places.items()):
        if _is_virtualenv(source):
            yield Copy(source, target, partial(_adapt, target))
            yield from python_packages.updates(survey, source, target)


def write_launchers(record: Record) -> None:
    """Write, for each copy, a script for each program that the user's virtualenv has.

    An agent's PATH gets these in place of the copy's `bin`, where the agent could plant a program for its harness.
    """
    for source, target in record.virtualenvs.items():
        folder = record.launchers(Path(target))
        if folder.exists() or not os.path.isdir(target):
            continue
        staged = folder.with_suffix(".new")
        files.remove_folder(staged)
        staged.mkdir()
        for name in files.names(Path(source, "bin")):
            original = Path(source, "bin", name)
            if name in _TRUSTED_PROGRAMS:
                (staged / name).symlink_to(original)
            elif not os.access(original, os.X_OK):
                (staged / name).symlink_to(Path(target, "bin", name))
            else:
                program = shlex.quote(f"{target}/bin/{name}")
                (staged / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {program} "$@"\n'))
                (staged / name).chmod(0o755)
        staged.rename(folder)


def _is_virtualenv(folder: str | Path) -> bool:
    return os.path.isfile(os.path.join(folder, "pyvenv.cfg"))


def _in_checkout(survey: Survey) -> Iterator[tuple[Path, Path]]:
    """The virtualenvs in the user's checkout, each with the place for its copy."""
    for folder in survey.folders:
        names = [name for name in sorted(folder.missing) if folder.at_home[name].is_dir()]
        names += [
            f"{name}/{inner}"
            for name in names
            if name in _FOLDERS_OF_VIRTUALENVS
            for inner in files.names(folder.home / name)
        ]
        for name in names:
            if _is_virtualenv(folder.home / name):
                yield (folder.home / name).resolve(), folder.here / name


def _in_poetry_cache(survey: Survey) -> Iterator[tuple[Path, Path]]:
    """The virtualenvs in Poetry's cache, each with its project's folder in the worktree."""
    known = survey.record.poetry
    for folder in survey.folders:
        if "poetry.lock" not in folder.at_home or _is_virtualenv(folder.home / ".venv"):
            continue
        if str(folder.home) not in known and which("poetry", survey.env.get("PATH", "")):
            answer = survey.ask("poetry --no-plugins env info --path 2>/dev/null", folder.home)
            known[str(folder.home)] = (answer or "").strip()
        if (path := known.get(str(folder.home))) and _is_virtualenv(path):
            yield Path(path).resolve(), folder.here


def _active(survey: Survey) -> Iterator[tuple[Path, Path]]:
    """This project's virtualenvs that the user's variables name, each with its folder in the worktree."""
    env, project = survey.env, survey.at_home(survey.cwd)
    on_path = [os.path.dirname(os.path.normpath(entry)) for entry in os.get_exec_path(env) if os.path.isabs(entry)]
    python = which("python3", env.get("PATH", "")) or ""
    chosen = [env.get("UV_PROJECT_ENVIRONMENT"), env.get("VIRTUAL_ENV"), os.path.dirname(os.path.dirname(python))]
    is_python = any((project / manifest).exists() for manifest in _MANIFESTS)
    for name in dict.fromkeys([*chosen, *on_path]):
        if not (name and _is_virtualenv(project / name)):
            continue
        source = (project / name).resolve()
        installed = [survey.in_worktree(each.folder) for each in python_packages.local(source)]
        if own := [folder for folder in installed if folder and folder.is_dir()]:
            yield source, min(own)
        elif name in chosen and source != Path(sys.prefix).resolve() and (is_python or source.is_relative_to(project)):
            yield source, survey.cwd


def _place_for(survey: Survey, source: Path, project: Path) -> Path:
    """Where the copy goes: `.venv` if that is free, since uv and Poetry look there."""
    usual = project / ".venv"
    if os.path.lexists(usual) or str(usual) in survey.record.virtualenvs.values():
        return project / f".venv-{zlib.crc32(os.fsencode(source)):x}"
    return usual


def _adapt(target: Path, staged: Path, relocation: Relocation) -> None:
    activate = files.read_text(staged / "bin/activate") or ""
    for spelling in re.findall(r"""VIRTUAL_ENV=['"]?(/.*?)['"]?$""", activate, re.MULTILINE):
        relocation.add_spelling(spelling)
    for package in python_packages.local(staged):
        relocation.add_spelling(package.spelling)
        if package.origin:
            moved = Path(relocation.path(str(package.folder))).as_uri()
            rewrite(package.origin, partial(re.sub, r'file://[^"]*', moved))
    for script in (staged / "bin").iterdir():
        if script.name.startswith("activate"):
            rewrite(script, lambda text: _activation(relocation.text(text), target))
        elif _is_script(script):
            rewrite(script, lambda text: _with_usable_shebang(relocation.text(text), target))
    for site in python_packages.sites(staged):
        for file in (file for pattern in _WITH_PATHS for file in site.glob(pattern)):
            rewrite(file, relocation.text)


def _is_script(file: Path) -> bool:
    if not file.is_file():
        return False
    with open(file, "rb") as opened:
        return opened.read(2) == b"#!"


def _activation(text: str, target: Path) -> str:
    """An activation script with the copy's path quoted. The user's path may have needed no quotes."""
    return re.sub(rf"(?<=[= ]){re.escape(str(target))}$", lambda found: shlex.quote(found[0]), text, flags=re.MULTILINE)


def _with_usable_shebang(text: str, target: Path) -> str:
    """A script whose `#!` line works. If Python's path is too long or has a space, the shell starts Python."""
    first, _, rest = text.partition("\n")
    if not first.startswith(f"#!{target}/") or (" " not in str(target) and len(first) <= _LONGEST_SHEBANG):
        return text
    program, _, options = first.removeprefix(f"#!{target}/").partition(" ")
    return f"#!/bin/sh\n'''exec' {shlex.quote(f'{target}/{program}')} {options} \"$0\" \"$@\"\n' '''\n{rest}"
