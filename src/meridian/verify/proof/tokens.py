"""Source code as tokens, so that comparing two texts ignores their layout and their comments."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tree_sitter import Node

_NUMBER = r"\d[\w.]*"
_ANY_TOKEN = rf""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|{_NUMBER}|\w+|[=!]==?|\S"""
_STRING = r"""(?s)[a-zA-Z]{0,2}#*("{3}|'{3}|["'`])(.*)\1#*"""


class Token(NamedTuple):
    kind: Literal["name", "string", "number", "symbol"]
    text: str
    """For a string: what stands between its quotes."""

    @property
    def is_literal(self) -> bool:
        return self.kind in ("string", "number")


def of_node(node: Node) -> list[Token]:
    return [of_leaf(each) for each in walk(node) if is_leaf(each)]


def of_text(text: str) -> list[Token]:
    """The tokens of a text in any language, as far as one pattern can tell them."""
    return [_token(found) for found in re.findall(_ANY_TOKEN, text)]


def walk(node: Node) -> Iterator[Node]:
    """A node and all in it, in order, without comments and without the insides of strings."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        if "comment" not in current.type:
            yield current
            if not is_leaf(current):
                waiting.extend(reversed(current.children))


def is_leaf(node: Node) -> bool:
    is_string = node.type.endswith(("string", "string_literal", "char_literal", "rune_literal"))
    return not node.child_count or (is_string and node.type != "concatenated_string")


def of_leaf(node: Node) -> Token:
    return _token(source(node))


def source(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


def names(tokens: Sequence[Token]) -> set[str]:
    return {token.text for token in tokens if token.kind == "name"}


def literals(tokens: Sequence[Token]) -> set[Token]:
    return {token for token in tokens if token.is_literal}


def _token(text: str) -> Token:
    if quoted := re.fullmatch(_STRING, text):
        return Token("string", quoted[2])
    if re.fullmatch(_NUMBER, text):
        return Token("number", text)
    return Token("name" if re.match(r"[\w$]", text) else "symbol", text)
