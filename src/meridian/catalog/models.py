"""Model names: what an alias stands for, which harness runs a model, and what it costs. All of it works offline."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from meridian.catalog import known_models, models_file
from meridian.catalog.models_file import Alias, Price
from meridian.errors import MeridianError
from meridian.store.project import Project

ALIASES = {
    "opus": "claude-opus-4-6",
    "sonnet": "claude-sonnet-4-6",
    "haiku": "claude-haiku-4-5",
    "codex": "gpt-5.3-codex",
    "gpt": "gpt-5.4",
    "gpt52": "gpt-5.2",
    "gemini": "gemini-3.1-pro-preview",
}
PATTERNS = {
    "claude": ("claude-*", "opus*", "sonnet*", "haiku*"),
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
        elif alias.provider or alias.include:
            direct.pop(name, None)
    return {name: _follow(direct, name) for name in direct}


def expand(project: Project, name: str) -> str:
    """The model that `name` stands for, which is itself if it is no alias."""
    known = aliases(project)
    if model := known.get(name) or known.get(name.lower()):
        return model
    if (alias := models_file.aliases(project).get(name)) and (alias.provider or alias.include):
        raise MeridianError(
            f"the alias '{name}' matches no known model",
            "Run `meridian models refresh`, or correct its provider and include in models.toml.",
        )
    return name


def harness_for(project: Project, model: str) -> str | None:
    configured = models_file.table(project, "harness_patterns")
    return next((name for name, patterns in (*configured.items(), *PATTERNS.items()) if matches(model, patterns)), None)


def price(project: Project, model: str) -> Price | None:
    """None if it is not known: a guess would make a budget lie."""
    bare = model.rpartition("/")[2]
    names = list(dict.fromkeys([model, bare, re.sub(DATE_SUFFIX, "", bare)]))
    listed = {each.model_id: each for each in known_models.load(project)}
    known = next((listed[name].price for name in names if name in listed), None)
    given = next(filter(None, (models_file.table(project, "prices", name) for name in names)), None) or {}
    values = (known._asdict() if known else {}) | given
    return Price(**{"cached": values["input"]} | values) if {"input", "output"} <= values.keys() else None


def matches(model: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(model.lower(), pattern.lower()) for pattern in patterns)


def _newest(project: Project, alias: Alias) -> str | None:
    if not (alias.provider or alias.include):
        return None
    fitting = [
        model
        for model in known_models.load(project)
        if alias.provider.lower() in ("", model.provider)
        and matches(model.model_id, _globs(alias.include or "*"))
        and not matches(model.model_id, _globs(alias.exclude))
    ]
    # Of those released on one day, the shortest name is the plain model and not a dated copy.
    return max(fitting, key=lambda model: (model.released, -len(model.model_id))).model_id if fitting else None


def _globs(rules: Iterable[str]) -> list[str]:
    """A rule with no wildcard may stand anywhere in a name. A glob need not spell out the provider."""
    return [glob for rule in rules for glob in ((rule, f"*/{rule}") if set(rule) & set("*?[") else (f"*{rule}*",))]


def _follow(direct: dict[str, str], name: str) -> str:
    seen = {name}
    while (name := direct[name]) in direct and name not in seen:
        seen.add(name)
    return name
