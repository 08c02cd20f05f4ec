"""From a model's name to the program that runs it."""

import os
import re
from collections.abc import Sequence
from importlib.machinery import PathFinder
from typing import cast

from meridian.catalog import models
from meridian.config import settings
from meridian.config.sections import defaults, harnesses
from meridian.config.sections import harness as default_models
from meridian.config.spawn_options import concerning
from meridian.errors import MeridianError, NotFound, unknown
from meridian.harness import base
from meridian.process.programs import which
from meridian.spawn.plan import Target
from meridian.store.project import Project
from meridian.text import nearest

_PRESETS = ("aider",)


def resolve(project: Project, model: str | None, harness: str | None = None, command: Sequence[str] = ()) -> Target:
    """The way to run a model; refuses one that cannot run here. `command` replaces the harness's program."""
    if not (model or harness):
        configured = settings.read(project, defaults.Settings)
        model = configured.model
        harness = None if model else configured.harness or first_installed(project)
    if model and not re.fullmatch(r"[^\x00-\x1f\x7f-]\S{0,500}( \S+)*", model):
        raise MeridianError(f"'{model[:60]}' is not a model's name", "See `meridian models list`.")
    expanded = models.expand(project, model) if model else ""
    return _target(project, harness or usual_harness(project, model or ""), expanded, command)


def obstacle(project: Project, model: str | None, harness: str | None = None) -> str | None:
    """Why a model cannot run on this machine; None if it can."""
    try:
        resolve(project, model, harness)
    except MeridianError as error:
        return error.cause
    return None


def usual_harness(project: Project, name: str) -> str:
    """The harness of a model or of an alias, which may name its own."""
    return models.alias(project, name).harness or harness_for(project, models.expand(project, name))


def harness_names(project: Project) -> list[str]:
    return list(dict.fromkeys([*base.VENDORS, "worker", *_PRESETS, *settings.entry_names(project, harnesses.Entry)]))


def first_installed(project: Project) -> str:
    for name in base.VENDORS:
        entry = settings.entry(project, harnesses.Entry, name) or harnesses.Entry()
        if _is_vendor(name, entry) and which(entry.command[0] if entry.command else base.load(name).QUIRKS.program):
            return name
    if not PathFinder.find_spec("xllamacpp"):
        raise MeridianError(
            "no harness is installed, and the embedded model needs the 'local' extra",
            f"Run `{base.load('claude').QUIRKS.install}`, or in Meridian's checkout `pip install '.[local]'`.",
        )
    return "worker"


def account(project: Project, target: Target) -> str:
    """Who pays for a model, in words for a person."""
    if target.adapter == "worker":
        from meridian.llm import names

        return names.account(project, target.harness_model)
    if target.adapter in base.VENDORS:
        return cast(base.Vendor, base.load(target.adapter)).account(project.checkout)
    return "whoever that program is set up for"


def harness_for(project: Project, model: str) -> str:
    prefix, colon, _ = model.partition(":")
    named = harness_names(project)
    if prefix in named and not (colon and _is_users_provider(project, prefix)):
        return prefix
    # A colon after a slash belongs to the model's own name, as in `ollama/qwen3:8b`.
    if model == "local" or (colon and "/" not in prefix):
        from meridian.llm import names

        if prefix in (prefixes := names.prefixes(project)):
            return "worker"
        if not (harness := models.harness_for(project, model)):
            then = "Or define it under [harnesses.NAME] or [providers.NAME]."
            raise unknown("model prefix", f"{prefix}:", (f"{name}:" for name in [*prefixes, *named]), then)
        return harness
    if harness := models.harness_for(project, model):
        if model not in models.FAMILIES and not re.search(r"[-/\d]", model):
            _refuse_near_miss(project, model, named)
        return harness
    _refuse_near_miss(project, model, named)
    return "opencode"


def _is_vendor(name: str, entry: harnesses.Entry) -> bool:
    """Whether a name stands for a vendor's harness, and not for a program that the user has configured under it."""
    return name in base.VENDORS and (name in base.FIRST_VENDORS or not entry.command or entry.protocol == "built-in")


def _is_users_provider(project: Project, name: str) -> bool:
    """Whether the user has given the name of one of the later vendors to a provider of the worker."""
    tables = {value.keys[:2] for value in settings.stored(project)}
    is_later = name in base.VENDORS and name not in base.FIRST_VENDORS
    return is_later and ("providers", name) in tables and ("harnesses", name) not in tables


