"""Look settings up. From strongest to weakest: the environment, `--config`, the project's file, the user's file."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from meridian import schema
from meridian.config import toml, trust
from meridian.errors import MeridianError, UsageError, suggest
from meridian.shapes import Json, as_object
from meridian.store import files
from meridian.store.project import Project, user_folder

T = TypeVar("T")


class Value(NamedTuple):
    """One checked value from a file or the environment."""

    keys: tuple[str, ...]
    value: Any
    field: schema.Field
    source: str
    """`user`, `project`, `file` (for `--config`) or `env`."""

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    @property
    def needs_trust(self) -> bool:
        """Whether the user must have trusted this value: it is the project's, and its key or this value is guarded."""
        if self.source != "project":
            return False
        guarded = self.field.arg.guarded
        return self.value in guarded if isinstance(guarded, tuple) else guarded


def read(project: Project, record: type[T], without: Sequence[str] = ()) -> T:
    """A section, given its `Settings` record. Keys in `without` keep their defaults, and so need no trust."""
    keys = (_section_of(record),)
    values = [value for value in stored(project) if value.keys[:-1] == keys] + from_environment(record)
    return _build(project, record, [value for value in values if value.field.name not in without])


def entry_names(project: Project, record: type) -> list[str]:
    """The names in a table of named tables. Listing them needs no trust."""
    return sorted({value.keys[1] for value in stored(project) if value.keys[0] == _section_of(record)})


def entry(project: Project, record: type[T], name: str) -> T | None:
    """One named table, given its section's `Entry` record; None if it is not configured."""
    values = [value for value in stored(project) if value.keys[:-1] == (_section_of(record), name)]
    return _build(project, record, values) if values else None


def config_files(project: Project) -> dict[str, Path]:
    """The files by source, weakest first."""
    user, own = user_folder() / "config.toml", project.state / "config.toml"
    found = {"user": user} if own == user else {"user": user, "project": own}
    if named := os.environ.get("MERIDIAN_CONFIG"):
        # A pipe could be read only once, and a spawn's children read the file too.
        if not os.path.isfile(named) and named != os.devnull:
            problem = "is not a regular file" if os.path.exists(named) else "does not exist"
            raise MeridianError(f"the config file {named} {problem}", "Correct --config or MERIDIAN_CONFIG.")
        found["file"] = Path(named)
    return found


def stored(project: Project) -> list[Value]:
    """Every value in the files, checked, weakest first."""
    values: list[Value] = []
    for source, path in config_files(project).items():
        values += _checked(toml.read(path), path, source)
    return values


@lru_cache(maxsize=8)
def _checked(text: str, path: Path, source: str) -> tuple[Value, ...]:
    return tuple(values_in(toml.parse(text, path), path, source))


def from_environment(record: type) -> list[Value]:
    """The values that environment variables give to a section's keys."""
    return [
        Value((_section_of(record), field.name), schema.from_text(field, text, field.arg.env), field, "env")
        for field in schema.fields(record)
        if field.arg.env and (text := os.environ.get(field.arg.env))
    ]


@cache
def section_names() -> Sequence[str]:
    modules = files.names(Path(__file__).with_name("sections"))
    return tuple(name.removesuffix(".py") for name in modules if not name.startswith("_"))


def section_record(section: str) -> Any:
    """A section's `Entry` or `Settings` class."""
    module = import_module(f"meridian.config.sections.{section}")
    return getattr(module, "Entry", None) or module.Settings


def values_in(document: Json, path: Path, source: str) -> Iterator[Value]:
    """The values of one parsed file. A wrong key or type is refused with its line."""
    for section, table in document.items():
        if section not in section_names():
            known = [
                f"{name}.{field.name}" for name in section_names() for field in schema.fields(section_record(name))
            ]
            meant = [key for key in known if key.endswith(f".{section}")]
            advice = f"Did you mean {' or '.join(meant)}?" if meant else suggest(section, section_names())
            raise MeridianError(f"{toml.locate(path, [section])}: unknown section '{section}'", advice)
        record = section_record(section)
        if record.__name__ == "Entry" and as_object(table):
            for name, inner in table.items():
                yield from _values_in_table(record, (section, name), inner, path, source)
        else:
            yield from _values_in_table(record, (section,), table, path, source)


def _values_in_table(record: Any, keys: tuple[str, ...], table: object, path: Path, source: str) -> Iterator[Value]:
    dotted, entries = ".".join(keys), as_object(table)
    if not isinstance(table, dict):
        raise MeridianError(f"{toml.locate(path, keys)}: {dotted} must be a table", f"Put its keys under [{dotted}].")
    fields = {field.name: field for field in schema.fields(record)}
    for key, value in entries.items():
        try:
            if key not in fields:
                raise UsageError(f"unknown key '{key}' in [{dotted}]", suggest(key, fields))
            yield Value((*keys, key), schema.check(fields[key], value, f"{dotted}.{key}"), fields[key], source)
        except UsageError as error:
            raise MeridianError(f"{toml.locate(path, (*keys, key))}: {error.cause}", error.next_step) from None


def _build(project: Project, record: type[T], values: list[Value]) -> T:
    """Make a record of the strongest value for each key, refusing one that lacks trust and a missing required key."""
    strongest = {value.field.name: value for value in values}
    for value in strongest.values():
        if value.needs_trust:
            trust.require(project, value.name, value.value)
    for field in schema.fields(record):
        if field.default is schema.REQUIRED and field.name not in strongest:
            table = ".".join(values[0].keys[:-1])
            raise MeridianError(f"[{table}] has no '{field.name}'", f"Add it. It is for: {field.arg.help}.")
    return record(**{name: value.value for name, value in strongest.items()})


def _section_of(record: type) -> str:
    """The name of a record's section, which is the name of its module."""
    return record.__module__.rpartition(".")[2]
