"""Repair what weak models do to a Python file: leave half of it out, append a demonstration, or write failing tests."""

import ast
import re
import warnings
from collections.abc import Collection
from itertools import dropwhile
from typing import NamedTuple

from meridian.worker.tools import source

_SHORT_BODY = 25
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
    tree = parsed(written)
    if not tree or "print(" in original:
        return written
    kept = list(dropwhile(lambda node: ast.unparse(node).startswith("print("), reversed(tree.body)))
    if not kept or len(kept) == len(tree.body):
        return written
    ending = "\n" if original.endswith("\n") else ""
    return "".join(source.lines(written)[: kept[0].end_lineno]).rstrip("\n") + ending


def without_body(text: str, task: str) -> str | None:
    """The text with the code of the one function that the task names cut out, if that is short and documented."""
    tree = parsed(text)
    functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)] if tree else []
    match [node for node in functions if node.name in re.findall(r"\w+", task)] or functions:
        case [function] if ast.get_docstring(function) and len(function.body) > 1:
            start, end = function.body[0].end_lineno or 0, function.end_lineno or 0
            lines = source.lines(text)
            return "".join([*lines[:start], *lines[end:]]) if 0 < end - start <= _SHORT_BODY else None
        case _:
            return None


def changes_code(original: str, written: str) -> bool:
    """Whether more than docstrings, comments and layout differ."""
    trees = [tree for tree in map(parsed, (original, written)) if tree]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, (ast.Module, ast.ClassDef, *_FUNCTIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return len({ast.dump(tree) for tree in trees}) > 1


def with_expected_failures(text: str, names: Collection[str]) -> str:
    """The text with the named tests marked as expected to fail, in the way of their test runner."""
    tree = parsed(text)
    if tree is None:
        return text
    module, mark = ("unittest", "expectedFailure") if "TestCase" in text else ("pytest", "mark.xfail")
    lines = source.lines(text)
    failing = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and node.name in names]
    for node in sorted(failing, key=lambda node: node.lineno, reverse=True):
        indentation = lines[node.lineno - 1][: node.col_offset]
        lines.insert(_first_line(node), f"{indentation}@{module}.{mark}  # Either this test or the code is wrong.\n")
    if failing and not re.search(rf"^import {module}$", text, re.M):
        has_docstring = ast.get_docstring(tree) is not None
        code = [node for node in tree.body[has_docstring:] if getattr(node, "module", "") != "__future__"]
        lines.insert(_first_line(code[0]), f"import {module}\n")
    return "".join(lines)


def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _first_line(node: ast.stmt) -> int:
    """The index of a statement's first line, its decorators included."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1


def _statements(text: str) -> list[_Statement]:
    tree = parsed(text)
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
