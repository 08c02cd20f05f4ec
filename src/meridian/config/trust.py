"""A project's files can be written by a clone or an agent, so their dangerous values count only once trusted."""

import json
from collections.abc import Mapping
from pathlib import Path

from meridian.errors import MeridianError
from meridian.store import files, locks
from meridian.store.project import Project, user_folder


def is_trusted(project: Project, name: str, value: object) -> bool:
    return files.read_json(_record(project)).get(name) == _digest(value)


def require(project: Project, name: str, value: object) -> None:
    """Refuse unless the user has trusted this very value under this name."""
    if not is_trusted(project, name, value):
        raise MeridianError(
            f"this project sets {name}, which can run commands, redirect credentials or raise permissions, "
            "and it is not trusted",
            "The user must read it and run `meridian trust`; a spawn cannot.",
        )


def grant(project: Project, values: Mapping[str, object]) -> None:
    record = _record(project)
    record.parent.mkdir(parents=True, exist_ok=True)
    with locks.locked(record.with_suffix(".lock")):
        files.replace_json(record, files.read_json(record) | {name: _digest(value) for name, value in values.items()})


def _record(project: Project) -> Path:
    return user_folder() / "trust" / f"{_digest(str(project.root))}.json"


def _digest(value: object) -> str:
    import hashlib

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
