"""Profiles: what an agent is told, and the settings that it runs with."""

from typing import Annotated

from meridian import notice
from meridian.catalog import profiles
from meridian.catalog.profiles import Profile
from meridian.config import trust
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json, as_list
from meridian.store.project import Project
from meridian.text import one_line, table


def _list_text(result: Json) -> str:
    return table((each["name"], each["source"], one_line(each["description"], 140)) for each in result["agents"])


def _show_text(profile: Json) -> str:
    lines = [
        f"{key.replace('_', '-')}: {', '.join(as_list(value)) or value}"
        for key, value in profile.items()
        if value and key not in ("body", "warnings", "trusted")
    ]
    lines += [f"Warning: {warning}" for warning in profile["warnings"]]
    lines += [] if profile["trusted"] else ["Warning: it runs only after the user has run `meridian trust`."]
    return "\n".join([*lines, "", profile["body"]])


@operation("agents list", text=_list_text, tool="agents_list")
def list_agents(project: Project) -> Json:
    """List the profiles that `spawn -a` takes."""
    found, problems = profiles.listing(project)
    for problem in problems:
        notice.warn(problem)
    described = [{key: value for key, value in _describe(project, each).items() if key != "body"} for each in found]
    return {"agents": described, "problems": problems}


@operation("agents show", text=_show_text)
def show(project: Project, name: Annotated[str, Arg("The profile", positional=True)]) -> Json:
    """Show a profile's settings and instructions."""
    return _describe(project, profiles.read(project, name))


def _describe(project: Project, profile: Profile) -> Json:
    trusted = all(trust.is_trusted(project, *each) for each in profiles.guarded(project, profile).items())
    described = profile._asdict()
    described |= described.pop("more_options")
    return described | {"path": str(profile.path), "trusted": trusted}
