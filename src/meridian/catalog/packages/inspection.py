"""Read installed packages as a spawn would, to say what works."""

import os
import shutil
import tempfile
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian.catalog import discovery, frontmatter, profiles, skills
from meridian.catalog.packages import contents, lock, manifest, plan
from meridian.catalog.packages.contents import Package
from meridian.catalog.packages.lock import Lock
from meridian.catalog.packages.transaction import Content
from meridian.catalog.profiles import Profile
from meridian.catalog.skills import Skill
from meridian.decoding import user_text
from meridian.errors import MeridianError
from meridian.store import files
from meridian.store.project import Project


class Loaded(NamedTuple):
    """The agents and skills of some packages."""

    agents: list[Profile]
    skills: list[Skill]
    problems: list[str]
    """A line for each that does not load, with the reason."""


def load(project: Project, locked: Lock, packages: Iterable[str]) -> Loaded:
    loaded, wanted = Loaded([], [], []), set(packages)
    for destination in (each for each, item in sorted(locked.items.items()) if item.package in wanted):
        name, path = lock.name_of(destination), project.root / plan.MANAGED / destination
        try:
            if lock.kind_of(destination) == "agent":
                file = discovery.File(name, path, "project", locked.dialects.get(name))
                loaded.agents.append(profiles.build(discovery.read(project, file)))
            else:
                page = next((each for each in files.names(path) if each.lower() == "skill.md"), "SKILL.md")
                loaded.skills.append(
                    skills.build(discovery.read(project, discovery.File(name, path / page, "project")))
                )
        except MeridianError as error:
            loaded.problems.append(relative(project, f"{error.cause}. {error.next_step}"))
    return loaded


def load_unpublished(package: Package) -> Loaded:
    """Load a package from its own folder."""
    loaded, dialect = Loaded([], [], []), package.detected_dialect()
    for destination, item in package.layout.items.items():
        name = lock.name_of(destination)
        try:
            page, file = next((path, file) for path, file in package.read(destination).items() if _is_page(path))
            path = Path(item.path, page)
            document = frontmatter.parse(user_text(file.content, str(path)), path)
            if item.kind == "agents":
                found = discovery.Found(name, "project", document, package.dialect_of(destination, dialect))
                loaded.agents.append(profiles.build(found))
            else:
                loaded.skills.append(skills.build(discovery.Found(name, "project", document)))
        except MeridianError as error:
            loaded.problems.append(f"{error.cause}. {error.next_step}")
    return loaded


def _is_page(path: str) -> bool:
    """Whether a file of a tree is the one that is loaded: an agent's only file, or a skill's SKILL.md."""
    return path.lower() in ("", "skill.md")


def known_names(project: Project) -> dict[str, set[str]]:
    return {"agents": discovery.every_name(project, "agents"), "skills": discovery.every_name(project, "skills")}


def missing_references(agents: Iterable[Profile], known: Mapping[str, set[str]]) -> list[str]:
    """A line for each agent that names skills or sub-agents that are not among the `known` ones."""
    lines: list[str] = []
    for profile in agents:
        named = [("skills", name) for name in (*profile.skills, *profile.available_skills)]
        named += [("agents", name) for name in profile.subagents or () if "*" not in name]
        if missing := [name for kind, name in named if known[kind].isdisjoint({name, discovery.current_name(name)})]:
            lines.append(f"{profile.name} names {', '.join(missing)}")
    return lines


def relative(project: Project, message: str) -> str:
    """A message with paths that start at the project's root."""
    return message.replace(f"{project.root}/", "")


@contextmanager
def preview(project: Project, writes: Mapping[str, Content]) -> Generator[Project, None, None]:
    """A stand-in for the project after an install that is only planned. It has the Markdown files and the settings."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for top, _, names in os.walk(project.root / plan.MANAGED):
            for path in (Path(top, name) for name in names if name.lower().endswith(".md")):
                if path.is_file():
                    contents.write_new(root / path.relative_to(project.root), contents.File(path.read_bytes()))
        for name in (manifest.FILE, lock.FILE):
            if name not in writes and (project.root / name).is_file():
                shutil.copyfile(project.root / name, root / name)
        for name, content in writes.items():
            if name in (manifest.FILE, lock.FILE) or name.startswith(f"{plan.MANAGED}/"):
                _write(root / name, content)
        yield project._replace(root=root, cwd=root)


def _write(path: Path, content: Content) -> None:
    files.remove_folder(path)
    path.unlink(missing_ok=True)
    if content is not None and not isinstance(content, str):
        for name, file in content.items():
            if _is_page(name):
                contents.write_new(path / name, file)
