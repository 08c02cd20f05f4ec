"""What installed packages add to a spawn: their agents' dialects, and their model aliases.

`mars.lock` records both. Only its first tables are parsed here, since its list of items can be very long.
"""

from pathlib import Path
from typing import get_args

from meridian import notice
from meridian.catalog.discovery import Dialect
from meridian.catalog.models_file import Alias
from meridian.config import toml
from meridian.config.choices import EFFORTS
from meridian.errors import MeridianError
from meridian.shapes import Json, as_list, as_object, as_text

LOCK, MANIFEST = "mars.lock", "mars.toml"
DIALECTS_TABLE, ALIASES_TABLE = "agent_dialects", "aliases"
REBUILD_ADVICE = "Restore it from git, or run `meridian mars repair`."
# OpenCode needs a provider before a model's name. These are its names for the makers of models that only it runs.
_MAKERS = {"deepseek": "deepseek", "glm": "zai", "grok": "xai", "kimi": "moonshotai", "minimax": "minimax"}


def dialects(root: Path) -> dict[str, Dialect]:
    """The dialect of each installed agent, by its name. Agents that 0.1.0 installed have none."""
    return dialects_in(_head_of_lock(root, DIALECTS_TABLE), root / LOCK)


def dialects_in(lock: Json, path: Path) -> dict[str, Dialect]:
    recorded = as_object(lock.get(DIALECTS_TABLE))
    for name, dialect in recorded.items():
        if dialect not in get_args(Dialect):
            raise MeridianError(f"{path} gives the agent {name} a dialect that is not known", REBUILD_ADVICE)
    return recorded


def aliases(root: Path) -> dict[str, Alias]:
    """The aliases of the packages and, over them, those of the project's own mars.toml."""
    tables = dict(as_object(_head_of_lock(root, ALIASES_TABLE).get(ALIASES_TABLE)))
    if "models" in toml.read(root / MANIFEST):
        try:
            own = as_object(toml.load(root / MANIFEST).get("models"))
        except MeridianError as error:
            notice.warn(f"{error.cause}. Its aliases are left out.")
        else:
            tables |= {name: as_object(table) | {"source": MANIFEST} for name, table in own.items()}
    found = {name: _alias(as_object(table)) for name, table in tables.items()}
    return {name: alias for name, alias in found.items() if alias.model_id or alias.has_rule}


def source_of_alias(root: Path, name: str) -> str:
    """The package that defines an alias; empty if none does."""
    tables = as_object(_head_of_lock(root, ALIASES_TABLE).get(ALIASES_TABLE))
    return as_text(as_object(tables.get(name)).get("source"))


def _head_of_lock(root: Path, wanted: str) -> Json:
    """The lock's tables before its items, if the table that is wanted is among them."""
    text = toml.read(root / LOCK)
    if wanted not in text:
        return {}
    head, _, items = text.partition("\n[items")
    try:
        return toml.parse(text if f"\n[{wanted}" in items else head, root / LOCK)
    except MeridianError as error:
        raise MeridianError(error.cause, REBUILD_ADVICE) from None


def _alias(table: Json) -> Alias:
    """One `[models.NAME]` of a mars.toml, as an alias of ours."""
    model, harness, provider = (as_text(table.get(key)) for key in ("model", "harness", "provider"))
    effort = as_text(table.get("default_effort")).strip().lower()
    maker = _MAKERS.get(model.partition("-")[0])
    if model and "/" not in model and (harness == "opencode" or (maker and not harness)) and (provider or maker):
        model = f"{provider.lower() or maker}/{model}"
    return Alias(
        model_id=model,
        description=as_text(table.get("description")),
        provider="" if model else provider,
        match=_patterns(table.get("match")),
        exclude=_patterns(table.get("exclude")),
        harness=harness,
        effort=next((each for each in EFFORTS if each == effort), None),
        prompting=as_text(table.get("prompting")),
    )


def _patterns(value: object) -> tuple[str, ...]:
    return tuple(each for each in as_list(value) or [value] if isinstance(each, str))
