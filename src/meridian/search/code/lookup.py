"""Where a name is defined, and where it is used."""

import re
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from meridian.search.code import paths
from meridian.search.code.index import Definition, File, Index, consult
from meridian.store.project import Project
from meridian.text import nearest, one_line

T = TypeVar("T")


class Found(NamedTuple, Generic[T]):
    items: list[T]
    total: int
    similar: tuple[str, ...] = ()
    """Names to try instead, if this one is unknown."""


class Symbol(NamedTuple):
    path: str
    name: str
    kind: str
    parent: str
    start_line: int
    end_line: int
    signature: str


class Use(NamedTuple):
    path: str
    line: int
    kind: str
    """`call`, `inherit` or `import`."""
    caller: str
    text: str


def symbols(project: Project, name: str = "", under: str = "", limit: int = 50) -> Found[Symbol]:
    """The definitions of a name, or else of the names that contain it. With no name, all in the order of the files."""
    owner, bare = _split(name)

    def answer(index: Index) -> Found[Symbol]:
        def wanted(definitions: list[Definition]) -> list[Definition]:
            return [each for each in definitions if paths.is_under(each.path, under) and _is_in(each, owner)]

        found = wanted(index.named(bare)) or wanted(index.containing(bare))
        if bare:
            found.sort(key=lambda each: (each.name != bare, paths.is_secondary(each.path), _is_minor(each)))
        items = [Symbol(*each, signature(index, each)) for each in found[:limit]]
        return Found(items, len(found), () if found else _similar(index, bare))

    return consult(project, answer)


def callers(project: Project, name: str, under: str = "", limit: int = 50) -> Found[Use]:
    """The calls of a name, then the types that inherit from it, then its imports. Types are not inferred."""
    owner, bare = _split(name)

    def answer(index: Index) -> Found[Use]:
        files = [file for file in index.users(bare) if paths.is_under(file.path, under)]
        found = [use for file in files for use in _uses(index, file, bare, owner)]
        found.sort(key=lambda use: (use.kind == "import", use.kind == "inherit", paths.is_secondary(use.path)))
        items = [use._replace(text=one_line(index.line(use.path, use.line))) for use in found[:limit]]
        return Found(items, len(found), () if found else _similar(index, bare))

    return consult(project, answer)


def signature(index: Index, definition: Definition) -> str:
    """The line that names it: annotations and a return type may stand on lines before that."""
    lines = index.lines(definition.path, definition.start_line, min(definition.end_line, definition.start_line + 8))
    naming = (line for line in lines if definition.name in line and not line.lstrip().startswith("@"))
    return one_line(next(naming, lines[0] if lines else "")).removesuffix("{").rstrip()


def _split(name: str) -> tuple[str, str]:
    *owners, bare = re.split(r"\.|::|->|(?<=\w)#", one_line(name, 500).removesuffix("()"))
    return "".join(owners[-1:]), bare


def _is_in(definition: Definition, owner: str) -> bool:
    return not owner or owner in (definition.parent, paths.subject(definition.path))


def _is_minor(definition: Definition) -> bool:
    return definition.kind in ("declaration", "impl")


def _uses(index: Index, file: File, name: str, owner: str) -> Iterator[Use]:
    definitions = [each for each in index.definitions(file) if each.kind != "variable"]
    # A file that defines the same name for another owner, and never mentions this one, means its own.
    own = [each for each in definitions if each.name == name]
    if own and not any(_is_in(each, owner) for each in own) and owner not in "\n".join(index.lines(file.path)):
        return
    for line, kind in sorted({(line, kind) for used, kind, line in index.uses(file) if used == name}):
        inner = next((each for each in reversed(definitions) if each.start_line <= line <= each.end_line), None)
        yield Use(file.path, line, kind, ".".join(filter(None, (inner.parent, inner.name))) if inner else "", "")


def _similar(index: Index, name: str) -> tuple[str, ...]:
    names = sorted({each.name for each in index.containing("") if abs(len(each.name) - len(name)) <= 3})
    return () if name in names else tuple(nearest(name, names, 0.8))
