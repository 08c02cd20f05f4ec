"""JSON lines to and from whoever runs the worker."""

import json
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import TextIO

from meridian import secrets
from meridian.shapes import Json, parse_object
from meridian.worker import messages
from meridian.worker.messages import Answer, Compact, Event, Prompt


class Channel:
    """Sends events, with secrets masked, and receives messages, which a thread reads as they arrive."""

    def __init__(self, incoming: Iterable[bytes], outgoing: TextIO) -> None:
        self.attended = False
        """Whether a person is there to watch and to give approvals."""
        self._outgoing = outgoing
        self._secrets = secrets.known()
        self._arrived: queue.SimpleQueue[Prompt | Compact | Answer | None] = queue.SimpleQueue()
        self._pending: deque[Prompt | Compact] = deque()
        self._ended = False
        self._last_sent = 0.0
        threading.Thread(target=self._listen, args=(incoming,), daemon=True).start()

    def send(self, event: Event) -> None:
        # One write for each line, so that a notice from another thread cannot land inside it.
        self._outgoing.write(json.dumps(secrets.mask_json(event, self._secrets)) + "\n")
        self._outgoing.flush()
        self._last_sent = time.monotonic()

    def notice(self, text: str, fraction: float | None = None, /) -> None:
        """Send a line for the user. `fraction` says how much of a long job is done."""
        if fraction is None:
            self.send({"type": "notice", "text": text})
        else:
            self.send({"type": "notice", "text": text, "fraction": fraction})

    def pulse(self) -> None:
        """Show that a long reply or command is still producing output, so that it is not taken for a stall."""
        if time.monotonic() - self._last_sent > 1:
            self.send({"type": "progress"})

    def take_pending(self) -> list[Prompt | Compact]:
        """Take the messages that have arrived by now, without waiting."""
        while not self._arrived.empty():
            self._receive()
        found = list(self._pending)
        self._pending.clear()
        return found

    def next(self) -> Prompt | Compact | None:
        """Wait for a message. None means that no more will come."""
        while not (self._pending or self._ended):
            self._receive()
        return self._pending.popleft() if self._pending else None

    def approve(self, call_id: str, name: str, arguments: Json) -> bool:
        """Ask the person who is watching whether a tool call may run. Other messages wait until the next step."""
        self.send({"type": "approval", "id": call_id, "name": name, "input": arguments})
        while not self._ended:
            message = self._receive()
            if isinstance(message, Answer) and message.id == call_id:
                return message.allow
        # The turn is being cancelled. Taking that for a refusal would let the model go on in the meantime.
        raise SystemExit(1)

    def _receive(self) -> Prompt | Compact | Answer | None:
        """Wait for one line of input, and queue it if it is a message for the agent."""
        message = self._arrived.get()
        if message is None:
            self._ended = True
        elif not isinstance(message, Answer):
            self._pending.append(message)
        return message

    def _listen(self, incoming: Iterable[bytes]) -> None:
        try:
            for line in incoming:
                if (message := messages.parse(parse_object(line))) is not None:
                    self._arrived.put(message)
        finally:
            self._arrived.put(None)
