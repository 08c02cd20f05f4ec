"""Watch the calls for loops and stalls, without a model."""

import re
from collections import deque
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from meridian.llm.types import ToolCall
from meridian.shapes import parse_object
from meridian.worker.tools.base import Result
from meridian.worker.tools.diagnostics import NOW_HAS
from meridian.worker.tools.files import UNCHANGED


class Verdict(NamedTuple):
    action: Literal["continue", "interrupt", "complete", "fall back"]
    why: str = ""


class _Seen(NamedTuple):
    tool: str
    arguments: str
    outcome: int
    error: str


class _Sign(NamedTuple):
    times: int
    interrupt_at: int
    give_up_at: float
    what: str


class Monitor:
    def __init__(self) -> None:
        self._recent: deque[_Seen] = deque(maxlen=16)
        self._outcomes: set[int] = set()
        self._idle = 0
        self._has_changed = False
        self._is_sound = True

    def observe(self, call: ToolCall, result: Result) -> Verdict:
        arguments = repr(sorted(parse_object(call.arguments).items()))
        # Times and addresses differ between runs of what is the same failure.
        error = re.sub(r"0x\w+|\d+\.\d+", "", result.text[-400:]) if result.failed else ""
        seen = _Seen(call.name, arguments, hash(error or (result.text, result.change)), error)
        self._note(seen, result)
        if UNCHANGED in result.text and not result.failed and self._idle and self._has_changed and self._is_sound:
            return Verdict("complete", "it kept writing what it had already written")
        signs = self._signs(seen)
        if lost := next((sign for sign in signs if sign.times >= sign.give_up_at), None):
            return Verdict("fall back", lost.what.format(lost.times))
        if warning := next((sign for sign in signs if sign.times >= sign.interrupt_at), None):
            return Verdict("interrupt", warning.what.format(warning.times))
        return Verdict("continue")

    def _note(self, seen: _Seen, result: Result) -> None:
        # A command that prints nothing may still do something, so a different one counts as news.
        news = hash(seen) if seen.tool == "run_command" and not seen.error else seen.outcome
        is_new = news not in self._outcomes
        self._outcomes.add(news)
        self._idle = 0 if is_new else self._idle + 1
        if result.change and is_new:
            self._recent.clear()
            self._has_changed = True
        if result.change or seen.tool == "run_command":
            self._is_sound = not result.failed and NOW_HAS not in result.text
        self._recent.append(seen)

    def _signs(self, seen: _Seen) -> list[_Sign]:
        alike = [each for each in self._recent if (each.tool, each.outcome) == (seen.tool, seen.outcome)]
        near = sum(fuzz.ratio(each.arguments[:2000], seen.arguments[:2000]) >= 85 for each in alike)
        is_command = seen.tool == "run_command"
        return [
            _Sign(alike.count(seen), 3, 6, "the same call gave the same result {} times"),
            _Sign(len(alike) if seen.error else 0, 3, 8, "the same error came {} times"),
            _Sign(near, 4, float("inf") if is_command else 10, "{} nearly equal calls gave the same result"),
            _Sign(self._idle, 8, 16, "{} calls in a row brought nothing new"),
        ]
