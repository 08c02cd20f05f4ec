"""The stdin of a harness that takes messages while it works.

It is a file that `tail -f` feeds into a pipe. So the harness's input stays open when its supervisor dies, a write
never blocks on a busy harness, and a successor can go on where the first left off.
"""

import json
import os
import subprocess

from meridian import secrets
from meridian.harness.base import Steerable
from meridian.process import tree
from meridian.process.programs import which
from meridian.shapes import Json
from meridian.spawn.running import messages
from meridian.spawn.supervisor import memo
from meridian.spawn.supervisor.job import Job
from meridian.store import files
from meridian.text import encode


def end_stray(job: Job) -> None:
    """End the `tail` of a turn that broke off. On macOS it does not exit when its reader has gone."""
    if job.state.turn and job.private.input(job.state.turn.number).exists():
        tree.end(_tag(job), 0)


def _tag(job: Job) -> str:
    return f"{job.plan.process_tag}-feed"


class Feed:
    def __init__(self, job: Job, turn: int, harness: Steerable) -> None:
        self._job, self._harness, self._path = job, harness, job.private.input(turn)
        self._is_open = self._path.exists()
        self._feeder: subprocess.Popen[bytes] | None = None
        self._messages_size = 0

    @property
    def sent(self) -> set[str]:
        """The ids of the messages that the harness should say it has heard."""
        return {message_id for message_id, has_text in self._job.state.forwarded.items() if has_text}

    def open(self, prompt: str) -> int:
        """Start feeding, with the prompt as the first message. Returns the descriptor for the harness's stdin."""
        self._write(self._harness.message(messages.new_id(), encode(prompt).decode()))
        source, sink = os.pipe()
        process_tag, null = _tag(self._job), subprocess.DEVNULL
        try:
            self._feeder = subprocess.Popen(
                [tree.label(process_tag, "tail"), "-n", "+1", "-f", self._path],
                executable=which("tail", os.defpath) or "tail",
                # In the C locale it maps no files.
                env=os.environ | {tree.TAG: process_tag, "LC_ALL": "C"},
                stdin=null,
                stdout=sink,
                stderr=null,
                start_new_session=True,
            )
        finally:
            os.close(sink)
        self._is_open = True
        return source

    def forward(self) -> bool:
        """Pass on the new messages. Returns whether there was anything."""
        job = self._job
        size = files.size(job.private.messages.path) if self._is_open else 0
        if size <= self._messages_size:
            return False
        self._messages_size = size
        for message in messages.read(job.private):
            text = encode(message.text).decode()
            if message.id not in job.state.forwarded and message.id not in job.state.heard:
                self._write(message.control or self._harness.message(message.id, text))
                job.record(memo.MessageForwarded(message.id, bool(text)))
                if text:
                    job.folder.turns.append({"event": "sent", "id": message.id, "text": secrets.mask(text)})
        return True

    def close(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        if self._feeder:
            self._feeder.kill()
            self._feeder.wait()
        else:
            tree.end(_tag(self._job), 0)
        self._path.unlink(missing_ok=True)

    def _write(self, line: Json) -> None:
        with open(self._path, "a") as file:
            file.write(json.dumps(line) + "\n")
