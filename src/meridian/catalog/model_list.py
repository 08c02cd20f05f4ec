"""Which models are worth listing: those with an alias, and the current ones that `[model_visibility]` allows."""

import re
import time

from meridian.catalog import known_models, models, models_file
from meridian.catalog.known_models import Model
from meridian.catalog.models_file import Visibility
from meridian.store.project import Project


def visible(project: Project, *, everything: bool, superseded: bool) -> list[str]:
    """The ids to list: those that models.toml or an alias names, then the others in alphabetical order."""
    aliases, known = models.aliases(project), known_models.load(project)
    named = list(dict.fromkeys(aliases.values()))
    described = {aliases.get(name, name): alias for name, alias in models_file.aliases(project).items()}
    named += [name for name, alias in described.items() if name not in named and not alias.has_rule]
    rules = Visibility(**models_file.table(project, "model_visibility"))
    if superseded:
        rules = rules._replace(hide_superseded=False, max_age_days=0)
    others = sorted(model.model_id for model in known if everything or _is_current(model, known, rules))
    return [
        name
        for name in dict.fromkeys(named + others)
        if everything or _is_wanted(name, rules) or (name in described and described[name].pinned)
    ]


def _is_wanted(name: str, rules: Visibility) -> bool:
    return models.matches(name, rules.include or ["*"]) and not models.matches(name, rules.exclude)


def _is_current(model: Model, known: list[Model], rules: Visibility) -> bool:
    """Whether a model is neither a dated copy, superseded, old nor expensive, as far as the rules ask."""
    undated = re.sub(models.DATE_SUFFIX, "", model.model_id)
    if rules.hide_date_variants and undated != model.model_id and any(each.model_id == undated for each in known):
        return False
    family = [each for each in known if each.family and (each.provider, each.family) == (model.provider, model.family)]
    if rules.hide_superseded and any(each.released > model.released for each in family):
        return False
    oldest = time.strftime("%Y-%m-%d", time.gmtime(max(0, time.time() - rules.max_age_days * 86400)))
    if rules.max_age_days and model.released and model.released < oldest:
        return False
    return not (rules.max_input_cost and model.price and model.price.input > rules.max_input_cost)
