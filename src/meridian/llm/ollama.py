"""A model on Ollama, through its own API: the OpenAI-compatible one has no way to set the context size."""

import json
import re
from contextlib import suppress

import httpx

from meridian.errors import suggest
from meridian.llm import chat, dimensions
from meridian.llm.draft import Draft, new_call_id
from meridian.llm.failures import Refusal
from meridian.llm.server import Server
from meridian.llm.tokens import Estimator
from meridian.llm.types import Message, ModelError, OnText, Reply, Request, ToolCall, ToolProtocol, Usage, no_room
from meridian.shapes import Json, as_list, as_number, as_object, as_objects, as_text


def installed(server: Server) -> dict[str, int]:
    """Each model's name and size in bytes."""
    models = as_objects(server.get(f"{server.provider.base_url}/api/tags").get("models"))
    return {as_text(model.get("name")).removesuffix(":latest"): int(as_number(model.get("size"))) for model in models}


def is_ollama(server: Server) -> bool:
    """Whether an address that was given as OpenAI-compatible is in fact Ollama's."""
    with suppress(ModelError):
        models = server.get(f"{server.provider.base_url.removesuffix('/v1')}/api/tags").get("models")
        return any(model.get("digest") for model in as_objects(models))
    return False


class OllamaModel:
    """A `Model` on an Ollama server."""

    def __init__(self, server: Server, name: str, limits: dimensions.Limits) -> None:
        self._server = server
        self._name = name
        self._tokens = Estimator()
        facts = self._show()
        metadata = as_object(facts.get("model_info"))
        self._capabilities = as_list(facts.get("capabilities"))
        # Older versions do not list the levels, and have them only for gpt-oss.
        is_gpt_oss = as_text(metadata.get("general.architecture")).replace("-", "") == "gptoss"
        self._thinking_levels = as_list(as_object(facts.get("thinking")).get("values"))
        if is_gpt_oss and not self._thinking_levels:
            self._thinking_levels = ["low", "medium", "high"]
        size = installed(server).get(name.removesuffix(":latest"), 0) if limits.vram else 0
        in_modelfile = re.search(r"^num_ctx +(\d+)", as_text(facts.get("parameters")), re.M)
        configured = server.provider.entry.context or (int(in_modelfile[1]) if in_modelfile else None)
        self.context = limits.context(dimensions.from_gguf(metadata, size), configured)
        self.parameters = int(as_number(metadata.get("general.parameter_count")))
        self.protocol: ToolProtocol = "native" if "tools" in self._capabilities else "constrained"

    def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        if "tools" not in self._capabilities:
            request = chat.without_tools(request)
        # Ollama versions that do not know `truncate` would drop the start of the prompt without a word.
        if (prompt := self.count(request)) >= self.context:
            raise no_room(prompt, self.context)
        url, body = f"{self._server.provider.base_url}/api/chat", self._body(request, self.context - prompt)
        return self._tokens.calibrate(
            request, self._server.stream(url, body, lambda answer: self._read(answer, on_text))
        )

    def count(self, request: Request) -> int:
        return self._tokens.count(request)

    def unload(self) -> None:
        """Ollama loads and frees its models itself."""

    def _show(self) -> Json:
        try:
            return self._server.post(f"{self._server.provider.base_url}/api/show", {"model": self._name})
        except Refusal as refusal:
            if refusal.status != 404:
                raise
        advice = f"{suggest(self._name, installed(self._server))} Or fetch it with `ollama pull`."
        raise ModelError("other", f"Ollama at {self._server.provider.host} has no model '{self._name}'", advice)

    def _body(self, request: Request, room: int) -> Json:
        options: Json = {"num_ctx": self.context, "num_predict": min(request.max_tokens or room, room)}
        if request.temperature is not None:
            options["temperature"] = request.temperature
        names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        fields = {
            "model": self._name,
            "messages": [_message(message, names) for message in request.messages],
            "tools": chat.tools(request) or None,
            "format": request.schema,
            "think": self._think(request),
            "options": options,
            "truncate": False,
            "shift": False,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def _think(self, request: Request) -> bool | str | None:
        """The request's `think` field: a level if the model has that level, else on or off; None to leave it out."""
        if not request.effort or "thinking" not in self._capabilities:
            return None
        switches = chat.template_switches(request.effort)
        named = (level for level in (request.effort, switches["reasoning_effort"]) if level in self._thinking_levels)
        return next(named, switches["enable_thinking"])

    def _read(self, response: httpx.Response, on_text: OnText | None) -> Reply:
        draft = Draft(on_text)
        calls: list[ToolCall] = []
        for chunk in self._server.objects(response):
            message = as_object(chunk.get("message"))
            draft.think(as_text(message.get("thinking")))
            draft.write(as_text(message.get("content")))
            calls += map(_call, as_objects(message.get("tool_calls")))
            if draft.aborted or chunk.get("done"):
                usage = Usage(int(as_number(chunk.get("prompt_eval_count"))), int(as_number(chunk.get("eval_count"))))
                finish = "length" if chunk.get("done_reason") == "length" else "stop"
                echo = {"reasoning_content": draft.thinking} if calls and draft.thinking else None
                return draft.reply(finish, usage, tuple(calls), echo)
        raise self._server.cut_short()


def _message(message: Message, names: dict[str, str]) -> Json:
    wire = chat.for_template(message)
    if thinking := as_text(as_object(message.echo).get("reasoning_content")):
        wire["thinking"] = thinking
    if message.role == "tool":
        wire["tool_name"] = names.get(message.tool_call_id, "")
    return wire


def _call(call: Json) -> ToolCall:
    function = as_object(call.get("function"))
    arguments = json.dumps(as_object(function.get("arguments")), ensure_ascii=False)
    return ToolCall(as_text(call.get("id")) or new_call_id(), as_text(function.get("name")), arguments)
