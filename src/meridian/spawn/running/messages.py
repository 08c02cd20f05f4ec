"""Messages for a live spawn. Sending and closing take the same lock, so a message is either seen or refused."""

import os
from typing import NamedTuple

from meridian.shapes import Json
from meridian.spawn.plan import Private
from meridian.text import cut_middle

_LONGEST_RECORDED = 20_000


class Message(NamedTuple):
    id: str
    text: str = ""
    control: Json | None = None
    """A raw line for an attended harness, such as the answer to its request for approval."""


def new_id() -> str:
    """A random UUID, the form that Claude Code echoes."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def post(private: Private, *, text: str = "", control: Json | None = None, message_id: str = "") -> bool:
    """Leave a message for the spawn. Returns False if it is too late."""
    try:
        with private.messages.lock():
            if (private.path / "closed").exists() or not (private.path / "plan.json").exists():
                return False
            private.messages.append_locked(Message(message_id or new_id(), text, control)._asdict())
            return True
    except FileNotFoundError:
        return False


def read(private: Private) -> list[Message]:
    return [Message(line["id"], line["text"], line.get("control")) for line in private.messages.events()]


def unheard(private: Private, heard: set[str]) -> list[Message]:
    """The messages with text whose ids are not in `heard`."""
    return [message for message in read(private) if message.text and message.id not in heard]


def as_recorded(text: str) -> str:
    """A message as `undelivered` keeps it, so that its sender can send it again."""
    return cut_middle(text, _LONGEST_RECORDED)


def close(private: Private, heard: set[str], *, only_if_empty: bool = False) -> list[Message]:
    """Refuse further messages, and return those that the agent has not had.

    With `only_if_empty`, further ones are still taken if there are any.
    """
    with private.messages.lock():
        waiting = unheard(private, heard)
        if not (waiting and only_if_empty):
            (private.path / "closed").touch()
        return waiting
