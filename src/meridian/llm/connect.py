"""Turn a model's name into a model."""

from meridian.llm import compatible, names, ollama, protocols, providers
from meridian.llm.dimensions import Limits
from meridian.llm.retries import OnThrottled
from meridian.llm.served import ServedModel
from meridian.llm.server import Server
from meridian.llm.types import Model, Notify
from meridian.store.project import Project


def connect(
    project: Project,
    model_name: str,
    *,
    notify: Notify,
    budget: int | None = None,
    vram: float | None = None,
    on_throttled: OnThrottled | None = None,
) -> Model:
    """Load or reach the named model.

    `budget` caps the context in tokens; `vram`, in GB, derives it from the model's shape.
    """
    names.check(project, model_name)
    prefix, name = names.split(project, model_name)
    limits = Limits(budget, vram)
    if prefix == "local":
        from meridian.llm.embedded import EmbeddedModel

        model: Model = EmbeddedModel(project, name, limits, notify)
    elif prefix == "mlx":
        from meridian.llm.mlx import MlxModel

        model = MlxModel(project, name, limits, notify)
    else:
        model = _on_server(Server(providers.find(project, prefix), notify, on_throttled=on_throttled), name, limits)
    model.protocol = protocols.recall(project, model_name) or model.protocol
    return model


def _on_server(server: Server, name: str, limits: Limits) -> Model:
    provider, notify = server.provider, server.notify
    if provider.kind == "ollama":
        return ollama.OllamaModel(server, name, limits)
    model = ServedModel(server, name, limits.budget)
    may_be_ollama = model.listing and not compatible.stated_context(model.listing) and not provider.entry.kind
    if may_be_ollama and not provider.entry.api and ollama.is_ollama(server):
        native = provider._replace(kind="ollama", base_url=provider.base_url.removesuffix("/v1"))
        return ollama.OllamaModel(Server(native, notify, on_throttled=server.on_throttled), name, limits)
    if limits.vram is not None:
        notify(f"--vram is not applied: {provider.host} does not state the model's shape. Use --budget TOKENS.")
    return model
