"""All the keys of `config.toml` at once: what each is for, what it is set to, and where."""

import textwrap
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
    key: str
    value: Any
    source: str
    """`default`, `user`, `project`, `file` (for `--config`) or `env`."""
    path: str | None = None
    env_var: str | None = None
    trusted: bool = True


def rows(project: Project) -> list[Row]:
    """The value in force for every key. Looking needs no trust."""
    records = {name: settings.section_record(name) for name in _sections()}
    plain = {name: record for name, record in records.items() if not _is_named(name)}
    keys: list[Keys] = [(name, each.name) for name in plain for each in schema.fields(plain[name])]
    found = {each: default(each) for each in keys}
    paths = settings.config_files(project)
    for value in (*settings.stored(project), *(v for each in plain.values() for v in settings.from_environment(each))):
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
    """`model` stands for `defaults.model`."""
    return ("defaults", *keys) if len(keys) == 1 and keys[0] in settings.section_record("defaults")._fields else keys


def field(keys: Keys) -> schema.Field:
    """What a key holds. An unknown key is refused with the nearest valid ones."""
    section, last = keys[0], keys[-1]
    if section in settings.section_names() and len(keys) == 2 + _is_named(section):
        for each in schema.fields(settings.section_record(section)):
            if each.name == last:
                return each
    valid = names(next(iter(keys[1:]), "NAME"))
    elsewhere = [name for name in valid if name.endswith(f".{last}")]
    beside = {name.rpartition(".")[2]: name for name in valid if name.startswith(f"{section}.")}
    close = [beside[name] for name in nearest(last, beside)] or elsewhere or nearest(spell(keys), valid)
    advice = f"Did you mean {' or '.join(close)}?" if close else suggest(spell(keys), beside.values() or _sections())
    raise UsageError(f"unknown key '{one_line(spell(keys), 80)}'", advice)


def names(entry: str = "NAME") -> list[str]:
    return [
        spell((section, *(entry,) * _is_named(section), each.name))
        for section in _sections()
        for each in schema.fields(settings.section_record(section))
    ]


def template() -> str:
    """A file that sets nothing and explains every key."""
    return "\n\n".join([_PREFACE, *map(_section_template, _sections())]) + "\n"


def explain(field: schema.Field) -> str:
    """A key as two comments: what it is for, and a line that would set it to its default, if it has one."""
    guarded = field.arg.guarded
    notes = [
        "" if all(f"`{choice}`" in field.arg.help for choice in field.choices) else " | ".join(field.choices),
        f"trust for {str(guarded[0]).lower()}" if isinstance(guarded, tuple) else "trust" * guarded,
        field.arg.env,
    ]
    about = field.arg.help + (f" ({'; '.join(filter(None, notes))})" if any(notes) else "")
    value = round(field.default, 4) if isinstance(field.default, float) else field.default
    line = f"# {field.name} =" + ("" if value is None or value is schema.REQUIRED else f" {literal(value)}")
    return "\n".join([*textwrap.wrap(about, 120, initial_indent="## ", subsequent_indent="## "), line])


def _section_template(section: str) -> str:
    # The headers are comments too, so that a table can be appended to the file without being declared twice.
    header = f"# [{section}{'.NAME' * _is_named(section)}]"
    return "\n".join([header, *map(explain, schema.fields(settings.section_record(section)))])


def _sections() -> list[str]:
    return sorted(settings.section_names(), key=lambda name: (name != "defaults", _is_named(name), name))


def _is_named(section: str) -> bool:
    return settings.section_record(section).__name__ == "Entry"
