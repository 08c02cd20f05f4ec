"""Find the tests in a file's text, and tell what each one asserts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from meridian.search.code import syntax
from meridian.verify.proof import tokens
from meridian.verify.proof.tokens import Token

Statement = tuple[Token, ...]

_FUNCTIONS = ("function_definition", "function_declaration", "method_declaration", "function_item")
_BLOCKS = ("block", "statement_block", "statement_list", "module", "program", "source_file")
_DECLARES_A_TEST = r"x?(?:it|test|specify)\b"
# Words whose statement fails a test unless its operands are right.
_COMPARES = (
    r"(?:debug_)?assert|expect(?:$|[A-Z_])|should|raises|warns|require$|_?(?:check|verify|ensure|must|compare)"
    r"|(?:not)?(?:[sS]trict|[dD]eep)\w*Equal$"
)
# Words that fail a test whenever they are reached.
_FAILS = r"(?:[fF]ail|Fatal|Error)(?:f|Now|If)?$|panic$|unreachable$|unwrap|raise$|throw$"
_SAYS_NOTHING = r"(?:debug_)?assert\w*|expect|True|true|None|null|False|false|not|is|in"
# Words with which a test can get past an assertion.
_ESCAPES = ("except", "catch", "suppress", "recover", "catch_unwind", "continue")
# Whole statements that do the same. A `return` with another value is usually in a fake that the test defines.
_LEAVES = (
    r"(?:if .* )?return(?: None| True| true| Ok \( \( \) \))?"
    r"|if (?:\( )?[fF]alse(?: [:)])?|exit 0|set \+ e|.*\| \| true"
)
_LOOPS = ("for", "forEach", "each")
_EXACT = r"==|assert(?:_eq|\w*Equals?)$|to(?:Be|(?:Strict)?Equal)$|(?:Deep|deep|strict)?Equal$"
_DOT = Token("symbol", ".")
# Separators, which formatters add and remove.
_LAYOUT = (",", ";", "\n", "")


class Case(NamedTuple):
    """The source of one test. Tests of one name in one file count as one."""

    statements: Sequence[Statement]
    """The first is its heading, with any decorators. A statement that holds others stands without them."""
    assertions: Sequence[Statement]

    @property
    def tokens(self) -> list[Token]:
        return [token for statement in self.statements for token in statement]


class TestFile(NamedTuple):
    cases: dict[str, Case]
    """By the name of the test's function, or by its title."""
    whole: Case
    """The whole file. It stands in for a test whose title is computed."""
    helpers: Collection[str] = ()
    """The other functions that assert something."""


def read(path: str, text: str) -> TestFile:
    if not (root := syntax.parse(path, text)):
        lines = [tuple(tokens.of_text(line)) for line in text.splitlines() if not line.lstrip().startswith("#")]
        lines = [line for line in lines if line]
        return TestFile({}, Case(lines, [line for line in lines if _asserts(line, ()) or _is_shell_test(line)]))
    tests: dict[str, list[Statement]] = {}
    helpers: set[str] = set()
    for node in tokens.walk(root):
        if name := _test_name(node):
            tests.setdefault(name, []).extend(_statements(node))
        elif node.type in (*_FUNCTIONS, "variable_declarator") and (named := node.child_by_field_name("name")):
            _, *body = _statements(node)
            if any(_asserts(statement, helpers) for statement in body):
                helpers.add(tokens.source(named))

    def case(statements: list[Statement]) -> Case:
        return Case(statements, [each for each in statements if _asserts(each, helpers)])

    return TestFile({name: case(statements) for name, statements in tests.items()}, case(_statements(root)), helpers)


def how_disarmed(old: Case, new: Case, elsewhere: Collection[Statement]) -> str:
    """What was done to a test so that it checks less, in words; empty if nothing was, or it checks something else.

    `elsewhere` has the assertions of all changed test files now, since one may have moved to another test.
    """
    if old.assertions and not new.assertions:
        return "asserts nothing any more"
    if Counter(new.assertions) - Counter(old.assertions):
        return ""
    if dropped := sum(each not in elsewhere for each in set(old.assertions)):
        return "lost an assertion" if dropped == 1 else f"lost {dropped} assertions"
    if _lost_rows(old, new):
        return "lost some of its cases"
    return "can now get past its assertions" if _escapes(new) > _escapes(old) else ""


def only_writes_snapshots(case: Case) -> bool:
    """Whether all that a test asserts is that a value matches a snapshot, which its first run would write."""
    return all("toMatchSnapshot" in tokens.names(each) for each in case.assertions)


