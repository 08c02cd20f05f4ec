"""Tool calls that a model wrote in its reply's text, as JSON or XML."""

import json
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from meridian.shapes import Json, as_object, as_text, parse_object

_NAME_KEYS = ("name", "tool", "tool_name", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_MOST_OPENINGS = 200
_TAGGED = r"<(?:function|invoke)(?:=|\s+name=)[\"']?([\w-]+)[\"']?\s*>(.*?)</(?:function|invoke)>"
_PARAMETER = r"<parameter(?:=|\s+name=)[\"']?(\w+)[\"']?[^>]*>(.*?)</parameter>"
_ELEMENT = r"<(\w+)>(.*?)</\1>"


class Written(NamedTuple):
    start: int
    name: str
    arguments: Json


def calls(text: str, tools: Collection[str]) -> list[Written]:
    """A report may hold JSON or XML of its own, so only a known tool's name, or a call's tags, make a call."""
    is_marked = "<tool_call>" in text or "[TOOL_CALLS]" in text
    in_json = [call for call in _json_calls(text) if is_marked or call.name in tools]
    in_xml = list(_xml_calls(text, tools))
    # Whichever starts first is the call: the other is part of an argument, such as a file's content.
    if in_xml and (not in_json or in_xml[0].start < in_json[0].start):
        return in_xml
    return in_json


def looks_like_a_call(text: str, tools: Collection[str]) -> bool:
    names = "|".join(map(re.escape, tools))
    keys = "|".join(_NAME_KEYS)
    pattern = rf"<tool_call>|<function=|<invoke name=|^\s*<({names})>|[\"']({keys})[\"']\s*:\s*[\"']({names})[\"']"
    return bool(re.search(pattern, text, re.M) or re.fullmatch(rf"[\s`]*({names})\(.*\)[\s`]*", text, re.S))


def _json_calls(text: str) -> Iterator[Written]:
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := re.compile(r'\{\s*"').search(text, position)):
            return
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            value, end = None, 0
        call = _as_call(opening.start(), as_object(value))
        position = end if call else opening.end()
        if call:
            yield call


def _as_call(start: int, value: Json) -> Written | None:
    key = next((key for key in _NAME_KEYS if as_text(value.get(key))), None)
    if key is None:
        return None
    flat = {name: item for name, item in value.items() if name not in (key, "thought")}
    nested = next((value[each] for each in _ARGUMENT_KEYS if each in value), flat)
    return Written(start, value[key], parse_object(nested) if isinstance(nested, str) else as_object(nested))


def _xml_calls(text: str, tools: Collection[str]) -> Iterator[Written]:
    for match in re.finditer(_TAGGED, text, re.S):
        yield Written(match.start(), match[1], _xml_arguments(match[2]))
    for match in re.finditer(rf"<({'|'.join(map(re.escape, tools))}|tool_call)>(.*?)</\1>", text, re.S):
        arguments = _xml_arguments(match[2])
        if match[1] != "tool_call":
            yield Written(match.start(), match[1], arguments)
        elif match[2].lstrip().startswith("<name>") and (call := _as_call(match.start(), arguments)):
            inner = as_text(arguments.get("arguments"))
            yield call._replace(arguments=_xml_arguments(inner)) if inner else call


def _xml_arguments(body: str) -> Json:
    if body.lstrip().startswith("{"):
        return parse_object(body)
    pairs = re.findall(_PARAMETER, body, re.S) or re.findall(_ELEMENT, body, re.S)
    # The line breaks next to the tags are layout, except that a file's content keeps its last one.
    return {name: value.removeprefix("\n").removesuffix("" if name == "content" else "\n") for name, value in pairs}
