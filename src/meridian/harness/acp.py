"""Any agent that speaks the Agent Client Protocol. Our bridge runs it, and reports in the native event stream."""

import json
from collections.abc import Iterable

from meridian.harness import events, native, text
from meridian.harness.base import Command, Launch, Quirks, ignored
from meridian.process import entry_points
from meridian.shapes import Json, as_number

# The protocol has no way into a running turn, so a message waits for the next one.
QUIRKS = Quirks(system_prompt=False)


def command(launch: Launch) -> Command:
    """The command that runs the bridge, which reads the prompt from stdin."""
    takes_model = any("{model}" in word for word in launch.command)
    turn_settings = {
        "model": "" if takes_model else launch.model,
        "effort": launch.effort or "",
        "level": launch.sandbox if launch.may_write else "read-only",
        "writable": launch.writable,
        "session": launch.session or "",
        "fork": launch.fork,
    }
    warnings = ignored("an ACP agent", launch, but=("read_only", "effort"))
    if not (launch.may_write or launch.confined):
        warnings.append("an ACP agent is held to read-only only where it asks for permission")
    if launch.max_cost is not None or launch.max_tokens is not None:
        warnings.append("a budget counts only the use that an ACP agent reports, often not before its turn has ended")
    return Command(
        entry_points.command("acp-bridge", json.dumps(turn_settings), *text.command(launch).argv), warnings=warnings
    )


def parse(event: Json) -> Iterable[events.Event]:
    if event.get("type") == "session_cost":
        return [events.Used("session", cost=as_number(event.get("cost_usd")))]
    return native.parse(event)
