"""Quick checks on one file: its syntax, Python's undefined names, and the user's linters."""

import builtins
import json
import symtable
import tomllib
import warnings
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from meridian.search.code import syntax
from meridian.text import cut_middle, encode, one_line
from meridian.worker.tools import paths, shell, source
from meridian.worker.tools.base import ToolContext, tool

_LINTER_SECONDS = 30
_MODULE_NAMES = {"__file__", "__path__", "__builtins__", "__annotations__", "__class__", "__module__", "__qualname__"}


@tool("read", cues=r"\b(syntax|lint\w*|diagnostics?|compile\w*)\b")
def get_diagnostics(context: ToolContext, path: str) -> str:
    """Check a file for syntax errors, undefined names and lint."""
    target = paths.readable(context, path)
    found = [*problems(target.name, source.load(target).text), *_lint(context, target)]
    return "\n".join(found) or "No problems found."


def after_edit(context: ToolContext, path: Path, old: str, new: str) -> list[str]:
    """What is wrong after an edit. A file that our parser never understood, such as JSON with comments, is spared."""
    found = problems(path.name, new)
    if found and old.strip() and path.suffix != ".py" and problems(path.name, old):
        found = []
    return [*found, *_lint(context, path)]


def problems(name: str, text: str) -> list[str]:
    """The syntax errors in a file's text, and for Python its undefined names too."""
    try:
        match Path(name).suffix:
            case ".py":
                return _python(name, encode(text).decode())
            case ".json":
                json.loads(text)
            case ".toml":
                tomllib.loads(text)
            case ".yaml" | ".yml":
                return _yaml(name, text)
            case _:
                if first_error := syntax.first_error(name, text):
                    return [f"{name}: {first_error}"]
    except SyntaxError as error:
        return [f"{name}:{error.lineno}: {type(error).__name__}: {error.msg}"]
    except (ValueError, RecursionError, MemoryError) as error:
        return [f"{name}: {one_line(str(error))}"]
    return []


def _python(name: str, text: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        compile(text, name, "exec", dont_inherit=True)
        module = symtable.symtable(text, name, "exec")
    if "import *" in text:
        return []
    symbols: list[symtable.Symbol] = []
    for scope in _scopes(module):
        symbols += [each for each in scope.get_symbols() if scope is module or each.is_global()]
    defined = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    used = {each.get_name() for each in symbols if each.is_referenced()}
    return [f"{name}: undefined name '{each}'" for each in sorted(used - defined - _MODULE_NAMES - set(dir(builtins)))]


def _scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    yield table
    for child in table.get_children():
        yield from _scopes(child)


def _yaml(name: str, text: str) -> list[str]:
    import yaml

    try:
        # Only as far as events, since custom tags are no error in a file that is not ours.
        list(yaml.parse(text, yaml.SafeLoader))  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]
    except yaml.YAMLError as error:
        return [f"{name}: {one_line(str(error), 200)}"]
    return []


def _lint(context: ToolContext, path: Path) -> Iterator[str]:
    """Yield the output of each configured linter that fails on the file."""
    for pattern, command in (context.settings.linters or {}).items():
        if fnmatch(context.name_of(path), pattern):
            ran = shell.run_confined(context, ["/bin/sh", "-c", f'{command} "$1"', "sh", str(path)], _LINTER_SECONDS)
            if ran.failed:
                yield cut_middle(ran.text, 2000)
