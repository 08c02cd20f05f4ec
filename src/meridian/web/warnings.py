"""Pass on, in a header, the warnings that an operation would print to a terminal beside its result."""

import json
from contextvars import ContextVar

from meridian import notice, secrets
from meridian.text import one_line

_HEADER = "Meridian-Warnings"
_MOST = 5
# A thread that runs an operation inherits the context of its request.
_warned = ContextVar[list[str]]("warned")


def collect() -> list[str]:
    """A list that gets each warning that the current request causes from now on."""
    if _note not in notice.listeners:
        notice.listeners.append(_note)
    warned: list[str] = []
    _warned.set(warned)
    return warned


def headers(warned: list[str]) -> dict[str, str]:
    texts = [one_line(secrets.mask(each), 400) for each in dict.fromkeys(warned)]
    if len(texts) > _MOST:
        texts[_MOST:] = [f"the server printed {len(texts) - _MOST} more warnings"]
    return {_HEADER: json.dumps(texts)} if texts else {}


def _note(message: str) -> None:
    _warned.get([]).append(message)
