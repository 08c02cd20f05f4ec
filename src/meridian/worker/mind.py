"""Get the model's next move, in whichever protocol it can manage."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from meridian.errors import MeridianError
from meridian.llm.types import ModelError, Reply, ToolCall, ToolProtocol, ToolSpec
from meridian.search.code import sources
from meridian.shapes import as_text, parse_object
from meridian.text import quote
from meridian.worker import task as tasks
from meridian.worker.caller import Caller
from meridian.worker.context.window import Window
from meridian.worker.protocols import dialects, menu, patch_calls, patches, rails, writer, written
from meridian.worker.protocols.dialects import DIALECTS, Malformed, Move
from meridian.worker.stop import Stuck
from meridian.worker.tools import paths, source
from meridian.worker.tools.base import Bench
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Action, Transcript

_TRIES = 3
_TINY = 3e9
_LONGEST_ANSWER = 300
_LOOKS = 2
_SIMPLER: dict[ToolProtocol, ToolProtocol] = {"native": "constrained", "constrained": "text"}
_GARBLED = "Your tool call could not be read, so nothing was run. Send it again, and keep it short."


class Mind:
    def __init__(self, caller: Caller, window: Window, transcript: Transcript, registry: Registry) -> None:
        self._caller, self._window, self._transcript, self._registry = caller, window, transcript, registry
        self._bench: Bench = registry.bench
        self.dialect = DIALECTS[self._bench.options.protocol or caller.model.protocol]

    def next_move(self, tools: Sequence[ToolSpec], goal: str, done: Sequence[Action]) -> Move:
        """`goal` is the piece of work in hand, and `done` the calls made for it so far."""
        failures = 0
        while True:
            context = self._caller.model.context
            try:
                return self._try(tools, goal, done)
            except Malformed as error:
                failures += 1
                self._correct(str(error), is_hopeless=failures % _TRIES == 0)
            except ModelError as error:
                if error.reason == "garbled":
                    failures += 1
                    self._correct(_GARBLED, is_hopeless=failures % _TRIES == 0)
                elif not self._adapt(error, context):
                    raise

    def _adapt(self, error: ModelError, context: int) -> bool:
        """Whether the request can be changed so that the server may take it."""
        if error.reason == "turn_order" and not self._window.in_strict_turns:
            self._window.in_strict_turns = True
            return True
        if error.reason == "context_overflow":
            return self._shrink(context)
        return error.reason == "unsupported" and self._step_down(error.cause)

    def _try(self, tools: Sequence[ToolSpec], goal: str, done: Sequence[Action]) -> Move:
        request = self._window.request(self.dialect, tools)
        if self.dialect.name != "constrained":
            return self._read(self._caller.reply(request, show=self.dialect.name == "native"))
        task, is_tiny = tasks.read(goal), 0 < self._caller.model.parameters < _TINY
        files = menu.known_files(task, (name for name, _ in sources.survey(self._bench.root)))
        choices = menu.narrow(dialects.as_actions(tools), task, done, files, is_tiny=is_tiny)
        move = self._by_rule(task, tools, done, files) if is_tiny else None
        move = move or self._read(self._caller.reply(request._replace(schema=dialects.schema_for(choices))))
        return move._replace(calls=[self._with_content(call, goal, done) for call in move.calls])

    def _by_rule(
        self, task: tasks.Task, tools: Sequence[ToolSpec], done: Sequence[Action], files: Sequence[str]
    ) -> Move | None:
        offered = {tool.name for tool in tools}
        if not task.only_asks:
            return rails.obvious_move(task, done, files, self._text_of) if "write_file" in offered else None
        if "read_file" in offered and (move := rails.reading_for(task, done, files)):
            return move
        if not (task.is_small_talk or len(done) >= _LOOKS or any(each.call.name == "read_file" for each in done)):
            return None
        # As with writing, a fresh prompt does far better than the conversation.
        material = "\n\n".join(f"{each.subject}:\n{quote(each.result or '')}" for each in done if not each.failed)
        answer = self._caller.ask(f"{task.text}\nAnswer briefly.", material, _LONGEST_ANSWER).strip()
        return Move(answer) if answer else None

    def _read(self, reply: Reply) -> Move:
        if not reply.tool_calls and reply.finish == "stop" and (edits := self._edits_in(reply.text)):
            return Move("", edits)
        return self.dialect.read(reply, self._registry.tools)

    def _edits_in(self, text: str) -> list[ToolCall]:
        """Where nothing may be edited, a patch is a proposal, and so part of the report."""
        if self._bench.options.sandbox == "read-only":
            return []
        # A patch that starts after a written call may be one of its arguments, such as a file's content.
        first = written.calls(text, self._registry.tools)[:1]
        if first and not patches.begins_in(text[: first[0].start]):
            return []
        after_work = any(each.changed or each.call.name == "run_command" for each in self._transcript.actions)
        found = patches.find(text, self._text_of)
        return list(patch_calls.for_patches(found, self._text_of, self._registry.may_write, after_work=after_work))

    def _with_content(self, call: ToolCall, goal: str, done: Sequence[Action]) -> ToolCall:
        arguments = parse_object(call.arguments)
        path = as_text(arguments.get("path"))
        if call.name != "write_file" or "content" in arguments or not path:
            return call
        read = (as_text(action.arguments.get("path")) for action in done if action.call.name == "read_file")
        names = [name for name in dict.fromkeys([*tasks.read(goal).files, *read]) if name != path]
        related = {name: text for name in names if (text := self._text_of(name))}
        commands = [action for action in done if action.call.name == "run_command"]
        failure = commands[-1].result or "" if commands and commands[-1].failed else ""
        is_revision = any(action.changed == path for action in self._transcript.turn_actions)
        job = writer.Job(goal, path, self._text_of(path), dict(islice(related.items(), 3)), failure, is_revision)
        return writer.write(self._caller, job)

    def _text_of(self, name: str) -> str:
        """Empty if there is no such file, or the model may not read it."""
        with suppress(MeridianError, OSError, UnicodeError):
            if self._bench.may_read(name):
                return source.load(paths.readable(self._bench, name)).text
        return ""

    def _correct(self, correction: str, *, is_hopeless: bool) -> None:
        fault = correction.partition(". ")[0]
        self._transcript.record("note", text=correction)
        self._bench.channel.notice(f"Corrected the model: {fault}.")
        if is_hopeless and not self._step_down("its replies could not be used"):
            raise Stuck("stalled", f"the model's replies could not be used: {fault}", "Try a stronger model.")

    def _step_down(self, why: str) -> bool:
        if simpler := _SIMPLER.get(self.dialect.name):
            self._bench.channel.notice(f"Changing from the {self.dialect.name} protocol to {simpler}: {why}")
            self.dialect = DIALECTS[simpler]
        return bool(simpler)

    def _shrink(self, context: int) -> bool:
        """The server's context is smaller than we thought. If it did not name the size, guess half."""
        model = self._caller.model
        if model.context >= context:
            model.context = min(context, model.count(self._window.request(self.dialect, ())) * 2) // 2
        self._bench.channel.notice(f"The server refused the request as too long; trying {model.context} tokens.")
        return model.context >= 1024
