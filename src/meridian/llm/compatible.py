"""A model on any OpenAI-compatible server, Azure's included."""

import re
from contextlib import suppress
from urllib.parse import quote

import httpx

from meridian.llm import chat
from meridian.llm.failures import Refusal
from meridian.llm.providers import Provider
from meridian.llm.server import Server
from meridian.llm.tokens import Estimator
from meridian.llm.types import ModelError, OnText, Reply, Request, ToolProtocol
from meridian.shapes import Json, as_number, as_object, as_objects

ASSUMED_CONTEXT = 128_000
_CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens", "n_ctx")
_LOWER_EFFORT = {"max": "xhigh", "xhigh": "high"}
# Entries of `_refused` for a model that refuses a request because a field is missing. OpenAI's newest want tools to
# come with an effort of `none`, and DeepSeek wants thinking in each past turn.
_MISSING_EFFORT = "no reasoning_effort"
_MISSING_THINKING = "no reasoning_content"
_OPTIONAL_FIELDS = (
    "max_tokens",
    "max_completion_tokens",
    "stream_options",
    "temperature",
    "reasoning_content",
    "thinking_blocks",
    "reasoning_details",
)


def endpoint(provider: Provider, path: str, model: str = "") -> str:
    """The URL of an API path, such as `chat/completions`, on a provider."""
    base, _, query = provider.base_url.partition("?")
    if provider.kind == "azure":
        base = re.sub(r"/openai(/.*)?$", "", base) + "/openai"
        if version := provider.entry.api_version:
            deployment = f"/deployments/{quote(model, safe='')}" if model else ""
            return f"{base}{deployment}/{path}?api-version={quote(version, safe='')}"
        return f"{base}/v1/{path}"
    url = f"{base.rstrip('/').removesuffix('/chat/completions')}/{path}"
    return f"{url}?{query}" if query else url


def listing(server: Server, name: str) -> Json:
    """What the server's list of models says about this one; many have no list."""
    with suppress(ModelError):
        models = as_objects(server.get(endpoint(server.provider, "models")).get("data"))
        named = [model for model in models if model.get("id") in (name, f"{name}:latest")]
        # A server with a single model mostly answers with it under any name.
        if named or len(models) == 1:
            model = named[0] if named else models[0]
            return model | as_object(model.get("meta"))
    return {}


def stated_context(facts: Json) -> int | None:
    """The context size in a model's listing, under whichever key its server uses."""
    return next((size for key in _CONTEXT_KEYS if (size := int(as_number(facts.get(key)))) > 0), None)


class CompatibleModel:
    """A `Model` that learns from the server's refusals which fields to leave out."""

    def __init__(self, server: Server, name: str, context: int, parameters: int = 0) -> None:
        self.context = context
        self.parameters = parameters
        self.protocol: ToolProtocol = "native"
        self._server = server
        self._name = name
        self._tokens = Estimator()
        self._refused: set[str] = set()
        """The fields and effort levels that this model does not take."""

    def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        url = endpoint(self._server.provider, "chat/completions", self._name)
        while True:
            body = self._body(request)
            try:
                reply = self._server.stream(url, body, lambda response: self._read(response, on_text))
                return self._tokens.calibrate(request, reply)
            except Refusal as refusal:
                self.context = min(self.context, refusal.stated_limit or self.context)
                if not self._adapt(refusal, body):
                    raise

    def count(self, request: Request) -> int:
        return self._tokens.count(request)

    def unload(self) -> None:
        """The server holds the model, so there is nothing to free."""

    def _read(self, response: httpx.Response, on_text: OnText | None) -> Reply:
        reply = chat.read(self._server.objects(response), on_text)
        if reply is None:
            raise self._server.cut_short()
        return reply

    def _body(self, request: Request) -> Json:
        """The request's JSON, adjusted for what this model has refused."""
        effort: str | None = request.effort
        while effort and effort in self._refused:
            effort = _LOWER_EFFORT.get(effort)
        if not effort and request.tools and _MISSING_EFFORT in self._refused and "none" not in self._refused:
            effort = "none"
        body = chat.body(self._name, request._replace(effort=None))
        if effort:
            body["reasoning_effort"] = effort
        if "max_tokens" in self._refused and "max_tokens" in body:
            body["max_completion_tokens"] = body["max_tokens"]
        for holder in (body, *body["messages"]):
            if _MISSING_THINKING in self._refused and holder.get("role") == "assistant":
                holder.setdefault("reasoning_content", " ")
            for field in self._refused.intersection(holder):
                del holder[field]
        return body

    def _adapt(self, refusal: Refusal, body: Json) -> bool:
        """Note the field that a refusal names as its cause. True if that is new, so that another try may succeed."""
        server_message = refusal.body.lower()
        refused_before = len(self._refused)
        if refusal.status not in (400, 422) or refusal.reason not in ("other", "unsupported"):
            return False
        sent = {field for holder in (body, *body["messages"]) for field in holder}
        if "reasoning_content" in server_message and re.search("passed back|missing", server_message):
            self._refused.add(_MISSING_THINKING)
        elif "verified to stream" in server_message:
            self._refused.update(("stream", "stream_options"))
        elif named := [field for field in _OPTIONAL_FIELDS if field in sent and field in server_message]:
            self._refused.update(named)
        elif (effort := body.get("reasoning_effort")) and re.search("reasoning|thinking|effort", server_message):
            self._refused.add(effort)
            lower = _LOWER_EFFORT.get(effort, "its default")
            self._server.notify(f"{self._name} refuses the effort {effort}; using {lower}")
        elif "reasoning_effort to 'none'" in server_message and _MISSING_EFFORT not in self._refused:
            self._refused.add(_MISSING_EFFORT)
            self._server.notify(f"{self._name} takes tools here only with reasoning off; see `-- --protocol text`")
        return len(self._refused) > refused_before
