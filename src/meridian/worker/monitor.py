"""Watch the calls for loops and stalls, without a model."""

import re
from collections import deque
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from meridian.llm.types import ToolCall
from meridian.shapes import parse_object
from meridian.worker.tools.base import Result


class Verdict(NamedTuple):
    """What to do after a call.

    `continue`: go on. `interrupt`: warn the model. `complete`: end as done. `give up`: end as stuck.
    """

    action: Literal["continue", "interrupt", "complete", "give up"]
    why: str = ""


class _Observation(NamedTuple):
    tool: str
    arguments: str
    outcome: int
    """A hash of the result."""
    error: str


class _Symptom(NamedTuple):
    """One sign of a loop: how often it has occurred, and the counts at which to warn and to give up."""

    times: int
    message: str
    interrupt_at: int
    give_up_at: float


class Monitor:
    """Remembers the recent calls of one piece of work, and judges each new one against them."""

    def __init__(self) -> None:
        self._recent: deque[_Observation] = deque(maxlen=16)
        self._outcomes: set[int] = set()
        self._calls_without_news = 0
        self._has_changed = False
        self._last_work_succeeded = True

    def observe(self, call: ToolCall, result: Result) -> Verdict:
        arguments = repr(sorted(parse_object(call.arguments).items()))
        # Times and addresses differ between runs of what is the same failure.
        error = re.sub(r"0x\w+|\d+\.\d+", "", result.text[-400:]) if result.failed else ""
        observed = _Observation(call.name, arguments, hash(error or (result.text, result.change)), error)
        self._remember(observed, result)
        if result.unchanged and self._calls_without_news and self._has_changed and self._last_work_succeeded:
            return Verdict("complete", "it kept writing what it had already written")
        symptoms = self._symptoms(observed)
        if fatal := next((symptom for symptom in symptoms if symptom.times >= symptom.give_up_at), None):
            return Verdict("give up", fatal.message.format(fatal.times))
        if warning := next((symptom for symptom in symptoms if symptom.times >= symptom.interrupt_at), None):
            return Verdict("interrupt", warning.message.format(warning.times))
        return Verdict("continue")

    def _remember(self, observed: _Observation, result: Result) -> None:
        # A command that prints nothing may still do something, so a different one counts as news.
        news = hash(observed) if observed.tool == "run_command" and not observed.error else observed.outcome
        is_new = news not in self._outcomes
        self._outcomes.add(news)
        self._calls_without_news = 0 if is_new else self._calls_without_news + 1
        if result.change and is_new:
            self._recent.clear()
            self._has_changed = True
        if result.change or observed.tool == "run_command":
            self._last_work_succeeded = not result.failed and not result.has_problems
        self._recent.append(observed)

    def _symptoms(self, observed: _Observation) -> list[_Symptom]:
        alike = [each for each in self._recent if (each.tool, each.outcome) == (observed.tool, observed.outcome)]
        near = sum(fuzz.ratio(each.arguments[:2000], observed.arguments[:2000]) >= 85 for each in alike)
        most_near = float("inf") if observed.tool == "run_command" else 10
        same_call = alike.count(observed)
        same_error = len(alike) if observed.error else 0
        return [
            _Symptom(same_call, "the same call gave the same result {} times", interrupt_at=3, give_up_at=6),
            _Symptom(same_error, "the same error came {} times", interrupt_at=3, give_up_at=8),
            _Symptom(near, "{} nearly equal calls gave the same result", interrupt_at=4, give_up_at=most_near),
            _Symptom(self._calls_without_news, "{} calls in a row brought nothing new", interrupt_at=8, give_up_at=16),
        ]
