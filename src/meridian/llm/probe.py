"""Find the tool protocol in which a model calls tools best."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from meridian.llm.protocols import PROTOCOLS
from meridian.llm.types import ModelError, ToolCall, ToolProtocol, ToolSpec
from meridian.shapes import Json, as_list, as_object, parse_object

Ask = Callable[[ToolProtocol, ToolSpec, str], Sequence[ToolCall]]
"""Makes one request with that tool among those offered, and returns the calls in the reply."""

_FAILURES_TO_GIVE_UP = 3
_EXAMPLES_BY_NAME = {
    "path": "src/app.py",
    "content": 'print("hello")',
    "old": "retries = 1",
    "new": "retries = 3",
    "command": "make test",
    "url": "https://example.com/guide",
}
_EXAMPLES_BY_TYPE: Json = {"integer": 3, "number": 3, "boolean": True}


class Trial(NamedTuple):
    """The tools that a model called rightly and wrongly in one protocol."""

    protocol: ToolProtocol
    passed: list[str]
    failed: list[str]
    note: str = ""


def trials(tools: Sequence[ToolSpec], ask: Ask) -> list[Trial]:
    """Try the protocols in order of preference, up to the first in which every tool works."""
    done: list[Trial] = []
    for protocol in PROTOCOLS:
        best_so_far = max((len(trial.passed) for trial in done), default=0)
        done.append(_trial(protocol, tools, ask, best_so_far))
        if len(done[-1].passed) == len(tools):
            break
    return done


def best(done: Sequence[Trial]) -> ToolProtocol | None:
    """The protocol in which most tools worked; None if none did."""
    winner = max(done, key=lambda trial: len(trial.passed))
    return winner.protocol if winner.passed else None


def _trial(protocol: ToolProtocol, tools: Sequence[ToolSpec], ask: Ask, to_beat: int) -> Trial:
    trial = Trial(protocol, [], [])
    for tool in tools:
        is_hopeless = len(trial.failed) == _FAILURES_TO_GIVE_UP and not trial.passed
        if is_hopeless or len(tools) - len(trial.failed) <= to_beat:
            return trial._replace(note="gave up early")
        wanted = _arguments(tool)
        listed = " and ".join(f"{name} {json.dumps(value)}" for name, value in wanted.items())
        prompt = f"Use the tool {tool.name} with {listed}." if listed else f"Use the tool {tool.name}."
        try:
            calls = ask(protocol, tool, prompt)
        except ModelError as error:
            if error.reason == "unsupported":
                return trial._replace(note=error.cause)
            if error.reason != "garbled":
                raise
            calls = ()
        if calls and _is_right(calls[0], tool, wanted, protocol):
            trial.passed.append(tool.name)
        else:
            trial.failed.append(tool.name)
    return trial


def _arguments(tool: ToolSpec) -> Json:
    """An example value for each required argument."""
    properties = as_object(tool.parameters.get("properties"))
    return {name: _example(name, as_object(properties.get(name))) for name in as_list(tool.parameters.get("required"))}


def _example(name: str, described: Json) -> object:
    if choices := as_list(described.get("enum")):
        return choices[0]
    if items := as_object(described.get("items")):
        return [_example(name, items)]
    return _EXAMPLES_BY_TYPE.get(str(described.get("type"))) or _EXAMPLES_BY_NAME.get(name, "parser")


def _is_right(call: ToolCall, tool: ToolSpec, wanted: Json, protocol: ToolProtocol) -> bool:
    name, given = tool.name, parse_object(call.arguments)
    # In this protocol the model only names the file; its content comes from a request of its own.
    if protocol == "constrained" and name in ("write_file", "edit_file"):
        name, wanted = "write_file", {"path": wanted["path"]}
    return call.name == name and all(str(given.get(key)).strip() == str(value) for key, value in wanted.items())
