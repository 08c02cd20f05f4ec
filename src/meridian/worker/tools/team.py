"""Hand work to a child spawn."""

import os
import sys
from typing import Annotated

from meridian.schema import Arg
from meridian.shapes import as_text, parse_object
from meridian.worker.tools import shell
from meridian.worker.tools.base import Bench, Result, tool

_MERIDIAN = (sys.executable, "-P", "-m", "meridian")


@tool("command", cues=r"\b(delegate|sub-?agents?|spawn|in parallel)\b")
def delegate(
    bench: Bench,
    prompt: Annotated[str, Arg("the whole task")],
    model: str = "",
    agent: Annotated[str, Arg("a profile")] = "",
) -> Result:
    """Have another agent do a task, and get its report."""
    flags = [f"--model={model or bench.options.model}"] if model or not agent else []
    flags += [f"--agent={agent}"] if agent else []
    # The child gets no more than we have: neither a higher level, nor a way around approvals.
    flags += [f"--sandbox={bench.options.sandbox}"] if not agent or bench.options.sandbox == "read-only" else []
    flags += ["--approval=confirm"] if bench.options.approval == "confirm" else []
    bench.release_model()
    started = shell.run(bench, [*_MERIDIAN, "spawn", *flags, "-p", "-"], 0, stdin=prompt, env=os.environ)
    child = next(filter(None, (as_text(parse_object(line).get("spawn_id")) for line in started.text.splitlines())), "")
    if not child:
        return started._replace(failed=True)
    return shell.run(bench, [*_MERIDIAN, "spawn", "wait", child, "--timeout=30d"], 0, env=os.environ)