def is_loosened(old: Case, new: Case) -> bool:
    """Whether an assertion of equality has given way to a vaguer one."""
    gone, added = set(old.assertions) - set(new.assertions), set(new.assertions) - set(old.assertions)
    return bool(added) and any(map(_is_exact, gone)) and not any(map(_is_exact, added))


def _test_name(node: Node) -> str | None:
    if node.type in _FUNCTIONS and (named := node.child_by_field_name("name")):
        name = tokens.source(named)
        if node.type == "function_item":
            return name if any("test" in tokens.source(each) for each in _attributes(node)) else None
        return name if name.startswith(("test", "Test", "Fuzz")) else None
    if node.type == "call_expression":
        callee, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if callee and arguments and arguments.named_child_count > 1:
            title = tokens.of_node(arguments.named_children[0])
            if [each.kind for each in title] == ["string"] and re.match(_DECLARES_A_TEST, tokens.source(callee)):
                return title[0].text
    return None


def _attributes(node: Node) -> list[Node]:
    """The attributes of a Rust item, or the decorators of a Python function."""
    found: list[Node] = []
    before = node.prev_named_sibling
    while before and (before.type in ("attribute_item", "decorator") or "comment" in before.type):
        if "comment" not in before.type:
            found.insert(0, before)
        before = before.prev_named_sibling
    return found


def _statements(top: Node) -> list[Statement]:
    heading = [token for each in _attributes(top) for token in tokens.of_node(each)]
    found = [heading]
    waiting = [(top, heading)]
    while waiting:
        node, statement = waiting.pop()
        if "comment" in node.type:
            continue
        if tokens.is_leaf(node):
            statement.append(tokens.of_leaf(node))
            continue
        inner = [(child, list[Token]() if node.type in _BLOCKS else statement) for child in node.children]
        found.extend(own for _, own in inner if own is not statement)
        waiting.extend(reversed(inner))
    cleaned = [tuple(each for each in statement if each.is_literal or each.text not in _LAYOUT) for statement in found]
    # A statement with no name in it is a docstring or a brace.
    return [cleaned[0], *(statement for statement in cleaned[1:] if tokens.names(statement))]


def _asserts(statement: Statement, helpers: Collection[str]) -> bool:
    """Whether a statement is an assertion, or calls one of `helpers`, which are the functions that assert."""
    texts = [token.text if token.kind != "string" else "" for token in statement]
    spelt = " ".join(texts)
    if re.search(r"(?:^| )(?:def|func|fn|function) \w+ [(<]|^import |^from \S.* import ", spelt):
        return "should_panic" in texts
    words = tokens.names(statement)
    # In Go, a helper that is given `t` can fail the test.
    is_given_t = bool(re.search(r"\( t (?![.*])", spelt))
    if is_given_t or not words.isdisjoint(helpers) or any(re.match(_FAILS, word) for word in words):
        return True
    return any(re.match(_COMPARES, word) for word in words) and not _always_holds(statement)


def _always_holds(statement: Statement) -> bool:
    """True for `assert True`, `expect(1).toBe(1)`, `assert x or True` and `assert x == x`."""
    words = tokens.names(statement)
    # A name after a dot is a matcher such as `toBe`, once nothing but a literal stands before it.
    operands = [token.text for before, token in pairwise(statement) if token.kind == "name" and before != _DOT]
    is_direct = any(word.startswith(("assert", "expect")) for word in words)
    if is_direct and all(re.fullmatch(_SAYS_NOTHING, word) for word in operands):
        return True
    text = _spelt(statement)
    return bool(re.search(r"(?:\bor|\|\|) [tT]rue\b|^assert [tT]rue or|^assert (.+) == \1$", text))


def _is_shell_test(line: Statement) -> bool:
    return any(token.text in ("test", "[", "grep", "diff", "cmp") for token in line)


def _escapes(case: Case) -> int:
    """How many ways a test has to get past its assertions, such as `return`, `except` or `if False`."""
    leaving = sum(bool(re.fullmatch(_LEAVES, _spelt(statement))) for statement in case.statements)
    return leaving + sum(token.kind == "name" and token.text in _ESCAPES for token in case.tokens)


def _lost_rows(old: Case, new: Case) -> bool:
    """Whether a test that loops over a table is the same but for entries that were taken out."""
    remaining = iter(old.tokens)
    is_part = all(token in remaining for token in new.tokens)
    lost = Counter(old.tokens) - Counter(new.tokens)
    return is_part and not tokens.names(old.tokens).isdisjoint(_LOOPS) and any(token.is_literal for token in lost)


def _spelt(statement: Statement) -> str:
    return " ".join(repr(token.text) if token.kind == "string" else token.text for token in statement)


def _is_exact(statement: Statement) -> bool:
    return any(token.kind != "string" and re.match(_EXACT, token.text) for token in statement)
