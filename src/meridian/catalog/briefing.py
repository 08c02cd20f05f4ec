"""An agent's standing instructions: its profile, its skills and the project's documents."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian.catalog import discovery
from meridian.catalog.profiles import Profile
from meridian.catalog.skills import Skill
from meridian.catalog.skills import load as load_skill
from meridian.config import settings, toml
from meridian.errors import MeridianError, NotFound
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line

_DOCUMENTS_KEY = ("defaults", "documents")
_OFFERED_SKILLS = "# Further skills\n\nRead one when the task calls for it, with `meridian skills show NAME`"
_OFFERED_AGENTS = (
    "# The agents that you may start\n\nStart one with `meridian spawn -a NAME --prompt-file FILE` (or `-p TASK`), "
    "which returns at once. `meridian spawn wait` gives the reports."
)


class Briefing(NamedTuple):
    """The instructions as one text, and the skills that went into it."""

    text: str
    skills: tuple[Skill, ...]
    warnings: tuple[str, ...] = ()
    """Each skill that the profile names and that is not installed."""


def compose(project: Project, profile: Profile | None, skills: Sequence[str] = ()) -> Briefing:
    """Join a profile's text, its skills, the further `skills` named and the project's documents."""
    own, warnings = profile_skills(project, profile) if profile else ([], [])
    names = [name.strip() for name in ",".join(skills).split(",")]
    extra = [load_skill(project, name) for name in names if name]
    chosen = tuple({skill.path: skill for skill in own + extra}.values())
    parts = [
        profile.body if profile else "",
        *map(_skill_section, chosen),
        *(_offers(project, profile, warnings) if profile else ()),
        *(f"# Follow this document: {name}\n\n{text}" for name, text in documents(project).items()),
    ]
    return Briefing("\n\n".join(filter(None, parts)), chosen, tuple(warnings))


def documents(project: Project) -> dict[str, str]:
    """The text of each file in `defaults.documents`, by its name there."""
    listed = [value for value in settings.stored(project) if value.keys == _DOCUMENTS_KEY]
    if not listed:
        return {}
    source = listed[-1].source
    return {
        name: (files.read_user_text(_document_path(project, name, source)) or "").strip() for name in listed[-1].value
    }


def profile_skills(project: Project, profile: Profile) -> tuple[list[Skill], list[str]]:
    """The skills that a profile names, and a warning for each that is missing.

    That is no error: a profile from elsewhere often names a skill that did not come with it, and is useful anyway.
    """
    found: list[Skill] = []
    warnings: list[str] = []
    for name in profile.skills:
        try:
            found.append(load_skill(project, name))
        except NotFound as error:
            warnings.append(f"{profile.path}: {error.cause} is left out. {error.next_step}")
    return found, warnings


def spawnable(project: Project, profile: Profile) -> tuple[str, ...] | None:
    """The only profiles that an agent may spawn; None for any.

    meridian-cli only advertises `subagents`, and its packages' skills send an agent to others too. So there the agent
    may also start those that its instructions or skills name, as `@NAME` or `-a NAME`.
    """
    if profile.dialect != "mars" or not profile.subagents:
        return profile.subagents
    texts = [profile.body]
    for name in (*profile.skills, *profile.available_skills):
        with suppress(MeridianError, OSError):  # Composing the instructions warns of it.
            pages = load_skill(project, name).path.parent.rglob("*.md")
            texts += (files.read_text(page) or "" for page in pages if page.is_file())
    named = set(re.findall(r"(?<![\w-])(?:@|-a |--agent )([\w-]+)", "\n".join(texts)))
    return tuple(dict.fromkeys([*profile.subagents, *sorted(named & discovery.every_name(project, "agents"))]))


def _offers(project: Project, profile: Profile, warnings: list[str]) -> list[str]:
    """The sections that name a profile's available skills and its sub-agents. A missing one adds to `warnings`."""
    skills = _described(project, "skills", profile.available_skills, profile, warnings)
    listed = [name for name in profile.subagents or () if "*" not in name] if profile.limits.can_spawn else []
    agents = _described(project, "agents", listed, profile, warnings)
    # An agent whose shell is limited can still read the file.
    folder = project.root / ".agents" / "skills"
    where = f", or in {folder}/NAME/SKILL.md" if profile.source == "project" else ""
    return [f"{_OFFERED_SKILLS}{where}.\n{skills}" if skills else "", f"{_OFFERED_AGENTS}\n{agents}" if agents else ""]


def _described(
    project: Project, kind: discovery.Kind, names: Sequence[str], profile: Profile, warnings: list[str]
) -> str:
    """A line for each of these skills or agents, with its description."""
    lines: list[str] = []
    for name in names:
        try:
            description = discovery.find(project, kind, name).document.text("description")
        except MeridianError as error:
            warnings.append(f"{profile.path}: {error.cause} is left out")
        else:
            lines.append(f"- {name}: {one_line(description, 200)}")
    return "\n".join(lines)


def _skill_section(skill: Skill) -> str:
    folder = skill.path.parent
    where = f"\n\nIts other files are in {folder}" if len(files.names(folder)) > 1 else ""
    return f"# Skill: {skill.name}\n\n{skill.body}{where}"


def _document_path(project: Project, name: str, source: str) -> Path:
    """Find a document. A relative path starts at the project's root or, in the user's own config, at that file."""
    config = settings.config_files(project)[source]
    named = Path(os.path.expanduser(name.replace("\\", "/").replace("\0", "")))
    if source != "project" and (named.is_absolute() or not os.path.lexists(project.root / named)):
        path = config.parent / named
    else:
        path = files.real_path(project.root / named)
        if not path or not path.is_relative_to(project.root) or ".git" in path.relative_to(project.root).parts:
            raise MeridianError(
                f"{toml.locate(config, _DOCUMENTS_KEY)}: the document '{name}' is outside the project's files",
                "Copy it into the project, or list its full path in ~/.meridian/config.toml.",
            )
    if not os.path.isfile(path):
        raise MeridianError(
            f"{toml.locate(config, _DOCUMENTS_KEY)}: the document '{name}' is not a file",
            "Correct it, or take it out of defaults.documents. Paths start at the project's root.",
        )
    return path
