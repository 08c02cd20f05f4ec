"""A turn's events, as the protocol's updates."""

from typing import assert_never

from acp import schema

from meridian.ops._turn import Asked, Call, Change, Event, Notice, Outcome, Plan, Turn, Words
from meridian.ops.chat_say import ERRANDS
from meridian.shapes import Json, as_text
from meridian.text import encode, one_line

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
)

_KINDS: dict[schema.ToolKind, tuple[str, ...]] = {
    "read": ("read_file", "list_directory", "load_skill", "git_diff", "git_status", "git_log", "get_diagnostics"),
    "edit": ("write_file", "edit_file"),
    "search": ("search_code", "find_symbols", "find_code", "search_memory"),
    "execute": ("run_command", "git_commit", "delegate"),
    "fetch": ("web_fetch", "web_search"),
}


class Translator:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._gap = ""
        self._progress = ""

    def update(self, event: Event) -> Update | None:
        # An editor joins consecutive chunks, also those of two replies.
        gap, self._gap = self._gap, "\n\n" * (isinstance(event, Words) and event.ends)
        match event:
            case Words(text):
                return (
                    schema.AgentMessageChunk(session_update="agent_message_chunk", content=_text(gap + text))
                    if text
                    else None
                )
            case Asked(text):
                return schema.UserMessageChunk(session_update="user_message_chunk", content=_text(text))
            case Notice(text, fraction):
                is_repeat, self._progress = fraction is not None and text == self._progress, text
                return None if is_repeat else aside(text)
            case Plan(steps):
                return schema.AgentPlanUpdate(session_update="plan", entries=[*map(_entry, steps)])
            case Call():
                return schema.ToolCallStart(session_update="tool_call", status="in_progress", **self._described(event))
            case Outcome():
                return self._outcome(event)
            case _:
                assert_never(event)

    def question(self, call: Call) -> schema.ToolCallUpdate:
        change = self._turn.preview(call)
        return schema.ToolCallUpdate(status="pending", content=change and [self._diff(change)], **self._described(call))

    def allowed(self, call: Call) -> Update:
        return schema.ToolCallProgress(
            session_update="tool_call_update", tool_call_id=self._id(call), status="in_progress"
        )

    def _outcome(self, result: Outcome) -> Update:
        said = schema.ContentToolCallContent(type="content", content=_text(result.text))
        return schema.ToolCallProgress(
            session_update="tool_call_update",
            tool_call_id=self._id(result.call),
            status="failed" if result.failed else "completed",
            content=[self._diff(result.change), said] if result.change else [said],
        )

    def _described(self, call: Call) -> Json:
        path = as_text(call.input.get("path"))
        # The title may be all that a person sees of a command before they approve it.
        title = call.subject if call.name == "run_command" else f"{call.name} {one_line(call.subject)}".strip()
        return {
            "tool_call_id": self._id(call),
            "name": call.name,
            "title": title,
            "kind": next((kind for kind, names in _KINDS.items() if call.name in names), "other"),
            "raw_input": call.input,
            "locations": [schema.ToolCallLocation(path=str(self._turn.path(path)))] if path else None,
        }

    def _diff(self, change: Change) -> schema.FileEditToolCallContent:
        path = str(self._turn.path(change.path))
        return schema.FileEditToolCallContent(type="diff", path=path, old_text=change.old or None, new_text=change.new)

    def _id(self, call: Call) -> str:
        """A model may use the same id again, and the editor needs one for each call of the session."""
        return f"{self._turn.spawn.id}-{call.number}"


def aside(text: str) -> Update:
    """News from the worker itself, kept out of the model's reply."""
    return schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=_text(f"{text}\n"))


def commands() -> Update:
    offered = [schema.AvailableCommand(name=name[1:], description=what) for name, what in ERRANDS.items()]
    return schema.AvailableCommandsUpdate(session_update="available_commands_update", available_commands=offered)


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=encode(text).decode())


def _entry(step: Json) -> schema.PlanEntry:
    """The protocol has no status for a step that failed."""
    status = as_text(step.get("status"))
    return schema.PlanEntry(
        content=as_text(step.get("text")) + " (failed)" * (status == "failed"),
        priority="medium",
        status=status if status == "in_progress" or status == "completed" else "pending",
    )
