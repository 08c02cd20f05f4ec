"""Fetch the model catalog from models.dev. Nothing else about models uses the network."""

from collections.abc import Collection, Iterator

import httpx

from meridian.catalog.known_models import PROVIDERS, Model
from meridian.catalog.models_file import Price
from meridian.errors import MeridianError
from meridian.shapes import Json, as_number, as_object, as_text, parse_object
from meridian.text import one_line


def fetch(url: str, more_providers: Collection[str]) -> list[Model]:
    """The models that can call tools. Those of `more_providers` are named PROVIDER/MODEL, as OpenCode takes them."""
    advice = "The known models are unchanged, and all else works offline. Check the network and the address."
    try:
        response = httpx.get(url, follow_redirects=True, timeout=httpx.Timeout(30, connect=10))
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise MeridianError(f"cannot fetch {url}: {one_line(str(error))}", advice) from None
    if response.is_error:
        raise MeridianError(f"{url} answered {response.status_code}", advice)
    catalog = parse_object(response.content)
    models = [model for provider in sorted({*PROVIDERS, *more_providers}) for model in _models(catalog, provider)]
    if not models:
        raise MeridianError(f"{url} is not a catalog in the format of models.dev", advice)
    return models


def _models(catalog: Json, provider: str) -> Iterator[Model]:
    for name, value in as_object(as_object(catalog.get(provider)).get("models")).items():
        entry = as_object(value)
        if entry and entry.get("tool_call") is not False and entry.get("status") != "deprecated":
            yield Model(
                name if provider in PROVIDERS else f"{provider}/{name}",
                provider,
                as_text(entry.get("family")),
                as_text(entry.get("release_date")),
                _price(as_object(entry.get("cost"))),
            )


def _price(cost: Json) -> Price | None:
    figures = [cost.get("input"), cost.get("output"), cost.get("cache_read", cost.get("input"))]
    if cost.get("cache_write"):
        figures.append(cost["cache_write"])
    are_numbers = all(each == as_number(each) for each in figures)
    if not are_numbers or any(as_number(each) < 0 for each in figures):
        return None
    return Price(*map(as_number, figures))
