"""What the APIs have in common."""

import re
from typing import Protocol

from meridian.config.choices import Effort
from meridian.llm.failures import Refusal
from meridian.llm.types import Notify, OnText, Reply, Request
from meridian.shapes import Json

_LOWER_EFFORT: dict[Effort, Effort] = {"max": "xhigh", "xhigh": "high"}


class Api(Protocol):
    """One model, spoken to in one API."""

    def listing(self) -> Json:
        """What the server says about the model, if anything."""
        ...

    def reply(self, request: Request, on_text: OnText | None) -> Reply:
        """Stream one reply. Temporary failures are retried inside."""
        ...

    def adapt(self, refusal: Refusal, request: Request) -> bool:
        """Learn from the refusal of an invalid request. True if the next try will differ."""
        ...


class Efforts:
    """The effort levels that a model has refused."""

    def __init__(self, model: str, notify: Notify) -> None:
        self._model, self._notify = model, notify
        self._refused: set[Effort] = set()

    def usable(self, wanted: Effort | None) -> Effort | None:
        """The level to send in place of `wanted`. None stands for the model's default."""
        while wanted and wanted in self._refused:
            wanted = _LOWER_EFFORT.get(wanted)
        return wanted

    def lower(self, refusal: Refusal, wanted: Effort | None) -> bool:
        """Give up the level that was sent, if the refusal is about it. True if so."""
        sent = self.usable(wanted)
        if not sent or not re.search("reasoning|thinking|effort", refusal.body, re.I):
            return False
        self._refused.add(sent)
        self._notify(f"{self._model} refuses the effort {sent}; using {self.usable(wanted) or 'its default'}")
        return True
