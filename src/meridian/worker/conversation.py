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
from meridian.worker.context.window import ContextWindow
from meridian.worker.model_client import ModelClient
from meridian.worker.protocols import dialects, file_writer, menu, patch_calls, patches, rule_moves, text_calls
from meridian.worker.protocols.dialects import DIALECTS, MalformedReply, Move
from meridian.worker.stop import Stuck
from meridian.worker.tools import paths, source
from meridian.worker.tools.base import ToolContext
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Action, Transcript

_TRIES = 3
_TINY_MODEL_PARAMETERS = 3e9
_LONGEST_ANSWER = 300
_CALLS_BEFORE_ANSWERING = 2
_SIMPLER_PROTOCOL: dict[ToolProtocol, ToolProtocol] = {"native": "constrained", "constrained": "text"}
_GARBLED = MalformedReply("Your tool call could not be read, so nothing was run", "Send it again, and keep it short.")


class Conversation:
    """The exchange with the model. It corrects unusable replies, and falls back on simpler protocols."""

    def __init__(self, client: ModelClient, window: ContextWindow, transcript: Transcript, registry: Registry) -> None:
        self._client, self._window, self._transcript, self._registry = client, window, transcript, registry
        self._tool_context: ToolContext = registry.context
        self.dialect = DIALECTS[self._tool_context.options.protocol or client.model.protocol]

    @property
    def is_tiny(self) -> bool:
        """Whether the model is so small that rules make most of its choices."""
        return 0 < self._client.model.parameters < _TINY_MODEL_PARAMETERS

    def next_move(self, tools: Sequence[ToolSpec], goal: str, done: Sequence[Action]) -> Move:
        """Get the model's next tool calls, or its report.

        `goal` is the piece of work in hand, and `done` the calls made for it so far.
        """
        failures = 0
        while True:
            context_size = self._client.model.context
            try:
                return self._attempt(tools, goal, done)
            except MalformedReply as error:
                failures += 1
                self._correct(error, is_last_try=failures % _TRIES == 0)
            except ModelError as error:
                if error.reason == "garbled":
                    failures += 1
                    self._correct(_GARBLED, is_last_try=failures % _TRIES == 0)
                elif not self._adapt(error, context_size):
                    raise

    def _adapt(self, error: ModelError, context_size: int) -> bool:
        """Change what we send so that the server may accept it. False if there is nothing left to change."""
        if error.reason == "turn_order" and not self._window.needs_alternating_roles:
            self._window.needs_alternating_roles = True
            return True
        if error.reason == "context_overflow":
            return self._shrink_context(context_size)
        return error.reason == "unsupported" and self._simplify_protocol(error.cause)

    def _attempt(self, tools: Sequence[ToolSpec], goal: str, done: Sequence[Action]) -> Move:
        request = self._window.request(self.dialect, tools)
        if self.dialect.name != "constrained":
            return self._parse(self._client.reply(request, show=self.dialect.name == "native"))
        task = tasks.read(goal)
        files = menu.known_files(task, (name for name, _ in sources.survey(self._tool_context.root)))
        choices = menu.narrow(dialects.as_actions(tools), task, done, files, is_tiny=self.is_tiny)
        move = self._move_by_rule(task, tools, done, files) if self.is_tiny else None
        if move is None:
            move = self._parse(self._client.reply(request._replace(schema=dialects.schema_for(choices))))
        return move._replace(calls=[self._with_content(call, goal, done) for call in move.calls])

    def _move_by_rule(
        self, task: tasks.Task, tools: Sequence[ToolSpec], done: Sequence[Action], files: Sequence[str]
    ) -> Move | None:
        """The move that rules make in place of a tiny model, or None if the model must choose."""
        offered = {tool.name for tool in tools}
        if not task.is_question_only:
            return rule_moves.obvious_move(task, done, files, self._text_of) if "write_file" in offered else None
        if "read_file" in offered and (move := rule_moves.reading_for(task, done, files)):
            return move
        has_read = any(each.call.name == "read_file" for each in done)
        if not (task.is_small_talk or has_read or len(done) >= _CALLS_BEFORE_ANSWERING):
            return None
        # A tiny model answers far better from a fresh prompt than within the conversation.
        material = "\n\n".join(f"{each.subject}:\n{quote(each.result or '')}" for each in done if not each.failed)
        answer = self._client.ask(f"{task.text}\nAnswer briefly.", material, _LONGEST_ANSWER).strip()
        return Move(answer) if answer else None

    def _parse(self, reply: Reply) -> Move:
        if not reply.tool_calls and reply.finish == "stop" and (edits := self._edits_in(reply.text)):
            return Move("", edits)
        return self.dialect.read(reply, self._registry.tools)

    def _edits_in(self, text: str) -> list[ToolCall]:
        """The calls that apply the patches in a reply. In a read-only spawn, a patch is just part of the report."""
        if self._tool_context.options.sandbox == "read-only":
            return []
        # A patch that starts after a written call may be one of its arguments, such as a file's content.
        calls = text_calls.calls(text, self._registry.tools)
        if calls and not patches.begins_in(text[: calls[0].start]):
            return []
        after_work = any(each.changed or each.call.name == "run_command" for each in self._transcript.actions)
        found = patches.find(text, self._text_of)
        return list(patch_calls.for_patches(found, self._text_of, self._registry.may_write, after_work=after_work))

    def _with_content(self, call: ToolCall, goal: str, done: Sequence[Action]) -> ToolCall:
        """Complete a `write_file` call that names only a path, by asking the model for the file's content."""
        arguments = parse_object(call.arguments)
        path = as_text(arguments.get("path"))
        if call.name != "write_file" or "content" in arguments or not path:
            return call
        read = (as_text(action.arguments.get("path")) for action in done if action.call.name == "read_file")
        names = [name for name in dict.fromkeys([*tasks.read(goal).files, *read]) if name != path]
        related = {name: text for name in names if (text := self._text_of(name))}
        commands = [action for action in done if action.call.name == "run_command"]
        failure = ""
        if commands and commands[-1].failed:
            failure = commands[-1].result or ""
        is_revision = any(action.changed == path for action in self._transcript.turn_actions)
        job = file_writer.WriteRequest(
            goal, path, self._text_of(path), dict(islice(related.items(), 3)), failure, is_revision
        )
        return file_writer.write(self._client, job)

    def _text_of(self, name: str) -> str:
        """A file's text; empty if there is no such file, or the model may not read it."""
        with suppress(MeridianError, OSError, UnicodeError):
            if self._tool_context.may_read(name):
                return source.load(paths.readable(self._tool_context, name)).text
        return ""

    def _correct(self, reply: MalformedReply, *, is_last_try: bool) -> None:
        """Tell the model what was wrong with its reply. After the last try, change to a simpler protocol."""
        self._transcript.record("note", text=str(reply))
        self._tool_context.channel.notice(f"Corrected the model: {reply.fault}.")
        if is_last_try and not self._simplify_protocol("its replies could not be used"):
            raise Stuck("stalled", f"the model's replies could not be used: {reply.fault}", "Try a stronger model.")

    def _simplify_protocol(self, why: str) -> bool:
        """Change to the next simpler protocol. False if there is none."""
        if simpler := _SIMPLER_PROTOCOL.get(self.dialect.name):
            self._tool_context.channel.notice(f"Changing from the {self.dialect.name} protocol to {simpler}: {why}")
            self.dialect = DIALECTS[simpler]
        return bool(simpler)

    def _shrink_context(self, context_size: int) -> bool:
        """Assume a smaller context after the server refused a request as too long. False if too little is left.

        If the server did not name its size, the guess is half of ours, or the request's size if that is less.
        """
        model = self._client.model
        if model.context >= context_size:  # The back end has not lowered it to a size that the server named.
            request_size = model.count(self._window.request(self.dialect, ()))
            model.context = min(context_size // 2, request_size)
        self._tool_context.channel.notice(f"The server refused the request as too long; trying {model.context} tokens.")
        return model.context >= 1024
