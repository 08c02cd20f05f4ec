"""Claude Code's agents. Our own profiles use its keys, so there is little to translate."""

import re

from meridian.catalog import tools
from meridian.catalog.frontmatter import Document
from meridian.catalog.profiles import Translation, as_written


def translate(document: Document) -> Translation:
    if skills := tools.names(document, "skills"):
        document = document.with_value("skills", [own_name(name) for name in skills])
    written = as_written(document)
    if document.value("tools") == []:
        return written._replace(document=document.without("tools"), tools=written.tools._replace(only=tools.NONE))
    # `Agent(a, b)` names the agents that it may start.
    lists = [found[1] for tool in written.tools.only if (found := re.fullmatch(r"(?:Agent|Task)\((.*)\)", tool))]
    if not lists:
        return written
    return written._replace(subagents=tuple(map(own_name, re.findall(r"[^\s,]+", ",".join(lists)))))


def own_name(written: str) -> str:
    """A skill's or an agent's name, without a plugin or a category in front: `PLUGIN:NAME`, `CATEGORY/NAME`."""
    return re.split(r"[:/]", written.rstrip("/"))[-1]
