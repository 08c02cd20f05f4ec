"""What an editor can set for a session: its mode and its model."""

from contextlib import suppress

from acp import schema

from meridian.catalog import models
from meridian.chat import starting
from meridian.chat.conversation import Conversation
from meridian.errors import MeridianError, unknown

_MODES = {
    "confirm": ("Ask", "Ask before each edit and command"),
    "auto": ("Auto", "Edit files and run commands without asking"),
}


def modes(conversation: Conversation) -> schema.SessionModeState:
    offered = [schema.SessionMode(id=key, name=name, description=what) for key, (name, what) in _MODES.items()]
    return schema.SessionModeState(current_mode_id=_mode(conversation), available_modes=offered)


def settings(conversation: Conversation) -> list[schema.SessionConfigOptionSelect]:
    """The session's config options. They include the mode, since an editor shows them in place of the modes."""
    model = conversation.settings.model or ""
    return [
        _select("mode", _mode(conversation), {key: name for key, (name, _) in _MODES.items()}),
        _select("model", model, {name: name for name in (model, *_worker_aliases(conversation), "local")}),
    ]


def choose(conversation: Conversation, setting: str, value: str) -> None:
    """Change a setting, from the next prompt on. Any model of the worker is accepted, not only those offered."""
    if setting == "model":
        conversation.use_model(value)
    elif setting == "mode":
        conversation.use_approval(value)
    else:
        raise unknown("option", setting, ("mode", "model"))


def _mode(conversation: Conversation) -> str:
    return "confirm" if conversation.settings.approval == "confirm" else "auto"


def _worker_aliases(conversation: Conversation) -> list[str]:
    found: list[str] = []
    for alias in models.aliases(conversation.project):
        with suppress(MeridianError):
            if starting.harness_of(conversation.project, alias) == "worker":
                found.append(alias)
    return found


def _select(name: str, current: str, labels: dict[str, str]) -> schema.SessionConfigOptionSelect:
    offered = [schema.SessionConfigSelectOption(value=value, name=label) for value, label in labels.items()]
    return schema.SessionConfigOptionSelect(
        type="select", id=name, name=name.title(), category=name, current_value=current, options=offered
    )
