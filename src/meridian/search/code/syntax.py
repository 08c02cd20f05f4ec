"""Read one file's definitions and uses, and check its syntax."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from meridian.search.code import paths
from meridian.search.code.grammars import GRAMMARS, Grammar
from meridian.text import encode, one_line

_TYPES = ("class", "struct", "interface", "trait", "impl", "enum")
# The fields that lead from a declarator, or from a qualified or generic name, down to the bare name.
_TOWARDS_NAME = ("declarator", "name", "attribute", "property", "field", "function", "type", "value")
_DECLARED = re.compile(
    r"^[ \t]*(?:[a-z]+[ \t]+){0,5}"
    r"(class|interface|struct|enum|trait|object|protocol|record|module|defmodule|type|data|newtype"
    r"|function|func|fun|fn|def|defp|defmacro|sub|proc)[ \t]+(?:\w+[.:])*([^\W\d]\w*)"
)


class Definition(NamedTuple):
    """A named function, type or variable. `parent` is the definition that it belongs to, if any."""

    name: str
    kind: str
    parent: str
    start_line: int
    end_line: int


Use = tuple[str, str, int]
"""A name, the kind of use, and its line."""


def definitions(path: str, text: str) -> list[Definition]:
    """A file's definitions in order, each before those that it contains."""
    grammar = GRAMMARS.get(paths.suffix(path))
    if not grammar:
        return list(_definitions_by_keyword(text)) if paths.is_source(path) else []
    found: dict[int, tuple[Node, Definition]] = {}
    for captures in _matches(grammar, text, defining=True):
        position = captures["name"][0].start_byte
        node, definition = _definition(captures)
        # `const f = () => 1` matches as both, and is a function.
        if definition.name and (position not in found or definition.kind != "variable"):
            found[position] = node, definition
    return list(_nest(list(found.values())))


def uses(path: str, text: str) -> list[Use]:
    """A file's calls, imports and base classes."""
    grammar = GRAMMARS.get(paths.suffix(path))
    if not grammar:
        return []
    found: list[Use] = []
    for captures in _matches(grammar, text, defining=False):
        # A capture that starts with an underscore only serves a pattern's own condition.
        found += [_use(kind, nodes[0]) for kind, nodes in captures.items() if not kind.startswith("_")]
    return found


def parse(path: str, text: str) -> Node | None:
    """The root of a file's syntax tree; None if its language is unknown."""
    grammar = GRAMMARS.get(paths.suffix(path))
    return Parser(_language(grammar)).parse(encode(text)).root_node if grammar else None


def first_error(path: str, text: str) -> str | None:
    """Where the text stops being valid in the language of `path`; None if it is valid or the language is unknown."""
    if not (node := parse(path, text)):
        return None
    if not node.has_error:
        # The grammar forgives wrong indentation, the commonest damage that an edit does to Python.
        return _python_error(text) if GRAMMARS[paths.suffix(path)] is GRAMMARS["py"] else None
    while faulty := next((child for child in node.children if child.has_error or child.is_missing), None):
        node = faulty
    problem = f"missing {node.type}" if node.is_missing else f"unexpected {one_line(_text(node), 60)}"
    return f"line {node.start_point[0] + 1}: {problem}"


def _python_error(text: str) -> str | None:
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(encode(text.removeprefix("\ufeff")).decode())
    except IndentationError as error:
        return f"line {error.lineno}: {error.msg}"
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass  # The project may be written for a newer Python than ours.
    return None


@cache
def _language(grammar: Grammar) -> Language:
    pointer: object = getattr(import_module(grammar.module), grammar.function)()
    return Language(pointer)


@cache
def _query(grammar: Grammar, defining: bool) -> Query:
    patterns = [pattern for pattern in re.split(r"\n(?=\()", grammar.query) if ("@name" in pattern) == defining]
    return Query(_language(grammar), "\n".join(patterns))


def _matches(grammar: Grammar, text: str, *, defining: bool) -> list[dict[str, list[Node]]]:
    tree = Parser(_language(grammar)).parse(encode(text))
    return [captures for _, captures in QueryCursor(_query(grammar, defining)).matches(tree.root_node)]


def _definition(captures: dict[str, list[Node]]) -> tuple[Node, Definition]:
    kind = next(key for key in captures if key not in ("name", "owner"))
    node = captures[kind][0]
    name, scope = _bare_name(captures["name"][0])
    owner = _bare_name(captures["owner"][0])[0] if "owner" in captures else scope
    last_row, last_column = node.end_point
    # A preprocessor line owns its newline, and so ends at the start of the next.
    end_line = last_row + 1 if last_column else last_row
    return node, Definition(
        one_line(_text(name)), kind, _text(owner) if owner else "", node.start_point[0] + 1, end_line
    )


def _use(kind: str, node: Node) -> Use:
    if kind == "import" and _text(node).startswith(("'", '"', "<")):
        name = paths.subject(_text(node).strip("'\"<>"))
    else:
        node = _bare_name(node)[0]
        name = _text(node)
    return name[:200], kind, node.start_point[0] + 1


def _bare_name(node: Node) -> tuple[Node, Node | None]:
    """The last plain name in a node, and the scope that qualifies it: `*Shape::area(int)` gives area and Shape."""
    scope = None
    while node.named_child_count and node.type not in ("destructor_name", "operator_name", "setter"):
        if qualifier := node.child_by_field_name("scope"):
            scope = qualifier.child_by_field_name("name") or qualifier
        named = next(filter(None, map(node.child_by_field_name, _TOWARDS_NAME)), None)
        node = named or node.named_children[0 if node.type == "generic_type" else -1]
    return node, scope


def _nest(found: list[tuple[Node, Definition]]) -> Iterator[Definition]:
    """Give each definition the one around it as its parent."""
    around: list[tuple[int, Definition]] = []
    for node, definition in sorted(found, key=lambda pair: (pair[0].start_byte, -pair[0].end_byte)):
        while around and around[-1][0] < node.end_byte:
            around.pop()
        outer = around[-1][1] if around else None
        name, kind, parent, start_line, end_line = definition
        if kind == "function" and outer and outer.kind in _TYPES:
            kind = "method"
        yield Definition(name, kind, parent or (outer.name if outer else ""), start_line, end_line)
        if kind != "variable":
            around.append((node.end_byte, definition))


def _definitions_by_keyword(text: str) -> Iterator[Definition]:
    """Find definitions in a language that has no grammar here, by the keywords that most languages share."""
    for number, line in enumerate(text.split("\n"), 1):
        if match := _DECLARED.match(line):
            is_function = match[1].startswith(("f", "def", "sub", "proc")) and match[1] != "defmodule"
            yield Definition(match[2], "function" if is_function else "type", "", number, number)


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")
