"""All the keys of `config.toml` at once: what each is for, what it is set to, and where."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from meridian import schema
from meridian.config import settings, trust
from meridian.config.keys import Keys, literal, spell
from meridian.errors import UsageError, suggest
from meridian.store.project import Project
from meridian.text import nearest, one_line

_PREFACE = """\
# Meridian's settings. To set a key, take the # off its line and off its [table], or use `meridian config set`.
# In a project's file, a key marked (trust) counts only after `meridian trust`."""


class Row(NamedTuple):
    """One key, its value, and where that comes from."""

    key: str
    value: Any
    source: str
    """`default`, `user`, `project`, `file` (for `--config`) or `env`."""
    path: str | None = None
    env_var: str | None = None
    trusted: bool = True


def rows(project: Project) -> list[Row]:
    """The value in force for every key. Looking needs no trust."""
    plain = {name: settings.section_record(name) for name in _sections() if not _has_named_tables(name)}
    keys: list[Keys] = [(name, each.name) for name in plain for each in schema.fields(plain[name])]
    found = {each: default(each) for each in keys}
    paths = settings.config_files(project)
    values = settings.stored(project)
    for record in plain.values():
        values += settings.from_environment(record)
    for value in values:
        found[value.keys] = Row(
            spell(value.keys),
            value.value,
            value.source,
            path=str(paths[value.source]) if value.source in paths else None,
            env_var=value.field.arg.env if value.source == "env" else None,
            trusted=not value.needs_trust or trust.is_trusted(project, value.name, value.value),
        )
    return list(found.values())


def default(keys: Keys) -> Row:
    value = field(keys).default
    return Row(spell(keys), None if value is schema.REQUIRED else value, "default")


def complete(keys: Keys) -> Keys:
    """The full key for a short one: `model` stands for `defaults.model`."""
    return ("defaults", *keys) if len(keys) == 1 and keys[0] in settings.section_record("defaults")._fields else keys


def field(keys: Keys) -> schema.Field:
    """The description of a key's value. An unknown key is refused with the nearest valid ones."""
    section, last = keys[0], keys[-1]
    if section in settings.section_names() and len(keys) == len(_table_keys(section, "NAME")) + 1:
        for each in schema.fields(settings.section_record(section)):
            if each.name == last:
                return each
    raise UsageError(f"unknown key '{one_line(spell(keys), 80)}'", _advice_for_unknown(keys))


def _advice_for_unknown(keys: Keys) -> str:
    section, last = keys[0], keys[-1]
    valid = names(keys[1] if len(keys) > 1 else "NAME")
    same_name = [name for name in valid if name.endswith(f".{last}")]
    in_section = {name.rpartition(".")[2]: name for name in valid if name.startswith(f"{section}.")}
    close = [in_section[name] for name in nearest(last, in_section)] or same_name or nearest(spell(keys), valid)
    if close:
        return f"Did you mean {' or '.join(close)}?"
    return suggest(spell(keys), in_section.values() or _sections())


def names(entry: str = "NAME") -> list[str]:
    """Every key, dotted. `entry` stands for the name in a table such as `[providers.NAME]`."""
    return [
        spell((*_table_keys(section, entry), each.name))
        for section in _sections()
        for each in schema.fields(settings.section_record(section))
    ]


def template(chosen: Mapping[str, Mapping[str, object]]) -> str:
    """A file that explains every key. It sets only those in `chosen`, which has their values by table."""
    return "\n\n".join([_PREFACE, *(_section_template(name, chosen.get(name, {})) for name in _sections())]) + "\n"


def explain(field: schema.Field) -> str:
    """A key as two comments: what it is for, and a line that would set it to its default, if it has one."""
    notes: list[str] = []
    if not all(f"`{choice}`" in field.arg.help for choice in field.choices):
        notes.append(" | ".join(field.choices))
    if isinstance(field.arg.guarded, tuple):
        notes.append(f"trust for {str(field.arg.guarded[0]).lower()}")
    elif field.arg.guarded:
        notes.append("trust")
    if field.arg.env:
        notes.append(field.arg.env)
    about = f"{field.arg.help} ({'; '.join(notes)})" if notes else field.arg.help
    value = round(field.default, 4) if isinstance(field.default, float) else field.default
    line = f"# {field.name} ="
    if value is not None and value is not schema.REQUIRED:
        line += f" {literal(value)}"
    return "\n".join([*textwrap.wrap(about, 120, initial_indent="## ", subsequent_indent="## "), line])


def _section_template(section: str, chosen: Mapping[str, object]) -> str:
    header = f"[{spell(_table_keys(section, 'NAME'))}]"
    # An unused header is a comment too, so that its table can be appended to the file without being declared twice.
    parts = [header if chosen else f"# {header}"]
    for each in schema.fields(settings.section_record(section)):
        about, _, line = explain(each).rpartition("\n")
        parts += [about, f"{each.name} = {literal(chosen[each.name])}" if each.name in chosen else line]
    return "\n".join(parts)


def _sections() -> list[str]:
    """The sections in the order shown: `defaults`, the other plain ones, and then those with named tables."""
    return sorted(settings.section_names(), key=lambda name: (name != "defaults", _has_named_tables(name), name))


def _table_keys(section: str, entry: str) -> Keys:
    return (section, entry) if _has_named_tables(section) else (section,)


def _has_named_tables(section: str) -> bool:
    """Whether a section holds named tables, as `[providers.NAME]` does."""
    return settings.section_record(section).__name__ == "Entry"
