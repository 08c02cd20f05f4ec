"""Rescue a Python file that a model wrote only in part, by grafting its definitions onto the original."""

import ast
import re
from typing import NamedTuple

from meridian.worker.tools import source


class _Statement(NamedTuple):
    name: str
    """What it defines; empty if nothing."""
    start: int
    end: int
    text: str


def graft(original: str, written: str, task: str) -> str | None:
    """None unless both parse. Of what the model added, only what the task names or the new code uses is taken."""
    try:
        old, new = _statements(original), _statements(written)
    except (SyntaxError, ValueError):
        return None
    by_name = {each.name: each for each in new if each.name}
    replaced = [each for each in old if each.name in by_name and each.text != by_name[each.name].text]
    if not replaced:
        return None
    needed = set(re.findall(r"\w+", " ".join([task, *(by_name[each.name].text for each in replaced)])))
    added = [each for each in new if each.name in needed - {each.name for each in old}]
    lines = source.lines(original)
    for each in reversed(replaced):
        before = "".join(f"{extra.text}\n\n\n" for extra in added) if each is replaced[0] else ""
        ending = "\n" * lines[each.end - 1].endswith("\n")
        lines[each.start : each.end] = [before + by_name[each.name].text + ending]
    return "".join(lines)


def _statements(text: str) -> list[_Statement]:
    lines, found = source.lines(text), list[_Statement]()
    for node in ast.parse(text).body:
        start, end = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1, node.end_lineno or 0
        found.append(_Statement(_name(node), start, end, "".join(lines[start:end]).rstrip("\n")))
    return found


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
