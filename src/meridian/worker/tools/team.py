"""Hand work to a child spawn."""

import os
import sys
from typing import Annotated

from meridian.schema import Arg
from meridian.shapes import as_text, parse_object
from meridian.worker.tools import shell
from meridian.worker.tools.base import Result, ToolContext, tool

_MERIDIAN = (sys.executable, "-P", "-m", "meridian")


@tool("command", cues=r"\b(delegate|sub-?agents?|spawn|in parallel)\b")
def delegate(
    context: ToolContext,
    prompt: Annotated[str, Arg("the whole task")],
    model: str = "",
    agent: Annotated[str, Arg("a profile")] = "",
) -> Result:
    """Have another agent do a task, and get its report."""
    options = context.options
    flags: list[str] = []
    if model or not agent:
        flags.append(f"--model={model or options.model}")
    if agent:
        flags.append(f"--agent={agent}")
    # The child gets no more than we have: neither a higher level, nor a way around approvals.
    if not agent or options.sandbox == "read-only":
        flags.append(f"--sandbox={options.sandbox}")
    if options.approval == "confirm":
        flags.append("--approval=confirm")
    context.release_model()
    started = shell.run(context, [*_MERIDIAN, "spawn", *flags, "-p", "-"], 0, stdin=prompt, env=os.environ)
    child = _spawn_id_in(started.text)
    if not child:
        return started._replace(failed=True)
    return shell.run(context, [*_MERIDIAN, "spawn", "wait", child, "--timeout=30d"], 0, env=os.environ)


def _spawn_id_in(output: str) -> str:
    """The id in the JSON that `meridian spawn` printed, among any warnings; empty if there is none."""
    for line in output.splitlines():
        if spawn_id := as_text(parse_object(line).get("spawn_id")):
            return spawn_id
    return ""
