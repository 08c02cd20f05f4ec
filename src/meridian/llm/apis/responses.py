"""OpenAI's Responses API, through its SDK. Nothing is stored there: reasoning comes to us encrypted, and goes back."""

import json
import re
from collections.abc import Iterable
from typing import cast

import openai
from openai.types.responses import ResponseStreamEvent

from meridian.llm import chat, compatible, failures, retries
from meridian.llm.apis import sdk
from meridian.llm.apis.base import Efforts
from meridian.llm.draft import Draft, new_call_id
from meridian.llm.failures import Refusal
from meridian.llm.server import Server
from meridian.llm.types import Message, OnText, Reply, Request, ToolCall
from meridian.shapes import Json, as_object, as_objects, as_text, parse_object

_ECHO = "output_items"
_LEAST_OUTPUT = 16
# Each optional field, and how a server refuses it.
_OPTIONAL_FIELDS = {
    "stream": "verified to stream",
    "summary": r"reasoning\.summary|reasoning summaries",
    "include": r"encrypted content is not supported|['\"`]include",
    "temperature": "temperature",
    "max_output_tokens": "max_output_tokens",
}
_STALE_REASONING = r"encrypted.content|of type 'reasoning'|required 'reasoning' item"


class ResponsesApi:
    """An `Api` for OpenAI's models."""

    def __init__(self, server: Server, name: str) -> None:
        self._server, self._name = server, name
        provider = server.provider
        # Azure serves this API under /openai/v1, whichever dated version is set for Chat Completions.
        undated = provider._replace(entry=provider.entry._replace(api_version=""))
        base_url = compatible.endpoint(undated, "").partition("?")[0]
        with sdk.without_variables("OPENAI_"):
            self._client = openai.OpenAI(**sdk.client_options(provider, base_url))
        self._headers = sdk.headers(provider, openai.omit)
        self._efforts = Efforts(name, server.notify)
        self._refused: set[str] = set()
        """The optional fields that this model does not take."""
        self._stale: set[str] = set()
        """The ids of the reasoning items that the server no longer accepts."""

    def listing(self) -> Json:
        return compatible.listing(self._server, self._name)

    def reply(self, request: Request, on_text: OnText | None) -> Reply:
        body = sdk.sendable(self._body(request))
        return retries.repeating(self._server, lambda: self._send(body, on_text))

    def adapt(self, refusal: Refusal, request: Request) -> bool:
        said, body = refusal.body.lower(), self._body(request)
        self._refused.update(field for field, pattern in _OPTIONAL_FIELDS.items() if re.search(pattern, said))
        if re.search(_STALE_REASONING, said):
            # Only the account and the family of models that wrote an item can read it.
            self._stale.update(as_text(item.get("id")) for item in body["input"] if _is_reasoning(item))
        return self._body(request) != body or self._efforts.lower(refusal, request.effort)

    def _send(self, body: Json, on_text: OnText | None) -> Reply:
        reader = _ReplyReader(on_text)
        with sdk.as_model_errors(self._server, openai):
            answer = cast(object, self._client.responses.create(**body, extra_headers=self._headers))
            if isinstance(answer, openai.Stream):
                with cast(openai.Stream[ResponseStreamEvent], answer) as stream:
                    sdk.require_event_stream(self._server.provider, stream.response)
                    reader.read(sdk.events(stream))
            else:
                reader.response = sdk.as_json(answer)
        if error := as_object(reader.response.get("error")):
            raise sdk.refusal_in_stream(self._server.provider, error)
        if not reader.draft.aborted and reader.response.get("status") not in ("completed", "incomplete"):
            raise self._server.cut_short()
        return reader.reply()

    def _body(self, request: Request) -> Json:
        reasoning = {"effort": effort} if (effort := self._efforts.usable(request.effort)) else None
        # Without summaries, long reasoning is silent and looks like a stall.
        if reasoning and "summary" not in self._refused:
            reasoning["summary"] = "auto"
        schema = {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": False}
        fields = {
            "model": self._name,
            "input": [item for message in request.messages for item in self._items(message)],
            # Strict is the default here, and would make every optional argument required.
            "tools": [{"type": "function", **tool._asdict(), "strict": False} for tool in request.tools] or None,
            "text": {"format": schema} if request.schema else None,
            "max_output_tokens": max(request.max_tokens, _LEAST_OUTPUT) if request.max_tokens else None,
            "temperature": request.temperature,
            "reasoning": reasoning,
            "include": ["reasoning.encrypted_content"],
            "store": False,
            "stream": True,
        }
        return {name: value for name, value in fields.items() if value is not None and name not in self._refused}

    def _items(self, message: Message) -> list[Json]:
        """A message's items. A reply goes back as it came, unless its text or calls have been changed."""
        if message.role == "tool":
            return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
        calls = {call.id: _function_call(call) for call in message.tool_calls}
        kept = as_objects(as_object(message.echo).get(_ECHO))
        reasoning = list(filter(_is_reasoning, kept))
        usable = [item for item in reasoning if _is_readable(item) and item.get("id") not in self._stale]
        kept_calls = [item.get("call_id") for item in kept if item.get("type") == "function_call"]
        # An item that has its id must come with the reasoning that led to it.
        if (
            kept
            and usable == reasoning
            and _text(kept).strip() == message.content.strip()
            and kept_calls == list(calls)
        ):
            return [item | calls.get(as_text(item.get("call_id")), {}) for item in kept]
        text = [{"role": message.role, "content": message.content}] if message.content else []
        return [*usable, *text, *calls.values()]


def _is_reasoning(item: Json) -> bool:
    return item.get("type") == "reasoning"


def _is_readable(reasoning: Json) -> bool:
    """Whether an item holds its reasoning. One that only names it points to nothing, since nothing is stored."""
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))


