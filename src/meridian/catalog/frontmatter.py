"""Markdown with YAML front matter, read as people write it. Every scalar stays text, so `name: no` is not False."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from meridian.errors import MeridianError
from meridian.text import printable

_OPENING = r"[\s\ufeff\u200b]*---+[ \t\xa0]*\n"
_CLOSING = r"(?m)^(?:---+|\.\.\.)[ \t\xa0]*$"
_MISPLACED = r"(?:.*\n){1,4}?---+[ \t]*\n(?:name|description|model|tools|sandbox):"
_KEY = r"""["']?([^\W\d][\w.-]*(?: \w+)?)["']?[ \t]*:(.*)"""
_MAX_CHARACTERS = 100_000
_MAX_NESTING = 20
_YAML_INDICATORS = "\"'[]{}|>&*!%@`#,?:-"
# What word processors and web pages put in place of plain quotes and spaces.
_TYPOGRAPHY = {0x201C: '"', 0x201D: '"', 0x2018: "'", 0x2019: "'", 0xA0: " ", 0x200B: "", 0xFEFF: ""}


class Entry(NamedTuple):
    """One top-level key of the front matter, as it was spelt, with its line."""

    key: str
    line: int
    value: object
    """Text, or lists and maps of it."""


class Document(NamedTuple):
    """A parsed file: the entries of its front matter, and the text below it."""

    path: Path
    entries: dict[str, Entry]
    """By `plain_key`, so that `disallowed-tools` and `disallowedTools` are one key."""
    body: str
    replaced: tuple[Entry, ...] = ()
    """Entries whose key comes again further down."""

    def text(self, key: str) -> str:
        """A key's value, which must be text; empty if the key is absent."""
        entry = self.entries.get(plain_key(key))
        if entry and not isinstance(entry.value, str):
            raise self.error(key, f"{entry.key} must be one piece of text", "Put its value in quotes.")
        return str(entry.value).strip() if entry else ""

    def error(self, key: str, cause: str, next_step: str) -> MeridianError:
        """An error that points at a key's line."""
        return MeridianError(self.at(key, cause), next_step)

    def at(self, key: str, message: str) -> str:
        """A message with the file and the line of a key before it."""
        return f"{self.path}:{self.entries[plain_key(key)].line}: {message}"

    def value(self, key: str) -> object:
        """A key's value; None if the key is absent."""
        entry = self.entries.get(plain_key(key))
        return entry.value if entry else None

    def with_value(self, key: str, value: object, at: str = "") -> "Document":
        """The document with a key set. It takes the line of the key `at`, or else keeps its own."""
        entry = Entry(key, self.entries[plain_key(at or key)].line, value)
        return self._replace(entries=self.entries | {plain_key(key): entry})

    def without(self, *keys: str) -> "Document":
        dropped = set(map(plain_key, keys))
        return self._replace(entries={key: entry for key, entry in self.entries.items() if key not in dropped})

    def renamed(self, old: str, new: str) -> "Document":
        return self.with_value(new, self.value(old), at=old).without(old) if self.value(old) else self


def plain_key(key: str) -> str:
    """A key in lower case and without separators, so that its spellings compare as equal."""
    return key.lower().replace("-", "").replace("_", "").replace(" ", "")


def has_front_matter(text: str) -> bool:
    return re.match(_OPENING, text) is not None


def parse(text: str, path: Path) -> Document:
    if "\0" in text:
        raise MeridianError(f"{path} holds NUL bytes, so it is not text", "Save it as UTF-8.")
    text = printable(text)
    if not (opening := re.match(_OPENING, text)):
        # Misplaced front matter is refused. Read as plain text, its restrictions would silently not apply.
        if re.match(_MISPLACED, text):
            raise MeridianError(f"{path}:1: there is text above the front matter", "Make --- the file's first line.")
        return Document(path, {}, text.strip())
    rest = text[opening.end() :]
    if not (closing := re.search(_CLOSING, rest)):
        raise MeridianError(f"{path}:1: the front matter never ends", "Put a line of --- after its last key.")
    if closing.start() > _MAX_CHARACTERS:
        raise MeridianError(
            f"{path}:1: the front matter has over {_MAX_CHARACTERS:,} characters",
            "Move long text below its closing ---.",
        )
    sources = _split_entries(rest[: closing.start()].translate(_TYPOGRAPHY), opening[0].count("\n") + 1, path)
    every = [Entry(key, line, _parse_value(source)) for key, line, source in sources]
    entries = {plain_key(entry.key): entry for entry in every}
    replaced = tuple(entry for entry in every if entries[plain_key(entry.key)] is not entry)
    return Document(path, entries, rest[closing.end() :].strip(), replaced)


def _split_entries(block: str, first_line: int, path: Path) -> list[tuple[str, int, str]]:
    """Each top-level key, its line and its value's source. They are read one by one, so a flaw spoils no other."""
    found: list[tuple[str, int, str]] = []
    margin = ""
    for number, line in enumerate(block.split("\n"), first_line):
        indent = line[: len(line) - len(line.lstrip())]
        if not found:
            margin = indent
        if len(indent) <= len(margin) and (start := re.fullmatch(_KEY, line.strip())):
            found.append((start[1], number, start[2].strip()))
        elif found:
            key, at, source = found.pop()
            found.append((key, at, f"{source}\n{indent.removeprefix(margin).expandtabs(2)}{line.strip()}"))
        elif line.strip() and not line.lstrip().startswith("#"):
            raise MeridianError(f"{path}:{number}: this line of the front matter has no key", "Write it as key: value.")
    return found


def _parse_value(source: str) -> object:
    """Parse one key's value. Simple ones need no YAML parser, which is slow to import."""
    source = source.rstrip()
    if _is_plain(source):
        return "" if source in ("~", "null") else source
    if source.startswith("[") and source.endswith("]"):
        items = [item.strip() for item in source[1:-1].split(",")]
        if all(_is_plain(item) and not set(item) & set("[]{}:") for item in items):
            return [item for item in items if item]
    return _parse_yaml(source)


def _is_plain(source: str) -> bool:
    """Whether this is one line that YAML would take as it stands, or would refuse only for a colon in it."""
    return not source or not (source[0] in _YAML_INDICATORS or "\n" in source or "#" in source)


def _parse_yaml(source: str) -> object:
    import yaml

    try:
        return _plain_values(yaml.BaseLoader(f"key: {source}\n").get_single_node(), set())["key"]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return source.strip()


def _plain_values(node: Any, seen: set[int], depth: int = 0) -> Any:
    """Turn a YAML node into text, lists and maps. Aliases are refused: a few lines of them can stand for gigabytes."""
    if id(node) in seen or depth > _MAX_NESTING:
        raise ValueError("not a shallow tree")
    seen.add(id(node))
    if node.id == "scalar":
        # An escape in double quotes can spell a control character or half a surrogate pair.
        return printable(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    if node.id == "sequence":
        return [_plain_values(item, seen, depth + 1) for item in node.value]
    return {
        str(_plain_values(key, seen, depth + 1)): _plain_values(value, seen, depth + 1) for key, value in node.value
    }
