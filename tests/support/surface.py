"""All that a program can rely on, as a set of words for each subject. `scripts/release` adds today's to the record."""

import asyncio
import inspect
import json
import re
from collections import defaultdict

from mcp import ClientSession, StdioServerParameters, stdio_client

from meridian import schema
from meridian.cli import parse
from meridian.config import settings
from meridian.ops import _operation
from support import DATA, REPOSITORY, tour
from support.user import MERIDIAN
from support.web import serving

RECORD = DATA / "released" / "surface.txt"
# A subject that starts so lists what a caller must give. That list may shrink, and must never grow.
NEEDED = "needed by "
_TYPES = {bool: "bool", int: "number", float: "number", str: "str", list: "list", dict: "object"}


def declared():
    """Commands, flags, settings, variables and the Python API."""
    found = {"every command": _flags(parse.GLOBALS), "other spellings": {"+".join(each) for each in parse.SPELLINGS}}
    for each in _operation.everything(parse.PACKAGES):
        found[f"command {each.name}"] = _flags(each.fields)
        found[f"{NEEDED}command {each.name}"] = {f.name for f in each.fields if f.default is schema.REQUIRED}
    for each in _operation.everything():
        found |= _python(each.function)
    for name in settings.section_names():
        fields = schema.fields(settings.section_record(name))
        found[f"settings {name}"] = {word for field in fields for word in _values(field.name, field)}
    source = "".join(path.read_text() for path in (REPOSITORY / "src/meridian").rglob("*.py"))
    manual = "".join(path.read_text() for path in (REPOSITORY / "docs").rglob("*.md"))
    found["variables"] = set(re.findall(r"MERIDIAN_\w+", source)) & set(re.findall(r"MERIDIAN_\w+", manual))
    return found


def _flags(fields):
    words = {word for field in fields for flag in parse.spellings(field) for word in _values(flag, field)}
    positional = [field for field in fields if field.arg.positional]
    return words | {word for place, field in enumerate(positional, 1) for word in _values(str(place), field)}


def _values(name, field):
    return {f"{name}:{field.kind}", *(f"{name}={choice}" for choice in field.choices)}


def _python(function):
    """A function's parameters in order, and the keywords of the records that it takes."""
    parameters = inspect.signature(function).parameters.values()
    words = {each.name for each in parameters}
    words |= {f"{place}:{each.name}" for place, each in enumerate(parameters) if each.kind != each.KEYWORD_ONLY}
    records = [each.annotation for each in parameters if each.name != "project" and schema.is_record(each.annotation)]
    words |= {f"{record.__name__}.{name}" for record in records for name in record._fields}
    return {f"python {function.__module__}.{function.__name__}": words}


def served(user):
    """MCP tools as a client lists them, and routes as the OpenAPI document has them."""
    found = {}
    for tool in asyncio.run(_tools(user)):
        found |= _arguments(f"tool {tool.name}", tool.input_schema)
    with serving(user) as server:
        paths = server.get("/openapi.json")["paths"]
    for path, method, route in ((path, *item) for path, methods in paths.items() for item in methods.items()):
        body = route.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
        query = route.get("parameters", [])
        merged = {
            "properties": body.get("properties", {}) | {each["name"]: each for each in query},
            "required": body.get("required", []) + [each["name"] for each in query if each.get("required")],
        }
        found |= _arguments(f"route {method.upper()} {path}", merged)
    return found


async def _tools(user):
    server = StdioServerParameters(command=str(MERIDIAN), args=["serve"], env=user.env, cwd=user.root)
    with open(user.home / "server.log", "a") as log:
        async with stdio_client(server, log) as streams, ClientSession(*streams) as client:
            await client.initialize()
            return (await client.list_tools()).tools


def _arguments(subject, json_schema):
    return {subject: set(json_schema.get("properties", ())), NEEDED + subject: set(json_schema.get("required", ()))}


def answered(seen):
    """The JSON keys, their types and the exit codes that a tour met."""
    found = defaultdict(set)
    for words, result in seen:
        name = tour.name_of(words)
        found[f"exit codes of {name}"].add(str(result.exit_code))
        if result.stdout:
            found[f"json of {name}"] |= set(_keys(json.loads(result.stdout), ""))
    return found


def _keys(value, path):
    if value is not None:
        yield f"{path}:{_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, item in value.items():
            if key.isidentifier():  # Others are names from the user's data.
                yield from _keys(item, f"{path}.{key}") if item is not None else [f"{path}.{key}"]
    elif isinstance(value, list):
        # Whether a list of warnings, say, is empty depends on the machine.
        for item in (each for each in value if isinstance(each, dict)):
            yield from _keys(item, f"{path}[]")


def released():
    lines = RECORD.read_text().splitlines() if RECORD.exists() else []
    return {subject: set(words.split()) for subject, _, words in (line.partition(" |") for line in lines)}


def breaks(old, new):
    """What a program written against `old` would miss in `new`."""
    found = [f"{subject} is gone" for subject in old if subject not in new and not subject.startswith(NEEDED)]
    for subject in old.keys() & new.keys():
        if subject.startswith(NEEDED):
            found += (f"{word} is now {subject}" for word in new[subject] - old[subject])
        else:
            # A key that was null may have gained a value.
            present = new[subject] | {word.partition(":")[0] for word in new[subject]}
            found += (f"{subject} has lost {word}" for word in old[subject] - present)
    return sorted(found)


def today(user, server):
    return declared() | served(user) | answered(tour.whole(user, server))


def record(new):
    lines = (" ".join([subject, "|", *sorted(words)]) for subject, words in sorted(new.items()))
    RECORD.write_text("\n".join(lines) + "\n")
