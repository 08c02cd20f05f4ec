"""Read and change settings."""

from typing import Annotated

from meridian.config import overview, settings, trust
from meridian.config.keys import Keys, read_value, spell, split
from meridian.errors import UsageError
from meridian.ops import _settings
from meridian.ops._operation import operation
from meridian.ops._settings import ChangedSetting, CreatedFile, ForUser, Setting, SettingList
from meridian.schema import Arg
from meridian.store.project import Project

Key = Annotated[str, Arg("A key, such as defaults.model or harnesses.NAME.command", positional=True)]
_FILE = "config.toml"


@operation("config init", text=_settings.created_text)
def init(project: Project, user: ForUser = False) -> CreatedFile:
    """Write a config.toml that explains every key, unless there is one."""
    return _settings.create(_settings.file_to_change(project, _FILE, user), overview.template({}))


@operation("config show", text=_settings.rows_text)
def show(project: Project, changed: Annotated[bool, Arg("Only what is set somewhere")] = False) -> SettingList:
    """Show every setting, and where its value comes from."""
    return {"values": [_setting(row) for row in overview.rows(project) if not changed or row.source != "default"]}


@operation("config get", text=_settings.row_text)
def get(project: Project, key: Key) -> Setting:
    """Show one setting, and where its value comes from."""
    keys = overview.complete(split(key))
    default = overview.default(keys)
    return _setting(next((row for row in overview.rows(project) if row.key == default.key), default))


@operation("config set", text=_settings.changed_text)
def set_value(
    project: Project,
    key: Key,
    value: Annotated[str, Arg('Plain text, or a TOML value such as \'["a", "b"]\'', positional=True)],
    user: ForUser = False,
) -> ChangedSetting:
    """Set a key, keeping the file's comments. The value is trusted, unless a spawn set it."""
    from meridian.config import edit

    keys = overview.complete(split(key))
    field = overview.field(keys)
    setting = settings.Value(keys, read_value(field, value, spell(keys)), field, "user" if user else "project")
    path = _settings.file_to_change(project, _FILE, user)
    edit.put(path, keys, setting.value)
    if setting.needs_trust and not _settings.in_spawn():
        trust.grant(project, {setting.name: setting.value})
    result = _settings.after_change(path, spell(keys), lambda: get(project, key), changed=True)
    if "path" in result and result["path"] != str(path):
        winner = result.get("env_var") or result["path"]
        result["warning"] = f"The value from {winner} wins over the one that you set."
    return result


@operation("config reset", text=_settings.changed_text)
def reset(project: Project, key: Key, user: ForUser = False) -> ChangedSetting:
    """Take a key or a whole table out of the file, also a misspelt one."""
    from meridian.config import edit

    path, keys = _settings.file_to_change(project, _FILE, user), split(key)
    changed = edit.remove(path, keys) or edit.remove(path, overview.complete(keys))
    if not changed:
        overview.field(overview.complete(keys))  # Raises if there is no such key.
    return _settings.after_change(path, spell(keys), lambda: _after_reset(project, keys), changed=changed)


def _after_reset(project: Project, keys: Keys) -> Setting | None:
    """The setting as it now stands. None if `keys` named a table, or a misspelt key."""
    try:
        return get(project, spell(keys))
    except UsageError:
        settings.stored(project)  # Raises if the fault is in a file.
        return None


def _setting(row: overview.Row) -> Setting:
    return {
        "key": row.key,
        "value": row.value,
        "source": row.source,
        "path": row.path,
        "env_var": row.env_var,
        "trusted": row.trusted,
    }
