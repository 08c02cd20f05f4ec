"""Complete the events that a single line of a harness's output cannot give."""

from collections.abc import Iterator

from meridian.harness import events
from meridian.shapes import as_text
from meridian.text import one_line

_SUBJECTS = ("command", "file_path", "path", "url")


class Assembler:
    """Joins the pieces of a streamed message, and names the tool call that a denial refers to."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._calls: dict[str, str] = {}

    def take(self, event: events.Event | events.Fragment) -> Iterator[events.Event]:
        if isinstance(event, events.Piece):
            self._pieces.append(event.text)
            return
        yield from self.flush()
        if isinstance(event, events.CallDenied):
            yield events.Denied(self._calls.pop(event.id, "a tool call"))
            return
        if isinstance(event, events.Called) and event.id:
            subject = next((text for key in _SUBJECTS if (text := as_text(event.input.get(key)))), "")
            self._calls[event.id] = one_line(f"{event.tool}: {subject}" if subject else event.tool, 200)
        yield event

    def flush(self) -> Iterator[events.Event]:
        """The message whose pieces have come so far."""
        text, self._pieces = "".join(self._pieces), []
        if text:
            yield events.Said(text)
