"""Each operation that declares a `tool` name, as an MCP tool."""

import json
from typing import Any

from fastmcp.server.dependencies import get_context
from fastmcp.tools import Tool, ToolResult
from mcp.types import ToolAnnotations

from meridian import json_schema, schema
from meridian.mcp import calls
from meridian.ops import _operation, _waits
from meridian.ops._operation import Operation
from meridian.schema import Arg, Field
from meridian.shapes import Json, as_object
from meridian.store.project import Project, find_project
from meridian.text import encode

_REPO_ROOT = Field("repo_root", "str", None, Arg("Another project's folder"))
# Clients ask their user before a call, and run it alone, unless they are told that it only reads.
_READING_VERBS = {
    *("show", "list", "search", "stats", "log", "tree", "diff", "wait"),
    *("symbols", "callers", "map", "why"),
}


def tools(project: Project) -> list[Tool]:
    return [_tool(project, operation) for operation in _operation.everything() if operation.tool]


def _tool(project: Project, operation: Operation) -> Tool:
    fields = [*json_schema.remote(operation.fields), _REPO_ROOT]

    def call(arguments: Json, reporter: calls.Reporter) -> Any:
        values = schema.check_all(fields, arguments)
        root = values.pop(_REPO_ROOT.name, None)
        return _waits.call(find_project(root) if root else project, operation, values, reporter)

    class OperationTool(Tool):
        async def run(self, arguments: Json) -> ToolResult:
            reporter = calls.Reporter(get_context().report_progress)
            try:
                return _result(await calls.in_thread(lambda: call(arguments, reporter)))
            except Exception as error:
                return ToolResult(calls.explain(error), is_error=True)

    reads = operation.name.split()[-1] in _READING_VERBS
    return OperationTool(
        name=operation.tool,
        description=operation.summary,
        parameters=json_schema.of_fields(fields),
        annotations=ToolAnnotations(read_only_hint=True) if reads else None,
    )


def _result(value: object) -> ToolResult:
    text = encode(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).decode()
    return ToolResult(text, as_object(json.loads(text)) or None)
