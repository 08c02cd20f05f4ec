"""Change one key of a TOML file that a person wrote, and keep their comments and layout."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Item

from meridian.config import toml
from meridian.config.keys import Keys, literal, spell, split
from meridian.errors import MeridianError, UsageError
from meridian.shapes import Json
from meridian.store import files, locks


def create(path: Path, text: str) -> bool:
    """Write the file unless there is one. True if it was written."""

    def change(old: str) -> str:
        return old if os.path.exists(path) else text

    return _change(path, change)


def put(path: Path, keys: Keys, value: object) -> None:
    """Set a key. If the file does not parse only because of that key's own line, the line is commented out."""

    def change(text: str) -> str:
        if _parsed(text) is None:
            text = _commented_out(text, keys)
            if _parsed(text) is None:
                raise _syntax_error(path)
        document: Any = tomlkit.parse(text)
        _table(document, keys[:-1], path)[keys[-1]] = tomlkit.value(literal(value))
        changed = document.as_string()
        # tomlkit adds a key at a table's very end, below the comments that introduce the next table.
        placed = _with_line_added(text, keys, value)
        return placed if _parsed(placed) == _parsed(changed) else changed

    _change(path, change)


def remove(path: Path, keys: Keys) -> bool:
    """Take out a key or a whole table, valid or not. False if it was not there."""

    def change(text: str) -> str:
        if _parsed(text) is None:
            if (repaired := _commented_out(text, keys)) == text:
                raise _syntax_error(path)
            return repaired
        document: Any = tomlkit.parse(text)
        return document.as_string() if _delete(document, keys) else text

    return os.path.exists(path) and _change(path, change)


def _change(path: Path, change: Callable[[str], str]) -> bool:
    """Replace a file's text by `change(text)` under a lock, keeping its mode and line endings. True if it changed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locks.locked(path.with_name(f"{path.name}.flock")):
        old = files.read_user_text(path) or ""
        try:
            new = change(old)
        except TOMLKitError as error:
            raise MeridianError(f"{path} cannot be edited: {error}", "Change it in an editor.") from None
        if new == old:
            return False
        if _parsed(old) is not None and _parsed(new) is None:
            raise MeridianError(f"this change would leave {path} invalid", "Change it in an editor.")
        exists = path.exists()
        if exists and b"\r\n" in path.read_bytes():
            new = new.replace("\n", "\r\n")
        files.replace(path.resolve(), new, path.stat().st_mode & 0o777 if exists else 0o666)
        return True


def _parsed(text: str) -> Json | None:
    """The text's tables; None if it is not valid TOML."""
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return None


def _syntax_error(path: Path) -> MeridianError:
    """The error that loading this invalid file gives, with its line."""
    try:
        toml.load(path)
    except MeridianError as error:
        return error
    return MeridianError(f"{path} changed meanwhile", "Try again.")


def _table(document: Any, keys: Keys, path: Path) -> Any:
    """The table at these keys, which is created if need be."""
    table = document
    for depth, key in enumerate(keys, 1):
        if key not in table:
            inline = isinstance(table, InlineTable)
            table[key] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=depth < len(keys))
        table = table[key]
        if not hasattr(table, "keys"):
            raise MeridianError(f"{toml.locate(path, keys)}: {spell(keys[:depth])} is not a table", "Reset it first.")
    return table


def _delete(table: Any, keys: Keys) -> bool:
    """Delete a key, and any table that this leaves with neither keys nor comments. False if it was not there."""
    first, rest = keys[0], keys[1:]
    if not hasattr(table, "keys") or first not in table:
        return False
    if not rest:
        del table[first]
        return True
    if not _delete(table[first], rest):
        return False
    if first in table and not table[first] and not _has_comment(table[first]):
        del table[first]
    return True


def _has_comment(table: Any) -> bool:
    return not isinstance(table, Item) or "#" in table.as_string() + table.trivia.comment


def _outline(text: str) -> Iterator[tuple[int, Keys, Keys]]:
    """The index, table and key of each line that opens a table or sets a key. The text need not be valid."""
    table: Keys = ()
    for index, line in enumerate(text.split("\n")):
        with suppress(UsageError):
            if header := re.match(r"\s*\[([^\[\]]+)\]\s*(#|$)", line):
                table = split(header[1])
                yield index, table, ()
            elif assignment := re.match(r"([^=:#]+)[=:]", line):
                yield index, table, split(assignment[1])


def _commented_out(text: str, keys: Keys) -> str:
    """The text with a key's lines turned into comments. This mends a file that they broke, and loses nothing."""
    wrong = {index for index, table, key in _outline(text) if key and table + key == keys}
    return "\n".join(f"# {line}" if index in wrong else line for index, line in enumerate(text.split("\n")))


def _with_line_added(text: str, keys: Keys, value: object) -> str:
    """The text with a new line below the last one-line key of the table, which may make it invalid."""
    lines = text.split("\n")
    inside = [index for index, table, _ in _outline(text) if table == keys[:-1] and _parsed(lines[index]) is not None]
    if inside:
        lines.insert(inside[-1] + 1, f"{spell(keys[-1:])} = {literal(value)}")
    return "\n".join(lines)
