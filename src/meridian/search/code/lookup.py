"""Where a name is defined, and where it is used."""

import re
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from meridian.search.code import paths, uses
from meridian.search.code.index import Definition, File, Index, with_index
from meridian.store.project import Project
from meridian.text import is_under, nearest, one_line

T = TypeVar("T")


class Found(NamedTuple, Generic[T]):
    """The first few results, and how many there are in all."""

    items: list[T]
    total: int
    similar: tuple[str, ...] = ()
    """Names to try instead, if this one is unknown."""


class Use(NamedTuple):
    """A place where a name is used. `caller` is the definition around it."""

    path: str
    line: int
    kind: str
    """`call`, `inherit` or `import`."""
    caller: str
    text: str


def symbols(project: Project, name: str = "", under: str = "", limit: int = 50) -> Found[Definition]:
    """The definitions of a name, or else of the names that contain it. With no name, all in the order of the files."""
    owner, bare = _owner_and_name(name)

    def answer(index: Index) -> Found[Definition]:
        def wanted(definitions: list[Definition]) -> list[Definition]:
            return [each for each in definitions if is_under(each.path, under) and _belongs_to(each, owner)]

        found = wanted(index.named(bare)) or wanted(index.containing(bare))
        if bare:
            found.sort(key=lambda each: (each.name != bare, paths.is_secondary(each.path), _is_minor(each)))
        items = [each._replace(signature=signature(index, each)) for each in found[:limit]]
        return Found(items, len(found), () if found else _similar(index, bare))

    return with_index(project, answer)


def callers(project: Project, name: str, under: str = "", limit: int = 50) -> Found[Use]:
    """The calls of a name, then the types that inherit from it, then its imports. Types are not inferred."""
    owner, bare = _owner_and_name(name)

    def answer(index: Index) -> Found[Use]:
        files = [file for file in uses.mentioning(index, bare) if is_under(file.path, under)]
        files = [file for file in files if not _defines_unrelated_namesake(index, file, bare, owner)]
        by_path = uses.in_files(index, files)
        found = [use for path in sorted(by_path) for use in _uses_in(index, index.files[path], bare, by_path[path])]
        found.sort(key=lambda use: (use.kind == "import", use.kind == "inherit", paths.is_secondary(use.path)))
        items = [use._replace(text=one_line(index.line(use.path, use.line))) for use in found[:limit]]
        return Found(items, len(found), () if found else _similar(index, bare))

    return with_index(project, answer)


def signature(index: Index, definition: Definition) -> str:
    """The line of a definition that names it. Annotations and a return type may stand on lines before that."""
    lines = index.lines(definition.path, definition.start_line, min(definition.end_line, definition.start_line + 8))
    naming = (line for line in lines if definition.name in line and not line.lstrip().startswith("@"))
    return one_line(next(naming, lines[0] if lines else "")).removesuffix("{").rstrip()


def _owner_and_name(name: str) -> tuple[str, str]:
    """Split `Session.send` or `Session::send`. The owner is empty for a bare name."""
    *owners, bare = re.split(r"\.|::|->|(?<=\w)#", one_line(name, 500).removesuffix("()"))
    return (owners[-1] if owners else ""), bare


def _belongs_to(definition: Definition, owner: str) -> bool:
    return not owner or owner in (definition.parent, paths.subject(definition.path))


def _is_minor(definition: Definition) -> bool:
    return definition.kind in ("declaration", "impl")


def _defines_unrelated_namesake(index: Index, file: File, name: str, owner: str) -> bool:
    """Whether the file defines the same name for another owner, and never mentions this one."""
    own = [each for each in index.definitions(file) if each.name == name]
    return bool(own) and not any(_belongs_to(each, owner) for each in own) and owner not in index.text(file.path)


def _uses_in(index: Index, file: File, name: str, found: list[tuple[str, str, int]]) -> Iterator[Use]:
    definitions = [each for each in index.definitions(file) if each.kind != "variable"]
    for line, kind in sorted({(line, kind) for used, kind, line in found if used == name}):
        inner = next((each for each in reversed(definitions) if each.start_line <= line <= each.end_line), None)
        caller = ""
        if inner:
            caller = f"{inner.parent}.{inner.name}" if inner.parent else inner.name
        yield Use(file.path, line, kind, caller, text="")


def _similar(index: Index, name: str) -> tuple[str, ...]:
    names = sorted({each.name for each in index.containing("") if abs(len(each.name) - len(name)) <= 3})
    return () if name in names else tuple(nearest(name, names, 0.8))
