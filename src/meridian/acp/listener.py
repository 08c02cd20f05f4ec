"""The ACP client that Meridian shows to an agent. It turns the agent's updates into the worker's kind of events."""

import json
from collections.abc import Sequence

from acp import schema

from meridian.acp.permissions import Permissions
from meridian.acp.tokens import TokenCounter
from meridian.shapes import as_object
from meridian.text import one_line
from meridian.worker.channel import Channel
from meridian.worker.messages import ToolResultEvent

_ENDED = ("completed", "failed")


class Listener:
    """Handles what an agent sends. It offers neither files nor terminals, so the agent uses its own."""

    def __init__(self, channel: Channel, permissions: Permissions, tokens: TokenCounter) -> None:
        self.session: str | None = None
        """Set when the prompt is sent. Before that, updates only replay a loaded session."""
        self.has_output = False
        """Whether the agent has written any text or called any tool."""
        self._channel = channel
        self._permissions = permissions
        self._tokens = tokens
        self._reply: list[str] = []
        self._message_id: str | None = None
        self._calls: dict[str, schema.ToolCallUpdate] = {}
        self._reported: set[str] = set()
        self._ended: set[str] = set()

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        if session_id != self.session:
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if update.message_id not in (None, self._message_id):
                    self._end_reply()
                    self._message_id = update.message_id
                self._reply.append(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._report_progress(self._merged(update))
            case schema.AgentPlanUpdate():
                self._channel.send(
                    {"type": "plan", "steps": [{"text": e.content, "status": e.status} for e in update.entries]}
                )
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self._tokens.set_session_cost(amount)
            case schema.SessionUpdateTokenUsage():
                self._tokens.add_call(update.usage)
            case _:
                pass
        self._channel.pulse()

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        call = self._merged(tool_call)
        self._report_call(call)
        # Never `allow_always`: the agent may store that, and so keep it for a spawn with a lower level.
        allowing = [each for each in options if each.kind == "allow_once"]
        objection = self._permissions.objection(call)
        if not objection and not allowing:
            objection = "it could not be allowed just once"
        if objection:
            self._channel.send(
                {"type": "denied", "text": f"{one_line(call.title or call.kind or 'a tool call')}: {objection}"}
            )
        chosen = [each for each in options if each.kind == "reject_once"] if objection else allowing
        if not chosen:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen[0].option_id)
        )

    def end_turn(self) -> None:
        self._end_reply()
        self._tokens.end_turn()

    def _end_reply(self) -> None:
        """Write the chunks collected so far as one message."""
        text = "".join(self._reply).strip()
        self._reply = []
        if text:
            self.has_output = True
            self._channel.send({"type": "text", "text": text})

    def _merged(
        self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> schema.ToolCallUpdate:
        """All that is known of a tool call after this update, which holds only the fields that changed."""
        known = self._calls.get(update.tool_call_id) or schema.ToolCallUpdate(tool_call_id=update.tool_call_id)
        changed = {name: value for name in schema.ToolCallUpdate.model_fields if (value := getattr(update, name, None))}
        self._calls[update.tool_call_id] = known.model_copy(update=changed)
        return self._calls[update.tool_call_id]

    def _report_progress(self, call: schema.ToolCallUpdate) -> None:
        """Write a call once it has begun, when its arguments are known, and its result once it has ended."""
        self.has_output = True
        self._end_reply()
        if call.status != "pending":
            self._report_call(call)
        if call.status in _ENDED and call.tool_call_id not in self._ended:
            self._ended.add(call.tool_call_id)
            diffs = [each for each in call.content or () if isinstance(each, schema.FileEditToolCallContent)]
            event: ToolResultEvent = {
                "type": "tool_result",
                "id": call.tool_call_id,
                "text": _output(call),
                "is_error": call.status == "failed",
            }
            if diffs:
                event["diff"] = {"path": diffs[0].path, "old": diffs[0].old_text or "", "new": diffs[0].new_text}
            self._channel.send(event)

    def _report_call(self, call: schema.ToolCallUpdate) -> None:
        if call.tool_call_id not in self._reported:
            self._reported.add(call.tool_call_id)
            self.has_output = True
            self._end_reply()
            given = as_object(call.raw_input) or {"title": call.title}
            self._channel.send(
                {"type": "tool_call", "id": call.tool_call_id, "name": call.name or call.kind or "tool", "input": given}
            )


def _output(call: schema.ToolCallUpdate) -> str:
    blocks = (each.content for each in call.content or () if isinstance(each, schema.ContentToolCallContent))
    text = "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
    return text or (json.dumps(call.raw_output) if call.raw_output else "")
