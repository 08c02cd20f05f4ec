"""What the chat shows: finished things go into the terminal's scrollback, and the rest is redrawn above the prompt."""

import time
from collections.abc import Iterable, Iterator
from typing import assert_never

from rich.console import Console
from rich.text import Text

from meridian.chat.turn import Call, Event, Notice, Outcome, Steps, Turn, UserMessage, Words
from meridian.shapes import Json
from meridian.terminal import cards
from meridian.terminal.cards import Line
from meridian.text import duration

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_LONGEST_LIVE_LINE = 4000


class TurnView:
    """Turns the events of one turn into lines."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.undelivered: list[str] = []
        """What was typed to steer the turn, until the agent has taken it in."""
        self._began = time.monotonic()
        self._unfinished_line = ""
        self._plan: list[Json] = []
        self._call: Call | None = None
        self._previewed: Call | None = None
        self._progress = ""
        self._is_replying = False
        self._has_block = False

    def take(self, events: Iterable[Event]) -> list[Line]:
        """Take in new events, and return the lines that are now final."""
        lines = [line for event in events for line in self._lines_for(event)]
        if (call := self.turn.question) and call is not self._previewed:
            self._previewed = call
            lines += self._gap() + cards.question(call, self.turn.preview(call))
        if self.turn.spawn.done:
            lines += self._gap() + cards.plan(self._plan) + cards.ending(self.turn.spawn)
        return lines

    def live(self) -> list[Line]:
        """The lines that are redrawn above the prompt: the unfinished line, the plan, and a question or the status."""
        lines: list[Line] = []
        if self._unfinished_line:
            lines.append(Line("", cards.plain(self._unfinished_line[-_LONGEST_LIVE_LINE:])))
        lines += [cards.BLANK, *cards.plan(self._plan)]
        if call := self.turn.question:
            words = cards.exact(f"Allow {call.name}? [y]es, [n]o, [a]lways, or say what to do instead")
            return [*lines, Line("? ", words, "bold yellow")]
        spent = time.monotonic() - self._began
        spinner = _SPINNER[int(spent * 8) % len(_SPINNER)]
        if self._call:
            lines.append(cards.heading(self._call, "…", "cyan"))
        status = f"{self._activity()} · {duration(int(spent))} · Ctrl-C interrupts"
        return [*lines, Line(f"{spinner} ", cards.plain(status, "dim"), "cyan", wraps=False)]

    def _gap(self) -> list[Line]:
        """The blank line before a reply or a card, unless that is the turn's first."""
        gap = [cards.BLANK] if self._has_block else []
        self._has_block = True
        return gap

    def _activity(self) -> str:
        if self.turn.is_stopping:
            return "Stopping"
        if self.turn.is_queued:
            return "Waiting for the model to be free"
        return self._progress or "Working"

    def _lines_for(self, event: Event) -> list[Line]:
        self._progress = ""
        match event:
            case Words(text, ends):
                gap = [] if self._is_replying else self._gap()
                self._is_replying = not ends
                *whole, self._unfinished_line = (self._unfinished_line + text).split("\n")
                if ends and self._unfinished_line:
                    whole.append(self._unfinished_line)
                    self._unfinished_line = ""
                return gap + [Line("", cards.plain(line)) for line in whole]
            case UserMessage(text):
                del self.undelivered[:1]
                return cards.asked(text)
            case Notice(text, None):
                return cards.note(text)
            case Notice(text, fraction):
                self._progress = f"{fraction or 0:.0%} {text}"
            case Steps(steps):
                self._plan = steps
            case Call():
                self._call = event
            case Outcome(call):
                self._call = None
                was_previewed = bool(self._previewed and self._previewed.number == call.number)
                return ([] if was_previewed else self._gap()) + cards.outcome(event, was_previewed=was_previewed)
            case _:
                assert_never(event)
        return []


def draw(console: Console, lines: Iterable[Line], most_rows: int = 0) -> str:
    """Render lines for the terminal at its present width. `most_rows` keeps only the last rows."""
    rows = [row for line in lines for row in _fitted(console, line)]
    if most_rows:
        rows = rows[-most_rows:]
    with console.capture() as captured:
        for row in rows:
            console.print(row, soft_wrap=True)
    return captured.get()


def _fitted(console: Console, line: Line) -> Iterator[Text]:
    # The last column stays empty: some terminals wrap as soon as it is written.
    width = max(4, console.width - len(line.margin) - 1)
    rows = line.text.wrap(
        console, width, overflow="fold" if line.wraps else "ellipsis", no_wrap=not line.wraps, tab_size=4
    )
    for index, row in enumerate(rows):
        margin = line.margin if index == 0 or line.margin == cards.BAR else " " * len(line.margin)
        yield Text.assemble((margin, line.style), row)
