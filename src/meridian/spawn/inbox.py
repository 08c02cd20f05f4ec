"""Messages for a live spawn. Sending and closing take the same lock, so a message is either seen or refused."""

import os

from meridian.shapes import Json
from meridian.spawn.plan import Private


def new_id() -> str:
    """A random UUID, the form that Claude Code echoes."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def post(private: Private, *, text: str = "", control: Json | None = None, message_id: str = "") -> bool:
    """Leave a message, or a raw line for an attended harness such as an answer to its question. False if too late."""
    try:
        with private.inbox.lock():
            if (private.path / "closed").exists() or not (private.path / "plan.json").exists():
                return False
            private.inbox.append_locked({"id": message_id or new_id(), "text": text, "control": control})
            return True
    except FileNotFoundError:
        return False


def unheard(private: Private, heard: set[str]) -> list[Json]:
    return [message for message in private.inbox.events() if message["id"] not in heard and message["text"]]


def close(private: Private, heard: set[str], *, only_if_empty: bool = False) -> list[Json]:
    """Refuse further messages. Returns those that the agent has not had."""
    with private.inbox.lock():
        waiting = unheard(private, heard)
        if not (waiting and only_if_empty):
            (private.path / "closed").touch()
        return waiting
