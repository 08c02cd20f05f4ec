"""Files that hold both code and tests, such as `package.json` or a Rust module: take each part from another version."""

import json
import os
import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

if TYPE_CHECKING:
    from tree_sitter import Node

_PYTHON_TOOLS = ("pytest", "coverage", "tox", "poe", "ruff", "mypy", "pyright", "pylint", "flake8")
# In each manifest, the dotted keys that say how checks run.
_TEST_KEYS = {
    "package.json": ("scripts", "jest", "vitest", "mocha", "ava", "nyc", "c8", "eslintConfig"),
    "pyproject.toml": (
        *(f"tool.{name}" for name in _PYTHON_TOOLS),
        *("tool.hatch.envs", "tool.pdm.scripts", "project.entry-points.pytest11"),
    ),
    "Cargo.toml": ("test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "profile.test", "lints"),
}
_TEST_SECTION = r"\[(?:tool:pytest|coverage:|tox:|testenv|flake8|mypy)"
_RUST_TEST = r"#\[\s*(?:cfg\((?:all\()?\s*test\b|(?:\w+::)?test\b|rstest\b)|mod tests?\b"
_PYTHON_TEST = r"(?m)^(?:(?:async )?def test|class Test|class \w+\(.*TestCase)"

Table = MutableMapping[str, Any]


class _Parts(NamedTuple):
    code: str
    tests: str


def is_mixed(path: str) -> bool:
    """Whether a file of this name may hold both. A Python module may too, but only a test run can show that."""
    return os.path.basename(path) in (*_TEST_KEYS, "setup.cfg") or path.endswith(".rs")


def combined(path: str, code_from: str, tests_from: str) -> str:
    """One version's code with the other's tests. Where either version is that already, it is returned unchanged."""
    if keys := _TEST_KEYS.get(os.path.basename(path)):
        return _combined_manifest(path, keys, code_from, tests_from)
    ours, theirs = _parts(path, code_from), _parts(path, tests_from)
    if ours.tests.split() == theirs.tests.split():
        return code_from
    if ours.code.split() == theirs.code.split():
        return tests_from
    return f"{ours.code.rstrip()}\n\n{theirs.tests}" if theirs.tests else f"{ours.code.rstrip()}\n"


def _parts(path: str, text: str) -> _Parts:
    pieces = list(_sections(text) if path.endswith(".cfg") else _items(path, text))
    return _Parts(
        code="".join(piece for piece, is_test in pieces if not is_test),
        tests="".join(piece.lstrip("\n").rstrip() + "\n" for piece, is_test in pieces if is_test),
    )


def _sections(text: str) -> Iterator[tuple[str, bool]]:
    """The sections of an INI file, each with whether it is about tests."""
    for section in re.split(r"(?m)^(?=\[)", text):
        yield section, bool(re.match(_TEST_SECTION, section))


def _items(path: str, text: str) -> Iterator[tuple[str, bool]]:
    """The top-level items of a source file, each with what stands before it and with whether it is a test."""
    from meridian.search.code import syntax

    data, root = text.encode(), syntax.parse(path, text)
    start = 0
    attributes: list[Node] = []
    for node in root.named_children if root else ():
        if node.type == "attribute_item":
            attributes.append(node)
        elif "comment" not in node.type:
            sources = [(each.text or b"").decode() for each in (*attributes, node)]
            if path.endswith(".rs"):
                is_test = any(re.match(_RUST_TEST, source) for source in sources)
            else:
                is_test = bool(re.search(_PYTHON_TEST, sources[0]))
            yield data[start : node.end_byte].decode(), is_test
            start, attributes = node.end_byte, []
    yield data[start:].decode(), False


def _combined_manifest(path: str, keys: Sequence[str], code_from: str, tests_from: str) -> str:
    import tomlkit

    is_json = path.endswith(".json")
    load: Callable[[str], Any] = json.loads if is_json else tomlkit.parse
    empty = "{}" if is_json else ""
    try:
        ours, theirs = (load(text.removeprefix("\ufeff") or empty) for text in (code_from, tests_from))
    except ValueError:
        return code_from
    differing = [key.split(".") for key in keys if _value(ours, key.split(".")) != _value(theirs, key.split("."))]
    if not differing:
        return code_from
    for key in differing:
        _put(ours, key, _value(theirs, key))
    if ours == theirs:
        return tests_from
    return json.dumps(ours, indent=2, ensure_ascii=False) + "\n" if is_json else tomlkit.dumps(ours)  # pyright: ignore[reportUnknownMemberType]


def _value(document: object, key: Sequence[str]) -> object:
    for part in key:
        document = cast(Table, document).get(part) if isinstance(document, MutableMapping) else None
    return document


def _put(table: Table, key: Sequence[str], value: object) -> None:
    """Set a nested key. None removes it, along with each table that this leaves empty."""
    first, *rest = key
    if rest:
        if not isinstance(table.get(first), MutableMapping):
            table[first] = {}
        _put(table[first], rest, value)
        if not table[first]:
            del table[first]
    elif value is None:
        del table[first]
    else:
        table[first] = value
