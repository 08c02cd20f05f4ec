"""Tool calls that a model wrote in its reply's text, as JSON, a Python dict or XML."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from meridian.shapes import Json, as_object, as_text, parse_object

_NAME_KEYS = ("name", "tool", "tool_name", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_MOST_OPENINGS = 200
_MOST_CLOSINGS = 20
_LONGEST_DICT = 10_000
_PYTHON_CALL = re.compile(rf"\{{\s*'({'|'.join(_NAME_KEYS)})'\s*:")
_TAGGED = r"<(?P<tag>function|invoke)(?:=|\s+name=)[\"']?(?P<name>[\w-]+)[\"']?\s*>"
_ARGUMENT = r"<(?P<tag>parameter)(?:=|\s+name=)[\"']?(?P<name>\w++)[^<>]*+>|<(?P<plain>\w+)>"
_ANY_TAG = re.compile(r"</?\w")


class TextCall(NamedTuple):
    """A call, and the offset in the reply at which it starts."""

    start: int
    name: str
    arguments: Json


class _Element(NamedTuple):
    start: int
    end: int
    name: str
    body: str


def calls(text: str, tools: Collection[str]) -> list[TextCall]:
    """The calls in a reply's text.

    A report may hold JSON or XML of its own, so only a known tool's name, or a call's tags, make a call.
    """
    is_marked = "<tool_call>" in text or "[TOOL_CALLS]" in text
    in_json = [call for call in _json_calls(text) if is_marked or call.name in tools]
    in_xml = list(_xml_calls(text, tools))
    # Whichever starts first is the call: the other is part of an argument, such as a file's content.
    if in_xml and (not in_json or in_xml[0].start < in_json[0].start):
        return in_xml
    return in_json


def looks_like_a_call(text: str, tools: Collection[str]) -> bool:
    """Whether the model seems to have meant a call, in a text in which `calls` found none."""
    names = "|".join(map(re.escape, tools))
    keys = "|".join(_NAME_KEYS)
    pattern = rf"<tool_call>|<function=|<invoke name=|^[ \t]*<({names})>|[\"']({keys})[\"']\s*:\s*[\"']({names})[\"']"
    return bool(re.search(pattern, text, re.M) or re.fullmatch(rf"[\s`>]*({names})\(.*\)[\s`]*", text, re.S))


def _json_calls(text: str) -> Iterator[TextCall]:
    position = 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := re.compile(r"""\{\s*["']""").search(text, position)):
            return
        value, end = _object_at(text, opening.start())
        call = _as_call(opening.start(), as_object(value))
        if call:
            yield call
            position = end
        else:
            position = opening.end()


def _object_at(text: str, start: int) -> tuple[object, int]:
    """The JSON object or Python dict that starts there, and where it ends; None if it is neither."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    if not _PYTHON_CALL.match(text, start):
        return None, 0
    for closing in islice(re.compile(r"\}").finditer(text, start, start + _LONGEST_DICT), _MOST_CLOSINGS):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError), warnings.catch_warnings(action="ignore"):
            # By way of JSON, which refuses what a call cannot hold, such as bytes or a set.
            return json.loads(json.dumps(ast.literal_eval(text[start : closing.end()]))), closing.end()
    return None, 0


def _as_call(start: int, value: Json) -> TextCall | None:
    """The call that an object describes, with its arguments nested or beside its name; None if it has no name."""
    key = next((key for key in _NAME_KEYS if as_text(value.get(key))), None)
    if key is None:
        return None
    flat = {name: item for name, item in value.items() if name not in (key, "thought")}
    nested = next((value[each] for each in _ARGUMENT_KEYS if each in value), flat)
    return TextCall(start, value[key], parse_object(nested) if isinstance(nested, str) else as_object(nested))


def _xml_calls(text: str, tools: Collection[str]) -> Iterator[TextCall]:
    plain = "|".join([*map(re.escape, tools), r"tool_call(?=>\s*<name>)"])
    for start, _, name, body in _elements(text, rf"{_TAGGED}|<(?P<plain>{plain})>"):
        arguments = _xml_arguments(body)
        if name != "tool_call":
            yield TextCall(start, name, arguments)
        elif call := _as_call(start, arguments):
            inner = as_text(arguments.get("arguments"))
            yield call._replace(arguments=_xml_arguments(inner)) if inner else call


def _xml_arguments(body: str) -> Json:
    if body.lstrip().startswith("{"):
        return parse_object(body)
    elements = list(_elements(body, _ARGUMENT))
    edges = [0, *(edge for each in elements for edge in (each.start, each.end)), len(body)]
    # A stray tag between the arguments means that it is unclear where one of them ends.
    if any(_ANY_TAG.search(body, start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)):
        return {}
    arguments: Json = {}
    for element in elements:
        # The line breaks next to the tags are layout, except that a file's content keeps its last one.
        value = element.body.removeprefix("\n")
        arguments[element.name] = value if element.name == "content" else value.removesuffix("\n")
    return arguments


def _elements(text: str, opening: str) -> Iterator[_Element]:
    """Yield the outermost elements whose opening tag matches.

    What lies inside one is its value, whatever it looks like.
    """
    unclosed: dict[str, list[re.Match[str]]] = defaultdict(list)
    pairs: list[tuple[re.Match[str], re.Match[str]]] = []
    for tag in re.finditer(rf"{opening}|</(?P<closed>[\w-]+)>", text):
        if not tag["closed"]:
            unclosed[tag["tag"] or tag["plain"]].append(tag)
        elif unclosed[tag["closed"]]:
            pairs.append((unclosed[tag["closed"]].pop(), tag))
    done = 0
    for first, last in sorted(pairs, key=lambda pair: pair[0].start()):
        if first.start() >= done:
            done = last.end()
            yield _Element(first.start(), done, first["name"] or first["plain"], text[first.end() : last.start()])
