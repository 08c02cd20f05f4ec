"""Find profiles and skills. A project's `.agents/` overrides the user's `~/.agents/`, which overrides ours."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from meridian.catalog import frontmatter
from meridian.catalog.frontmatter import Document
from meridian.errors import MeridianError, from_os_error, unknown
from meridian.store import files
from meridian.store.project import Project
from meridian.text import printable

T = TypeVar("T")
Kind = Literal["agents", "skills"]
Source = Literal["shipped", "user", "project"]

_NOUNS = {"agents": "profile", "skills": "skill"}
_DEEPEST = 3
# What meridian-channel called them.
_RENAMED = {
    "__meridian-orchestrator": "orchestrator",
    "__meridian-subagent": "subagent",
    "__meridian-spawn": "spawning",
    "__meridian-work-coordination": "work-coordination",
    "__meridian-session-context": "session-context",
}


class File(NamedTuple):
    stem: str
    """Its name by its place: a profile's file, a skill's folder."""
    path: Path
    source: Source


class Found(NamedTuple):
    name: str
    source: Source
    document: Document


class Listing(NamedTuple, Generic[T]):
    items: list[T]
    problems: list[str]
    """A line for each file that cannot load."""


def shipped_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parents[1]


def find(project: Project, kind: Kind, name: str) -> Found:
    """The strongest file that has this name, by its place or else in its front matter."""
    name = _RENAMED.get(name, name)
    names = [name, *(old for old, new in _RENAMED.items() if new == name)]
    seen: list[File] = []
    for layer in _layers(project, kind):
        seen += layer
        by_place = (file for each in names for file in layer if file.stem == each)
        if file := next(by_place, None) or next((file for file in layer if _declared_name(file) in names), None):
            return Found(name, file.source, _read(project, file))
    known = [each for file in seen for each in (file.stem, _declared_name(file)) if each]
    raise unknown(_NOUNS[kind], name, known, f"See `meridian {kind} list`.")


def listing(project: Project, kind: Kind, build: Callable[[Found], T]) -> Listing[T]:
    """All that are not overridden, each under a name that `find` leads back from."""
    items: dict[str, T] = {}
    problems: list[str] = []
    taken: set[str] = set()
    for layer in _layers(project, kind):
        stems = {file.stem for file in layer}
        for file in layer:
            declared = _declared_name(file)
            names = [_RENAMED.get(each, each) for each in ("" if declared in stems else declared, file.stem) if each]
            if name := next((each for each in names if each not in taken), None):
                taken.update(names)
                try:
                    items[name] = build(Found(name, file.source, _read(project, file)))
                except MeridianError as error:
                    problems.append(f"{error.cause}. {error.next_step}")
    return Listing([items[name] for name in sorted(items)], problems)


def _layers(project: Project, kind: Kind) -> Iterator[list[File]]:
    home = Path(os.path.expanduser("~"))
    if project.root != home.resolve():
        yield list(_files(project.root / ".agents" / kind, kind, "project"))
    yield list(_files(home / ".agents" / kind, kind, "user"))
    yield list(_files(shipped_folder() / kind, kind, "shipped"))


def _files(folder: Path, kind: Kind, source: Source, depth: int = 1) -> Iterator[File]:
    """A folder's own files come before those of the folders that group others."""
    groups: list[Path] = []
    for name in files.names(folder):
        path = folder / name
        if not os.path.isdir(path):
            if kind == "agents" and name.lower().endswith(".md") and name.lower() != "readme.md":
                yield File(name[:-3], path, source)
        elif kind == "skills" and (found := [each for each in files.names(path) if each.lower() == "skill.md"]):
            yield File(name, path / found[0], source)
        elif depth < _DEEPEST:
            groups.append(path)
    for group in groups:
        yield from _files(group, kind, source, depth + 1)


def _declared_name(file: File) -> str:
    """The name in the front matter, found without the cost of parsing the rest."""
    try:
        text = (os.path.isfile(file.path) and files.read_text(file.path)) or ""
    except OSError:
        return ""
    head = re.match(r"(?s)\s*---(.*?)(?:\n---|\Z)", printable(text))
    line = head and re.search(r"(?im)^name[ \t]*:[^\n]*", head[1])
    return " ".join(line[0].partition(":")[2].partition(" #")[0].split()).strip("\"'\u201c\u201d") if line else ""


def _read(project: Project, file: File) -> Document:
    if not os.path.isfile(file.path):
        raise MeridianError(f"{file.path} is not a file", "If it is a broken link, mend or remove it.")
    try:
        text = files.read_text(file.path) or ""
    except OSError as error:
        raise from_os_error(error) from None
    # People link shared profiles into projects, but a clone could link a private file to get it into a prompt.
    leaves = file.source == "project" and not file.path.resolve().is_relative_to(project.root)
    if leaves and not frontmatter.has_front_matter(text):
        raise MeridianError(
            f"{file.path} links to a file outside the project that has no front matter", "Copy it into the project."
        )
    return frontmatter.parse(text, file.path)
