"""Build each request from the transcript, within the budget."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from meridian.llm.tokens import estimate, estimate_echo
from meridian.llm.types import Message, Request, ToolSpec
from meridian.shapes import as_object
from meridian.worker.caller import Caller
from meridian.worker.channel import Channel
from meridian.worker.context import zones
from meridian.worker.context.compaction import Compactor
from meridian.worker.context.view import View, shorten, visible
from meridian.worker.protocols.dialects import Dialect
from meridian.worker.stop import Stop
from meridian.worker.transcript import Step, Transcript


class Window:
    def __init__(
        self, transcript: Transcript, caller: Caller, channel: Channel, folder: str, instructions: str, autocompact: int
    ) -> None:
        """`folder` is the session's, as the model would write it; `autocompact` is a percentage of the limit."""
        self.plan = ""
        self.in_strict_turns = False
        self._transcript, self._caller, self._channel, self._folder = transcript, caller, channel, folder
        self._instructions, self._autocompact = instructions, autocompact
        self._view = View(**as_object(transcript.kept.get("view")))
        self._floor = 0
        if len(instructions) > zones.characters(self.zones.system):
            channel.notice("The instructions are too long for this context, so the model sees their start and end.")
        transcript.save("instructions", instructions)

    @property
    def zones(self) -> zones.Zones:
        return zones.divide(self._caller.prompt_limit)

    def request(self, dialect: Dialect, tools: Sequence[ToolSpec]) -> Request:
        request = self._build(self._view, dialect, tools)
        size, limit = self._caller.model.count(request), self._caller.prompt_limit
        # What no compaction can remove does not count towards the next one, or a long task would cause one each step.
        if size <= min(limit, max(limit * self._autocompact // 100, self._floor + self.zones.latest)):
            return request
        self.compact(dialect, tools)
        return self._build(self._view, dialect, tools)

    def compact(self, dialect: Dialect, tools: Sequence[ToolSpec], *, fully: bool = False) -> str:
        """Results are shortened until there is room for several more. Steps go only if that leaves too little."""

        def size(view: View) -> int:
            return self._caller.model.count(self._build(view, dialect, tools))

        before, limit = size(self._view), self._caller.prompt_limit
        tolerable = 0 if fully else limit * self._autocompact // 100
        comfortable = tolerable - self.zones.latest - self.zones.history // 2
        compactor = Compactor(self._transcript, self.zones, self._folder, self.plan, self._caller.ask)
        stage, view, after = "none needed", self._view, before
        for name, smaller in compactor.usual(view, self._start_of_latest(0 if fully else self.zones.latest)):
            if (smaller_size := size(smaller)) < after:
                stage, view, after = name, smaller, smaller_size
            if after <= (tolerable if name == "mask" else comfortable):
                break
        if fully and (summarized := compactor.summarized(view)) and size(summarized) < after:
            stage, view = "summary", summarized
        resorts = compactor.last_resorts(view)
        while (after := size(view)) > limit:
            stage, view = next(resorts, None) or _too_long(after, limit, self._caller.context)
        self._floor = after
        self._keep(view)
        self._channel.notice(news := f"Compacted the context from {before} to {after} tokens (stage: {stage}).")
        return news

    def summary(self) -> str:
        """The conversation so far in the model's words, for a person. The context stays as it is."""
        return Compactor(self._transcript, self.zones, self._folder, self.plan, self._caller.ask).recap()

    def room_for_retrieval(self, dialect: Dialect, tools: Sequence[ToolSpec], *, simple: bool) -> int:
        """In tokens. A simple task should not pay for more code than it is likely to need."""
        request = self._build(self._view, dialect, tools)
        task = self._caller.model.count(Request([Message("user", self._transcript.task_text())]))
        room = self.zones.retrieved - max(0, task - self.zones.task)
        sent = len(json.dumps([request.messages, request.tools, request.schema])) + 100 * len(request.tools) + 300
        return min(room, (self._caller.tier.opening - sent) // 5) if simple else room

    def set_retrieved(self, text: str) -> None:
        self._keep(self._view._replace(retrieved=text))

    def admit(self, number: int, result: str, tokens: int) -> str:
        """Save a result whole, and return as much of it as the model gets now."""
        self._transcript.save(str(number), result)
        return shorten(result, zones.fitting(result, tokens), f"{self._folder}/{number}.txt")

    def _keep(self, view: View) -> None:
        self._view = view
        self._transcript.keep("view", view._asdict())

    def _build(self, view: View, dialect: Dialect, tools: Sequence[ToolSpec]) -> Request:
        extra = shorten(self._instructions, zones.characters(self.zones.system), f"{self._folder}/instructions.txt")
        messages = [Message("system", f"{dialect.instructions(tools)}\n\n{extra}".strip())]
        for entry in visible(self._transcript, view, self._folder):
            messages += dialect.messages(entry) if isinstance(entry, Step) else [Message("user", entry.text)]
        messages = list(_joined(messages))
        return dialect.request(list(_in_turns(messages)) if self.in_strict_turns else messages, tools)

    def _start_of_latest(self, tokens: int) -> int:
        """The last step, and as many before it as fit."""
        steps = [(index, entry) for index, entry in enumerate(self._transcript.entries) if isinstance(entry, Step)]
        start = steps[-1][0] if steps else 0
        for index, step in reversed(steps[-8:]):
            tokens -= estimate(step.text + "".join(f"{each.call}{each.result}" for each in step.actions))
            tokens -= estimate_echo(step.echo)
            start = index if tokens >= 0 else start
        return start


def _joined(messages: list[Message]) -> Iterator[Message]:
    """Many chat templates refuse two user messages in a row."""
    for is_user, run in groupby(messages, lambda message: message.role == "user"):
        together = list(run)
        yield from [Message("user", "\n\n".join(message.content for message in together))] if is_user else together


def _in_turns(messages: list[Message]) -> Iterator[Message]:
    """Mistral's models refuse the user's words straight after a tool's result, and two replies in a row."""
    yield messages[0]
    for before, message in pairwise(messages):
        if (before.role, message.role) == ("tool", "user"):
            yield Message("assistant", "I have the result.")
        elif before.role == message.role == "assistant":
            yield Message("user", "Go on.")
        yield message


def _too_long(size: int, limit: int, context: int) -> tuple[str, View]:
    raise Stop(
        "harness_error",
        f"the task, instructions and tools need {size} tokens even after compaction, "
        f"and a context of {context} leaves {limit} for them",
        "Shorten the prompt, raise --budget, or use a model with a larger context.",
    )
