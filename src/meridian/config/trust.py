"""Record and check which of a project's dangerous settings the user has trusted.

A project's files can come from a clone or an agent, so a value that runs commands or raises permissions counts only
after `meridian trust`.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from meridian.errors import MeridianError
from meridian.shapes import Json
from meridian.store import files, locks
from meridian.store.project import Project, user_folder

# A trust record holds a digest of each trusted value, and these two keys, by which a moved project is recognized.
_STATE_KEY = "@state"
_TOKEN_KEY = "@token"
_TOKEN_FILE = "trusted-as"


def is_trusted(project: Project, name: str, value: object) -> bool:
    return _granted(project).get(name) == _digest(value)


def require(project: Project, name: str, value: object) -> None:
    """Refuse unless the user has trusted this very value under this name."""
    if not is_trusted(project, name, value):
        raise MeridianError(
            f"this project sets {name}, which can run commands, redirect credentials or raise permissions, "
            "and it is not trusted",
            "The user must read it and run `meridian trust`; a spawn cannot.",
        )


def grant(project: Project, values: Mapping[str, object]) -> None:
    record = _record_file(project)
    record.parent.mkdir(parents=True, exist_ok=True)
    with locks.locked(record.with_suffix(".lock")):
        granted = _granted(project) | {name: _digest(value) for name, value in values.items()}
        files.replace_json(record, granted | {_STATE_KEY: str(project.state), _TOKEN_KEY: _new_token(project)})


def _granted(project: Project) -> Json:
    """What was trusted in this folder or, if the project was moved here, in its former one. A copy inherits nothing."""
    if own := files.read_json(_record_file(project)):
        return own
    if not (token := files.read_text(project.state / _TOKEN_FILE)):
        return {}
    for name in files.names(user_folder() / "trust"):
        other = files.read_json(user_folder() / "trust" / name)
        if other.get(_TOKEN_KEY) == token and files.read_text(Path(other[_STATE_KEY], _TOKEN_FILE)) != token:
            return other
    return {}


def _new_token(project: Project) -> str:
    """A random name that moves with the project's folder. Git ignores its file, so no clone has it."""
    project.prepare()
    token = os.urandom(16).hex()
    files.replace(project.state / _TOKEN_FILE, token)
    return token


def _record_file(project: Project) -> Path:
    return user_folder() / "trust" / f"{_digest(str(project.root))}.json"


def _digest(value: object) -> str:
    import hashlib

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
