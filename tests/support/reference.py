"""The reference pages, made from the operations and the config sections."""

import inspect
import json
import sys
from collections import Counter

from meridian import schema
from meridian.cli import help, help_groups
from meridian.cli.parse import GLOBALS, PACKAGES, spellings
from meridian.config import settings
from meridian.ops import _operation
from support import REPOSITORY, result_classes

MADE = "<!-- Made by scripts/reference. -->"
SHARED_FROM = 6
"""An argument that this many commands have is explained once, at the top of the page."""
LINKED_FROM = 3
"""A command that has this many arguments in common with another links to that one."""
COMMANDS_OPENING = """\
This page lists every command of `meridian` in alphabetical order. You will use [`spawn`](#spawn) most.
`meridian --help` groups the commands, the common ones first. A TIME is `90s`, `1h30m`, `7d` or a number of minutes.
Some commands are also [MCP tools](../how-to/mcp.md#tools)."""
SETTINGS_OPENING = """\
This page lists every key of `config.toml`. [Configuration](../how-to/configuration.md) says how to set one. Where a key
has a variable, that environment variable overrides it. A key that *needs trust* counts in a project's file only after
[`meridian trust`](../how-to/configuration.md#trust)."""


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def rows_of(fields):
    return [help.describe(field) for field in fields if field.arg.flags != "-"]


def arguments(rows):
    return table(["Argument", "Meaning"], [(f"`{typed}`", meaning) for typed, meaning in rows]) if rows else ""


def grouped_arguments(operation):
    """The arguments of a command that has many, under the headings that its help has."""
    by_flag = {next(iter(spellings(field)), field.name): field for field in operation.fields}
    parts = []
    for heading, flags in help_groups.FLAGS[operation.name].items():
        parts += f"**{heading}**", arguments(rows_of(by_flag.pop(flag) for flag in flags.split()))
    others = arguments(rows_of(by_flag.values()))
    return [*parts, "**Other arguments**", others] if others else parts


def arguments_once(rows, explained):
    """A table of the rows, less those that another command explains: it is linked instead.

    `explained` has the rows of such commands, by name. Returns the parts of the page, and the rows in the table.
    """
    same = {name: [row for row in rows if row in theirs] for name, theirs in explained.items()}
    other = max(same, key=lambda name: len(same[name]), default=None)
    if not other or len(same[other]) < LINKED_FROM:
        return [arguments(rows)], rows
    own = [row for row in rows if row not in same[other]]
    flags = ", ".join(f"`{typed.split(', ')[-1].split()[0]}`" for typed, _ in same[other])
    return [arguments(own), f"As for [`{other}`](#{other.replace(' ', '-')}): {flags}."], own


def usage(operation, shared):
    """How a command is typed, with its shared flags. Empty if its heading says all of that."""
    flags = [f"[{row[0]}]" for row in rows_of(operation.fields) if row in shared and row[0].startswith("-")]
    words = " ".join([help.usage(operation).removesuffix(" [FLAGS]"), *flags])
    return "" if words == f"meridian {operation.name}" else f"`{words}`"


def commands():
    listed = [each for each in _operation.everything(PACKAGES) if each.listed]
    counts = Counter(row for each in listed for row in rows_of(each.fields))
    shared = [row for row, count in counts.most_common() if count >= SHARED_FROM]
    details, explained = {}, {}
    # The commands for spawns are the most used, so the others link to them.
    for each in sorted(listed, key=lambda each: not each.name.startswith("spawn")):
        rows = [row for row in rows_of(each.fields) if row not in shared]
        if each.name in help_groups.FLAGS:
            details[each.name], explained[each.name] = grouped_arguments(each), rows
        else:
            details[each.name], explained[each.name] = arguments_once(rows, explained)
    parts = ["# Commands", MADE, COMMANDS_OPENING, "These flags work with every command.", arguments(rows_of(GLOBALS))]
    parts += "Many commands take these, and name them in their first line.", arguments(shared)
    for each in listed:
        parts += f"## {each.name}", usage(each, shared), inspect.getdoc(each.function), *details[each.name]
    return "\n\n".join(filter(None, parts)) + "\n"


def config_keys():
    parts = ["# Settings", MADE, SETTINGS_OPENING]
    for name in settings.section_names():
        record = settings.section_record(name)
        rows = [(f"`{field.name}`", default(field), meaning(field)) for field in schema.fields(record)]
        heading = f"[{name}.NAME]" if record.__name__ == "Entry" else f"[{name}]"
        about = inspect.getdoc(sys.modules[record.__module__]).removeprefix(f"`{heading}`: ")
        parts += f"## {heading}", about[0].upper() + about[1:], table(["Key", "Default", "Meaning"], rows)
    return "\n\n".join(parts) + "\n"


def default(field):
    if field.default is schema.REQUIRED:
        return "required"
    value = round(field.default, 3) if isinstance(field.default, float) else field.default
    return "" if value in (None, "", (), {}) else f"`{json.dumps(value)}`"


def meaning(field):
    guarded = field.arg.guarded
    is_explained = all(f"`{choice}`" in field.arg.help for choice in field.choices)
    choices = "" if is_explained else "One of " + ", ".join(f"`{choice}`" for choice in field.choices)
    notes = [field.arg.help, choices, field.arg.env and f"Variable `{field.arg.env}`"]
    notes.append(guarded and ("Needs trust" if guarded is True else f"`{json.dumps(guarded[0])}` needs trust"))
    return ". ".join(filter(None, notes))


PAGES = {"docs/reference/commands.md": commands, "docs/reference/settings.md": config_keys}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (REPOSITORY / page).write_text(make())
    result_classes.PATH.write_text(result_classes.source())
