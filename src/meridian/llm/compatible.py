"""The addresses of an OpenAI-compatible server, Azure's included, and what its list of models says."""

import re
from contextlib import suppress
from urllib.parse import quote

from meridian.llm.providers import Provider
from meridian.llm.server import Server
from meridian.llm.types import ModelError
from meridian.shapes import Json, as_number, as_object, as_objects

_CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens", "n_ctx")
_OUTPUT_KEYS = ("max_completion_tokens", "max_output_tokens", "max_tokens")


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
    return _first_size(facts, _CONTEXT_KEYS)


def stated_output(facts: Json) -> int | None:
    """The longest reply that a model's listing allows."""
    return _first_size(facts | as_object(facts.get("top_provider")), _OUTPUT_KEYS)


def _first_size(facts: Json, keys: tuple[str, ...]) -> int | None:
    return next((size for key in keys if (size := int(as_number(facts.get(key)))) > 0), None)
