"""What `config`, `models config` and `trust` share: which file is meant, who may change it, and how values look."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from meridian.config.keys import literal
from meridian.errors import MeridianError
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project, user_folder

ForUser = Annotated[bool, Arg("Your own file, in ~/.meridian/, instead of the project's", "--user --global")]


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


def after_change(path: Path, key: str, look_up: Callable[[], Json]) -> Json:
    """The key as it now stands. The change is made even if other lines are wrong, so that a file can be mended."""
    try:
        return look_up() | {"file": str(path), "warning": None}
    except MeridianError as error:
        return {"key": key, "file": str(path), "warning": f"{error.cause}. {error.next_step}"}


def row_text(row: Json) -> str:
    source = f"env {row['env_var']}" if row.get("env_var") else row["source"]
    value = "(unset)" if row["value"] is None else literal(row["value"])
    untrusted = "" if row.get("trusted", True) else "; not trusted until the user runs `meridian trust`"
    return f"{row['key']} = {value}  # {source}{untrusted}"


def rows_text(result: Json) -> str:
    used = {row["source"]: row["path"] for row in result["values"] if row["path"]}
    return "\n".join([*(f"# {source}: {path}" for source, path in used.items()), *map(row_text, result["values"])])


def changed_text(result: Json) -> str:
    lines = [f"{'Changed' if result['changed'] else 'Not set in'} {result['file']}"]
    lines += [row_text(result)] if "source" in result else []
    return "\n".join(lines + [f"Warning: {result['warning']}"] * bool(result["warning"]))


def created_text(result: Json) -> str:
    return f"Created {result['path']}" if result["created"] else f"{result['path']} exists, and is unchanged."
