"""Find placeholders and hollow tests among the lines that a change added."""

import ast
import re
import warnings
from collections.abc import Iterator

from meridian.review.case import Case, is_code, is_test_code
from meridian.text import one_line

Function = ast.FunctionDef | ast.AsyncFunctionDef

_COMMENT = r"(?:^|\s)(?:#|//|/\*|\*|--|<!--)"
_PLACEHOLDER = re.compile(
    rf"{_COMMENT}(?:.*\s)?(?:TODO|FIXME|XXX)\b"
    rf"|{_COMMENT}[\s.]*(?i:(?:rest of (?:the )?|existing |your )(?:code|implementation)"
    r"(?: (?:goes )?here| unchanged| ?\.\.\.))"
    r"|\b(?:todo|unimplemented)!\(|\bthrow new NotImplemented|(?i:\b(?:throw|panic)\b.*\bnot (?:yet )?implemented)"
)
_ALWAYS_TRUE = re.compile(
    r"^\s*(?:assert (?:True|1)\s*(?:$|,|#)|(?:self\.)?assertTrue\([Tt]rue\)|expect\(true\)\.toBe\(true\))"
)
_SWITCHED_OFF = re.compile(r"^\s*(?:@pytest\.mark\.skip\b|@unittest\.skip\(|(?:it|test|describe)\.skip\(|@Disabled\b)")


def placeholders(case: Case) -> list[str]:
    found: list[str] = []
    for path, added in case.added_lines().items():
        if is_code(path) or path.endswith((".html", ".css")):
            found += _matches(case, path, added, _PLACEHOLDER)
        if not is_test_code(path):
            found += (
                f"{path}:{each.lineno}: {each.name} is a stub"
                for each, parent in _changed_functions(case, path, added)
                if _is_stub(each, parent)
            )
    return found


def hollow_tests(case: Case) -> list[str]:
    found: list[str] = []
    for path, added in case.added_lines().items():
        if is_test_code(path):
            found += _matches(case, path, added, _ALWAYS_TRUE) + _matches(case, path, added, _SWITCHED_OFF)
            found += (
                f"{path}:{each.lineno}: {each.name} checks nothing"
                for each, _ in _changed_functions(case, path, added)
                if each.name.startswith("test") and not _statements(each)
            )
    return found


def _matches(case: Case, path: str, added: dict[int, str], pattern: re.Pattern[str]) -> list[str]:
    """The added lines that match. A line that was in the file before has only moved, and is left out."""
    hits = {number: line.strip() for number, line in added.items() if pattern.search(line[:500])}
    before = {line.strip() for line in (case.content(case.base, path) or "").splitlines()} if hits else set[str]()
    return [f"{path}:{number}: {one_line(line)}" for number, line in hits.items() if line not in before]


def _changed_functions(case: Case, path: str, added: dict[int, str]) -> Iterator[tuple[Function, ast.AST]]:
    """The Python functions that hold an added line, each with the node around it."""
    if not path.endswith(".py"):
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse((case.content(case.head, path) or "").removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return
    for parent in ast.walk(module):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, Function) and any(n in added for n in range(node.lineno, (node.end_lineno or 0) + 1)):
                yield node, parent


def _is_stub(function: Function, parent: ast.AST) -> bool:
    """True for a top-level function that does nothing. An empty method may be a hook, so the reviewer judges it."""
    if not isinstance(parent, ast.Module) or function.decorator_list:
        return False
    statements = _statements(function)
    return not statements or ast.unparse(statements[0]).startswith("raise NotImplemented")


def _statements(function: Function) -> list[ast.stmt]:
    """Its body, less `pass`, `...` and the docstring."""
    return [
        node
        for node in function.body
        if not (isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)))
    ]
