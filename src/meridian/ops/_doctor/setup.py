"""The files that people write: config, trust, profiles and skills."""

from collections.abc import Iterator

from meridian.catalog import briefing, models_file, profiles, skills
from meridian.config import overview, settings, trust
from meridian.config.sections import defaults, primary
from meridian.errors import MeridianError
from meridian.ops._doctor.finding import Finding
from meridian.store.project import Project

_TRUST = "Read the values with `meridian trust --show`; if you agree, run `meridian trust`."
_MEND = "Mend or remove the file; the others still load."


def config(project: Project) -> Iterator[Finding]:
    untrusted = [row.key for row in overview.rows(project) if not row.trusted]
    models_file.stored(project)
    briefing.documents(project)
    present = [str(path) for path in settings.config_files(project).values() if path.exists()]
    yield Finding("ok", f"valid: {', '.join(present)}" if present else "no config file; the defaults apply")
    if untrusted:
        yield Finding("warning", f"not trusted, so commands that need them are refused: {', '.join(untrusted)}", _TRUST)


def profiles_and_skills(project: Project) -> Iterator[Finding]:
    agents, known = profiles.listing(project), skills.listing(project)
    yield Finding("ok", f"{len(agents.items)} profiles and {len(known.items)} skills load")
    yield from (Finding("warning", problem, _MEND) for problem in (*agents.problems, *known.problems))
    for profile in agents.items:
        yield from (Finding("warning", warning, f"Edit {profile.path}.") for warning in profile.warnings)
        for name in sorted(set(profile.skills) - {skill.name for skill in known.items}):
            yield from _missing_skill(project, profile, name)
        if not all(trust.is_trusted(project, *each) for each in profiles.guarded(project, profile).items()):
            yield Finding("warning", f"{profile.path} runs commands or raises permissions, and is not trusted", _TRUST)
    for name in _configured_profiles(project):
        profiles.read(project, name)


def _missing_skill(project: Project, profile: profiles.Profile, name: str) -> Iterator[Finding]:
    """Warn of a skill that the listing lacks, unless it loads by its folder's name or by an old one."""
    try:
        skills.load(project, name)
    except MeridianError as error:
        yield Finding("warning", f"{profile.path}: {error.cause}", error.next_step)


def _configured_profiles(project: Project) -> list[str]:
    others = [name for name in defaults.Settings._fields if name not in ("agent", "primary_agent")]
    chosen = settings.read(project, defaults.Settings, without=others)
    return [chosen.agent or "subagent", settings.read(project, primary.Settings).agent or chosen.primary_agent]
