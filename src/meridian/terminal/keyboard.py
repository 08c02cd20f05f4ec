"""The chat's input line. It stays open while the agent works, so that nothing typed ahead is lost."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import AnyFormattedText
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output.vt100 import Vt100_Output

from meridian import secrets
from meridian.shapes import as_text
from meridian.store.journal import Journal
from meridian.store.project import Project

_MOST_REMEMBERED = 1000


class Handlers(NamedTuple):
    """What the chat does on Enter and on Ctrl-C."""

    enter: Callable[[str], bool]
    """Returns whether the line is worth remembering."""
    interrupt: Callable[[], bool]
    """Returns whether there was anything to interrupt."""


class _History(History):
    """The project's earlier lines, for the arrow keys and Ctrl-R."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project, self._journal = project, Journal(project.state / "chat-history.jsonl")

    def load_history_strings(self) -> Iterable[str]:
        return [as_text(line.get("text")) for line in reversed(deque(self._journal.events(), _MOST_REMEMBERED))]

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # The turn that follows reports a full or read-only disk.
            self._project.prepare()
            self._journal.path.touch(0o600)
            self._journal.append({"text": secrets.mask(string)})


def session(
    project: Project, message: Callable[[], AnyFormattedText], commands: Sequence[str], handlers: Handlers
) -> PromptSession[str]:
    """The input line, with the project's history and completion of `commands`."""
    opened = PromptSession[str](
        message,
        history=_History(project),
        completer=WordCompleter(list(commands), sentence=True),
        complete_while_typing=False,
        key_bindings=_keys(handlers),
        prompt_continuation="  ",
        erase_when_done=True,
    )
    # Nothing here depends on the cursor's row, and a terminal that does not report it would get a warning.
    if isinstance(opened.output, Vt100_Output):
        opened.output.enable_cpr = False
    return opened


def _keys(handlers: Handlers) -> KeyBindings:
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        remember = handlers.enter(buffer.text) if buffer.text.strip() else False
        buffer.reset(append_to_history=remember)

    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    def interrupt(event: KeyPressEvent) -> None:
        if not handlers.interrupt():
            event.current_buffer.reset()

    keys = KeyBindings()
    keys.add("enter", filter=~is_searching)(enter)
    keys.add("escape", "enter")(new_line)
    keys.add("c-c", filter=~is_searching)(interrupt)
    keys.add("<sigint>")(interrupt)
    return keys
