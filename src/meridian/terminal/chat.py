"""The chat's loop: follow the running turn, or else take the next line that was typed."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Generator
from contextlib import contextmanager, suppress

from prompt_toolkit.formatted_text import ANSI
from rich.console import Console
from rich.text import Text

from meridian import __version__
from meridian.chat import leaving
from meridian.chat.conversation import Conversation
from meridian.chat.starting import WORKER_COMMANDS
from meridian.errors import MeridianError, UsageError, explained, unknown
from meridian.ops import context, spawn_send
from meridian.records.folder import Folder
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project
from meridian.terminal import cards, commands, keyboard
from meridian.terminal.cards import Line
from meridian.terminal.view import TurnView, draw

_POLL_SECONDS = 0.08
_MOST_REPLAYED = 20
_DOUBLE_PRESS_SECONDS = 2.0
_COMMAND_PATTERN = r"(/[a-z?-]*)(?:\s+(.*))?"
_LEAVE = ("/exit", "/quit")


def run(project: Project, request: SpawnRequest) -> None:
    chat = Chat(Conversation(project, request, state_of_work=context.briefing))
    try:
        with suppress(EOFError):
            asyncio.run(chat.run())
    finally:
        chat.conversation.close()
    if turn := chat.conversation.turn:
        with suppress(OSError):  # The terminal has been closed.
            print(f"`meridian chat --continue {turn.spawn.id}` goes on with this conversation.", flush=True)


class Chat:
    """The terminal's side of a conversation: the prompt, the commands and the running turn."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._console = Console(highlight=False)
        handlers = keyboard.Handlers(self._on_enter, self._on_interrupt)
        self._input = keyboard.session(conversation.project, self._prompt, commands.NAMES, handlers)
        self._view: TurnView | None = None
        self._queued_lines: deque[str] = deque()
        self._typed = asyncio.Event()
        self._can_steer = False
        self._last_interrupt = -_DOUBLE_PRESS_SECONDS

    async def run(self) -> None:
        leaving.on_signal(self._leave)
        self._print(
            cards.note(f"Meridian {__version__} in {self.conversation.project.checkout}\n/help lists the commands.")
        )
        self._replay()
        tasks = [asyncio.create_task(self._input.prompt_async()), asyncio.create_task(self._work())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()

    async def _work(self) -> None:
        while True:
            with self._printing_errors():
                if self._view:
                    self._follow(self._view)
                elif self._queued_lines:
                    self._handle_line(self._queued_lines.popleft())
                else:
                    self._typed.clear()
                    await self._typed.wait()
            self._input.app.invalidate()
            await asyncio.sleep(_POLL_SECONDS if self._view else 0)

    def _follow(self, view: TurnView) -> None:
        """Print what is new in the running turn, and let go of it once it is done."""
        self._view = None  # Cleared first, so that an error in reading the turn is not repeated for ever.
        self._print(view.take(view.turn.fresh()))
        if not view.turn.spawn.done:
            self._view = view
            return
        for text in Folder.of(self.conversation.project, view.turn.spawn.id).facts().undelivered:
            self._print(cards.note(f"Not delivered: {text}", "yellow"))

    def _handle_line(self, line: str) -> None:
        """Run a typed line as a command, or send it to the agent."""
        self._print(cards.asked(line))
        command = re.fullmatch(_COMMAND_PATTERN, line.rstrip(), re.S)
        name, rest = (command[1], command[2] or "") if command else ("", "")
        match name:
            case "":
                self._say(line.rstrip())
            case _ if name in WORKER_COMMANDS:
                self._say(name)
            case "/new":
                self._switch(self.conversation.settings)
                self._print(cards.note("This is a new conversation."))
            case "/resume" if rest:
                self._switch(SpawnRequest(continue_from=rest))
            case "/resume":
                raise UsageError("/resume needs an id", "/history lists them.")
            case "/help" | "/?" | "/":
                self._print(_help(self._console.width))
            case _ if name in commands.SETTINGS:
                self._print(cards.note(commands.SETTINGS[name](self.conversation, rest), ""))
            case _:
                raise unknown("command", name, commands.NAMES, "To send it as text, put a space first.")

    def _say(self, text: str) -> None:
        turn, warnings = self.conversation.say(text)
        self._view = TurnView(turn)
        self._can_steer = text not in WORKER_COMMANDS
        for warning in warnings:
            self._print(cards.note(f"warning: {warning}", "yellow"))

    def _switch(self, request: SpawnRequest) -> None:
        """Close this conversation, and open the one that `request` names, or a new one."""
        before = self.conversation
        self.conversation = Conversation(before.project, request, state_of_work=context.briefing)
        self.conversation.servers = before.servers
        before.close()
        self._replay()

    def _replay(self) -> None:
        """Print the conversation so far. A turn that is still running, here or elsewhere, is then followed."""
        turns = self.conversation.past()
        if (hidden := len(turns) - _MOST_REPLAYED) > 0:
            self._print(cards.note(f"{hidden} earlier turns are not shown."))
        for turn in turns[-_MOST_REPLAYED:]:
            view = TurnView(turn)
            self._print(view.take(turn.replay()))
            self._view = None if turn.spawn.done else view
            self._can_steer = True

    def _on_enter(self, line: str) -> bool:
        """Take a typed line as an answer, as steering or as the next message. True if it belongs in the history."""
        turn = self._view.turn if self._view else None
        word = line.strip().lower()
        if word in _LEAVE:
            self._leave()
            return False
        if turn and turn.question and word in ("y", "yes", "n", "no", "a", "always"):
            with self._printing_errors():
                turn.answer(word not in ("n", "no"), always=word in ("a", "always"))
            return False
        with self._printing_errors():
            if not (self._view and self._steer(self._view, line)):
                self._queued_lines.append(line)
                self._typed.set()
        return True

    def _steer(self, view: TurnView, line: str) -> bool:
        """Offer a line to the running turn; True if it took it. A call that waits for approval is then refused."""
        turn = view.turn
        if turn.is_stopping or not self._can_steer or re.fullmatch(_COMMAND_PATTERN, line.rstrip(), re.S):
            return False
        if spawn_send.send(self.conversation.project, turn.spawn.id, line.strip())["status"] == "refused":
            return False
        view.undelivered.append(line)
        turn.answer(False)
        return True

    def _on_interrupt(self) -> bool:
        """Handle Ctrl-C. True if there was a turn to stop."""
        if self._view:
            self._queued_lines.clear()
            with self._printing_errors():
                self._view.turn.stop()
            return True
        if not self._input.default_buffer.text:
            if time.monotonic() - self._last_interrupt < _DOUBLE_PRESS_SECONDS:
                self._leave()
            else:
                self._print(cards.note("Ctrl-C again, or Ctrl-D, leaves."))
            self._last_interrupt = time.monotonic()
        return False

    def _leave(self) -> None:
        if self._input.app.is_running and not self._input.app.is_done:
            self._input.app.exit(result="")

    def _prompt(self) -> ANSI:
        chosen = self.conversation.settings
        state = f"{chosen.model} · {chosen.sandbox} · {chosen.approval}"
        lines = self._view.live() if self._view else [cards.BLANK, *cards.note(state)]
        waiting = [*(self._view.undelivered if self._view else ()), *self._queued_lines]
        lines += (Line("next: ", cards.plain(line.partition("\n")[0], "dim"), wraps=False) for line in waiting)
        return ANSI(draw(self._console, lines, max(2, self._console.height - 4)) + "> ")

    def _print(self, lines: list[Line]) -> None:
        """Print above the prompt.

        Unlike prompt_toolkit's own way, this stays in raw mode, so no key is echoed or lost.
        """
        if lines:
            app = self._input.app
            app.renderer.erase()
            app.output.write_raw(draw(self._console, lines))
            app.output.flush()
            app.invalidate()

    @contextmanager
    def _printing_errors(self) -> Generator[None, None, None]:
        try:
            yield
        except (MeridianError, OSError) as error:
            self._print(cards.note(f"error: {explained(error)}", "red"))


def _help(width: int) -> list[Line]:
    column = max(map(len, commands.HELP)) + 2
    if width < 2 * column + 10:
        lines = [Line("", Text.assemble((usage, "cyan"), "  ", what)) for usage, what in commands.HELP.items()]
    else:
        lines = [Line(usage.ljust(column), Text(what), "cyan") for usage, what in commands.HELP.items()]
    return lines + cards.note(commands.KEYS)
