"""Skills, loaded when the model wants them, and the team's memory."""

import os
import re
from typing import Annotated, Literal

from meridian.catalog import skills
from meridian.errors import MeridianError
from meridian.schema import Arg
from meridian.search.memory import notes, recall
from meridian.store import files
from meridian.text import one_line, quote
from meridian.worker.tools import source
from meridian.worker.tools.base import Tool, ToolContext, tool

_LISTING_CHARACTERS = 1200


@tool("read", common=True)
def load_skill(context: ToolContext, name: str, file: Annotated[str, Arg("one that the skill names")] = "") -> str:
    """Load a skill's instructions."""
    skill = skills.load(context.project, name)
    if not file:
        return skill.body
    folder = skill.path.parent.resolve()
    path = files.real_path(folder / file.replace("\0", ""))
    if not (path and path.is_relative_to(folder) and path.is_file()):
        raise MeridianError(f"the skill {name} has no file {one_line(file)}", "Give a path within its folder.")
    return source.load(path).text


def with_skill_names(context: ToolContext) -> Tool:
    """`load_skill`, with the available skills in its description.

    The shipped skills are about leading a team, so they are only named.
    """
    found = skills.listing(context.project).items
    own = [skill for skill in found if skill.source != "shipped"]
    room_for_each = _LISTING_CHARACTERS // max(len(own), 1)
    if room_for_each > 40:
        listed = [f"{skill.name} ({one_line(skill.description, min(room_for_each, 160))})" for skill in own]
    else:
        listed = [skill.name for skill in own]
    listed += (skill.name for skill in found if skill.source == "shipped")
    spec = load_skill.spec._replace(description=f"{load_skill.spec.description} Skills: {'; '.join(listed)}")
    cues = "|".join([r"\bskills?\b", *(rf"\b{re.escape(skill.name)}\b" for skill in own)])
    return load_skill._replace(spec=spec, cues=cues)


@tool("read", cues=r"\b(memory|recall|last time|earlier)\b")
def search_memory(context: ToolContext, query: str) -> str:
    """Search the team's notes from earlier work."""
    found = recall.search(context.project, query)
    return "\n\n".join(quote(each.note.text) for each in found) or "No notes match."


@tool("write", cues=r"\b(remember|memory)\b")
def add_memory(
    context: ToolContext,
    text: str,
    kind: Literal["semantic", "procedural"] = "semantic",
) -> str:
    """Note a lasting fact or how-to for later agents."""
    added = notes.add(context.project, text, kind=kind, spawn_id=os.environ.get("MERIDIAN_SPAWN_ID"))
    return f"Noted as {added.note.id}."
