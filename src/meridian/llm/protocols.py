"""The tool protocol that `models probe` found for each model, kept for all of the user's projects."""

from pathlib import Path
from typing import get_args

from meridian.llm import names, providers
from meridian.llm.types import ToolProtocol
from meridian.store import files, locks
from meridian.store.project import Project, user_folder

PROTOCOLS: tuple[ToolProtocol, ...] = get_args(ToolProtocol)


def recall(project: Project, model: str) -> ToolProtocol | None:
    stored = files.read_json(_path()).get(_key(project, model))
    return next((protocol for protocol in PROTOCOLS if protocol == stored), None)


def remember(project: Project, model: str, protocol: ToolProtocol) -> None:
    _path().parent.mkdir(parents=True, exist_ok=True)
    with locks.locked(_path().with_suffix(".lock")):
        files.replace_json(_path(), files.read_json(_path()) | {_key(project, model): protocol})


def _path() -> Path:
    return user_folder() / "tool-protocols.json"


def _key(project: Project, model: str) -> str:
    """The model's name with its server or path, since the same name elsewhere is another model."""
    prefix, name = names.split(project, model)
    if prefix in names.IN_PROCESS:
        return f"{prefix}:{names.source(project, prefix, name) or ''}"
    return f"{prefix}:{name}@{providers.find(project, prefix).host}"
