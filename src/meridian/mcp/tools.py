"""Each operation that declares a `tool` name, as an MCP tool."""

import json
from typing import Any, cast

from fastmcp.server.dependencies import get_context
from fastmcp.tools import Tool, ToolResult
from mcp.types import ToolAnnotations

from meridian import json_schema, schema
from meridian.mcp import calls, output
from meridian.ops import _operation, _waits
from meridian.ops._operation import Operation
from meridian.process.threads import in_thread
from meridian.schema import Arg, Field
from meridian.shapes import Json, as_list, as_text
from meridian.store.project import Project, find_project
from meridian.text import encode

_REPO_ROOT = Field("repo_root", "str", None, Arg("Another project's folder"))
# Parameters that tools do not describe. The server's instructions explain `repo_root`; the rest are for old clients.
_WITHOUT_DESCRIPTION = ("repo_root", "verbose", "quiet", "stream", "poll_interval_secs")
# The stamp of what a person was shown. No tool gives one, so no tool takes one.
_CONSOLES_OWN = "seen"
# Clients ask their user before a call, and run it alone, unless they are told that it only reads.
_READING_VERBS = {"show", "list", "search", "stats", "log", "diff", "wait", "symbols", "callers", "map", "why"}


def tools(project: Project) -> list[Tool]:
    return [_tool(project, operation) for operation in _operation.everything() if operation.tool]


def _tool(project: Project, operation: Operation) -> Tool:
    fields = [*(each for each in json_schema.remote(operation.fields) if each.name != _CONSOLES_OWN), _REPO_ROOT]
    output_schema = output.schema(operation)

    def call(arguments: Json, reporter: calls.Reporter) -> Any:
        meant = {each.name: _intended_value(each, arguments.get(each.name)) for each in fields}
        values = schema.check_all(fields, arguments | meant)
        root = values.pop(_REPO_ROOT.name, None)
        return _waits.call(find_project(root) if root else project, operation, values, reporter)

    class OperationTool(Tool):
        async def run(self, arguments: Json) -> ToolResult:
            reporter = calls.Reporter(get_context().report_progress)
            try:
                return _result(await in_thread(lambda: call(arguments, reporter)), output_schema)
            except Exception as error:
                return ToolResult(calls.explain(error), is_error=True)

    reads = operation.name.split()[-1] in _READING_VERBS
    return OperationTool(
        name=operation.tool,
        description=operation.summary,
        parameters=_parameters(fields),
        output_schema=output_schema,
        annotations=ToolAnnotations(read_only_hint=True) if reads else None,
    )


def _parameters(fields: list[Field]) -> Json:
    """The input schema, without the limits that an error would state. A model pays for it with every request."""
    listed = json_schema.of_fields(fields)
    del listed["additionalProperties"]
    for name, described in listed["properties"].items():
        described.pop("minimum", None)
        described.pop("maximum", None)
        if name in _WITHOUT_DESCRIPTION:
            del described["description"]
    return listed


def _intended_value(field: Field, value: object) -> object:
    """The value that a client meant.

    Models send numbers as strings, and "" for what they leave out. Old clients send a map as a list of KEY=VALUE.
    """
    if isinstance(value, str):
        return schema.typed(field.kind, value) if value or field.default is schema.REQUIRED else None
    pairs = [as_text(each).partition("=") for each in as_list(value)]
    if field.kind == "map" and isinstance(value, list) and all(key and equals for key, equals, _ in pairs):
        return {key: text for key, _, text in pairs}
    return cast(object, value)


def _result(value: object, output_schema: Json) -> ToolResult:
    text = encode(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).decode()
    return ToolResult(text, output.fitting(json.loads(text), output_schema))
