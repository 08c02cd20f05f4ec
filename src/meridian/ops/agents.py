"""Profiles: what an agent is told, and the settings that it runs with."""

from collections.abc import Sequence
from typing import Annotated, TypedDict, cast

from meridian import notice
from meridian.catalog import profiles
from meridian.catalog.discovery import Dialect, Source
from meridian.catalog.profiles import Profile
from meridian.config import trust
from meridian.config.choices import Approval, Effort, Sandbox
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import as_list
from meridian.store.project import Project
from meridian.text import one_line, table


class ProfileRow(TypedDict):
    """A profile's settings. Any further spawn option that it sets is a key too."""

    name: str
    description: str
    path: str
    source: Source
    model: str | None
    harness: str | None
    skills: Sequence[str]
    tools: Sequence[str]
    disallowed_tools: Sequence[str]
    mcp_tools: Sequence[str]
    sandbox: Sandbox | None
    effort: Effort | None
    approval: Approval | None
    autocompact: int | None
    checks: Sequence[str]
    warnings: Sequence[str]
    trusted: bool
    approved_tools: Sequence[str]
    available_skills: Sequence[str]
    subagents: Sequence[str] | None
    fallback_models: Sequence[str]
    dialect: Dialect
    mode: str | None


class ProfileDetail(ProfileRow):
    body: str


class ProfileList(TypedDict):
    """`problems` explains each file that could not be read."""

    agents: list[ProfileRow]
    problems: list[str]


def _list_text(result: ProfileList) -> str:
    return table((each["name"], each["source"], one_line(each["description"], 140)) for each in result["agents"])


def _show_text(profile: ProfileDetail) -> str:
    lines = [
        f"{key.replace('_', '-')}: {', '.join(as_list(value)) or value}"
        for key, value in profile.items()
        if value and key not in ("body", "warnings", "trusted") and (key, value) != ("dialect", "meridian")
    ]
    lines += [f"Warning: {warning}" for warning in profile["warnings"]]
    if not profile["trusted"]:
        lines.append("Warning: it runs only after the user has run `meridian trust`.")
    return "\n".join([*lines, "", profile["body"]])


@operation("agents list", text=_list_text, tool="agents_list")
def list_agents(project: Project) -> ProfileList:
    """List the profiles that `spawn -a` takes."""
    found, problems = profiles.listing(project)
    for problem in problems:
        notice.warn(problem)
    return {"agents": [_describe(project, each) for each in found], "problems": problems}


@operation("agents show", text=_show_text)
def show(project: Project, name: Annotated[str, Arg("The profile", positional=True)]) -> ProfileDetail:
    """Show a profile's settings and instructions."""
    profile = profiles.read(project, name)
    return {**_describe(project, profile), "body": profile.body}


def _describe(project: Project, profile: Profile) -> ProfileRow:
    row: ProfileRow = {
        "name": profile.name,
        "description": profile.description,
        "path": str(profile.path),
        "source": profile.source,
        "model": profile.model,
        "harness": profile.harness,
        "skills": profile.skills,
        "tools": profile.tools,
        "disallowed_tools": profile.disallowed_tools,
        "mcp_tools": profile.mcp_tools,
        "sandbox": profile.sandbox,
        "effort": profile.effort,
        "approval": profile.approval,
        "autocompact": profile.autocompact,
        "checks": profile.checks,
        "warnings": profile.warnings,
        "trusted": all(trust.is_trusted(project, *each) for each in profiles.guarded(project, profile).items()),
        "approved_tools": profile.approved_tools,
        "available_skills": profile.available_skills,
        "subagents": profile.subagents,
        "fallback_models": [
            each.model for each in profile.policies if each.is_fallback and each.model not in ("", profile.model)
        ],
        "dialect": profile.dialect,
        "mode": profile.mode,
    }
    return cast(ProfileRow, {**row, **profile.more_options})
