"""A run on a node, whatever its harness, retold as native events for the caller's record."""

from collections.abc import Iterator, Mapping

from meridian.harness import base, events
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_text
from meridian.spawn.output import turns
from meridian.spawn.output.turns import Tail


class Mirror:
    def __init__(self, folder: Folder, spawn: Spawn) -> None:
        self._folder, self._spawn = folder, spawn
        self._turn = 0
        self._offset = 0
        self._prompts_told = 0

    def fresh(self, messages: Mapping[str, str], *, final: bool) -> Iterator[Json]:
        """What has happened since the last call. `messages` are those that were sent to the agent, by id."""
        # A turn that has a successor is complete, so the list is read before the output.
        started = turns.read(self._folder, self._spawn)
        for index in range(self._turn, len(started)):
            if index >= self._prompts_told:
                self._prompts_told = index + 1
                yield from self._prompt_event(index, started[index].prompt)
            end = started[index + 1].output if index + 1 < len(started) else None
            output = Tail(self._folder.output, max(self._offset, started[index].output), end)
            yield from _retold(base.load(started[index].adapter), output, messages, final or end is not None)
            self._turn, self._offset = index, output.offset

    def _prompt_event(self, index: int, prompt: str) -> Iterator[Json]:
        """The event for a turn's prompt. The caller has the first prompt, so it gets only what the node added to it."""
        added = (as_text(line.get("text")) for line in self._folder.turns.events() if line.get("event") == "added")
        text = "\n\n".join(added) if index == 0 else prompt
        if text:
            yield {"type": "heard", "id": f"{self._spawn.process_tag}-{index}", "text": text}


def _retold(harness: base.Harness, output: Tail, messages: Mapping[str, str], final: bool) -> Iterator[Json]:
    if not harness.QUIRKS.structured:
        if text := b"".join(output.lines(final=final)).decode("utf-8", "replace").strip():
            yield {"type": "text", "text": text}
        return
    for event in output.events(harness, final=final):
        match event:
            case events.Said(text) | events.Finished(str() as text):
                yield {"type": "text", "text": text}
            case events.Called(tool, given):
                yield {"type": "tool_call", "name": tool, "input": given}
            case events.Returned(text):
                yield {"type": "tool_result", "text": text}
            case events.Denied(text):
                yield {"type": "denied", "text": text}
            case events.Heard(message_id) if message_id in messages:
                yield {"type": "heard", "id": message_id, "text": messages[message_id]}
            case events.Noted(text, None) | events.Failed(_, text) | events.Throttled(text):
                yield {"type": "notice", "text": text}
            case events.Noted(text, fraction):
                yield {"type": "notice", "text": text, "fraction": fraction}
            case _:
                pass
