"""Claude Code's agents. Our own profiles use its keys, so there is little to translate."""

import re

from meridian.catalog import tools
from meridian.catalog.frontmatter import Document
from meridian.catalog.profiles import Translation, as_written


def translate(document: Document) -> Translation:
    # A skill of a plugin may be named as PLUGIN:SKILL.
    if skills := tools.names(document, "skills"):
        document = document.with_value("skills", [name.rpartition(":")[2] for name in skills])
    written = as_written(document)
    if document.value("tools") == []:
        return written._replace(document=document.without("tools"), tools=written.tools._replace(only=tools.NONE))
    # `Agent(a, b)` names the agents that it may start.
    lists = [found[1] for tool in written.tools.only if (found := re.fullmatch(r"(?:Agent|Task)\((.*)\)", tool))]
    if not lists:
        return written
    return written._replace(
        subagents=tuple(name.rpartition(":")[2] for name in re.findall(r"[^\s,]+", ",".join(lists)))
    )
