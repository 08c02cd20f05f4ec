"""A turn's events, as the protocol's updates."""

from typing import assert_never

from acp import schema

from meridian.chat.starting import WORKER_COMMANDS
from meridian.chat.turn import Call, Change, Event, Notice, Outcome, Steps, Turn, UserMessage, Words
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
    | schema.SessionUpdateTokenUsage
)

_KINDS: dict[schema.ToolKind, tuple[str, ...]] = {
    "read": ("read_file", "list_directory", "load_skill", "git_diff", "git_status", "git_log", "get_diagnostics"),
    "edit": ("write_file", "edit_file"),
    "search": ("search_code", "find_symbols", "find_code", "search_memory"),
    "execute": ("run_command", "git_commit", "delegate"),
    "fetch": ("web_fetch", "web_search"),
}


class Translator:
    """Turns the events of one turn into session updates."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._gap = ""
        self._last_notice = ""

    def update(self, event: Event) -> Update | None:
        # An editor joins consecutive chunks, so two replies in a row need a blank line between them.
        gap = self._gap
        self._gap = "\n\n" if isinstance(event, Words) and event.ends else ""
        match event:
            case Words(text):
                if not text:
                    return None
                return schema.AgentMessageChunk(session_update="agent_message_chunk", content=_text(gap + text))
            case UserMessage(text):
                return schema.UserMessageChunk(session_update="user_message_chunk", content=_text(text))
            case Notice(text, fraction):
                is_repeat = fraction is not None and text == self._last_notice
                self._last_notice = text
                return None if is_repeat else aside(text)
            case Steps(steps):
                return schema.AgentPlanUpdate(session_update="plan", entries=[*map(_entry, steps)])
            case Call():
                return schema.ToolCallStart(
                    session_update="tool_call", status="in_progress", **self._call_fields(event)
                )
            case Outcome():
                return self._outcome(event)
            case _:
                assert_never(event)

    def question(self, call: Call) -> schema.ToolCallUpdate:
        change = self._turn.preview(call)
        if not change:
            return schema.ToolCallUpdate(status="pending", **self._call_fields(call))
        return schema.ToolCallUpdate(status="pending", content=[self._diff(change)], **self._call_fields(call))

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

    def _call_fields(self, call: Call) -> Json:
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
        """An id for the call that is unique in the session. A model may use its own ids again."""
        return f"{self._turn.spawn.id}-{call.number}"


def aside(text: str) -> Update:
    """A notice from the worker itself. It is sent as a thought, to keep it out of the model's reply."""
    return schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=_text(f"{text}\n"))


def commands() -> Update:
    offered = [schema.AvailableCommand(name=name[1:], description=what) for name, what in WORKER_COMMANDS.items()]
    return schema.AvailableCommandsUpdate(session_update="available_commands_update", available_commands=offered)


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=encode(text).decode())


def _entry(step: Json) -> schema.PlanEntry:
    """A step of the plan. The protocol has no status for a failed step, so its text says that."""
    text, status = as_text(step.get("text")), as_text(step.get("status"))
    return schema.PlanEntry(
        content=f"{text} (failed)" if status == "failed" else text,
        priority="medium",
        status=status if status == "in_progress" or status == "completed" else "pending",
    )