def _function_call(call: ToolCall) -> Json:
    arguments = call.arguments if parse_object(call.arguments) else json.dumps({})
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _text(items: Iterable[Json]) -> str:
    parts = (part for item in items if item.get("type") == "message" for part in as_objects(item.get("content")))
    return "".join(as_text(part.get("text") or part.get("refusal")) for part in parts)


class _ReplyReader:
    """Puts a reply together from a stream's events, or from a whole response."""

    def __init__(self, on_text: OnText | None) -> None:
        self.draft = Draft(on_text)
        self.response: Json = {}
        """The response as it ended."""
        self._items: list[Json] = []
        self._has_streamed_text = False

    def read(self, events: Iterable[Json]) -> None:
        for event in events:
            delta = as_text(event.get("delta"))
            match event.get("type"):
                case "response.output_text.delta" | "response.refusal.delta":
                    self._has_streamed_text = True
                    self.draft.write(delta)
                case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                    self.draft.think(delta)
                case "response.function_call_arguments.delta":
                    self.draft.add_call_text(delta)
                case "response.output_item.done":
                    self._items.append(as_object(event.get("item")))
                case "response.completed" | "response.incomplete" | "response.failed":
                    self.response = as_object(event.get("response")) | {"status": event["type"].partition(".")[2]}
                case "error":
                    self.response = {"error": event}
                case _:
                    pass
            if self.draft.aborted:
                return

    def reply(self) -> Reply:
        usage = chat.usage_in(as_object(self.response.get("usage")))
        if as_object(self.response.get("incomplete_details")).get("reason") == "content_filter":
            raise failures.filtered(usage)
        items = self._items or as_objects(self.response.get("output"))
        if not self._has_streamed_text:
            self.draft.write(_text(items))
        calls: list[ToolCall] = []
        kept: list[Json] = []
        for item in items:
            if item.get("type") == "function_call":
                call_id = as_text(item.get("call_id")) or new_call_id()
                calls.append(ToolCall(call_id, as_text(item.get("name")), as_text(item.get("arguments")) or "{}"))
                # The transcript has the arguments already, and may shorten them.
                kept.append({name: value for name, value in item.items() if name != "arguments"})
            elif item.get("type") in ("reasoning", "message"):
                kept.append(item)
        is_wanted_back = any(_is_reasoning(item) or item.get("phase") for item in kept)
        finish = "length" if self.response.get("status") == "incomplete" else "stop"
        return self.draft.reply(finish, usage, tuple(calls), {_ECHO: kept} if is_wanted_back else None)
