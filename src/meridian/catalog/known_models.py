"""The models that we know of: a built-in table, and over it what `models refresh` last fetched."""

from pathlib import Path
from typing import NamedTuple

from meridian.catalog.models_file import Price
from meridian.shapes import Json, as_list, as_number, as_objects, as_text
from meridian.store import files
from meridian.store.project import Project


class Model(NamedTuple):
    """One model of the catalog."""

    model_id: str
    provider: str
    family: str
    released: str
    """As YYYY-MM-DD, or empty."""
    price: Price | None


PROVIDERS = ("anthropic", "google", "openai")
# The figures are from models.dev (MIT), as OpenCode 1.19.5 bundles it: the standard tier, at short contexts.
_BUILT_IN = (
    Model("claude-fable-5", "anthropic", "claude-fable", "2026-06-07", Price(10, 50, 1)),
    Model("claude-fable-5-1", "anthropic", "claude-fable", "2026-09-01", Price(10, 50, 0.25)),
    Model("claude-haiku-4-5", "anthropic", "claude-haiku", "2025-10-15", Price(1, 5, 0.1)),
    Model("claude-haiku-5-5", "anthropic", "claude-haiku", "2026-10-07", Price(0.1, 0.5, 0.01)),
    Model("claude-opus-4-5", "anthropic", "claude-opus", "2025-11-24", Price(5, 25, 0.5)),
    Model("claude-opus-4-6", "anthropic", "claude-opus", "2026-02-04", Price(5, 25, 0.5)),
    Model("claude-opus-4-7", "anthropic", "claude-opus", "2026-04-14", Price(5, 25, 0.5)),
    Model("claude-opus-4-8", "anthropic", "claude-opus", "2026-05-28", Price(5, 25, 0.5)),
    Model("claude-opus-5", "anthropic", "claude-opus", "2026-07-24", Price(5, 25, 0.5)),
    Model("claude-opus-5-5", "anthropic", "claude-opus", "2026-09-22", Price(4, 20, 0.2)),
    Model("claude-sonnet-4-5", "anthropic", "claude-sonnet", "2025-09-29", Price(3, 15, 0.3)),
    Model("claude-sonnet-4-6", "anthropic", "claude-sonnet", "2026-02-17", Price(3, 15, 0.3)),
    Model("claude-sonnet-5", "anthropic", "claude-sonnet", "2026-06-29", Price(2, 10, 0.2)),
    Model("claude-sonnet-5-5", "anthropic", "claude-sonnet", "2026-09-28", Price(2, 10, 0.1)),
    Model("gpt-5", "openai", "gpt", "2025-08-07", Price(1.25, 10, 0.125)),
    Model("gpt-5-mini", "openai", "gpt-mini", "2025-08-07", Price(0.25, 2, 0.025)),
    Model("gpt-5-nano", "openai", "gpt-nano", "2025-08-07", Price(0.05, 0.4, 0.005)),
    Model("gpt-5.1", "openai", "gpt", "2025-11-13", Price(1.25, 10, 0.125)),
    Model("gpt-5.2", "openai", "gpt", "2025-12-11", Price(1.75, 14, 0.175)),
    Model("gpt-5.3-codex", "openai", "gpt-codex", "2026-02-05", Price(1.75, 14, 0.175)),
    Model("gpt-5.4", "openai", "gpt", "2026-03-05", Price(2.5, 15, 0.25)),
    Model("gpt-5.4-mini", "openai", "gpt-mini", "2026-03-17", Price(0.75, 4.5, 0.075)),
    Model("gpt-5.4-nano", "openai", "gpt-nano", "2026-03-17", Price(0.2, 1.25, 0.02)),
    Model("gpt-5.5", "openai", "gpt", "2026-04-23", Price(5, 30, 0.5)),
    Model("gpt-5.6-luna", "openai", "gpt-luna", "2026-07-09", Price(0.2, 1.2, 0.02)),
    Model("gpt-5.6-sol", "openai", "gpt-sol", "2026-07-09", Price(4, 20, 0.4)),
    Model("gpt-5.6-terra", "openai", "gpt-terra", "2026-07-09", Price(2, 12, 0.2)),
    Model("gpt-6-astra", "openai", "gpt-astra", "2026-09-04", Price(10, 50, 1)),
    Model("gpt-6-luna", "openai", "gpt-luna", "2026-09-22", Price(0.1, 0.5, 0.01)),
    Model("gpt-6-sol", "openai", "gpt-sol", "2026-09-22", Price(2, 10, 0.2)),
    Model("gpt-6.1-sol", "openai", "gpt-sol", "2026-09-29", Price(2, 10, 0.1)),
    Model("gpt-6.1-terra", "openai", "gpt-terra", "2026-10-26", Price(1, 5, 0.05)),
    Model("o3", "openai", "o", "2025-04-16", Price(2, 8, 0.5)),
    Model("o4-mini", "openai", "o-mini", "2025-04-16", Price(1.1, 4.4, 0.275)),
    Model("gemini-2.5-flash", "google", "gemini-flash", "2025-06-17", Price(0.3, 2.5, 0.03)),
    Model("gemini-2.5-flash-lite", "google", "gemini-flash-lite", "2025-06-17", Price(0.1, 0.4, 0.01)),
    Model("gemini-2.5-pro", "google", "gemini-pro", "2025-06-17", Price(1.25, 10, 0.125)),
    Model("gemini-3-flash-preview", "google", "gemini-flash", "2025-12-17", Price(0.5, 3, 0.05)),
    Model("gemini-3.1-flash-lite", "google", "gemini-flash-lite", "2026-05-07", Price(0.25, 1.5, 0.025)),
    Model("gemini-3.1-pro-preview", "google", "gemini-pro", "2026-02-19", Price(2, 12, 0.2)),
    Model("gemini-3.5-flash", "google", "gemini-flash", "2026-05-19", Price(1.5, 9, 0.15)),
    Model("gemini-3.5-flash-lite", "google", "gemini-flash-lite", "2026-07-21", Price(0.3, 2.5, 0.03)),
    Model("gemini-3.8-flash", "google", "gemini-flash", "2026-09-02", Price(0.75, 3.75, 0.075)),
    # Codex and Claude Code pick these, which that list lacks. Their prices are from pi 1.10.0's, which has no dates.
    Model("claude-fable-5-2", "anthropic", "", "", Price(8, 40, 0.2)),
    Model("gpt-6.2-astra", "openai", "", "", Price(8, 40, 0.4)),
    Model("gpt-6.2-sol", "openai", "", "", Price(2, 10, 0.1)),
    Model("gpt-6.3-astra", "openai", "", "", Price(8, 40, 0.4)),
)


def cache_file(project: Project) -> Path:
    return project.cache / "models.json"


def load(project: Project) -> list[Model]:
    """The built-in models, updated and extended by the fetched ones."""
    fetched = [_from_row(row) for row in as_objects(files.read_json(cache_file(project)).get("catalog"))]
    return list({model.model_id: model for model in (*_BUILT_IN, *fetched) if model.model_id}.values())


def save(project: Project, models: list[Model]) -> None:
    project.prepare()
    project.cache.mkdir(exist_ok=True)
    files.replace_json(cache_file(project), {"catalog": [model._asdict() for model in models]})


def _from_row(row: Json) -> Model:
    figures = [figure for figure in as_list(row.get("price")) if figure is not None]
    return Model(
        as_text(row.get("model_id")),
        as_text(row.get("provider")),
        as_text(row.get("family")),
        as_text(row.get("released")),
        Price(*map(as_number, figures)) if len(figures) in (3, 4) else None,
    )
