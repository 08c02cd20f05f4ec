"""Apply a profile's model policies: which of its models runs here, and with which settings."""

from collections.abc import Sequence

from meridian.catalog import models
from meridian.catalog.profiles import ModelPolicy, Profile
from meridian.errors import MeridianError
from meridian.spawn.admission import route
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project


def apply(project: Project, profile: Profile, options: SpawnRequest) -> tuple[Profile, SpawnRequest]:
    """The profile and the options, with the model chosen and its policy in force. The caller's own choices stand."""
    if not (options.model or options.on):
        profile = first_runnable(project, profile, options.harness)
        if options.harness and profile.harness == options.harness:
            options = options._replace(model=profile.model)
    model = options.model or (None if options.harness else profile.model)
    if not (model and (policy := _policy_for(project, profile, model))):
        return profile, options
    if options.model:
        options = options._replace(harness=options.harness or policy.harness)
    return profile._replace(effort=policy.effort or profile.effort, harness=policy.harness or profile.harness), options


def first_runnable(project: Project, profile: Profile, harness: str | None, command: Sequence[str] = ()) -> Profile:
    """The profile with the first of its models that can run here, on `harness` if one is named.

    If none can, the profile is unchanged, and routing then gives the reason. `command` replaces a harness's program.
    """
    if not (profile.model and profile.policies):
        return profile
    own_policy = _policy_for(project, profile, profile.model) or ModelPolicy(profile.model)
    first = ModelPolicy(profile.model, own_policy.harness or profile.harness)
    obstacle = ""
    for candidate in (first, *(each for each in profile.policies if each.is_fallback)):
        if harness and not candidate.model:
            continue
        try:
            target = route.resolve(project, candidate.model, candidate.harness, command)
        except MeridianError as error:
            obstacle = obstacle or error.cause
            continue
        if harness in (None, target.harness):
            chosen = profile._replace(model=candidate.model or None, harness=harness or candidate.harness)
            if harness or not obstacle:
                return chosen
            instead = candidate.model or f"the default model, on {target.harness}"
            warning = f"{profile.name} prefers {profile.model}, but {obstacle}; it runs {instead}"
            return chosen._replace(warnings=(*chosen.warnings, warning))
    return profile


def _policy_for(project: Project, profile: Profile, name: str) -> ModelPolicy | None:
    """The first policy that has this very name or, failing that, the first that means the same model."""
    if named := next((each for each in profile.policies if each.model == name), None):
        return named
    aliases = models.aliases(project)
    model = aliases.get(name, name)
    for policy in profile.policies:
        if (
            models.matches(model, [policy.model])
            if policy.is_glob
            else aliases.get(policy.model, policy.model) == model
        ):
            return policy
    return None
