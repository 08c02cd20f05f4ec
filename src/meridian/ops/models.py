"""Models, with their aliases and prices."""

import os
from typing import Annotated, NotRequired, TypedDict

from meridian.catalog import known_models, model_list, models, models_file
from meridian.errors import NotFound
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import one_line, table

_CATALOG = "https://models.dev/api.json"


class ModelAlias(TypedDict):
    alias: str
    model_id: str


class ModelPrice(TypedDict):
    """US dollars for a million tokens."""

    input: float
    output: float
    cached: float


class ModelRow(TypedDict):
    model_id: str
    harness: str | None
    aliases: list[ModelAlias]
    price: ModelPrice | None
    description: NotRequired[str]


class ModelList(TypedDict):
    models: list[ModelRow]


class RefreshedModels(TypedDict):
    refreshed: int
    path: str


def _list_text(result: ModelList) -> str:
    rows = [
        (
            each["model_id"],
            each["harness"],
            ", ".join(alias["alias"] for alias in each["aliases"]) or None,
            f"{each['price']['input']:g}/{each['price']['output']:g}" if each["price"] else None,
            one_line(each.get("description", "")),
        )
        for each in result["models"]
    ]
    return table([("MODEL", "HARNESS", "ALIASES", "$/M IN/OUT", ""), *rows])


@operation("models list", text=_list_text, tool="models_list")
def list_models(
    project: Project,
    all: Annotated[bool, Arg("Every known model, whatever [model_visibility] says")] = False,
    show_superseded: Annotated[bool, Arg("Also the older models of each family")] = False,
) -> ModelList:
    """List models with their harness, aliases and price. Other names work too."""
    aliases, configured = models.aliases(project), models_file.aliases(project)
    descriptions = {aliases.get(name, name): each.description for name, each in configured.items() if each.description}
    found: list[ModelRow] = []
    for model in model_list.visible(project, everything=all, superseded=show_superseded):
        price = models.price(project, model)
        row: ModelRow = {
            "model_id": model,
            "harness": _harness(project, model),
            "aliases": [{"alias": alias, "model_id": model} for alias in aliases if aliases[alias] == model],
            "price": {"input": price.input, "output": price.output, "cached": price.cached} if price else None,
        }
        if model in descriptions:
            row["description"] = descriptions[model]
        elif model in models.FAMILIES:
            row["description"] = "The harness picks the model"
        found.append(row)
    return {"models": found}


@operation("models refresh", text=lambda result: f"Fetched {result['refreshed']} models.", tool="models_refresh")
def refresh(project: Project) -> RefreshedModels:
    """Fetch current models and prices from models.dev, or from MERIDIAN_MODELS_URL."""
    from meridian.catalog import models_dev

    providers = {alias.provider.lower() for alias in models_file.aliases(project).values()}
    fetched = models_dev.fetch(os.environ.get("MERIDIAN_MODELS_URL") or _CATALOG, providers)
    known_models.save(project, fetched)
    return {"refreshed": len(fetched), "path": str(known_models.cache_file(project))}


def _harness(project: Project, model: str) -> str | None:
    """The harness that runs a model. None if `spawn` would refuse the name."""
    from meridian.spawn.admission import route

    try:
        return route.harness_for(project, model)
    except NotFound:
        return None
