"""Our side of the protocol towards an agent: its updates become the native stream."""

import json
from collections.abc import Sequence

from acp import schema

from meridian.acp.permissions import Permissions
from meridian.shapes import as_object
from meridian.text import one_line
from meridian.worker.channel import Channel

_ENDED = ("completed", "failed")


class Listener:
    """It offers the agent neither files nor terminals, so the agent uses its own."""

    def __init__(self, channel: Channel, permissions: Permissions) -> None:
        self.session: str | None = None
        """Set when the prompt is sent. Before that, updates only replay a loaded session."""
        self.has_heard = False
        self._channel, self._permissions = channel, permissions
        self._reply: list[str] = []
        self._message_id: str | None = None
        self._calls: dict[str, schema.ToolCallUpdate] = {}
        self._shown: set[str] = set()
        self._ended: set[str] = set()
        self._has_cost = False

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        if session_id != self.session:
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if update.message_id not in (None, self._message_id):
                    self.end_reply()
                    self._message_id = update.message_id
                self._reply.append(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._follow(self._merged(update))
            case schema.AgentPlanUpdate():
                self._channel.send("plan", steps=[{"text": e.content, "status": e.status} for e in update.entries])
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency="USD")):
                self._has_cost = True
                self._channel.send("session_cost", cost_usd=amount)
            case _:
                pass
        self._channel.pulse()

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        call = self._merged(tool_call)
        self._show(call)
        # Never `allow_always`: the agent may store that, and so keep it for a spawn with a lower level.
        allowing = [each for each in options if each.kind == "allow_once"]
        objection = self._permissions.objection(call) or (None if allowing else "it could not be allowed just once")
        if objection:
            self._channel.send("denied", text=f"{one_line(call.title or call.kind or 'a tool call')}: {objection}")
        chosen = [each for each in options if each.kind == "reject_once"] if objection else allowing
        if not chosen:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen[0].option_id)
        )

    def end_reply(self) -> None:
        text, self._reply = "".join(self._reply).strip(), []
        if text:
            self.has_heard = True
            self._channel.send("text", text=text)

    def count(self, usage: schema.Usage | None) -> None:
        """Where the agent has stated its cost, these tokens must not be priced as well."""
        if usage:
            # Agents differ on whether their input includes what was cached, and their output what was thought.
            parts = usage.input_tokens + usage.output_tokens
            cached, written = usage.cached_read_tokens or 0, usage.cached_write_tokens or 0
            read = usage.input_tokens + min(cached + written, max(0, usage.total_tokens - parts))
            wrote = max(usage.output_tokens, usage.total_tokens - read)
            cost = 0 if self._has_cost else None
            self._channel.send("usage", input_tokens=read, output_tokens=wrote, cached_tokens=cached, cost_usd=cost)

    def _merged(
        self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> schema.ToolCallUpdate:
        """An update has only the fields that changed."""
        known = self._calls.get(update.tool_call_id) or schema.ToolCallUpdate(tool_call_id=update.tool_call_id)
        changed = {name: value for name in schema.ToolCallUpdate.model_fields if (value := getattr(update, name, None))}
        self._calls[update.tool_call_id] = known.model_copy(update=changed)
        return self._calls[update.tool_call_id]

    def _follow(self, call: schema.ToolCallUpdate) -> None:
        """A pending call may not have its arguments yet."""
        self.has_heard = True
        self.end_reply()
        if call.status != "pending":
            self._show(call)
        if call.status in _ENDED and call.tool_call_id not in self._ended:
            self._ended.add(call.tool_call_id)
            diffs = [each for each in call.content or () if isinstance(each, schema.FileEditToolCallContent)]
            edit = diffs[0] if diffs else None
            diff = {"diff": {"path": edit.path, "old": edit.old_text or "", "new": edit.new_text}} if edit else {}
            self._channel.send(
                "tool_result", id=call.tool_call_id, text=_output(call), is_error=call.status == "failed", **diff
            )

    def _show(self, call: schema.ToolCallUpdate) -> None:
        if call.tool_call_id not in self._shown:
            self._shown.add(call.tool_call_id)
            self.has_heard = True
            self.end_reply()
            given = as_object(call.raw_input) or {"title": call.title}
            self._channel.send("tool_call", id=call.tool_call_id, name=call.name or call.kind or "tool", input=given)


def _output(call: schema.ToolCallUpdate) -> str:
    blocks = (each.content for each in call.content or () if isinstance(each, schema.ContentToolCallContent))
    said = "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
    return said or (json.dumps(call.raw_output) if call.raw_output else "")
