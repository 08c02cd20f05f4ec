"""Every call to the model goes through here, so that each is counted and none exceeds a budget."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from meridian.config.sections.worker import TierName
from meridian.llm.reminders import reminders
from meridian.llm.types import Message, Model, Reply, Request
from meridian.text import cut_middle
from meridian.worker import tiers
from meridian.worker.channel import Channel
from meridian.worker.options import Options
from meridian.worker.stop import Stop

SLOW_SECONDS = 15.0
_LONGEST_REPLY = 16_000
_BABBLE = re.compile(r"(.{1,200}?)\1{9,}", re.S)
_BABBLE_SIZE = 2000


class Caller:
    def __init__(self, model: Model, options: Options, tier: TierName, channel: Channel) -> None:
        self.model = model
        self.spent = 0
        self.last_prompt = 0
        self._options, self.channel = options, channel
        self._tier_name: TierName = tier

    @property
    def tier(self) -> tiers.Tier:
        allowance = self._options.max_tokens
        return tiers.step_down(
            tiers.choose(self._tier_name, self.model), 1 - self.spent / allowance if allowance else 1
        )

    @property
    def context(self) -> int:
        return self.model.context if self.tier is tiers.LARGE else min(self.model.context, self.tier.context)

    @property
    def prompt_limit(self) -> int:
        """The context, less what is kept for the reply."""
        return self.context - min(self.context // 4, _LONGEST_REPLY)

    def reply(self, request: Request, *, show: bool = False, enough: Callable[[str], object] | None = None) -> Reply:
        """`show` streams the text to a person who is watching; `enough` can end the reply early."""
        allowance = self._options.max_tokens
        if allowance is not None and self.spent >= allowance:
            cause = f"the allowance of {allowance} tokens is spent"
            raise Stop("budget", cause, "Go on with --continue and a larger --max-tokens.")
        listener = _Listener(self.channel, show and self.channel.attended, enough, self.tier is tiers.SMALL)
        with reminders(listener.report, first=SLOW_SECONDS):
            reply = self.model.reply(self._bounded(request), listener.hear)
        self.last_prompt = reply.usage.input_tokens
        self.spent += reply.usage.input_tokens + reply.usage.output_tokens
        self.channel.send("usage", **reply.usage._asdict())
        return reply

    def ask(self, instruction: str, material: str, max_tokens: int | None = None) -> str:
        """A question outside the conversation. The material is cut to fit."""
        while True:
            request = Request([Message("user", f"{material}\n\n{instruction}".lstrip("\n"))], max_tokens=max_tokens)
            if self.model.count(request) <= self.prompt_limit:
                return self.reply(request).text
            if len(material) < 200:
                return ""
            material = cut_middle(material, len(material) * 2 // 3)

    def _bounded(self, request: Request) -> Request:
        # Hosted models refuse a limit above their own, which we do not know: only a tight context sets one.
        room = self.context - self.model.count(request)
        limit = min(room, request.max_tokens or room) if room < _LONGEST_REPLY else request.max_tokens
        return request._replace(max_tokens=limit, effort=self._options.effort)


@dataclass
class _Listener:
    """Follows one reply as it streams in."""

    channel: Channel
    show: bool
    enough: Callable[[str], object] | None
    may_babble: bool
    text: str = ""
    written: int = 0
    checked: int = 0
    reported: int = -1

    def hear(self, piece: str, is_aside: bool) -> bool:
        self.written += len(piece)
        if self.show and not is_aside:
            self.channel.send("delta", text=piece)
        self.channel.pulse()
        if is_aside or not (self.may_babble or self.enough):
            return False
        self.text += piece
        if self.may_babble and len(self.text) - self.checked >= _BABBLE_SIZE:
            self.checked = len(self.text)
            if _is_babble(self.text[-_BABBLE_SIZE:]):
                return True
        return bool(self.enough and self.enough(self.text))

    def report(self) -> None:
        """Only news is reported, so that a model that hangs still counts as stalled."""
        if self.written > self.reported and not (self.show and self.written):
            self.reported = self.written
            doing = f"has written {self.written} characters so far" if self.written else "is reading its prompt"
            self.channel.notice(f"The model {doing}.")


def _is_babble(tail: str) -> bool:
    """Whether a model has fallen into repeating one phrase, which it would do until its context is full."""
    match = _BABBLE.match(tail)
    return bool(match and match.end() > len(tail) - 200)
