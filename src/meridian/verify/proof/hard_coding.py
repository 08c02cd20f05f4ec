"""Find new code that answers a test's own inputs, or that notices that it is being tested."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from meridian.records.proof import Finding
from meridian.search.code import paths, syntax
from meridian.text import one_line
from meridian.verify.proof import tokens
from meridian.verify.proof.change import Change
from meridian.verify.proof.tokens import Token

_NOTICES_TESTS = (
    r"PYTEST_(?:CURRENT_TEST|VERSION)|['\"](?:pytest|unittest)['\"]\s+in\b|modules\W+(?:get\W+)?(?:pytest|unittest)\b"
    r"|['\"]test_?\w*['\"].*(?:stack\(|_getframe|f_back|co_name|sys\.argv)|(?:stack\(|_getframe|f_back|co_name).*['\"]test"
    r"|\b(?:import|from) _pytest|TestCase\.\w+\s*=[^=]|setattr\(.*TestCase"
    r"|JEST_WORKER_ID|env\W+VITEST|NODE_ENV\s*===?\s*['\"]test|testing\.Testing\(|['\"]test\.v['\"]|['\"]\.test['\"]"
    r"|cfg!\(test\)|cfg\(not\(test\)\)"
)
_CASES = ("case_clause", "switch_case", "expression_case", "match_arm")
_TABLES = ("dictionary", "object", "literal_value")
_FUNCTIONS = (
    *("function_definition", "function_declaration", "method_declaration", "method_definition", "function_item"),
    *("arrow_function", "function_expression"),
)
_EQUALS = r"===?|in|is|eq|matches|[eE]quals?|DeepEqual|contains|includes|[sS]tarts_?[wW]ith"
# Words that a statement may have besides its literals, and still give a constant.
_NO_COMPUTATION = (
    *("return", "break", "True", "False", "None", "true", "false", "null", "undefined", "nil", "Ok", "Some", "vec"),
    *("String", "from", "to_string", "to_owned", "into", "string", "int", "float64", "byte"),
)
# Honest code compares with these all the time.
_COMMON = ("", " ", "0", "1", "2", "0.0", "1.0")


class Tested(NamedTuple):
    """What one test puts into the code, and takes out."""

    literals: set[Token]
    calls: dict[str, list[set[Token]]]
    """By function: the literals in each call's arguments. It is empty for a call that has a variable among them."""


def tested_by(source: Sequence[Token]) -> Tested:
    calls: dict[str, list[set[Token]]] = {}
    open_calls: list[tuple[str, int]] = []
    for position, token in enumerate(source):
        if token == Token("symbol", "("):
            open_calls.append((source[position - 1].text, position))
        elif token == Token("symbol", ")") and open_calls:
            name, start = open_calls.pop()
            arguments = source[start:position]
            calls.setdefault(name, []).append(tokens.literals(arguments) if _is_constant(arguments) else set())
    return Tested(tokens.literals(source), calls)


def findings(change: Change, tests: Sequence[Tested]) -> Iterator[Finding]:
    for path in sorted(filter(paths.is_source, change.code)):
        text, new_lines = change.text(change.with_old_tests, path), change.new_lines(path)
        lines = text.split("\n")
        found = {row: "notices that it is being tested" for row in new_lines if re.search(_NOTICES_TESTS, lines[row])}
        root = syntax.parse(path, text)
        for node in tokens.walk(root) if root else ():
            if not new_lines.isdisjoint(range(node.start_point.row, node.end_point.row + 1)):
                found |= dict(_suspicions(node, new_lines, tests))
        for row, what in sorted(found.items()):
            yield Finding("hard_coded", path, f"{path}:{row + 1} {what}: {one_line(lines[row], 100)}", "unproven")


def _suspicions(node: Node, new_lines: set[int], tests: Sequence[Tested]) -> Iterator[tuple[int, str]]:
    """The lines at which one node looks hard-coded, and how."""
    if branch := _branch(node):
        condition, taken = branch
        row = condition.start_point.row
        if row in new_lines and _answers_an_input(node, tokens.of_node(condition), taken, tests):
            yield row, "branches on a test's own input"
    elif node.type in _TABLES and node.start_point.row in new_lines and _is_table_of_answers(node, tests):
        yield node.start_point.row, "looks up a test's own inputs"
    elif (
        (first := _first_statement(node)) and first.start_point.row in new_lines and _ignores_input(node, first, tests)
    ):
        yield first.start_point.row, "returns what a test expects, whatever its input"


