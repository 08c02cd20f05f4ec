"""Our own event stream, which the worker and our other programs speak. docs/reference/format.md lists its lines."""

from collections.abc import Iterator
from typing import cast, get_args

from meridian.harness import events
from meridian.harness.base import Command, Launch, Quirks
from meridian.records.spawn import Reason
from meridian.shapes import Json, as_number, as_object, as_text

QUIRKS = Quirks(sessions=False, system_prompt=False, reports_cost=True, delegates=True)


def command(launch: Launch) -> Command:
    return Command(launch.command)


def message(message_id: str, text: str) -> Json:
    return {"type": "user", "id": message_id, "text": text}


def parse(event: Json) -> Iterator[events.Event]:
    text = as_text(event.get("text"))
    match event.get("type"):
        case "session":
            yield events.Session(as_text(event.get("id")))
        case "heard":
            yield events.Heard(as_text(event.get("id")))
            yield events.Working()
        case "text":
            yield events.Said(text)
        case "tool_call":
            yield events.Called(as_text(event.get("name")), as_object(event.get("input")))
        case "tool_result":
            yield events.Returned(text)
        case "approval":
            yield events.ApprovalRequested(as_text(event.get("name")))
        case "denied":
            yield events.Denied(text)
        case "notice":
            yield events.Noted(text, as_number(event["fraction"]) if "fraction" in event else None)
        case "usage":
            yield events.Used(
                "step",
                input=int(as_number(event.get("input_tokens"))),
                output=int(as_number(event.get("output_tokens"))),
                cached=int(as_number(event.get("cached_tokens"))),
                cost=None if event.get("cost_usd") is None else as_number(event["cost_usd"]),
                cache_written=int(as_number(event.get("cache_write_tokens"))),
            )
        case "facts":
            yield events.Learned(as_object(event.get("facts")))
        case "result":
            yield events.Finished(text)
        case "pause":
            yield events.Pausing(as_number(event.get("seconds")))
        case "error":
            if resets_at := as_number(event.get("resets_at")):
                yield events.Resets(resets_at)
            reason = event.get("reason")
            yield events.Failed(cast(Reason, reason) if reason in get_args(Reason) else "harness_error", text)
        case _:
            pass
