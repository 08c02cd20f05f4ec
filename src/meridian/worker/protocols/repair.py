"""Repair what weak models do to a Python file: leave half of it out, append a demonstration, or write wrong tests."""

import ast
import re
from collections.abc import Collection
from itertools import dropwhile
from typing import NamedTuple

from meridian.worker.tools import source

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class _Statement(NamedTuple):
    """A top-level statement, with its range of lines counted from 0."""

    name: str
    """What it defines; empty if nothing."""
    start: int
    end: int
    text: str


def graft(original: str, written: str, task: str) -> str | None:
    """The original with the definitions that the model rewrote; None if there are none, or either does not parse.

    Of what the model added, only what the task names or the new code uses is taken.
    """
    old, new = _statements(original), _statements(written)
    by_name = {each.name: each for each in new if each.name}
    replaced = [each for each in old if each.name in by_name and each.text != by_name[each.name].text]
    if not replaced:
        return None
    needed = set(re.findall(r"\w+", " ".join([task, *(by_name[each.name].text for each in replaced)])))
    missing = needed - {each.name for each in old}
    added = [each for each in new if each.name in missing]
    lines = source.lines(original)
    for each in reversed(replaced):
        before = "".join(f"{extra.text}\n\n\n" for extra in added) if each is replaced[0] else ""
        ending = "\n" if lines[each.end - 1].endswith("\n") else ""
        lines[each.start : each.end] = [before + by_name[each.name].text + ending]
    return "".join(lines)


def without_demonstration(original: str, written: str) -> str:
    """Drop the calls to `print` with which a model shows off its work at the end of a file that printed nothing."""
    tree = _parsed(written)
    if not tree or "print(" in original:
        return written
    kept = list(dropwhile(lambda node: ast.unparse(node).startswith("print("), reversed(tree.body)))
    if not kept or len(kept) == len(tree.body):
        return written
    ending = "\n" if original.endswith("\n") else ""
    return "".join(source.lines(written)[: kept[0].end_lineno]).rstrip("\n") + ending


def changes_code(original: str, written: str) -> bool:
    """Whether more than docstrings, comments and layout differ."""
    trees = [tree for tree in map(_parsed, (original, written)) if tree]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, (ast.Module, ast.ClassDef, *_FUNCTIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return len({ast.dump(tree) for tree in trees}) > 1


def without_tests(text: str, names: Collection[str]) -> str | None:
    """The text without the named tests; None if that would remove nothing, leave no test, or leave a class empty."""
    tree = _parsed(text)
    if tree is None:
        return None
    tests = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and node.name.startswith("test")]
    failing = [node for node in tests if node.name in names]
    if not 0 < len(failing) < len(tests):
        return None
    lines = source.lines(text)
    for node in sorted(failing, key=lambda node: node.lineno, reverse=True):
        start = _first_line(node)
        if start > 0 and lines[start - 1].isspace():
            start -= 1
        del lines[start : node.end_lineno]
    rest = "".join(lines)
    return rest if _parsed(rest) else None


def _parsed(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _first_line(node: ast.stmt) -> int:
    """The index of a statement's first line, its decorators included."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1


def _statements(text: str) -> list[_Statement]:
    tree = _parsed(text)
    if tree is None:
        return []
    lines = source.lines(text)
    statements: list[_Statement] = []
    for node in tree.body:
        start, end = _first_line(node), node.end_lineno or 0
        statements.append(_Statement(_name(node), start, end, "".join(lines[start:end]).rstrip("\n")))
    return statements


def _name(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return (alias.asname or alias.name).partition(".")[0]
        case _:
            return ""
