"""A GGUF model on the embedded llama.cpp."""

import json
from collections.abc import Generator
from contextlib import closing, contextmanager
from typing import NamedTuple

from meridian.config import settings
from meridian.config.sections import local
from meridian.config.sections.providers import Entry
from meridian.llm import chat, dimensions, gguf_header, machine, names, runtime, tokens, weights
from meridian.llm.failures import Refusal
from meridian.llm.providers import Provider
from meridian.llm.residency import ResidentModel
from meridian.llm.server import Interrupted, Server
from meridian.llm.types import Message, ModelError, Notify, OnText, Reply, Request, ToolProtocol, Usage, no_room
from meridian.shapes import Json, as_list, as_number, as_object, as_objects, parse_object
from meridian.store.project import Project

_URL = "http://llama.cpp"
_PROVIDER = Provider("local", "openai", _URL, "", Entry(timeout=0, retries=0))
_KV_BITS = {"f16": 16, "q8_0": 8.5, "q4_0": 4.5}


class _Loaded(NamedTuple):
    runtime: runtime.Runtime
    server: Server


class EmbeddedModel:
    """A `Model` that runs in a child process, and is reached over a Unix socket."""

    def __init__(self, project: Project, name: str, limits: dimensions.Limits, notify: Notify) -> None:
        config = settings.read(project, local.Settings)
        self._settings = config
        self._notify = notify
        source = names.source(project, "local", name)
        self._path = weights.gguf_file(source, limits.vram, notify)
        model_shape = dimensions.from_gguf(gguf_header.read(self._path), weights.size(self._path))
        self.context = limits.context(model_shape, config.context, machine.memory_for_model(), _KV_BITS[config.kv_type])
        if source is None:
            notify(f"Using {self._path} with a context of {self.context} tokens")
        self._resident = ResidentModel(self._load, notify)
        with self._server() as server:
            template = as_object(server.get(f"{_URL}/props").get("chat_template_caps"))
            facts = as_objects(server.get(f"{_URL}/v1/models").get("data"))[0]
        self._knows_tools = bool(template.get("supports_tools"))
        self._shows_past_calls = bool(template.get("supports_tool_calls"))
        self.parameters = int(as_number(as_object(facts.get("meta")).get("n_params")))
        self.protocol: ToolProtocol = "native" if self._knows_tools else "constrained"

    def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        with self._server() as server:
            if (prompt := self.count(request)) >= self.context:
                raise no_room(prompt, self.context)
            room = self.context - prompt
            body = self._body(request) | {"max_tokens": min(request.max_tokens or room, room)}
            reply = server.stream(
                f"{_URL}/v1/chat/completions", body, lambda answer: chat.read(server.objects(answer), on_text)
            )
            if reply is None:
                raise server.cut_short()
        # A reply that was aborted comes without its counts.
        if not reply.usage.input_tokens:
            return reply._replace(usage=Usage(prompt, tokens.estimate_reply(reply)))
        return reply

    def count(self, request: Request) -> int:
        with self._server() as server:
            prompt = server.post(f"{_URL}/apply-template", self._body(request)).get("prompt")
            return len(as_list(server.post(f"{_URL}/tokenize", {"content": prompt, "add_special": True}).get("tokens")))

    def unload(self) -> None:
        self._resident.release()

    def _body(self, request: Request) -> Json:
        if not self._knows_tools:
            request = chat.without_tools(request)
        elif not self._shows_past_calls:
            request = request._replace(messages=[_with_calls_in_text(message) for message in request.messages])
        # On a CPU, a model that thinks before each step takes many minutes over it.
        switches = chat.template_switches(request.effort) or {"enable_thinking": False}
        return chat.body("local", request._replace(effort=None)) | {"chat_template_kwargs": switches}

    @contextmanager
    def _server(self) -> Generator[Server, None, None]:
        """Give the loaded model's server for a block, and reword its errors for a model on this machine."""
        with self._resident.use() as loaded:
            try:
                yield loaded.server
            except Interrupted:
                loaded.runtime.process.kill()
                failure = loaded.runtime.failure("llama.cpp stopped")
                self._resident.release()
                raise failure from None
            except Refusal as refusal:
                reason = "other" if refusal.reason == "outage" else refusal.reason
                advice = "Run `meridian models probe` on this model, or choose another."
                raise ModelError(reason, f"llama.cpp refused the request: {refusal.server_message}", advice) from None

    @contextmanager
    def _load(self) -> Generator[_Loaded, None, None]:
        config = self._settings
        threads = config.threads or machine.threads()
        options = runtime.Options(str(self._path), self.context, threads, config.gpu_layers, config.kv_type)
        with runtime.running(options) as child, closing(Server(_PROVIDER, self._notify, child.socket)) as server:
            yield _Loaded(child, server)


def _with_calls_in_text(message: Message) -> Message:
    """The message for a template that offers tools but drops the calls made, as SmolLM3's does."""
    calls = (json.dumps({"name": call.name, "arguments": parse_object(call.arguments)}) for call in message.tool_calls)
    content = "\n".join([message.content, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]).strip()
    return message._replace(content=content, tool_calls=()) if message.tool_calls else message
