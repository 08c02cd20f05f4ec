"""Every tool, and the steps of a call: check its arguments, apply the rules, and run it between its hooks."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import timeouts
from meridian.errors import MeridianError, UsageError, from_os_error, unknown
from meridian.llm.types import ToolCall
from meridian.shapes import Json, parse_object
from meridian.text import encode, one_line
from meridian.worker.tools import files, knowledge, mcp, paths, search, shell
from meridian.worker.tools.base import Denied, Result, Tool, ToolContext, signature
from meridian.worker.tools.rules import Rules

FIRST_FIVE = (files.read_file, files.write_file, files.edit_file, shell.run_command, search.search_code)
"""The tools that every tier gets."""


@cache
def built_in() -> tuple[Tool, ...]:
    """The tools of every module in this folder, the most useful first."""
    names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    found: dict[str, Tool] = {}
    for name in names:
        module = import_module(f"{__package__}.{name}")
        found |= {each.name: each for each in vars(module).values() if isinstance(each, Tool)}
    others = (each for each in found.values() if each not in FIRST_FIVE)
    return (*FIRST_FIVE, *sorted(others, key=lambda each: not each.common))


class Registry:
    """The built-in and MCP tools of one worker, by name."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self._rules = Rules(context, [tool.name for tool in built_in()])
        context.may_read = lambda name: self._rules.is_unrestricted("read_file", name) and not context.is_hidden(name)
        tools = (*built_in(), knowledge.with_skill_names(context), *mcp.connect_all(context))
        self.tools = {tool.name: tool for tool in tools}

    def usable(self) -> list[Tool]:
        """The tools that the rules permit and that can work here."""
        return [tool for tool in self.tools.values() if self._rules.could_permit(tool) and tool.usable(self.context)]

    def may_write(self, path: str) -> bool:
        """Whether the model could write this path without a denial or an approval."""
        try:
            paths.writable(self.context, path)
        except MeridianError:
            return False
        return all(self._rules.is_unrestricted(tool, path) for tool in ("write_file", "edit_file"))

    def run(self, call: ToolCall) -> Result:
        """Run a call. Whatever goes wrong becomes a failed result, from which the model can go on."""
        try:
            result = self._run(call)
        except Denied as error:
            subject = one_line(str(next(iter(parse_object(call.arguments).values()), "")))
            self.context.channel.send({"type": "denied", "text": f"{call.name} {subject}: {error.cause}"})
            result = Result(f"denied: {error}", failed=True)
        except MeridianError as error:
            result = Result(f"error: {error}", failed=True)
        except OSError as error:
            result = Result(f"error: {from_os_error(error)}", failed=True)
        except UnicodeError as error:
            result = Result(f"error: an argument is not valid text: {error}", failed=True)
        # A file name's invalid bytes are lone surrogates by now, which a model server would refuse.
        return result._replace(text=encode(result.text).decode())

    def _run(self, call: ToolCall) -> Result:
        if not (tool := self.tools.get(call.name)):
            raise unknown("tool", call.name, (each.name for each in self.usable()))
        arguments = _arguments(tool, call.arguments)
        self._rules.enforce(tool, call.id, arguments)
        event = {"tool": tool.name, "input": arguments}
        for hook in self._hooks(self.context.settings.before_tool, event):
            if hook.failed:
                raise Denied(f"a hook blocked it: {hook.text}", "Do the task another way, or say what you need.")
        outcome = tool.run(self.context, arguments)
        result = Result(outcome) if isinstance(outcome, str) else outcome
        after = self._hooks(
            self.context.settings.after_tool, event | {"result": result.text, "is_error": result.failed}
        )
        return result._replace(text="\n".join([result.text, *(hook.text for hook in after if hook.text)]))

    def _hooks(self, commands: Iterable[str], event: Json) -> Iterator[Result]:
        """Run each hook with the event on its stdin, as its result is asked for."""
        for command in commands:
            seconds = settings.read(self.context.project, timeouts.Settings).guardrail_minutes * 60
            yield shell.run_users_command(self.context, ["/bin/sh", "-c", command], seconds, stdin=json.dumps(event))


def _arguments(tool: Tool, raw: str) -> Json:
    usage = f"Call it as {signature(tool.spec)}."
    given = parse_object(raw)
    if not given and "".join(raw.split()) not in ("", "{}", "null"):
        raise UsageError(f"the arguments are not a whole JSON object: {one_line(raw, 80)}", usage)
    try:
        return tool.check(given)
    except UsageError as error:
        raise UsageError(error.cause, f"{error.next_step} {usage}") from None
