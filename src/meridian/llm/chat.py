"""OpenAI's Chat Completions format, with the additions that other servers have made for thinking."""

import json
import re
from collections.abc import Iterable

from meridian.config.choices import Effort
from meridian.llm import failures
from meridian.llm.draft import Draft, new_call_id
from meridian.llm.types import Message, ModelError, OnText, Reply, Request, ToolCall, Usage
from meridian.shapes import Json, as_number, as_object, as_objects, as_text, parse_object

_CALL_EXTRAS = "tool_call_extras"
# Earlier in a session, a model in another API may have left echoes of other kinds.
_ECHOED = ("reasoning_content", "thinking_blocks", "reasoning_details", _CALL_EXTRAS)
_TICKS_IN_A_DOLLAR = 1e10  # xAI's unit of cost.
_OBJECT_START = re.compile(r"\s*(?=\{)")
# The finish reasons of a reply that broke off: none at all, or those of Mistral, OpenRouter, DeepSeek and vLLM.
_UNFINISHED = ("", "error", "insufficient_system_resource", "aborted", "abort")


def body(model: str, request: Request) -> Json:
    """The JSON body of a streaming request."""
    response_format = request.schema
    if request.schema:
        response_format = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    fields = {
        "model": model,
        "messages": [_message(message) for message in request.messages],
        "tools": tools(request) or None,
        "response_format": response_format,
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "reasoning_effort": request.effort,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return {name: value for name, value in fields.items() if value is not None}


def tools(request: Request) -> list[Json]:
    return [{"type": "function", "function": tool._asdict()} for tool in request.tools]


def without_tools(request: Request) -> Request:
    """The request with past calls and results as plain text, for a chat template that would silently drop them."""
    if request.tools:
        raise ModelError("unsupported", "this model has no native tool calls", "Run `meridian models probe` on it.")
    return request._replace(messages=[_as_plain_text(message) for message in request.messages])


def _as_plain_text(message: Message) -> Message:
    calls = [json.dumps({"name": call.name, "arguments": parse_object(call.arguments)}) for call in message.tool_calls]
    content = "\n".join(filter(None, [message.content, *calls]))
    return Message("user" if message.role == "tool" else message.role, content)


def template_switches(effort: Effort | None) -> Json:
    """The variables that set the effort in a chat template.

    Some templates have three levels, others only on and off.
    """
    if not effort:
        return {}
    level = effort if effort in ("low", "medium") else "high"
    return {"reasoning_effort": level, "enable_thinking": effort != "low"}


def for_template(message: Message) -> Json:
    """A message as chat templates and Ollama take it, with its calls' arguments as objects."""
    wire: Json = {"role": message.role, "content": message.content}
    if message.tool_call_id:
        wire["tool_call_id"] = message.tool_call_id
    for call in message.tool_calls:
        function = {"name": call.name, "arguments": parse_object(call.arguments)}
        wire.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    return wire


def _message(message: Message) -> Json:
    echo = {field: value for field, value in as_object(message.echo).items() if field in _ECHOED}
    extras = as_object(echo.pop(_CALL_EXTRAS, None))
    wire: Json = {"role": message.role, "content": message.content} | echo
    if message.tool_call_id:
        wire["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        wire["content"] = message.content or None
        wire["tool_calls"] = [_call(call) | as_object(extras.get(call.id)) for call in message.tool_calls]
    return wire


def _call(call: ToolCall) -> Json:
    # Servers parse past calls for their templates, so one malformed call would make every later request fail.
    arguments = json.dumps(parse_object(call.arguments), ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def read(chunks: Iterable[Json], on_text: OnText | None) -> Reply | None:
    """The reply in a stream of chunks, or None if the stream stops before the reply does."""
    reader = _ReplyReader(on_text)
    for chunk in chunks:
        reader.add(chunk)
        if reader.draft.aborted or chunk.get("done"):
            reader.finish = reader.finish or "stop"
            break
    if reader.finish == "content_filter":
        raise failures.filtered(reader.usage)
    return None if reader.finish in _UNFINISHED else reader.reply()


class _ReplyReader:
    """Puts a reply together from the chunks of a stream."""

    def __init__(self, on_text: OnText | None) -> None:
        self.draft = Draft(on_text)
        self.finish = ""
        self.usage = Usage()
        self.calls: list[Json] = []
        self.echo: Json = {}

    def add(self, chunk: Json) -> None:
        if usage := as_object(chunk.get("usage")):
            self.usage = usage_in(usage)
        for choice in as_objects(chunk.get("choices"))[:1]:
            whole = as_object(choice.get("message"))
            if finish := as_text(choice.get("finish_reason")):
                self.finish = finish
            elif whole and not self.finish:
                self.finish = "stop"
            delta = as_object(choice.get("delta")) or whole
            self._add_thinking(delta)
            self._add_content(delta.get("content") or delta.get("refusal"))
            for part in as_objects(delta.get("tool_calls")):
                self._add_call(part, is_whole=delta is whole)

    def reply(self) -> Reply:
        calls: dict[str, ToolCall] = {}
        for call in self.calls:
            for arguments in _split_arguments("".join(call["arguments"])):
                call_id = call["id"] if call["id"] and call["id"] not in calls else new_call_id()
                calls[call_id] = ToolCall(call_id, call["name"], arguments)
                if extra := call.pop("extra_content", None):
                    self.echo.setdefault(_CALL_EXTRAS, {})[call_id] = {"extra_content": extra}
        if "reasoning_content" in self.echo:
            self.echo["reasoning_content"] = self.draft.thinking
        finish = "length" if self.finish in ("length", "model_length") else "stop"
        # Thinking is wanted back only in turns that call tools.
        return self.draft.reply(finish, self.usage, tuple(calls.values()), self.echo if calls and self.echo else None)

    def _add_content(self, content: object) -> None:
        self.draft.write(as_text(content))
        for block in as_objects(content):
            self.draft.think("".join(as_text(part.get("text")) for part in as_objects(block.get("thinking"))))
            self.draft.write(as_text(block.get("text")))

    def _add_thinking(self, delta: Json) -> None:
        if thought := as_text(delta.get("reasoning_content")):
            self.echo["reasoning_content"] = ""  # `reply` fills it in, once the thinking is complete.
        self.draft.think(thought or as_text(delta.get("reasoning")))
        for field in ("thinking_blocks", "reasoning_details"):  # LiteLLM's and OpenRouter's signed blocks.
            for part in as_objects(delta.get(field)):
                _add_block(self.echo.setdefault(field, []), part)

    def _add_call(self, part: Json, *, is_whole: bool) -> None:
        function, index, given_id = as_object(part.get("function")), part.get("index"), as_text(part.get("id"))
        name, arguments = as_text(function.get("name")), function.get("arguments")
        call: Json | None = next((call for call in reversed(self.calls) if call["index"] == index), None)
        # Some servers give every call the same index, or none: then a new name or id begins the next call.
        is_next = call and name and call["name"] and (name != call["name"] or given_id not in ("", call["id"]))
        if call is None or is_whole or is_next:
            call = {"index": index, "id": given_id, "name": "", "arguments": []}
            self.calls.append(call)
        call["name"] = call["name"] or name
        call["arguments"].append(json.dumps(arguments) if isinstance(arguments, dict) else as_text(arguments))
        self.draft.add_call_text(call["arguments"][-1])
        if extra := part.get("extra_content"):  # Gemini's thought signature.
            call["extra_content"] = extra


def _split_arguments(arguments: str) -> list[str]:
    """Split one call's arguments into those of each call that they hold.

    Calls of one tool that share their id and index arrive as objects back to back. Some servers instead begin with an
    empty object, or end by repeating the whole: neither is a call of its own.
    """
    decoder = json.JSONDecoder(strict=False)
    found: list[str] = []
    end = 0
    while opening := _OBJECT_START.match(arguments, end):
        try:
            _, end = decoder.raw_decode(arguments, opening.end())
        except (ValueError, RecursionError):
            break
        found.append(arguments[opening.end() : end])
    if arguments[end:].strip():
        return [arguments]
    distinct = {repr(parsed): each for each in found if (parsed := parse_object(each))}
    return list(distinct.values()) or ["{}"]


def _add_block(blocks: list[Json], part: Json) -> None:
    """Add a piece of a thinking block to the last block, or start a new one. A block's signature comes last."""
    last = blocks[-1] if blocks else {}
    continues_last = last and all(last.get(key) == part.get(key) for key in ("type", "index"))
    if not continues_last or last.get("signature") or "data" in part:
        blocks.append(dict(part))
        return
    for key, value in part.items():
        if key in ("thinking", "text", "summary"):
            last[key] = as_text(last.get(key)) + as_text(value)
        elif value:
            last[key] = value


def usage_in(usage: Json) -> Usage:
    """Read a `usage` object, of Chat Completions or of the Responses API."""
    fields = usage | as_object(usage.get("prompt_tokens_details")) | as_object(usage.get("input_tokens_details"))

    def count(*names: str) -> int:
        return max(0, *(int(as_number(fields.get(name))) for name in names))

    prompt = count("prompt_tokens") or count("input_tokens")
    # Gemini and xAI count thinking, which is paid as output, only in the total.
    output = max(count("completion_tokens", "output_tokens"), count("total_tokens") - prompt if prompt else 0)
    return Usage(
        prompt,
        output,
        cached_tokens=count("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"),
        cost_usd=as_number(usage.get("cost")) or count("cost_in_usd_ticks") / _TICKS_IN_A_DOLLAR or None,
        cache_write_tokens=count("cache_write_tokens", "cache_creation_input_tokens"),
    )
