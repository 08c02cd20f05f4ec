"""pi."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from meridian.harness import events, failures, tool_rules
from meridian.harness.base import Command, Footprint, Launch, MovableHome, Quirks, content_text, login_or_keys, options
from meridian.shapes import Json, as_number, as_object, as_objects, as_text, parse_object

_HOME = "${PI_CODING_AGENT_DIR:-~/.pi/agent}"
QUIRKS = Quirks(
    "pi",
    "npm install -g @earendil-works/pi-coding-agent",
    tested="1.10.0",
    slash_commands=True,
    reports_cost=True,
    footprint=Footprint(
        state=[f"{_HOME}/sessions/"],
        settings=[f"{_HOME}/models.json", ".pi/"],
        login=[f"{_HOME}/auth.json", f"{_HOME}/models.json"],
        hosts=["api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com"],
        address_files=[f"{_HOME}/models.json"],
        home=MovableHome("PI_CODING_AGENT_DIR", _HOME),
    ),
)

_TOOLS = {
    "Bash": ["bash", "powershell"],
    "Read": ["read"],
    "Edit": ["edit"],
    "Write": ["write"],
    "Grep": ["grep"],
    "Glob": ["find", "ls"],
}
_GUARD = Path(__file__).with_name("pi_guard.mjs")
_GUARD_SAYS = "Meridian denies this"


def command(launch: Launch) -> Command:
    rules = tool_rules.translate("pi", launch, _TOOLS, applies=["effort"])
    flags = {
        "--model": launch.model,
        "--thinking": launch.effort,
        "--append-system-prompt": launch.system_file,
        "--fork" if launch.fork else "--session": launch.session,
        # Its tools for searching are off unless it is asked for them. An agent with a free shell needs none.
        "--tools": "" if rules.only_commands is None else "+grep,+find,+ls",
        "--exclude-tools": ",".join(rules.denied_tools),
        "--extension": _GUARD,
    }
    # It takes a flag's value only as the next word.
    words = [word for flag in options(flags) for word in flag.split("=", 1)]
    guard = {
        "says": _GUARD_SAYS,
        "onlyCommands": rules.only_commands,
        "deniedCommands": rules.denied_commands,
        "folders": None if launch.sandbox == "full-access" else [launch.cwd, *launch.writable],
    }
    argv = [*(launch.command or ["pi"]), "--print", "--mode", "json", *words, *launch.extra_args]
    return Command(argv, {"MERIDIAN_PI_RULES": json.dumps(guard)}, rules.warnings)


def account(folder: Path) -> str:
    return login_or_keys("pi")


def parse(event: Json) -> Iterator[events.Event | events.Fragment]:
    match event.get("type"):
        case "session":
            yield events.Session(as_text(event.get("id")))
        case "turn_start":
            yield events.Working()
        case "message_end":
            yield from _message(as_object(event.get("message")))
        case "tool_execution_start":
            given = as_object(event.get("args"))
            yield events.Called(as_text(event.get("toolName")), given, as_text(event.get("toolCallId")))
        case "tool_execution_end":
            text = content_text(as_object(event.get("result")).get("content"))
            yield events.Returned(text)
            if event.get("isError") and re.match(rf"{_GUARD_SAYS}|Tool \S+ not found", text):
                yield events.CallDenied(as_text(event.get("toolCallId")))
        case "auto_retry_start":
            text, status = _error(as_text(event.get("errorMessage")))
            yield failures.retried(text, status, int(as_number(event.get("attempt"))))
        case "compaction_start":
            yield events.Busy(1)  # It may compact after its last answer.
        case "compaction_end":
            yield events.Busy(0)
            yield from _usage(as_object(event.get("result")))
        case "entry_appended":
            yield from _usage(as_object(event.get("entry")))
        case _:
            pass


def _message(message: Json) -> Iterator[events.Event]:
    """A finished message. A tool's result has usage if the tool asked a model, as an extension's sub-agent does."""
    yield from _usage(message)
    if message.get("role") != "assistant":
        return
    texts = [block for block in as_objects(message.get("content")) if block.get("type") == "text"]
    yield events.Said(content_text(texts))
    # It exits with 0 after any of these.
    match message.get("stopReason"):
        case "stop":
            yield events.Stopped()
        case "length":
            yield events.Failed("harness_error", "the reply was cut at the model's output limit", recoverable=True)
        case "error" | "aborted":
            text, status = _error(as_text(message.get("errorMessage")) or "the request was aborted")
            yield failures.failure(text, status)._replace(recoverable=True)
        case _:
            pass


def _error(text: str) -> tuple[str, int]:
    """The words and the HTTP status of an error such as `401: {"message": "..."}`."""
    if not (found := re.match(r"(\d{3}):? (.*)", text, re.S)):
        return text, 0
    body = parse_object(found[2])
    words = as_text(body.get("message") or as_object(body.get("error")).get("message"))
    return f"{found[1]} {words or found[2]}", int(found[1])


def _usage(holder: Json) -> Iterator[events.Event]:
    if not (usage := as_object(holder.get("usage"))):
        return
    fresh, read, written, output = (
        int(as_number(usage.get(key))) for key in ("input", "cacheRead", "cacheWrite", "output")
    )
    # Its cost is 0 for a model whose price it does not know.
    cost = as_number(as_object(usage.get("cost")).get("total")) or None
    yield events.Used("step", fresh + read + written, output, read, cost, cache_written=written)