def _refuse_near_miss(project: Project, model: str, named: list[str]) -> None:
    """Refuse a name that looks like a mistyped alias or harness."""
    aliases = models.aliases(project)
    known = list(dict.fromkeys([*aliases, *aliases.values(), "local", *named]))
    if "/" not in model and (close := nearest(model, known, 0.75)):
        raise NotFound(
            f"unknown model '{model}'", f"Did you mean {' or '.join(close)}? To use it as it is, add --harness."
        )


def _target(project: Project, harness: str, model: str, command: Sequence[str]) -> Target:
    if harness not in (named := harness_names(project)):
        with concerning("harness"):
            raise unknown("harness", harness, named)
    entry = settings.entry(project, harnesses.Entry, harness) or harnesses.Entry()
    if model != harness:
        model = _as_known_to(project, harness, model)
    own = "" if model == harness else model.removeprefix(f"{harness}:")
    command = command or entry.command
    target = Target(harness, harness, model or harness, own, command, entry.fails_on, harness, entry.slots)
    if harness == "worker":
        target = _on_worker(project, target, own or "local")
    elif _is_vendor(harness, entry):
        target = _on_vendor(project, target)
    else:
        target = _on_program(project, target, entry)
    return target._replace(price=_price(project, target), prices=_other_prices(project, target))


def _other_prices(project: Project, target: Target) -> dict[str, Sequence[float]]:
    """The prices of the models that a harness may pick, itself or for its sub-agents, if its logs name them."""
    if target.adapter not in base.VENDORS or not base.load(target.adapter).QUIRKS.side_log:
        return {}
    known, prefix = models.prices(project), f"{target.harness}:"
    known |= {name.removeprefix(prefix): each for name, each in known.items() if name.startswith(prefix)}
    return {name: each.figures for name, each in known.items()}


def _price(project: Project, target: Target) -> Sequence[float] | None:
    """The model's price, under its name with the harness or provider in front, or else without."""
    prefix, name = target.harness, target.harness_model
    is_free = False
    if target.adapter == "worker":
        from meridian.llm import names

        prefix, name = names.split(project, target.harness_model)
        is_free = prefix in names.IN_PROCESS
    if price := models.price(project, f"{prefix}:{name}", target.model, name, models.full_name(project, name)):
        return price.figures
    return (0, 0, 0, 0) if is_free else None


def _on_worker(project: Project, target: Target, model: str) -> Target:
    from meridian.llm import names

    names.check(project, model)
    pool, slots = names.slots(project, model) or (target.pool, target.slots)
    return target._replace(model=model, harness_model=model, pool=pool, slots=slots)


def _on_vendor(project: Project, target: Target) -> Target:
    name = target.harness
    quirks = base.load(name).QUIRKS
    command = _found(project, target.command or [quirks.program], quirks.install)
    usual = getattr(settings.read(project, default_models.Settings), name.replace("-", "_"), "")
    model = models.expand(project, target.harness_model or usual)
    model = "" if model == name else _as_known_to(project, name, model)
    return target._replace(model=model or name, harness_model=model, command=command)


def _as_known_to(project: Project, harness: str, model: str) -> str:
    """The model's name for a harness. Only Claude Code knows what `sonnet` stands for, so others get a full name."""
    return model if models.own_harness(model) == harness else models.full_name(project, model)


def _on_program(project: Project, target: Target, entry: harnesses.Entry) -> Target:
    from meridian.harness.text import PRESETS

    preset = PRESETS.get(target.harness, entry)
    command, fails_on = list(entry.command or preset.command), entry.fails_on or preset.fails_on
    if not command:
        raise MeridianError(f"[harnesses.{target.harness}] has no command", 'Add one: command = ["my-agent"].')
    if entry.protocol == "built-in":
        raise MeridianError(f"no harness named {target.harness} is built in", 'Set its protocol to "text" or "acp".')
    try:
        re.compile(fails_on)
    except re.error as error:
        raise MeridianError(f"harnesses.{target.harness}.fails_on: {error}", "Correct the expression.") from None
    return target._replace(adapter=entry.protocol, command=_found(project, command), fails_on=fails_on)


def _found(project: Project, command: Sequence[str], install: str = "") -> list[str]:
    """The command, once its program is known to exist. A relative path starts at the project's root."""
    program = os.path.expanduser(command[0])
    if "/" in program:
        program = str(project.root / program)
    if which(program):
        return [program, *command[1:]]
    others = [name for name in base.VENDORS if which(base.load(name).QUIRKS.program)]
    how = f"Install it with `{install}`" if install else "Install it"
    instead = f"or --harness {' or '.join(others)}" if others else "such as `-m local`"
    raise NotFound(
        f"the program '{command[0]}' is not installed, or is not on PATH",
        f"{how}, or choose another model, {instead}.",
    )
