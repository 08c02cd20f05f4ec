"""Our program that follows a spawn on another machine. It speaks the native stream, and tells what is spent so far."""

from collections.abc import Iterator

from meridian.harness import events, native
from meridian.harness.base import Quirks
from meridian.shapes import Json, as_number

# The node refuses a harness with no OS sandbox where one is required.
QUIRKS = Quirks(sessions=False, os_sandbox=True, reports_cost=True)
command = native.command


def parse(event: Json) -> Iterator[events.Event]:
    if event.get("type") == "spent":
        yield events.Used("estimate", int(as_number(event.get("tokens"))), cost=as_number(event.get("cost")) or None)
    # A notice that names a node says that the task starts there, perhaps because the one that waited is gone.
    if event.get("type") == "waiting" or event.get("node"):
        yield events.Waits(as_number(event.get("until")) or None)
    yield from native.parse(event)
