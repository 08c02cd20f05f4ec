"""Anthropic's Messages API, through its SDK: prompt caching, and thinking that lasts across tool calls."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

import anthropic

from meridian.config.choices import Effort
from meridian.llm import compatible, failures, retries
from meridian.llm.apis import cache_marks, sdk
from meridian.llm.apis.base import Efforts
from meridian.llm.draft import Draft, new_call_id
from meridian.llm.failures import Refusal
from meridian.llm.server import Server
from meridian.llm.types import Message, ModelError, OnText, Reply, Request, ToolCall, Usage
from meridian.shapes import Json, as_number, as_object, as_objects, as_text, parse_object

_ECHO = "content_blocks"
_THINKING = ("thinking", "redacted_thinking")
# For models that predate adaptive thinking. The least that they take is 1,024.
_BUDGETS: dict[Effort, int] = {"medium": 4_000, "high": 16_000, "xhigh": 32_000, "max": 32_000}
_LEAST_BUDGET = 1024
_LOOKUP_SECONDS = 5


class MessagesApi:
    """An `Api` for Claude."""

    def __init__(self, server: Server, name: str) -> None:
        self._server, self._name = server, name
        provider = server.provider
        base_url = provider.base_url.partition("?")[0].rstrip("/").removesuffix("/chat/completions")
        with sdk.without_variables("ANTHROPIC_"):
            self._client = anthropic.Anthropic(**sdk.client_options(provider, base_url.removesuffix("/v1")))
        self._headers = sdk.headers(provider, anthropic.omit)
        self._efforts = Efforts(name, server.notify)
        self._refused: set[str] = set()
        """Which of `display`, `adaptive`, `effort` and `cache_control` this model does not take."""
        self._stale: set[str] = set()
        """The seals of the thinking blocks that the server no longer accepts."""

    def listing(self) -> Json:
        with suppress(ModelError, ValueError), sdk.as_model_errors(self._server, anthropic):
            found = self._client.models.retrieve(self._name, extra_headers=self._headers, timeout=_LOOKUP_SECONDS)
            return sdk.as_json(found)
        return compatible.listing(self._server, self._name)

    def reply(self, request: Request, on_text: OnText | None) -> Reply:
        body = sdk.sendable(self._body(request))
        return retries.repeating(self._server, lambda: self._send(body, on_text))

    def adapt(self, refusal: Refusal, request: Request) -> bool:
        said, body = refusal.server_message.lower(), self._body(request)
        if re.search("signature|thinking.{0,30}block", said) and (seals := self._seals_in(body)):
            # A block is bound to its model and to all that came before it, which a compaction changes.
            self._stale |= seals
        elif named := next((word for word in ("cache_control", "display", "adaptive") if word in said), None):
            self._refused.add(named)
        elif re.search("effort parameter|output_config.*not permitted", said):
            self._refused.add("effort")
        return self._body(request) != body or self._efforts.lower(refusal, request.effort)

    def _send(self, body: Json, on_text: OnText | None) -> Reply:
        with sdk.as_model_errors(self._server, anthropic):
            stream = self._client.messages.create(**body, stream=True, extra_headers=self._headers)
            with stream:
                sdk.require_event_stream(self._server.provider, stream.response)
                reply = _read(sdk.events(stream), on_text)
        if reply is None:
            raise self._server.cut_short()
        return reply

    def _body(self, request: Request) -> Json:
        turns = self._turns(request.messages)
        if "cache_control" not in self._refused:
            cache_marks.add(turns)
        effort = self._efforts.usable(request.effort)
        output: Json = {}
        if effort and "effort" not in self._refused:
            output["effort"] = effort
        if request.schema:
            output["format"] = {"type": "json_schema", "schema": request.schema}
        # The API has no temperature any more.
        fields = {
            "model": self._name,
            "max_tokens": request.max_tokens,
            "system": [block for turn in turns if turn["role"] == "system" for block in turn["content"]],
            "messages": [turn for turn in turns if turn["role"] != "system"],
            "tools": [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ],
            "thinking": self._thinking(effort, request.max_tokens or 0) if effort else None,
            "output_config": output,
        }
        return {name: value for name, value in fields.items() if value}

    def _thinking(self, effort: Effort, max_tokens: int) -> Json | None:
        # Without summaries, long thinking is silent and looks like a stall.
        display = {} if "display" in self._refused else {"display": "summarized"}
        if "adaptive" not in self._refused:
            return {"type": "adaptive", **display}
        budget = min(_BUDGETS.get(effort, 0), max_tokens // 2)
        return {"type": "enabled", "budget_tokens": budget, **display} if budget >= _LEAST_BUDGET else None

    def _turns(self, messages: Iterable[Message]) -> list[Json]:
        """The messages as turns of blocks. The results of one step go together into one turn of the user."""
        turns: list[Json] = []
        for message in messages:
            role = "user" if message.role == "tool" else message.role
            blocks = [block for block in _blocks(message) if _seal(block) not in self._stale]
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
        return turns

    @staticmethod
    def _seals_in(body: Json) -> set[str]:
        return {seal for turn in body["messages"] for block in turn["content"] if (seal := _seal(block))}


def _seal(block: Json) -> str:
    """What proves a thinking block to be the model's own; empty for other blocks."""
    return as_text(block.get("signature") or block.get("data"))


