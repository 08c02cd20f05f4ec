"""Carry out an install, and tell the user how it leaves their agents."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from meridian.catalog import briefing, discovery, models, profiles
from meridian.catalog.packages import inspection, lock
from meridian.catalog.packages.inspection import Loaded
from meridian.catalog.packages.manager import Manager
from meridian.catalog.packages.results import InstallResult, InstallSummary
from meridian.config import settings, trust
from meridian.config.sections import defaults
from meridian.config.sections import harness as default_models
from meridian.errors import MeridianError
from meridian.spawn.admission import model_choice, route
from meridian.store.project import Project
from meridian.text import some

# Our profiles that run without anyone naming them.
_USED_BY = {"orchestrator": "`meridian` alone", "reviewer": "`--review`", "planner": "`mission plan`"}


class _PlainSpawn(NamedTuple):
    """What decides a spawn that names neither a profile nor a model."""

    profile: object = None
    models: Sequence[str] = ()


def install(
    project: Project, packages: Manager, *, dry_run: bool, frozen: bool = False, force: bool = False
) -> InstallResult:
    """Make the project match its manifest. The result's summary covers the packages that were named or changed."""
    project = project._replace(root=packages.root)
    plain, aliases = _plain_spawn(project), _aliases(project)
    change = packages.install(dry_run=dry_run, frozen=frozen, force=force)
    with ExitStack() as stack:
        after = stack.enter_context(inspection.preview(project, change.writes)) if dry_run else project
        notes = [
            *change.notes,
            *_alias_notes(aliases, _aliases(after)),
            *_plain_spawn_notes(plain, _plain_spawn(after)),
        ]
        if not (change.touched or notes):
            return change.result
        loaded = inspection.load(after, lock.read(after.root), change.touched)
        return {**change.result, "summary": summary(after, loaded, [*_replacement_notes(after, loaded), *notes])}


def summary(project: Project, loaded: Loaded, notes: list[str]) -> InstallSummary:
    untrusted = [
        profile.name
        for profile in loaded.agents
        if not all(trust.is_trusted(project, *each) for each in profiles.guarded(project, profile).items())
    ]
    obstacles: dict[str, list[str]] = {}
    fallen_back: list[str] = []
    for profile in (each for each in loaded.agents if each.model or each.harness):
        runnable = model_choice.first_runnable(project, profile, None)
        if obstacle := route.obstacle(project, runnable.model, runnable.harness):
            obstacles.setdefault(obstacle, []).append(profile.name)
        elif runnable.model != profile.model:
            fallen_back.append(profile.name)
    if rooted := [each.name for each in (*loaded.agents, *loaded.skills) if "CLAUDE_PLUGIN_ROOT" in each.body]:
        notes = [*notes, f"These refer to files of their plugin that are not installed: {some(rooted, 6)}."]
    return {
        "agents": len(loaded.agents),
        "skills": len(loaded.skills),
        "problems": loaded.problems,
        "needs_trust": untrusted,
        "cannot_run": [f"{some(names, 5)}: {cause}" for cause, names in obstacles.items()],
        "on_fallback_model": fallen_back,
        "without_tools": [each.name for each in loaded.agents if each.limits.has_none_built_in],
        "not_all_applied": [each.name for each in loaded.agents if each.warnings and not each.limits.has_none_built_in],
        "missing": inspection.missing_references(loaded.agents, inspection.known_names(project)),
        "notes": notes,
    }


def _replacement_notes(project: Project, loaded: Loaded) -> Iterator[str]:
    """Which of Meridian's own profiles and skills the packages take the place of."""
    named = {discovery.current_name(name) for each in loaded.agents for name in (each.name, *each.other_names)}
    agents = sorted(named & discovery.shipped_names("agents"))
    skills = sorted({discovery.current_name(each.name) for each in loaded.skills} & discovery.shipped_names("skills"))
    for kind, names in (("agents", agents), ("skills", skills)):
        if names:
            users = [
                f"{_USED_BY[name]} now uses this {name}" for name in names if kind == "agents" and name in _USED_BY
            ]
            yield "; ".join([f"These {kind} replace Meridian's own: {', '.join(names)}", *users]) + "."
    with suppress(MeridianError):
        is_own = profiles.DEFAULT in agents and profiles.load_default(project).source != "project"
        if is_own and not settings.read(project, defaults.Settings).agent:
            yield "A plain `meridian spawn` keeps its profile. `-a subagent` takes the package's."


def _aliases(project: Project) -> dict[str, str]:
    try:
        return models.aliases(project)
    except MeridianError:  # A damaged file must not stop the command that repairs it.
        return {}


def _alias_notes(before: dict[str, str], after: dict[str, str]) -> Iterator[str]:
    if changed := [f"{name} is now {after[name]}" for name in before if after.get(name, before[name]) != before[name]]:
        yield f"Model aliases have changed: {', '.join(changed)}."
    if before and (added := [name for name in after if name not in before]):
        yield f"New model aliases: {some(added, 6)} (`meridian mars models list`)."


def _plain_spawn(project: Project) -> _PlainSpawn | None:
    """None if the configuration cannot be read."""
    try:
        configured = settings.read(project, defaults.Settings)
        found = discovery.find(project, "agents", configured.agent or profiles.DEFAULT, packaged=bool(configured.agent))
        profile = profiles.build(found)
        names = [profile.model or configured.model, *settings.read(project, default_models.Settings)]
        skills = [skill.body for skill in briefing.profile_skills(project, profile)[0]]
        chosen = [_meaning(project, name) for name in names if name]
    except MeridianError:
        return None
    return _PlainSpawn((profile.body, profile.options(), profile.limits, profile.subagents, skills), chosen)


def _meaning(project: Project, name: str) -> str:
    alias = models.alias(project, name)
    details = [f"on {alias.harness}" if alias.harness else "", f"at {alias.effort} effort" if alias.effort else ""]
    return " ".join([f"{name} is", models.expand(project, name), *filter(None, details)])


def _plain_spawn_notes(before: _PlainSpawn | None, after: _PlainSpawn | None) -> Iterator[str]:
    if not before:
        return
    if not after:
        yield "A plain `meridian spawn` no longer works. `meridian spawn --dry-run -p test` says why."
        return
    if after.profile != before.profile:
        yield "A plain `meridian spawn` has changed: its profile, or a skill of it, is another now."
    if changed := [each for each in after.models if each not in before.models]:
        yield f"A plain `meridian spawn` has changed: {', '.join(changed)}. Set the alias in models.toml to undo it."
