"""The reference pages, made from the operations and the config sections."""

import inspect
import json

from meridian import schema
from meridian.cli import help
from meridian.cli.parse import GLOBALS, PACKAGES
from meridian.config import settings
from meridian.ops import _operation
from support import REPOSITORY, result_classes

MADE = "<!-- Made by scripts/reference. -->"


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def arguments(fields):
    described = [help.describe(field) for field in fields if field.arg.flags != "-"]
    return (
        table(["Argument", "Meaning"], [(f"`{typed}`", meaning) for typed, meaning in described]) if described else ""
    )


def commands():
    opening = "This page lists every command by the alphabet. `meridian --help` groups them, the common ones first."
    parts = ["# Commands", MADE, opening, "These flags work with every command.", arguments(GLOBALS)]
    for each in (each for each in _operation.everything(PACKAGES) if each.listed):
        tool = f" (MCP tool `{each.tool}`)" if each.tool else ""
        parts += f"## {each.name}", f"`{help.usage(each)}`{tool}", inspect.getdoc(each.function), arguments(each.fields)
    return "\n\n".join(filter(None, parts)) + "\n"


def config_keys():
    opening = (
        "This page lists every key of `config.toml`. [Configuration](../how-to/configuration.md) says how to set one."
    )
    parts = ["# Settings", MADE, opening]
    for name in settings.section_names():
        record = settings.section_record(name)
        rows = [(f"`{field.name}`", default(field), meaning(field)) for field in schema.fields(record)]
        parts += f"## [{name}{'.NAME' * (record.__name__ == 'Entry')}]", table(["Key", "Default", "Meaning"], rows)
    return "\n\n".join(parts) + "\n"


def default(field):
    if field.default is schema.REQUIRED:
        return "required"
    value = round(field.default, 3) if isinstance(field.default, float) else field.default
    return "" if value in (None, "", (), {}) else f"`{json.dumps(value)}`"


def meaning(field):
    guarded = field.arg.guarded
    notes = [field.arg.help, " | ".join(field.choices), field.arg.env and f"Or `{field.arg.env}`"]
    notes.append(guarded and ("Needs trust" if guarded is True else f"`{json.dumps(guarded[0])}` needs trust"))
    return ". ".join(filter(None, notes))


PAGES = {"docs/reference/commands.md": commands, "docs/reference/settings.md": config_keys}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (REPOSITORY / page).write_text(make())
    result_classes.PATH.write_text(result_classes.source())
