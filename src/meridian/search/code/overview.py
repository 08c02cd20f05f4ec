"""A map of a checkout: the definitions that the rest of the code uses most, as many as a budget holds."""

import math
from collections import Counter, defaultdict

from meridian.llm.tokens import estimate
from meridian.search.code import lookup, paths, uses
from meridian.search.code.index import Definition, Index, with_index
from meridian.store.project import Project
from meridian.text import is_under, printable

_FUNCTION_KINDS = ("function", "method")


def repository_map(project: Project, budget_tokens: int, under: str = "") -> str:
    return with_index(project, lambda index: _draw(index, budget_tokens, under))


def _draw(index: Index, room: int, under: str) -> str:
    """Add definitions, most important first, until `room` tokens are used; then bare paths, while they fit."""
    shown: dict[str, dict[int, str]] = {}
    for definition in _by_importance(index, under):
        rows = _rows(index, definition)
        new = [row for line, row in rows.items() if line not in shown.get(definition.path, {})]
        if definition.path not in shown:
            new.append(definition.path)
        cost = sum(estimate(row + "\n") for row in new)
        if cost > room:
            break
        room -= cost
        shown.setdefault(definition.path, {}).update(rows)
    for path in sorted(index.files, key=lambda path: (paths.is_secondary(path), path.count("/"))):
        if path not in shown and is_under(path, under) and (cost := estimate(path + "\n")) <= room:
            room -= cost
            shown[path] = {}
    lines: list[str] = []
    for path in sorted(shown):
        lines.append(path)
        lines += [row for _, row in sorted(shown[path].items())]
    return printable("\n".join(lines))


def _rows(index: Index, definition: Definition) -> dict[int, str]:
    """The map's rows for a definition and for those that enclose it, by line number."""
    chain = [
        each
        for each in index.definitions(index.files[definition.path])
        if each.start_line <= definition.start_line and definition.end_line <= each.end_line
    ]
    return {
        each.start_line: f"{'  ' * depth}{each.start_line} {lookup.signature(index, each)}"
        for depth, each in reversed(list(enumerate(chain, 1)))
    }


def _by_importance(index: Index, under: str) -> list[Definition]:
    """The definitions, most important first.

    A name counts by the files that use it, shared among those that define it.
    """
    imported: Counter[str] = Counter()
    used: Counter[str] = Counter()
    for found in uses.in_files(index, (file for path, file in index.files.items() if paths.is_source(path))).values():
        used.update({name for name, _, _ in found})
        imported.update({name for name, kind, _ in found if kind != "call"})
    # Of several overloads, the last stands for all.
    distinct = {(each.path, each.parent, each.name): each for each in index.containing("") if each.kind != "impl"}
    definitions = distinct.values()
    functions = {(each.path, each.name) for each in definitions if each.kind in _FUNCTION_KINDS}
    types = {(each.path, each.name) for each in definitions if each.kind not in _FUNCTION_KINDS}
    defining_files: dict[str, set[str]] = defaultdict(set)
    for each in definitions:
        defining_files[each.name].add(each.path)

    def importance(each: Definition) -> float:
        # A call of `append` or `get` is most often of a built-in, so a member's count is not taken at its word.
        calls = math.log2(1 + used[each.name]) if each.parent else used[each.name]
        weight = (0.1 if paths.is_secondary(each.path) else 1) * (0.5 if each.name.startswith("_") else 1)
        return weight * (1 + calls + imported[each.name]) / len(defining_files[each.name])

    local = functions - types
    visible = [each for each in definitions if is_under(each.path, under) and (each.path, each.parent) not in local]
    return sorted(visible, key=lambda each: -importance(each))
