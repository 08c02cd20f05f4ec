"""The `models config` commands, for `models.toml`."""

from typing import Annotated

from meridian import schema
from meridian.catalog import models, models_file
from meridian.catalog.models_file import Visibility
from meridian.config import overview, toml
from meridian.config.keys import Keys, parse_literal, read_value, spell, split
from meridian.errors import UsageError, unknown
from meridian.ops import _settings
from meridian.ops._operation import operation
from meridian.ops._settings import ChangedSetting, CreatedFile, ForUser, Setting, SettingList
from meridian.schema import Arg
from meridian.shapes import as_object
from meridian.store.project import Project
from meridian.text import one_line

Key = Annotated[str, Arg("A key, such as models.fast or harness_patterns.codex", positional=True)]
_FILE = "models.toml"
_TEMPLATE = """\
# Model names. To set a key, take the # off its line and its [table]; `meridian models list` shows the result.

# [models]
# fast = "claude-haiku-4-5"
## Or the newest known model that matches:
# big = {provider = "anthropic", include = ["claude-opus-*"], description = "For hard problems"}

# [harness_patterns]
## Tried before the built-in patterns.
# codex = ["my-finetune-*"]

# [prices]
## US dollars for a million tokens, used where a harness reports no cost.
# "my-finetune-1" = {input = 3.0, output = 12.0, cached = 0.3}

# [model_visibility]
"""


@operation("models config init", text=_settings.created_text)
def init(project: Project, user: ForUser = False) -> CreatedFile:
    """Write a models.toml with examples, unless there is one."""
    text = _TEMPLATE + "".join(overview.explain(field) + "\n" for field in schema.fields(Visibility))
    return _settings.create(_settings.file_to_change(project, _FILE, user), text)


@operation("models config show", text=_settings.rows_text)
def show(project: Project) -> SettingList:
    """Show the aliases, patterns and prices, and where each comes from."""
    defaults = {
        "models": models.ALIASES,
        "harness_patterns": models.PATTERNS,
        "model_visibility": Visibility()._asdict(),
    }
    paths = {source: str(path) for source, path in models_file.paths(project).items()}
    rows: dict[Keys, Setting] = {}
    for keys, value, source in [
        *((keys, value, "default") for keys, value in models_file.toml_leaves(defaults)),
        *models_file.stored(project),
    ]:
        if keys[0] == "models":
            # An alias replaces one of the same name from an earlier source whole, and not key by key.
            rows = {old: row for old, row in rows.items() if old[:2] != keys[:2] or row["source"] == source}
        rows[keys] = {"key": spell(keys), "value": value, "source": source, "path": paths.get(source)}
    return {"values": [rows[keys] for keys in sorted(rows, key=lambda keys: models_file.SECTIONS.index(keys[0]))]}


@operation("models config get", text=_settings.row_text)
def get(project: Project, key: Key) -> Setting:
    """Show one key or table of models.toml."""
    name, rows = spell(_keys(key)), {row["key"]: row for row in show(project)["values"]}
    if name in rows:
        return rows[name]
    if inner := {each.removeprefix(f"{name}."): row for each, row in rows.items() if each.startswith(f"{name}.")}:
        last = list(inner.values())[-1]
        return {**last, "key": name, "value": {each: row["value"] for each, row in inner.items()}}
    raise unknown("key", name, rows)


@operation("models config set", text=_settings.changed_text)
def set_value(
    project: Project,
    key: Key,
    value: Annotated[str, Arg("Plain text, or a TOML value", positional=True)],
    user: ForUser = False,
) -> ChangedSetting:
    """Set a key of models.toml, keeping its comments."""
    from meridian.config import edit

    keys = _keys(key)
    checked = _checked(keys, value)
    path = _settings.file_to_change(project, _FILE, user)
    aliases = as_object(toml.load(path).get("models")) if keys[0] == "models" else {}
    if len(keys) > 2 and isinstance(plain := aliases.get(keys[1]), str):
        # `fast = "MODEL"` must become a table before it can hold another key.
        edit.put(path, keys[:2], {"model_id": plain, keys[2]: checked})
    else:
        edit.put(path, keys, checked)
    return _settings.after_change(path, spell(keys), lambda: get(project, key), changed=True)


@operation("models config reset", text=_settings.changed_text)
def reset(project: Project, key: Key, user: ForUser = False) -> ChangedSetting:
    """Take a key or a whole table out of models.toml, also a misspelt one."""
    from meridian.config import edit

    path, keys = _settings.file_to_change(project, _FILE, user), _keys(key)
    changed = edit.remove(path, keys) or edit.remove(path, split(key))
    if not changed:
        models_file.field(keys)  # Raises if there is no such key.

    def look_up() -> Setting | None:
        return next((row for row in show(project)["values"] if row["key"] == spell(keys)), None)

    return _settings.after_change(path, spell(keys), look_up, changed=changed)


def _checked(keys: Keys, text: str) -> object:
    """The value that the text spells. An alias, or a model's prices, may be given whole as an inline table."""
    if len(keys) == 2 and text.lstrip().startswith("{"):
        if not (table := as_object(parse_literal(text))):
            raise UsageError(f"{spell(keys)} cannot be {one_line(text, 60)}", """Write it as '{key = "value"}'.""")
        for inner, each in models_file.toml_leaves(table, keys):
            schema.check(models_file.field(inner), each, spell(inner))
        return table
    value = read_value(models_file.field(keys), text, spell(keys))
    if value == "":
        raise UsageError(f"{spell(keys)} cannot be empty", "To take it out, use `meridian models config reset`.")
    return value


def _keys(key: str) -> Keys:
    """The parts of a key. A model's name may hold dots without quotes: `prices.gpt-5.4.input` has three parts."""
    keys = split(key)
    if keys[0] not in ("models", "prices") or len(keys) < 3:
        return keys
    if keys[-1].isidentifier():
        return keys[0], ".".join(keys[1:-1]), keys[-1]
    return keys[0], ".".join(keys[1:])
