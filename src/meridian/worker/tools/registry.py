"""Every tool, and the one way in which a call gets run: checked, ruled on, and between its hooks."""

import json
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import timeouts
from meridian.errors import MeridianError, UsageError, from_os_error, unknown
from meridian.llm.types import ToolCall
from meridian.shapes import Json, parse_object
from meridian.text import encode, one_line
from meridian.worker.tools import files, knowledge, mcp, paths, search, shell
from meridian.worker.tools.base import Bench, Denied, Result, Tool, signature
from meridian.worker.tools.rules import Rules

FIRST_FIVE = (files.read_file, files.write_file, files.edit_file, shell.run_command, search.search_code)


@cache
def built_in() -> tuple[Tool, ...]:
    """The tools of every module in this folder, in the order in which they are worth their place in a request."""
    names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    modules = (import_module(f"{__package__}.{name}") for name in names)
    found = {each.name: each for module in modules for each in vars(module).values() if isinstance(each, Tool)}
    others = (each for each in found.values() if each not in FIRST_FIVE)
    return (*FIRST_FIVE, *sorted(others, key=lambda each: not each.common))


class Registry:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._rules = Rules(bench, [tool.name for tool in built_in()])
        bench.may_read = partial(self._rules.is_free, "read_file")
        tools = (*built_in(), knowledge.with_skill_names(bench), *mcp.connect_all(bench))
        self.tools = {tool.name: tool for tool in tools}

    def usable(self) -> list[Tool]:
        return [tool for tool in self.tools.values() if self._rules.could_permit(tool) and tool.usable(self.bench)]

    def may_write(self, path: str) -> bool:
        try:
            paths.writable(self.bench, path)
        except MeridianError:
            return False
        return all(self._rules.is_free(tool, path) for tool in ("write_file", "edit_file"))

    def run(self, call: ToolCall) -> Result:
        """Whatever goes wrong becomes a result, from which the model can go on."""
        try:
            result = self._run(call)
        except Denied as error:
            subject = one_line(str(next(iter(parse_object(call.arguments).values()), "")))
            self.bench.channel.send("denied", text=f"{call.name} {subject}: {error.cause}")
            result = Result(f"denied: {error}", failed=True)
        except MeridianError as error:
            result = Result(f"error: {error}", failed=True)
        except OSError as error:
            result = Result(f"error: {from_os_error(error)}", failed=True)
        except UnicodeError as error:
            result = Result(f"error: an argument is not valid text: {error}", failed=True)
        # A file's invalid bytes are lone surrogates by now, which a model server would refuse.
        return result._replace(text=encode(result.text).decode())

    def _run(self, call: ToolCall) -> Result:
        if not (tool := self.tools.get(call.name)):
            raise unknown("tool", call.name, (each.name for each in self.usable()))
        arguments = _arguments(tool, call.arguments)
        self._rules.enforce(tool, call.id, arguments)
        event = {"tool": tool.name, "input": arguments}
        for hook in self._hooks(self.bench.settings.before_tool, event):
            if hook.failed:
                raise Denied(f"a hook blocked it: {hook.text}", "Do the task another way, or say what you need.")
        outcome = tool.run(self.bench, arguments)
        result = Result(outcome) if isinstance(outcome, str) else outcome
        after = self._hooks(self.bench.settings.after_tool, event | {"result": result.text, "is_error": result.failed})
        return result._replace(text="\n".join([result.text, *(hook.text for hook in after if hook.text)]))

    def _hooks(self, commands: Iterable[str], event: Json) -> Iterator[Result]:
        for command in commands:
            seconds = settings.read(self.bench.project, timeouts.Settings).guardrail_minutes * 60
            yield shell.run(self.bench, ["/bin/sh", "-c", command], seconds, stdin=json.dumps(event))


def _arguments(tool: Tool, raw: str) -> Json:
    usage = f"Call it as {signature(tool.spec)}."
    given = parse_object(raw)
    if not given and "".join(raw.split()) not in ("", "{}", "null"):
        raise UsageError(f"the arguments are not a whole JSON object: {one_line(raw, 80)}", usage)
    try:
        return tool.check(given)
    except UsageError as error:
        raise UsageError(error.cause, f"{error.next_step} {usage}") from None
