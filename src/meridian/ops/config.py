"""Read and change settings."""

from typing import Annotated

from meridian.config import overview, settings, trust
from meridian.config.keys import Keys, read_value, spell, split
from meridian.errors import UsageError
from meridian.ops import _settings
from meridian.ops._operation import operation
from meridian.ops._settings import ForUser
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project

Key = Annotated[str, Arg("A key, such as defaults.model or harnesses.NAME.command", positional=True)]
_FILE = "config.toml"


@operation("config init", text=_settings.created_text)
def init(project: Project, user: ForUser = False) -> Json:
    """Write a config.toml that explains every key, unless there is one."""
    from meridian.config import edit

    path = _settings.file_to_change(project, _FILE, user)
    return {"path": str(path), "created": edit.create(path, overview.template())}


@operation("config show", text=_settings.rows_text)
def show(project: Project, changed: Annotated[bool, Arg("Only what is set somewhere")] = False) -> Json:
    """Show every setting, and where its value comes from."""
    return {"values": [row._asdict() for row in overview.rows(project) if not changed or row.source != "default"]}


@operation("config get", text=_settings.row_text)
def get(project: Project, key: Key) -> Json:
    """Show one setting, and where its value comes from."""
    keys = overview.complete(split(key))
    default = overview.default(keys)
    return next((row for row in overview.rows(project) if row.key == default.key), default)._asdict()


@operation("config set", text=_settings.changed_text)
def set_value(
    project: Project,
    key: Key,
    value: Annotated[str, Arg('Plain text, or a TOML value such as \'["a", "b"]\'', positional=True)],
    user: ForUser = False,
) -> Json:
    """Set a key, keeping the file's comments. What the user sets is trusted; what a spawn sets is not."""
    from meridian.config import edit

    keys = overview.complete(split(key))
    field = overview.field(keys)
    setting = settings.Value(keys, read_value(field, value, spell(keys)), field, "user" if user else "project")
    path = _settings.file_to_change(project, _FILE, user)
    edit.put(path, keys, setting.value)
    if setting.needs_trust and not _settings.in_spawn():
        trust.grant(project, {setting.name: setting.value})
    result = _settings.after_change(path, spell(keys), lambda: get(project, key)) | {"changed": True}
    if "source" in result and result["path"] != str(path):
        result["warning"] = f"The value from {result['env_var'] or result['path']} wins over the one that you set."
    return result


@operation("config reset", text=_settings.changed_text)
def reset(project: Project, key: Key, user: ForUser = False) -> Json:
    """Take a key or a whole table out of the file, also a misspelt one."""
    from meridian.config import edit

    path, keys = _settings.file_to_change(project, _FILE, user), split(key)
    changed = edit.remove(path, keys) or edit.remove(path, overview.complete(keys))
    if not changed:
        overview.field(overview.complete(keys))
    return _settings.after_change(path, key, lambda: _left(project, keys)) | {"changed": changed}


def _left(project: Project, keys: Keys) -> Json:
    try:
        return get(project, spell(keys))
    except UsageError:
        settings.stored(project)
        return {"key": spell(keys)}
