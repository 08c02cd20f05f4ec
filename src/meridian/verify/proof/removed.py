"""Find what a change removed from the code. A test of such code may be removed too, without lowering the grade."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from meridian.search.code import paths, syntax
from meridian.verify.proof import tokens
from meridian.verify.proof.cases import Statement
from meridian.verify.proof.tokens import Token

_SHORTEST_FEATURE = 3


class Removed(NamedTuple):
    unmentioned: set[str]
    """Functions, types, modules, flags and messages that the changed files no longer even mention."""
    undefined: set[str]
    """Names that they no longer define. Such a name may now be imported or inherited."""
    parameters: set[str]

    def used_by(self, test: Sequence[Statement], *, lacks_name: bool = False) -> str | None:
        """Something removed that a test uses. `lacks_name` says that the test now fails for a missing name."""
        for statement in test:
            for token in statement:
                if token.text in self.unmentioned or (lacks_name and token.text in self.undefined):
                    return token.text
            # The first token is left out, since `name = ...` there sets a variable and passes no argument.
            for token, following in pairwise(statement[1:]):
                if token.text in self.parameters and following.text in ("=", ":"):
                    return token.text
        return None


def find(sources: Mapping[str, tuple[str, str]]) -> Removed:
    """`sources` has the old and the new text of each changed source file."""
    defined, features, parameters = set[str](), set[str](), set[str]()
    still_defined, still_mentioned = set[str](), set[str]()
    for path, (old, new) in sources.items():
        defined.update(each.name for each in syntax.definitions(path, old))
        features.update(_features(_tokens(path, old)))
        parameters.update(_parameters(path, old))
        still_defined.update(each.name for each in syntax.definitions(path, new))
        still_mentioned.update(token.text for token in _tokens(path, new))
        if not new:
            defined.add(paths.subject(path))
    return Removed((defined | features) - still_mentioned, defined - still_defined, parameters - still_mentioned)


def _tokens(path: str, text: str) -> list[Token]:
    root = syntax.parse(path, text)
    return tokens.of_node(root) if root else tokens.of_text(text)


def _features(source: Sequence[Token]) -> Iterator[str]:
    """The strings that stand for a feature: a flag, a route, a message, or a word that the code chooses by."""
    for before, token, after in zip(source, source[1:], source[2:], strict=False):
        if token.kind == "string" and len(token.text) >= _SHORTEST_FEATURE:
            is_chosen_by = before.text in ("==", "===", "case") or after.text in (":", "=>")
            if is_chosen_by or token.text.startswith(("--", "/")) or token.text.count(" ") > 1:
                yield token.text


def _parameters(path: str, text: str) -> set[str]:
    root = syntax.parse(path, text)
    lists = (node for node in (tokens.walk(root) if root else ()) if node.type in ("parameters", "formal_parameters"))
    return {name for node in lists for name in tokens.names(tokens.of_node(node))}
