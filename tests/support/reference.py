"""The reference pages, made from the operations and the config sections."""

import inspect
import json
import sys

from meridian import schema
from meridian.cli import help, help_groups
from meridian.cli.parse import GLOBALS, PACKAGES, spellings
from meridian.config import settings
from meridian.config.spawn_options import SpawnRequest
from meridian.ops import _operation
from support import REPOSITORY, result_classes

MADE = "<!-- Made by scripts/reference. -->"
COMMANDS_OPENING = """\
This page lists every command in alphabetical order. The one that you will use most is [`spawn`](#spawn).
`meridian --help` groups the commands, the common ones first. A TIME is `90s`, `1h30m`, `7d` or a number of minutes."""
SETTINGS_OPENING = """\
This page lists every key of `config.toml`. [Configuration](../how-to/configuration.md) says how to set one. Where a key
has a variable, that environment variable overrides it. A key that *needs trust* counts in a project's file only after
[`meridian trust`](../how-to/configuration.md#trust)."""


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def arguments(fields):
    described = [help.describe(field) for field in fields if field.arg.flags != "-"]
    return (
        table(["Argument", "Meaning"], [(f"`{typed}`", meaning) for typed, meaning in described]) if described else ""
    )


def argument_tables(operation):
    """A command's arguments, under the headings that its help has. The flags of `spawn` are listed only there."""
    fields = operation.fields
    if operation.name != "spawn" and {field.name for field in fields} >= set(SpawnRequest._fields):
        fields = [field for field in fields if field.name not in SpawnRequest._fields]
    by_flag = {next(iter(spellings(field)), field.name): field for field in fields}
    parts = []
    for heading, flags in help_groups.FLAGS.get(operation.name, {}).items():
        parts += f"**{heading}**", arguments([by_flag.pop(flag) for flag in flags.split()])
    others = arguments(by_flag.values())
    return [*parts, "**Other arguments**" if parts and others else "", others]


def commands():
    parts = ["# Commands", MADE, COMMANDS_OPENING, "These flags work with every command.", arguments(GLOBALS)]
    for each in (each for each in _operation.everything(PACKAGES) if each.listed):
        tool = f" (MCP tool `{each.tool}`)" if each.tool else ""
        parts += f"## {each.name}", f"`{help.usage(each)}`{tool}", inspect.getdoc(each.function)
        parts += argument_tables(each)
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
