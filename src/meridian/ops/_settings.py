"""What `config`, `models config` and `trust` share: which file is meant, who may change it, and how values look."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

from meridian.config.keys import literal
from meridian.errors import MeridianError
from meridian.schema import Arg
from meridian.store.project import Project, user_folder

ForUser = Annotated[bool, Arg("Your own file, in ~/.meridian/, instead of the project's", "--user --global")]


class Setting(TypedDict):
    """A key, its value and where that comes from. The keys of models.toml have no variable and need no trust."""

    key: str
    value: object
    source: str
    path: str | None
    env_var: NotRequired[str | None]
    trusted: NotRequired[bool]


class SettingList(TypedDict):
    values: list[Setting]


class ChangedSetting(TypedDict):
    """A change to `file`, with the setting as it now stands. That is missing if the key is gone or cannot be read."""

    key: str
    value: NotRequired[object]
    source: NotRequired[str]
    path: NotRequired[str | None]
    env_var: NotRequired[str | None]
    trusted: NotRequired[bool]
    file: str
    warning: str | None
    changed: bool


class CreatedFile(TypedDict):
    """`created` is false if the file was there already."""

    path: str
    created: bool


def in_spawn() -> bool:
    return bool(os.environ.get("MERIDIAN_SPAWN_ID"))


def file_to_change(project: Project, name: str, user: bool) -> Path:
    if user or project.state.resolve() == user_folder().resolve():
        # The user's files need no trust, so to write them is to grant it.
        if in_spawn():
            raise MeridianError(f"a spawn cannot change the user's {name}", "Ask the user to, or leave out --user.")
        return user_folder() / name
    path = project.state / name
    if path.is_symlink() and not path.resolve().is_relative_to(project.root):
        raise MeridianError(f"{path} links to a file outside the project", "Change that file in an editor.")
    project.prepare()
    return path


def create(path: Path, text: str) -> CreatedFile:
    """Write a file of settings, unless there is one."""
    from meridian.config import edit

    return {"path": str(path), "created": edit.create(path, text)}


def after_change(path: Path, key: str, look_up: Callable[[], Setting | None], *, changed: bool) -> ChangedSetting:
    """The result of a change. An error on another line is only a warning, so that a broken file can be mended."""
    try:
        setting = look_up()
    except MeridianError as error:
        return {"key": key, "file": str(path), "warning": f"{error.cause}. {error.next_step}", "changed": changed}
    if setting is None:
        return {"key": key, "file": str(path), "warning": None, "changed": changed}
    return {**setting, "file": str(path), "warning": None, "changed": changed}


def row_text(row: Setting | ChangedSetting) -> str:
    variable, value = row.get("env_var"), row.get("value")
    source = f"env {variable}" if variable else row.get("source")
    shown = "(unset)" if value is None else literal(value)
    untrusted = "" if row.get("trusted", True) else "; not trusted until the user runs `meridian trust`"
    return f"{row['key']} = {shown}  # {source}{untrusted}"


def rows_text(result: SettingList) -> str:
    used = {row["source"]: row["path"] for row in result["values"] if row["path"]}
    return "\n".join([*(f"# {source}: {path}" for source, path in used.items()), *map(row_text, result["values"])])


def changed_text(result: ChangedSetting) -> str:
    lines = [f"Changed {result['file']}" if result["changed"] else f"Not set in {result['file']}"]
    if "source" in result:
        lines.append(row_text(result))
    if result["warning"]:
        lines.append(f"Warning: {result['warning']}")
    return "\n".join(lines)


def created_text(result: CreatedFile) -> str:
    return f"Created {result['path']}" if result["created"] else f"{result['path']} exists, and is unchanged."
