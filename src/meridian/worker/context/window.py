"""Build each request from the transcript, within the budget."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from meridian.llm.tokens import estimate, estimate_echo
from meridian.llm.types import Message, Request, ToolSpec
from meridian.shapes import as_object
from meridian.worker import project_guides
from meridian.worker.channel import Channel
from meridian.worker.context import zones
from meridian.worker.context.compaction import Compactor
from meridian.worker.context.view import View, shorten, visible
from meridian.worker.model_client import ModelClient
from meridian.worker.protocols.dialects import Dialect
from meridian.worker.stop import Stop
from meridian.worker.tools.mcp import is_for_coding
from meridian.worker.transcript import Step, Transcript


class ContextWindow:
    """Decides what of the transcript the model sees, and compacts that when it grows too large."""

    def __init__(
        self,
        transcript: Transcript,
        client: ModelClient,
        channel: Channel,
        folder: str,
        instructions: str,
        autocompact: int,
        guides: Sequence[project_guides.Guide] = (),
    ) -> None:
        """`folder` is the session's, as the model would write it; `autocompact` is a percentage of the limit."""
        self.plan = ""
        """Where the plan stands, as the model was last told."""
        self.needs_alternating_roles = False
        self._transcript, self._client, self._channel, self._folder = transcript, client, channel, folder
        self._instructions, self._autocompact = instructions, autocompact
        self._guides = guides
        self._view = View(**as_object(transcript.saved_state.get("view")))
        self._size_after_compaction = 0
        if len(instructions) > zones.characters(self.zones.system):
            channel.notice("The instructions are too long for this context, so the model sees their start and end.")
        transcript.save("instructions", instructions)

    @property
    def zones(self) -> zones.Zones:
        return zones.divide(self._client.prompt_limit)

    def request(self, dialect: Dialect, tools: Sequence[ToolSpec]) -> Request:
        """The next request, after a compaction if one is due."""
        request = self._build(self._view, dialect, tools)
        size, limit = self._client.model.count(request), self._client.prompt_limit
        # The request must grow by one zone after a compaction, or a long task would be compacted at every step.
        threshold = max(limit * self._autocompact // 100, self._size_after_compaction + self.zones.latest)
        if size <= min(limit, threshold):
            return request
        self.compact(dialect, tools)
        return self._build(self._view, dialect, tools)

    def compact(self, dialect: Dialect, tools: Sequence[ToolSpec], *, fully: bool = False) -> str:
        """Make the context smaller, and return a line that says by how much.

        Results are shortened until there is room for several more. Steps are dropped only if that leaves too little
        room.
        """

        def size(view: View) -> int:
            return self._client.model.count(self._build(view, dialect, tools))

        before, limit = size(self._view), self._client.prompt_limit
        tolerable = 0 if fully else limit * self._autocompact // 100
        comfortable = tolerable - self.zones.latest - self.zones.history // 2
        compactor = self._compactor()
        stage, view, after = "none needed", self._view, before
        for name, smaller in compactor.cheap_stages(view, self._start_of_latest(0 if fully else self.zones.latest)):
            if (smaller_size := size(smaller)) < after:
                stage, view, after = name, smaller, smaller_size
            if after <= (tolerable if name == "mask" else comfortable):
                break
        if fully and (summarized := compactor.summarized(view)) and size(summarized) < after:
            stage, view = "summary", summarized
        costly_stages = compactor.costly_stages(view)
        while (after := size(view)) > limit:
            next_stage = next(costly_stages, None)
            if next_stage is None:
                raise _too_long(after, limit, self._client.context)
            stage, view = next_stage
        self._size_after_compaction = after
        self._set_view(view)
        news = f"Compacted the context from {before} to {after} tokens (stage: {stage})."
        self._channel.notice(news)
        return news

    def summary(self) -> str:
        """The conversation so far in the model's words, for a person. The context stays as it is."""
        return self._compactor().recap()

    def room_for_retrieval(self, dialect: Dialect, tools: Sequence[ToolSpec], *, simple: bool) -> int:
        """How many tokens of retrieved code fit. A simple task gets fewer, since it is unlikely to need them."""
        request = self._build(self._view, dialect, tools)
        task = self._client.model.count(Request([Message("user", self._transcript.task_text())]))
        room = self.zones.retrieved - max(0, task - self.zones.task)
        if not simple:
            return room
        # The constants allow for the JSON that a provider's format wraps around each tool and the whole request.
        sent = len(json.dumps([request.messages, request.tools, request.schema])) + 100 * len(request.tools) + 300
        return min(room, (self._client.tier.first_request_bytes - sent) // 5)

    def set_retrieved(self, text: str) -> None:
        self._set_view(self._view._replace(retrieved=text))

    def save_result(self, number: int, result: str, tokens: int) -> str:
        """Save a result whole, and return as much of it as the model gets now."""
        self._transcript.save(str(number), result)
        return shorten(result, zones.characters_that_fit(result, tokens), f"{self._folder}/{number}.txt")

    def _compactor(self) -> Compactor:
        return Compactor(self._transcript, self.zones, self._folder, self.plan, self._client.ask)

    def _set_view(self, view: View) -> None:
        self._view = view
        self._transcript.save_state("view", view._asdict())

    def _build(self, view: View, dialect: Dialect, tools: Sequence[ToolSpec]) -> Request:
        extra = shorten(self._instructions, zones.characters(self.zones.system), f"{self._folder}/instructions.txt")
        guides = self._guides if is_for_coding(tools) else ()
        guidance = project_guides.as_instructions(guides, self.zones.system - estimate(extra))
        messages = [
            Message("system", "\n\n".join(filter(None, [dialect.instructions(tools), guidance, extra])).strip())
        ]
        for entry in visible(self._transcript, view, self._folder):
            if isinstance(entry, Step):
                messages += dialect.messages(entry)
            else:
                messages.append(Message("user", entry.text))
        messages = list(_merge_user_messages(messages))
        if self.needs_alternating_roles:
            messages = list(_alternate_roles(messages))
        return dialect.request(messages, tools)

    def _start_of_latest(self, tokens: int) -> int:
        """The index of the earliest recent step from which the rest fits in `tokens`. The last step always counts."""
        steps = [(index, entry) for index, entry in enumerate(self._transcript.entries) if isinstance(entry, Step)]
        start = steps[-1][0] if steps else 0
        for index, step in reversed(steps[-8:]):
            tokens -= estimate(step.text + "".join(f"{each.call}{each.result}" for each in step.actions))
            tokens -= estimate_echo(step.echo)
            if tokens >= 0:
                start = index
        return start


def _merge_user_messages(messages: list[Message]) -> Iterator[Message]:
    """Join each run of user messages into one. Many chat templates refuse two in a row."""
    for is_user, run in groupby(messages, lambda message: message.role == "user"):
        if is_user:
            yield Message("user", "\n\n".join(message.content for message in run))
        else:
            yield from run


def _alternate_roles(messages: list[Message]) -> Iterator[Message]:
    """Insert filler messages so that the user and the assistant take turns.

    Mistral's models refuse the user's words straight after a tool's result, and two replies in a row.
    """
    yield messages[0]
    for before, message in pairwise(messages):
        if (before.role, message.role) == ("tool", "user"):
            yield Message("assistant", "I have the result.")
        elif before.role == message.role == "assistant":
            yield Message("user", "Go on.")
        yield message


def _too_long(size: int, limit: int, context: int) -> Stop:
    return Stop(
        "harness_error",
        f"the task, instructions and tools need {size} tokens even after compaction, "
        f"and a context of {context} leaves {limit} for them",
        "Shorten the prompt, raise --budget, or use a model with a larger context.",
    )
