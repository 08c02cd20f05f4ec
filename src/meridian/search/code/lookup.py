"""Where a name is defined, and where it is used."""

import re
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from meridian.search.code import paths, uses
from meridian.search.code.index import Definition, File, Index, consult
from meridian.store.project import Project
from meridian.text import nearest, one_line

T = TypeVar("T")


class Found(NamedTuple, Generic[T]):
    items: list[T]
    total: int
    similar: tuple[str, ...] = ()
    """Names to try instead, if this one is unknown."""


class Use(NamedTuple):
    path: str
    line: int
    kind: str
    """`call`, `inherit` or `import`."""
    caller: str
    text: str


def symbols(project: Project, name: str = "", under: str = "", limit: int = 50) -> Found[Definition]:
    """The definitions of a name, or else of the names that contain it. With no name, all in the order of the files."""
    owner, bare = _split(name)

    def answer(index: Index) -> Found[Definition]:
        def wanted(definitions: list[Definition]) -> list[Definition]:
            return [each for each in definitions if paths.is_under(each.path, under) and _is_in(each, owner)]

        found = wanted(index.named(bare)) or wanted(index.containing(bare))
        if bare:
            found.sort(key=lambda each: (each.name != bare, paths.is_secondary(each.path), _is_minor(each)))
        items = [each._replace(signature=signature(index, each)) for each in found[:limit]]
        return Found(items, len(found), () if found else _similar(index, bare))

    return consult(project, answer)


def callers(project: Project, name: str, under: str = "", limit: int = 50) -> Found[Use]:
    """The calls of a name, then the types that inherit from it, then its imports. Types are not inferred."""
    owner, bare = _split(name)

    def answer(index: Index) -> Found[Use]:
        files = [file for file in uses.mentioning(index, bare) if paths.is_under(file.path, under)]
        by_path = uses.in_files(index, (file for file in files if not _means_its_own(index, file, bare, owner)))
        found = [use for path in sorted(by_path) for use in _placed(index, index.files[path], bare, by_path[path])]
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


def _means_its_own(index: Index, file: File, name: str, owner: str) -> bool:
    """Whether the file defines the same name for another owner, and never mentions this one."""
    own = [each for each in index.definitions(file) if each.name == name]
    return bool(own) and not any(_is_in(each, owner) for each in own) and owner not in index.text(file.path)


def _placed(index: Index, file: File, name: str, found: list[tuple[str, str, int]]) -> Iterator[Use]:
    definitions = [each for each in index.definitions(file) if each.kind != "variable"]
    for line, kind in sorted({(line, kind) for used, kind, line in found if used == name}):
        inner = next((each for each in reversed(definitions) if each.start_line <= line <= each.end_line), None)
        yield Use(file.path, line, kind, ".".join(filter(None, (inner.parent, inner.name))) if inner else "", "")


def _similar(index: Index, name: str) -> tuple[str, ...]:
    names = sorted({each.name for each in index.containing("") if abs(len(each.name) - len(name)) <= 3})
    return () if name in names else tuple(nearest(name, names, 0.8))
