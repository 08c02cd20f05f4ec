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
Dialect = Literal["meridian", "mars", "claude", "opencode", "copilot"]
"""Whose way to write front matter a profile follows. `meridian` is our own."""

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
    dialect: Dialect | None = None
    """What mars.lock records for a package's agent."""


class Found(NamedTuple):
    """A profile's or a skill's file, parsed, under the name by which it was found."""

    name: str
    source: Source
    document: Document
    dialect: Dialect | None = None


class Listing(NamedTuple, Generic[T]):
    """The profiles or skills that loaded, and why the others did not."""

    items: list[T]
    problems: list[str]
    """A line for each file that cannot load."""


def shipped_folder() -> Path:
    """The folder of the profiles and skills that come with Meridian, in an installed package or in a checkout."""
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parents[1]


def current_name(name: str) -> str:
    """The name of a profile or a skill today, if meridian-channel had another for it."""
    return _RENAMED.get(name, name)


def find(project: Project, kind: Kind, name: str, *, packaged: bool = True) -> Found:
    """The file with this name that overrides all others. Without `packaged`, packages' agents are passed over.

    The name is its file's or folder's, or else its front matter's.
    """
    name = current_name(name)
    names = [name, *(old for old, new in _RENAMED.items() if new == name)]
    if kind == "skills" and (own := _own_skill(project, name)):
        return read(project, own)
    seen: list[File] = []
    for every in _layers(project, kind):
        layer = [file for file in every if packaged or not file.dialect]
        seen += layer
        by_place = (file for each in names for file in layer if file.stem == each)
        by_front_matter = (file for file in layer if _declared_name(file) in names)
        if file := next(by_place, None) or next(by_front_matter, None):
            return Found(name, file.source, _read(project, file), file.dialect)
    if file := next((file for file in seen if file.stem == f"{name}.agent"), None):  # As Copilot names its files.
        return Found(name, file.source, _read(project, file), file.dialect)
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
            if file.dialect in ("copilot", "opencode"):
                declared = ""  # There it is only a title.
            elif declared in stems:
                declared = ""  # A file's own name wins over one in front matter.
            names = [_RENAMED.get(each, each) for each in (declared, file.stem) if each]
            if name := next((each for each in names if each not in taken), None):
                taken.update(names)
                try:
                    items[name] = build(Found(name, file.source, _read(project, file), file.dialect))
                except MeridianError as error:
                    problems.append(f"{error.cause}. {error.next_step}")
    return Listing([items[name] for name in sorted(items)], problems)


def read(project: Project, file: File) -> Found:
    """Parse one file, under the name that its place gives it."""
    return Found(file.stem, file.source, _read(project, file), file.dialect)


def every_name(project: Project, kind: Kind) -> set[str]:
    """Each name that `find` accepts."""
    every = (file for layer in _layers(project, kind) for file in layer)
    return {current_name(name) for file in every for name in (file.stem, _declared_name(file)) if name}


def shipped_names(kind: Kind) -> set[str]:
    return {file.stem for file in _files(shipped_folder() / kind, kind, "shipped")}


def _layers(project: Project, kind: Kind) -> Iterator[list[File]]:
    """The files of the project, of the user and of Meridian, in that order."""
    home = Path(os.path.expanduser("~"))
    if project.root != home.resolve():
        yield _project_files(project, kind)
    yield list(_files(home / ".agents" / kind, kind, "user"))
    yield list(_files(shipped_folder() / kind, kind, "shipped"))


def _own_skill(project: Project, name: str) -> File | None:
    """The project's skill in the folder of this name, found without looking through what may be hundreds."""
    folder = project.root / ".agents" / "skills"
    is_there = name in files.names(folder) and os.path.isfile(folder / name / "SKILL.md")
    is_home = is_there and project.root == Path(os.path.expanduser("~")).resolve()
    return File(name, folder / name / "SKILL.md", "user" if is_home else "project") if is_there else None


def _project_files(project: Project, kind: Kind) -> list[File]:
    folder = project.root / ".agents" / kind
    found = list(_files(folder, kind, "project"))
    if not (found and kind == "agents" and os.path.exists(project.root / "mars.lock")):
        return found
    from meridian.catalog import packaged

    dialects = packaged.dialects(project.root)
    return [file._replace(dialect=dialects.get(file.stem)) if file.path.parent == folder else file for file in found]


def _files(folder: Path, kind: Kind, source: Source, depth: int = 1) -> Iterator[File]:
    """Yield the profiles or skills in a folder, and then those in its subfolders."""
    groups: list[Path] = []
    for name in files.names(folder):
        path = folder / name
        if kind == "skills" and os.path.isfile(f"{path}/SKILL.md"):  # The usual case, without reading the folder.
            yield File(name, path / "SKILL.md", source)
        elif not os.path.isdir(path):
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
    if file.source == "project" and (real := os.path.realpath(file.path)) != str(file.path):
        from meridian.process.sandbox.policy import is_within, secret_paths

        if is_within(real, secret_paths()):
            raise MeridianError(f"{file.path} leads to {real}, which agents must not read", "Remove that link.")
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