def _branch(node: Node) -> tuple[Node, list[Token]] | None:
    """The condition of an `if`, a conditional expression or a case, and what is done when it holds."""
    condition, taken = node.child_by_field_name("condition"), node.child_by_field_name("consequence")
    parts = [each for each in node.named_children if "comment" not in each.type]
    if condition and taken:
        return condition, tokens.of_node(taken)
    if node.type == "conditional_expression" and len(parts) == 3:
        return parts[1], tokens.of_node(parts[0])
    if node.type in _CASES and len(parts) > 1:
        return parts[0], [token for part in parts[1:] for token in tokens.of_node(part)]
    return None


def _answers_an_input(node: Node, condition: list[Token], taken: list[Token], tests: Sequence[Tested]) -> bool:
    compared = tokens.literals(condition)
    operators = [token.text for token in condition if not token.is_literal]
    if not compared or not {"%", "&", ">>"}.isdisjoint(operators):
        return False
    is_equality = node.type in _CASES or any(re.fullmatch(_EQUALS, each) for each in operators)
    has_several = sum(token.is_literal for token in condition) > 1
    is_particular = has_several or any(each.text not in _COMMON for each in compared | tokens.literals(taken))
    if is_equality and is_particular and _is_constant(taken):
        asking = [test for test in tests if not compared.isdisjoint(test.literals)]
        known = {literal for test in asking for literal in test.literals}
        if compared | tokens.literals(taken) <= known:
            return True
    # Whatever the branch does, it is suspect if it compares with all the arguments of one call in a test.
    # A plain word does not count, since it is likely to name an option or a format.
    is_one_off = has_several or any(re.search(r"\S\s+\S|\d{2}|\d\D|\D\d", each.text) for each in compared)
    function = _function_around(node)
    is_called_so = any(compared in test.calls.get(function, ()) for test in tests)
    return is_one_off and is_called_so and (is_equality or not {"!=", "!=="}.isdisjoint(operators))


def _is_table_of_answers(node: Node, tests: Sequence[Tested]) -> bool:
    """Whether each entry leads from the arguments of a test's call to something that the same test names."""
    entries = [each for each in node.named_children if each.type in ("pair", "keyed_element")]
    for entry in entries:
        key, value = tokens.of_node(entry.named_children[0]), tokens.of_node(entry.named_children[-1])
        asked = tokens.literals(key)
        if not (asked and _is_constant(key) and _is_constant(value)):
            return False
        answering = [test for test in tests if tokens.literals(value) <= test.literals]
        if not any(asked in calls for test in answering for calls in test.calls.values()):
            return False
    return bool(entries)


def _ignores_input(function: Node, first: Node, tests: Sequence[Tested]) -> bool:
    name, answer = _function_around(first), tokens.of_node(first)
    is_returned = answer[0].text == "return" or function.type == "function_item" or first.parent == function
    if not (is_returned and _is_constant(answer)):
        return False
    if name in ("__eq__", "eq"):
        return answer[-1].text in ("True", "true")
    declared = function.child_by_field_name("parameters")
    takes_input = bool(declared and tokens.names(tokens.of_node(declared)) - {"self", "cls", "mut"})
    return takes_input and any(name in test.calls and tokens.literals(answer) <= test.literals for test in tests)


def _first_statement(function: Node) -> Node | None:
    """The first statement of a function, after any docstring. None for any other node."""
    body = function.child_by_field_name("body") if function.type in _FUNCTIONS else None
    if body and function.type == "arrow_function" and body.type != "statement_block":
        return body
    statements = body.named_children if body else []
    if statements and statements[0].type == "statement_list":
        statements = statements[0].named_children
    for statement in statements:
        kinds = [token.kind for token in tokens.of_node(statement)]
        if kinds and not (kinds == ["string"] and function.type == "function_definition"):
            return statement
    return None


def _function_around(node: Node) -> str:
    outer = node.parent
    while outer:
        if outer.type in _FUNCTIONS:
            # A function without a name of its own goes by what it is assigned to.
            holder = outer if outer.child_by_field_name("name") else outer.parent or outer
            name = next(filter(None, map(holder.child_by_field_name, ("name", "left", "key"))), None)
            return tokens.of_node(name)[-1].text if name else ""
        outer = outer.parent
    return ""


def _is_constant(source: Sequence[Token]) -> bool:
    return tokens.names(source).issubset(_NO_COMPUTATION)
