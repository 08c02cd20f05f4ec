"""Model servers: the presets, and what config and the environment make of them."""

import os
import re
from typing import NamedTuple

from meridian import schema
from meridian.config import settings
from meridian.config.sections.providers import ApiName, Entry
from meridian.errors import MeridianError, unknown
from meridian.store.project import Project

_ANTHROPIC_VERSION = "2023-06-01"


class Preset(NamedTuple):
    """The defaults for a well-known provider."""

    base_url: str = ""
    key_variable: str = ""
    url_variable: str = ""
    """Overrides `base_url`."""
    needs_key: bool = True
    kind: str = "openai"
    api: ApiName = "chat"


PRESETS = {
    "api": Preset("", "LLM_API_KEY", "LLM_BASE_URL", needs_key=False),
    "ollama": Preset("http://127.0.0.1:11434", "", "OLLAMA_HOST", needs_key=False, kind="ollama"),
    "anthropic": Preset("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", api="messages"),
    "azure": Preset("", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", kind="azure"),
    "cerebras": Preset("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "deepseek": Preset("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "fireworks": Preset("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "gemini": Preset("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "groq": Preset("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "litellm": Preset("http://127.0.0.1:4000/v1", "LITELLM_PROXY_API_KEY", "LITELLM_PROXY_API_BASE", needs_key=False),
    "llamacpp": Preset("http://127.0.0.1:8080/v1", needs_key=False),
    "lmstudio": Preset("http://127.0.0.1:1234/v1", needs_key=False),
    "mistral": Preset("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "openai": Preset("https://api.openai.com/v1", "OPENAI_API_KEY", api="responses"),
    "openrouter": Preset("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "together": Preset("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "vllm": Preset("http://127.0.0.1:8000/v1", needs_key=False),
    "xai": Preset("https://api.x.ai/v1", "XAI_API_KEY"),
}


class Provider(NamedTuple):
    """A model server, with its preset, the config and the environment taken together."""

    name: str
    kind: str
    base_url: str
    key_variable: str
    entry: Entry

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @property
    def host(self) -> str:
        """The server's name and port, without any password that the address holds."""
        return self.base_url.partition("://")[2].partition("/")[0].rpartition("@")[2].partition("?")[0]

    @property
    def is_on_this_machine(self) -> bool:
        return re.sub(r":\d*$", "", self.host.lower()) in ("localhost", "127.0.0.1", "[::1]", "0.0.0.0")

    @property
    def api(self) -> ApiName:
        """The API to try first: the one in the config, else that of the preset with this name or this host."""
        if self.entry.api or self.entry.kind:
            return self.entry.api or "chat"
        at_host = (preset for preset in PRESETS.values() if preset.base_url.startswith(f"https://{self.host}/"))
        return next(at_host, PRESETS.get(self.name, Preset())).api

    @property
    def headers(self) -> dict[str, str]:
        """The headers that each request carries, with the key."""
        headers = {"anthropic-version": _ANTHROPIC_VERSION} if self.api == "messages" else {}
        headers |= self.entry.headers or {}
        if self.key:
            headers |= {"api-key": self.key} if self.kind == "azure" else {"Authorization": f"Bearer {self.key}"}
        if self.key and self.api == "messages":
            headers["x-api-key"] = self.key  # Gateways for this API may know only the older header.
        return headers

    @property
    def timeout(self) -> float | None:
        return schema.seconds("10m" if self.entry.timeout is None else self.entry.timeout) or None


def provider_names(project: Project) -> list[str]:
    return list(dict.fromkeys([*PRESETS, *settings.entry_names(project, Entry)]))


def find(project: Project, name: str) -> Provider:
    """The provider of that name, which has an address and, if it needs one, a key."""
    entry = settings.entry(project, Entry, name)
    if entry is None and name not in PRESETS:
        raise unknown("provider", name, provider_names(project))
    entry = entry or Entry()
    preset = PRESETS.get(name, Preset(needs_key=False))
    kind = entry.kind or preset.kind
    key_variable = entry.api_key_env or preset.key_variable
    provider = Provider(name, kind, _address(name, kind, entry, preset), key_variable, entry)
    _check_key(provider, needed=preset.needs_key or bool(entry.api_key_env))
    return provider


def _address(name: str, kind: str, entry: Entry, preset: Preset) -> str:
    from_variable = os.environ.get(preset.url_variable, "").strip()
    url = (entry.base_url.strip() or from_variable or preset.base_url).rstrip("/")
    setting = f"base_url under [providers.{name}]"
    source = preset.url_variable if preset.url_variable and not entry.base_url else setting
    if not url:
        example = "https://NAME.openai.azure.com" if kind == "azure" else "http://localhost:8000/v1"
        raise MeridianError(f"'{name}:' models need {source}, which is not set", f"Set it, for example to {example}.")
    if kind == "ollama":
        url = _ollama_address(url)
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https") or not rest or rest.startswith("/") or len(url.split()) > 1:
        raise MeridianError(f"{source} is not an HTTP address", "Write it as http://HOST:PORT/v1 or https://HOST/v1.")
    return url


def _ollama_address(url: str) -> str:
    """Make a URL of Ollama's own variable, which may be a bare `host`, `host:port` or `:port`."""
    if "://" not in url:
        host, slash, path = url.partition("/")
        port = "" if ":" in host.rpartition("]")[2] else ":11434"
        if host.startswith(":"):
            host = f"127.0.0.1{host}"
        url = f"http://{host}{port}{slash}{path}"
    return url.removesuffix("/v1").removesuffix("/api")


def _check_key(provider: Provider, *, needed: bool) -> None:
    variable, key = provider.key_variable, provider.key
    if variable and not variable.isidentifier():
        # Not repeated in the message, since this is most often the key itself.
        raise MeridianError(
            f"api_key_env under [providers.{provider.name}] is not the name of a variable",
            "Put the key in an environment variable, and name that variable here.",
        )
    if needed and not key:
        raise MeridianError(
            f"'{provider.name}:' models need a key in {variable}, which is not set", f"Export {variable} and try again."
        )
    if not (key.isascii() and key.isprintable()):
        raise MeridianError(f"{variable} holds characters that no key has", "Copy the key again.")
