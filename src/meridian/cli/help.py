"""Help pages, made from the operations themselves."""

import inspect
import sys

from meridian import schema
from meridian.cli import help_groups
from meridian.cli.parse import GLOBALS, PACKAGES, PRIMARY, listed, spellings
from meridian.ops._operation import Operation
from meridian.schema import Field
from meridian.text import table

_PLACEHOLDERS = {"int": "N", "float": "X", "duration": "TIME", "map": "KEY=VALUE", "bool": ""}
_OPENING = f"""meridian [COMMAND] [FLAGS]

Run a team of coding agents. Each command has --help, and `meridian` alone is `meridian {PRIMARY}`.
A spawn is one agent on one task. A harness is the program that runs it, such as Claude Code; the worker is our own.
  meridian spawn -p "Fix the failing test" --worktree --check "pytest -q"
  meridian spawn wait p1
  meridian spawn merge p1"""

Row = tuple[str, str]
"""What is typed, and what it means."""


def page(name: str, operation: Operation | None) -> str:
    """The help of a command, of a group of commands, or of the whole program if `name` is empty."""
    if not name:
        return _overview()
    inner = {each.name.removeprefix(f"{name} "): [(each.name, each.summary)] for each in listed(name)}
    commands = _sections(inner, help_groups.COMMANDS.get(name, {}), "Commands")
    if not operation:
        return "\n\n".join(commands)
    rows = {_name_of(field): [describe(field)] for field in operation.fields if field.arg.flags != "-"}
    flags = _sections(rows, help_groups.FLAGS.get(name, {}), "Arguments")
    common_flags, further_flags = flags[:1], flags[1:]
    opening = usage(operation), inspect.getdoc(operation.function) or ""
    return "\n\n".join([*opening, *common_flags, *commands, *further_flags])


def usage(operation: Operation) -> str:
    words = ["meridian", operation.name]
    for field in operation.fields:
        if field.arg.positional:
            word = f"{field.name.upper()}..." if field.kind == "list" else field.name.upper()
            words.append(word if field.default is schema.REQUIRED else f"[{word}]")
    if any(spellings(field) for field in operation.fields):
        words.append("[FLAGS]")
    return " ".join(words)


def describe(field: Field) -> Row:
    """How a parameter is typed, and what it means."""
    flags = ", ".join(spellings(field))
    value = field.arg.shown or ("WORD" if field.choices else _PLACEHOLDERS.get(field.kind, "TEXT"))
    typed = f"{flags} {value}".strip() if flags else field.name.upper()
    notes = [" | ".join(field.choices)] if field.choices else []
    if flags not in ("", "--") and field.kind in ("list", "map"):
        notes.append("repeatable")
    if field.kind != "bool" and field.default and field.default is not schema.REQUIRED:
        notes.append(f"default {field.default}")
    return typed, (field.arg.flag_help or field.arg.help) + (f" ({'; '.join(notes)})" if notes else "")


def _name_of(field: Field) -> str:
    """A parameter's first flag, or its name if it has none."""
    return next(iter(spellings(field)), field.name)


def _overview() -> str:
    groups: dict[str, list[Operation]] = {}
    for each in listed():
        groups.setdefault(each.name.split()[0], []).append(each)
    commands: dict[str, list[Row]] = {}
    for name, members in groups.items():
        common_first = " ".join(help_groups.COMMANDS.get(name, {}).values()).split()
        inner = ", ".join(dict.fromkeys(common_first + [each.name.split()[1] for each in members if each.name != name]))
        summary = members[0].summary if members[0].name == name else _group_summary(name)
        commands[name] = [(name, summary or inner)]
        if summary and inner:
            commands[name].append(("", inner))
    sections = _sections(commands, help_groups.COMMANDS[""], "Commands")
    return "\n\n".join([_OPENING, *sections, f"Flags for all:\n{_rows([describe(each) for each in GLOBALS])}"])


def _sections(entries: dict[str, list[Row]], groups: help_groups.Groups, noun: str) -> list[str]:
    """The entries as a table for each group. Those in no group come last, under a heading made from `noun`."""
    names = {heading: members.split() for heading, members in groups.items()}
    grouped = {name for members in names.values() for name in members}
    names[f"Other {noun.lower()}" if groups else noun] = [name for name in entries if name not in grouped]
    rows = {heading: [row for name in members for row in entries.get(name, [])] for heading, members in names.items()}
    return [f"{heading}:\n{_rows(found)}" for heading, found in rows.items() if found]


def _group_summary(group: str) -> str:
    """The first line of a group's module, if it has one. It describes a group that is no command itself."""
    for package in PACKAGES:
        if module := sys.modules.get(f"{package}.{group}"):
            return (module.__doc__ or "").partition("\n")[0]
    return ""


def _rows(rows: list[Row]) -> str:
    return table(("", *row) for row in rows)