def _blocks(message: Message) -> list[Json]:
    """A message's blocks. A reply keeps the order in which it came, unless its text or calls have been changed."""
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": _safe_id(message.tool_call_id), "content": message.content}]
    calls = {call.id: _tool_use(call) for call in message.tool_calls}
    kept = as_objects(as_object(message.echo).get(_ECHO))
    kept_text = "".join(as_text(block.get("text")) for block in kept)
    kept_calls = [block.get("id") for block in kept if block.get("type") == "tool_use"]
    if kept and kept_text.strip() == message.content.strip() and kept_calls == list(calls):
        blocks = [calls[block["id"]] if block.get("type") == "tool_use" else dict(block) for block in kept]
    else:
        blocks = [*filter(_seal, kept), {"type": "text", "text": message.content}, *calls.values()]
    # The API refuses blank text.
    return [block for block in blocks if block.get("type") != "text" or as_text(block.get("text")).strip()]


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": _safe_id(call.id), "name": call.name, "input": parse_object(call.arguments)}


def _safe_id(call_id: str) -> str:
    """A call's id in the form that Anthropic takes. Earlier in the session, another model may have made it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _read(events: Iterable[Json], on_text: OnText | None) -> Reply | None:
    """The reply in a stream of events, or None if the stream stops before the reply does."""
    reader = _ReplyReader(on_text)
    for event in events:
        reader.add(event)
        if reader.draft.aborted:
            return reader.reply()
    if reader.stop_reason == "refusal":
        raise failures.filtered(reader.usage)
    return reader.reply() if reader.stop_reason else None


class _ReplyReader:
    """Puts a reply together. The SDK's own accumulator would pass off a call that was cut short as a whole one."""

    def __init__(self, on_text: OnText | None) -> None:
        self.draft = Draft(on_text)
        self.stop_reason = ""
        self._counts: Json = {}
        self._blocks: dict[int, Json] = {}

    def add(self, event: Json) -> None:
        match event:
            case {"type": "message_start"}:
                self._count(as_object(event.get("message")))
            case {"type": "content_block_start", "index": int(index)}:
                block = self._blocks[index] = as_object(event.get("content_block"))
                self._show(block)
            case {"type": "content_block_delta", "index": int(index)} if index in self._blocks:
                block, delta = self._blocks[index], as_object(event.get("delta"))
                for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    block[field] = as_text(block.get(field)) + as_text(delta[field])
                self._show(delta)
            case {"type": "message_delta"}:
                self._count(event)
                self.stop_reason = as_text(as_object(event.get("delta")).get("stop_reason")) or self.stop_reason
            case _:
                pass

    @property
    def usage(self) -> Usage:
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, read, written, output = (max(int(as_number(self._counts.get(name))), 0) for name in names)
        return Usage(fresh + read + written, output, read, cache_write_tokens=written)

    def reply(self) -> Reply:
        calls: list[ToolCall] = []
        kept: list[Json] = []
        for block in self._blocks.values():
            if block.get("type") == "tool_use":
                arguments = as_text(block.get("partial_json")) or json.dumps(as_object(block.get("input")))
                calls.append(ToolCall(as_text(block.get("id")) or new_call_id(), as_text(block.get("name")), arguments))
                kept.append({"type": "tool_use", "id": calls[-1].id})
            elif block.get("type") == "text":
                kept.append({"type": "text", "text": as_text(block.get("text"))})
            elif block.get("type") in _THINKING and _seal(block):
                kept.append(block)
        finish = "length" if self.stop_reason in ("max_tokens", "model_context_window_exceeded") else "stop"
        return self.draft.reply(finish, self.usage, tuple(calls), {_ECHO: kept} if any(map(_seal, kept)) else None)

    def _count(self, holder: Json) -> None:
        """Take in an event's counts, which are totals so far."""
        self._counts |= {name: count for name, count in as_object(holder.get("usage")).items() if count is not None}

    def _show(self, piece: Json) -> None:
        self.draft.think(as_text(piece.get("thinking")))
        self.draft.write(as_text(piece.get("text")))
        self.draft.add_call_text(as_text(piece.get("partial_json")))
