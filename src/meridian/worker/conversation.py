"""Get the model's next move, in whichever protocol it can manage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from meridian.errors import MeridianError
from meridian.llm.types import ModelError, Reply, ToolCall, ToolProtocol, ToolSpec
from meridian.search.code import sources
from meridian.shapes import as_text, parse_object
from meridian.text import quote
from meridian.worker import task as tasks
from meridian.worker import tiers
from meridian.worker.context.window import ContextWindow
from meridian.worker.evidence.commands import Evidence
from meridian.worker.model_client import ModelClient
from meridian.worker.protocols import (
    candidates,
    dialects,
    file_writer,
    locating,
    menu,
    patch_calls,
    patches,
    rule_moves,
    text_calls,
)
from meridian.worker.protocols.dialects import DIALECTS, MalformedReply, Move
from meridian.worker.stop import Stuck, gives_up
from meridian.worker.tools import paths, source
from meridian.worker.tools.base import ToolContext
from meridian.worker.tools.registry import Registry
from meridian.worker.transcript import Action, Transcript
from meridian.workspace import testfiles

_TRIES = 3
_TINY_MODEL_PARAMETERS = 3e9
_GUIDED_MODEL_PARAMETERS = 3.5e9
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
        self._search: Iterator[Move] | None = None
        self._task = tasks.read("")
        """The piece of work in hand."""

    @property
    def is_tiny(self) -> bool:
        """Whether the model is so small that rules make most of its choices."""
        return 0 < self._client.model.parameters < _TINY_MODEL_PARAMETERS

    @property
    def is_searching(self) -> bool:
        """Whether the moves now come from a search for a version of a file that passes."""
        return self._search is not None

    @property
    def _is_guided(self) -> bool:
        """Whether rules make the obvious moves. A user who asks for a freer protocol gets the model's own."""
        is_small_enough = 0 < self._client.model.parameters < _GUIDED_MODEL_PARAMETERS
        return is_small_enough and self._tool_context.options.protocol in (None, "constrained")

    def obvious_parts(self, tools: Sequence[ToolSpec], prompt: str) -> list[str]:
        """The parts into which rules divide a guided model's task; mostly none."""
        self._task = tasks.read(prompt)
        if not (self._is_guided and self._task.also_asks_for_tests and _can_write(tools)):
            return []
        return rule_moves.code_then_tests(self._task, self._known_files())

    def next_move(self, tools: Sequence[ToolSpec], goal: str, done: Sequence[Action], checks: Sequence[str]) -> Move:
        """Get the next tool calls, or the report.

        `goal` is the piece of work in hand, `done` the calls made for it so far, and `checks` what it must pass.
        """
        search, self._search = self._search, None
        if not done:
            path = self._begin(tools, goal)
            search = self._search_for(self._write_request(path, goal, done), checks).moves() if path else None
        if search is None:
            move = self._usable_move(tools, goal, done)
            job = None if move.calls else self._change_to_test(move.text, goal, done)
            if job is None:
                return move
            search = self._search_for(job, checks).moves(move.text)
        move = next(search)
        self._search = search if move.calls else None
        return move

    def _begin(self, tools: Sequence[ToolSpec], goal: str) -> str | None:
        """Take up a piece of work. Gives the file to write at once, if a guided model is to change only that one."""
        self._task = tasks.read(goal)
        if not (self._is_guided and _can_write(tools)) or self._task.kind == "other":
            return None
        if self.dialect.name == "native":  # Free to reply as it likes, such a model describes edits and makes none.
            self.dialect = DIALECTS["constrained"]
        task = self._task = locating.located(self._task, self._tool_context)
        if task.kind == "test_gen" or task.asks_for_a_run:
            return None
        return rule_moves.only_target(task, self._known_files())

    def _change_to_test(self, report: str, goal: str, done: Sequence[Action]) -> file_writer.WriteRequest | None:
        """The code that a small model changed last, as it was before. Its report waits until that has been tested."""
        changed = [each.changed for each in done if each.changed and not testfiles.is_in_suite(each.changed)]
        if not changed or not tiers.is_small(self._client.model) or gives_up(report):
            return None
        first = next(each for each in done if each.changed == changed[-1])
        if self._text_of(first.changed) in ("", first.text_before):  # It is gone again, or back as it was.
            return None
        return self._write_request(first.changed, goal, done)._replace(text=first.text_before, failure="")

    def _search_for(self, job: file_writer.WriteRequest, checks: Sequence[str]) -> candidates.Search:
        context, files = self._tool_context, self._known_files()
        evidence = Evidence(context, self._transcript.folder, job.task, checks, files, self._text_of)
        return candidates.Search(self._client, self._transcript, job, evidence, context.options.effort)

    def _known_files(self) -> list[str]:
        return menu.known_files(self._task, (name for name, _ in sources.survey(self._tool_context.root)))

    def _usable_move(self, tools: Sequence[ToolSpec], goal: str, done: Sequence[Action]) -> Move:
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
        task = self._task
        move = self._move_by_rule(task, tools, done, self._known_files()) if self._is_guided else None
        if move is None:
            request = self._window.request(self.dialect, tools)
            if self.dialect.name != "constrained":
                return self._parse(self._client.reply(request, show=self.dialect.name == "native"))
            choices = menu.narrow(dialects.as_actions(tools), task, done, self._known_files(), is_tiny=self.is_tiny)
            move = self._parse(self._client.reply(request._replace(schema=dialects.schema_for(choices))))
        return move._replace(calls=[self._with_content(call, goal, done) for call in move.calls])

    def _move_by_rule(
        self, task: tasks.Task, tools: Sequence[ToolSpec], done: Sequence[Action], files: Sequence[str]
    ) -> Move | None:
        """The move that rules make in place of a tiny model, or None if the model must choose."""
        offered = {tool.name for tool in tools}
        # Free to reply as it likes, the model makes up what a file holds.
        may_make_up = task.kind == "other" and self.dialect.name == "native" and _can_write(tools)
        reads_first = "read_file" in offered and (task.is_question_only or may_make_up)
        if reads_first and (move := rule_moves.reading_for(task, done, files)):
            return move
        if not task.is_question_only:
            return rule_moves.obvious_move(task, done, files, self._text_of) if _can_write(tools) else None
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
        return file_writer.write(self._client, self._write_request(path, goal, done))

    def _write_request(self, path: str, goal: str, done: Sequence[Action]) -> file_writer.WriteRequest:
        read = (as_text(action.arguments.get("path")) for action in done if action.call.name == "read_file")
        names = [name for name in dict.fromkeys([*self._task.files, *read]) if name != path]
        related = {name: text for name in names if (text := self._text_of(name))}
        commands = [action for action in done if action.call.name == "run_command"]
        failure = ""
        if commands and commands[-1].failed:
            failure = commands[-1].result or ""
        is_revision = any(action.changed == path for action in self._transcript.turn_actions)
        return file_writer.WriteRequest(
            goal, path, self._text_of(path), dict(islice(related.items(), 3)), failure, is_revision
        )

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


def _can_write(tools: Sequence[ToolSpec]) -> bool:
    return any(tool.name == "write_file" for tool in tools)
