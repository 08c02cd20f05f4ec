"""Model names: what an alias stands for, which harness runs a model, and what it costs. All of it works offline."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from meridian.catalog import known_models, models_file
from meridian.catalog.models_file import Alias, Price
from meridian.errors import MeridianError
from meridian.store.project import Project

FAMILIES = {
    "opus": "claude-opus",
    "sonnet": "claude-sonnet",
    "haiku": "claude-haiku",
    "fable": "claude-fable",
    "codex": "gpt-sol",
}
"""The names for which a harness picks the model itself, and the family that each means on any other harness."""
ALIASES = {name: name for name in FAMILIES} | {"gpt": "codex", "gpt52": "codex", "gemini": "gemini-3.1-pro-preview"}
FORMER_ALIASES = {
    "opus": "claude-opus-4-6",
    "sonnet": "claude-sonnet-4-6",
    "haiku": "claude-haiku-4-5",
    "codex": "gpt-5.3-codex",
    "gpt": "gpt-5.4",
    "gpt52": "gpt-5.2",
}
"""The models under which version 0.1.0 recorded spawns of these names."""
PATTERNS = {
    "claude": ("claude-*", "opus*", "sonnet*", "haiku*", "fable*"),
    "codex": ("gpt-*", "o1*", "o3*", "o4*", "codex*"),
    "opencode": ("opencode-*", "gemini*", "*/*"),
}
DATE_SUFFIX = r"-\d{4}-?\d\d-?\d\d$"


def aliases(project: Project) -> dict[str, str]:
    """Each alias and its model. One may stand for another; one whose rule matches no known model is left out."""
    direct = dict(ALIASES)
    for name, alias in models_file.aliases(project).items():
        if model := alias.model_id or _newest(project, alias):
            direct[name] = model
        elif alias.has_rule:
            direct.pop(name, None)
    return {name: _follow(direct, name) for name in direct}


def expand(project: Project, name: str) -> str:
    """The model that `name` stands for, which is itself if it is no alias."""
    known = aliases(project)
    if model := known.get(name) or known.get(name.lower()):
        return model
    if (alias := models_file.aliases(project).get(name)) and alias.has_rule:
        raise MeridianError(
            f"the alias '{name}' matches no known model",
            "Run `meridian models refresh`, or correct its provider and include in models.toml.",
        )
    return name


def alias(project: Project, name: str) -> Alias:
    """The settings of an alias. They are all unset for any other name."""
    configured = models_file.aliases(project)
    return configured.get(name) or configured.get(name.lower()) or Alias()


def harness_for(project: Project, model: str) -> str | None:
    """The harness whose patterns match a model's name. Those in models.toml come before ours."""
    for name, patterns in models_file.table(project, "harness_patterns").items():
        if matches(model, patterns) or matches(full_name(project, model), patterns):
            return name
    return own_harness(model)


def own_harness(model: str) -> str | None:
    """The harness that our own patterns give for a model's name."""
    return next((name for name, patterns in PATTERNS.items() if matches(model, patterns)), None)


def full_name(project: Project, model: str) -> str:
    """The newest known model of the family, for a name such as `sonnet`. Any other name is kept."""
    if model not in FAMILIES:
        return model
    family = (each for each in known_models.load(project) if each.family == FAMILIES[model])
    newest = max(family, key=_recency, default=None)
    return newest.model_id if newest else model


def price(project: Project, *model_names: str) -> Price | None:
    """A model's price, from models.toml over the catalog. None if it is unknown: a guess would falsify a budget.

    A model may go by several names, such as `api:big` and `big`. The first that has a price counts.
    """
    bare = model_names[-1].rpartition("/")[2]
    names = list(dict.fromkeys([*model_names, bare, re.sub(DATE_SUFFIX, "", bare)]))
    listed = {each.model_id: each for each in known_models.load(project)}
    known = next((listed[name].price for name in names if name in listed), None)
    configured = (models_file.table(project, "prices", name) for name in names)
    given = next((table for table in configured if table), None) or {}
    values = (known._asdict() if known else {}) | given
    if "input" not in values or "output" not in values:
        return None
    return Price(values["input"], values["output"], values.get("cached", values["input"]), values.get("cache_write"))


def prices(project: Project) -> dict[str, Price]:
    """Every price that is known, by the name under which the catalog or models.toml has it."""
    found = {each.model_id: each.price for each in known_models.load(project)}
    configured = {setting.keys[1] for setting in models_file.stored(project) if setting.keys[0] == "prices"}
    found |= {name: price(project, name) for name in configured}
    return {name: each for name, each in found.items() if each}


def matches(model: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(model.lower(), pattern.lower()) for pattern in patterns)


def _newest(project: Project, alias: Alias) -> str | None:
    """The newest known model that an alias's rule matches; None if it has no rule or none matches."""
    if not alias.has_rule:
        return None
    fitting = [
        model
        for model in known_models.load(project)
        if alias.provider.lower() in ("", model.provider)
        and matches(model.model_id, _globs(alias.include or ["*"]))
        and all(matches(model.model_id, _globs([rule])) for rule in alias.match)
        and not matches(model.model_id, _globs(alias.exclude))
    ]
    return max(fitting, key=_recency).model_id if fitting else None


def _recency(model: known_models.Model) -> tuple[str, int]:
    # Of those released on one day, the shortest name is the plain model and not a dated copy.
    return model.released, -len(model.model_id)


def _globs(rules: Iterable[str]) -> list[str]:
    """Turn rules into globs. One with no wildcard matches anywhere in a name; one with may leave out the provider."""
    globs: list[str] = []
    for rule in rules:
        if any(wildcard in rule for wildcard in "*?["):
            globs += [rule, f"*/{rule}"]
        else:
            globs.append(f"*{rule}*")
    return globs


def _follow(direct: dict[str, str], name: str) -> str:
    """Follow a chain of aliases to its model, stopping at a loop."""
    seen = {name}
    target = direct[name]
    while target in direct and target not in seen:
        seen.add(target)
        target = direct[target]
    return target
