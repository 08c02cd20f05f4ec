"""Help pages, made from the operations themselves."""

import inspect
import sys

from meridian import schema
from meridian.cli.parse import GLOBALS, PACKAGES, PRIMARY, listed, spellings
from meridian.ops._operation import Operation
from meridian.schema import Field
from meridian.text import table

_PLACEHOLDERS = {"int": "N", "float": "X", "duration": "TIME", "map": "KEY=VALUE", "bool": ""}


def page(name: str, operation: Operation | None) -> str:
    if not name:
        return _overview()
    parts = [usage(operation), inspect.getdoc(operation.function) or ""] if operation else []
    if operation and operation.fields:
        parts.append(_rows([describe(field) for field in operation.fields if field.arg.flags != "-"]))
    if inner := listed(name):
        parts.append("Commands:\n" + _rows([(each.name, each.summary) for each in inner]))
    return "\n\n".join(parts)


def usage(operation: Operation) -> str:
    words = ["meridian", operation.name]
    for field in operation.fields:
        if field.arg.positional:
            word = f"{field.name.upper()}..." if field.kind == "list" else field.name.upper()
            words.append(word if field.default is schema.REQUIRED else f"[{word}]")
    if any(spellings(field) for field in operation.fields):
        words.append("[FLAGS]")
    return " ".join(words)


def describe(field: Field) -> tuple[str, str]:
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


def _overview() -> str:
    groups: dict[str, list[Operation]] = {}
    for each in listed():
        groups.setdefault(each.name.split()[0], []).append(each)
    rows: list[tuple[str, str]] = []
    for name, members in groups.items():
        inner = ", ".join(dict.fromkeys(each.name.split()[1] for each in members if each.name != name))
        summary = members[0].summary if members[0].name == name else _group_summary(name)
        rows.append((name, summary or inner))
        if summary and inner:
            rows.append(("", inner))
    return (
        f"meridian [COMMAND] [FLAGS]\n\nRun a team of coding agents. With no command, `{PRIMARY}` runs.\n"
        f'  meridian spawn -m sonnet -p "Fix the failing test"\n  meridian spawn wait p1\n\n'
        f"Commands (each has --help):\n{_rows(rows)}\n\nFlags for all:\n{_rows([describe(each) for each in GLOBALS])}"
    )


def _group_summary(group: str) -> str:
    """The first line of a group's module, if it has one. It describes a group that is no command itself."""
    for package in PACKAGES:
        if module := sys.modules.get(f"{package}.{group}"):
            return (module.__doc__ or "").partition("\n")[0]
    return ""


def _rows(rows: list[tuple[str, str]]) -> str:
    return table(("", *row) for row in rows)
