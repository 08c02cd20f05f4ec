"""The client through which every call to the model goes, so that each is counted and none exceeds a budget."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from meridian.config.sections.worker import TierName
from meridian.llm.reminders import reminders
from meridian.llm.types import Message, Model, ModelError, Reply, Request, Usage
from meridian.text import cut_middle
from meridian.worker import tiers
from meridian.worker.channel import Channel
from meridian.worker.options import Options
from meridian.worker.stop import Stop

SLOW_SECONDS = 15.0
_LONGEST_REPLY = 16_000
_REPETITION = re.compile(r"(.{1,200}?)\1{9,}", re.S)
_REPETITION_WINDOW = 2000


class ModelClient:
    """Sends requests to the model, counts their tokens, and enforces the token allowance and the context's size."""

    def __init__(self, model: Model, options: Options, tier: TierName, channel: Channel) -> None:
        self.model = model
        self.tokens_spent = 0
        self.last_prompt_tokens = 0
        self._options, self.channel = options, channel
        self._tier_name: TierName = tier

    @property
    def tier(self) -> tiers.Tier:
        """The tier in force, which drops as the token allowance runs out."""
        allowance = self._options.max_tokens
        share_left = 1 - self.tokens_spent / allowance if allowance else 1
        return tiers.step_down(tiers.choose(self._tier_name, self.model), share_left)

    @property
    def context(self) -> int:
        """How many tokens of the model's context the tier uses."""
        if self.tier is tiers.LARGE:
            return self.model.context
        return min(self.model.context, self.tier.context)

    @property
    def prompt_limit(self) -> int:
        """The most tokens that a request may have: the context, less what is kept for the reply."""
        return self.context - min(self.context // 4, _LONGEST_REPLY)

    def reply(
        self, request: Request, *, show: bool = False, is_complete: Callable[[str], object] | None = None
    ) -> Reply:
        """Get the model's reply to a request.

        `show` streams the text to a person who is watching. `is_complete` is given the text so far, and ends the reply
        early by returning a true value.
        """
        allowance = self._options.max_tokens
        if allowance is not None and self.tokens_spent >= allowance:
            cause = f"the allowance of {allowance} tokens is spent"
            raise Stop("budget", cause, "Go on with --continue and a larger --max-tokens.")
        listener = _StreamListener(
            self.channel, show and self.channel.attended, is_complete, may_repeat=self.tier is tiers.SMALL
        )
        try:
            with reminders(listener.report_progress, first=SLOW_SECONDS):
                reply = self.model.reply(self._bounded(request), listener.on_text)
        except ModelError as error:
            if error.usage:
                self._count(error.usage)
            raise
        self._count(reply.usage)
        return reply

    def ask(self, instruction: str, material: str, max_tokens: int | None = None) -> str:
        """Ask a question outside the conversation. The material is cut to fit; if it cannot be, the answer is empty."""
        while True:
            request = Request([Message("user", f"{material}\n\n{instruction}".lstrip("\n"))], max_tokens=max_tokens)
            if self.model.count(request) <= self.prompt_limit:
                return self.reply(request).text
            if len(material) < 200:
                return ""
            material = cut_middle(material, len(material) * 2 // 3)

    def _count(self, used: Usage) -> None:
        self.last_prompt_tokens = used.input_tokens
        self.tokens_spent += used.input_tokens + used.output_tokens
        self.channel.send(
            {
                "type": "usage",
                "input_tokens": used.input_tokens,
                "output_tokens": used.output_tokens,
                "cached_tokens": used.cached_tokens,
                "cache_write_tokens": used.cache_write_tokens,
                "cost_usd": used.cost_usd,
            }
        )

    def _bounded(self, request: Request) -> Request:
        """The request with its effort and a limit on the reply's length."""
        room = self.context - self.model.count(request)
        limit = request.max_tokens
        # Where the context is not tight, the back end chooses the limit.
        if room < _LONGEST_REPLY:
            limit = min(room, limit or room)
        # A request's own effort only replaces the user's: a server that was never sent one may not take it.
        effort = self._options.effort and (request.effort or self._options.effort)
        return request._replace(max_tokens=limit, effort=effort)


@dataclass
class _StreamListener:
    """Follows one reply as it streams in."""

    channel: Channel
    show: bool
    is_complete: Callable[[str], object] | None
    may_repeat: bool
    text: str = ""
    characters_written: int = 0
    checked_up_to: int = 0
    characters_reported: int = -1

    def on_text(self, piece: str, is_aside: bool) -> bool:
        """Take one piece of the reply. True ends the reply."""
        self.characters_written += len(piece)
        if self.show and not is_aside:
            self.channel.send({"type": "delta", "text": piece})
        self.channel.pulse()
        if is_aside or not (self.may_repeat or self.is_complete):
            return False
        self.text += piece
        if self.may_repeat and len(self.text) - self.checked_up_to >= _REPETITION_WINDOW:
            self.checked_up_to = len(self.text)
            if _is_repetition(self.text[-_REPETITION_WINDOW:]):
                return True
        return bool(self.is_complete and self.is_complete(self.text))

    def report_progress(self) -> None:
        """Tell the user how a slow reply is going. A model that hangs gets no notice, so that it counts as stalled."""
        if self.characters_written > self.characters_reported and not (self.show and self.characters_written):
            self.characters_reported = self.characters_written
            doing = (
                f"has written {self.characters_written} characters so far"
                if self.characters_written
                else "is reading its prompt"
            )
            self.channel.notice(f"The model {doing}.")


def _is_repetition(tail: str) -> bool:
    """Whether a model has fallen into repeating one phrase, which it would do until its context is full."""
    match = _REPETITION.match(tail)
    return bool(match and match.end() > len(tail) - 200)
