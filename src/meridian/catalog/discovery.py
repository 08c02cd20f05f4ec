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
_MAX_FOLDER_DEPTH = 3
# The names that the earlier program meridian-channel gave to shipped profiles and skills, and their names now.
_RENAMED = {
    "__meridian-orchestrator": "orchestrator",
    "__meridian-subagent": "subagent",
    "__meridian-spawn": "spawning",
    "__meridian-work-coordination": "work-coordination",
    "__meridian-session-context": "session-context",
}


class File(NamedTuple):
    """A profile's or a skill's file, not yet read."""

    stem: str
    """The name that its place gives it: a profile's file name, or a skill's folder."""
    path: Path
    source: Source


class Found(NamedTuple):
    """A profile's or a skill's file, parsed, under the name by which it was found."""

    name: str
    source: Source
    document: Document


class Listing(NamedTuple, Generic[T]):
    """The profiles or skills that loaded, and why the others did not."""

    items: list[T]
    problems: list[str]
    """A line for each file that cannot load."""


def shipped_folder() -> Path:
    """The folder of the profiles and skills that come with Meridian, in an installed package or in a checkout."""
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parents[1]


def find(project: Project, kind: Kind, name: str) -> Found:
    """The file with this name that overrides all others.

    The name is its file's or folder's, or else its front matter's.
    """
    name = _RENAMED.get(name, name)
    names = [name, *(old for old, new in _RENAMED.items() if new == name)]
    seen: list[File] = []
    for layer in _layers(project, kind):
        seen += layer
        by_place = (file for each in names for file in layer if file.stem == each)
        by_front_matter = (file for file in layer if _declared_name(file) in names)
        if file := next(by_place, None) or next(by_front_matter, None):
            return Found(name, file.source, _read(project, file))
    known = [each for file in seen for each in (file.stem, _declared_name(file)) if each]
    raise unknown(_NOUNS[kind], name, known, f"See `meridian {kind} list`.")


def listing(project: Project, kind: Kind, build: Callable[[Found], T]) -> Listing[T]:
    """Build every profile or skill that is not overridden, each under a name that `find` accepts for it."""
    items: dict[str, T] = {}
    problems: list[str] = []
    taken: set[str] = set()
    for layer in _layers(project, kind):
        stems = {file.stem for file in layer}
        for file in layer:
            declared = _declared_name(file)
            if declared in stems:
                declared = ""  # A file's own name wins over one in front matter.
            names = [_RENAMED.get(each, each) for each in (declared, file.stem) if each]
            if name := next((each for each in names if each not in taken), None):
                taken.update(names)
                try:
                    items[name] = build(Found(name, file.source, _read(project, file)))
                except MeridianError as error:
                    problems.append(f"{error.cause}. {error.next_step}")
    return Listing([items[name] for name in sorted(items)], problems)


def _layers(project: Project, kind: Kind) -> Iterator[list[File]]:
    """The files of the project, of the user and of Meridian, in that order."""
    home = Path(os.path.expanduser("~"))
    if project.root != home.resolve():
        yield list(_files(project.root / ".agents" / kind, kind, "project"))
    yield list(_files(home / ".agents" / kind, kind, "user"))
    yield list(_files(shipped_folder() / kind, kind, "shipped"))


def _files(folder: Path, kind: Kind, source: Source, depth: int = 1) -> Iterator[File]:
    """Yield the profiles or skills in a folder, and then those in its subfolders."""
    groups: list[Path] = []
    for name in files.names(folder):
        path = folder / name
        if not os.path.isdir(path):
            if kind == "agents" and name.lower().endswith(".md") and name.lower() != "readme.md":
                yield File(name[:-3], path, source)
        elif kind == "skills" and (found := [each for each in files.names(path) if each.lower() == "skill.md"]):
            yield File(name, path / found[0], source)
        elif depth < _MAX_FOLDER_DEPTH:
            groups.append(path)
    for group in groups:
        yield from _files(group, kind, source, depth + 1)


def _declared_name(file: File) -> str:
    """The name in the front matter, found without the cost of parsing the rest. Empty if there is none."""
    if not os.path.isfile(file.path):
        return ""
    try:
        text = files.read_text(file.path) or ""
    except OSError:
        return ""
    head = re.match(r"(?s)\s*---(.*?)(?:\n---|\Z)", printable(text))
    line = re.search(r"(?im)^name[ \t]*:([^\n]*)", head[1]) if head else None
    if not line:
        return ""
    without_comment = line[1].partition(" #")[0]
    return " ".join(without_comment.split()).strip("\"'\u201c\u201d")


def _read(project: Project, file: File) -> Document:
    if not os.path.isfile(file.path):
        raise MeridianError(f"{file.path} is not a file", "If it is a broken link, mend or remove it.")
    try:
        text = files.read_user_text(file.path) or ""
    except OSError as error:
        raise from_os_error(error) from None
    # People link shared profiles into projects, but a clone could link a private file to get it into a prompt.
    leaves_project = file.source == "project" and not file.path.resolve().is_relative_to(project.root)
    if leaves_project and not frontmatter.has_front_matter(text):
        raise MeridianError(
            f"{file.path} links to a file outside the project that has no front matter", "Copy it into the project."
        )
    return frontmatter.parse(text, file.path)
