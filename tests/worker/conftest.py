import json
import subprocess
import sys

import pytest

from meridian.harness import worker as adapter
from meridian.harness.base import Launch
from support import program
from support.scripted_model import scripted_model


class Events(list):
    def of(self, kind):
        return [event for event in self if event["type"] == kind]

    @property
    def results(self):
        return [event["text"] for event in self.of("tool_result")]

    @property
    def notices(self):
        return "\n".join(event["text"] for event in self.of("notice"))

    @property
    def report(self):
        assert self[-1]["type"] == "result", self[-1]
        return self[-1]["text"]


class Running:
    """The worker's real process, started as the supervisor starts it."""

    def __init__(self, user, launch):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": sys.stderr, "text": True}
        self.process = subprocess.Popen(adapter.command(launch).argv, cwd=user.root, env=user.env, **pipes)
        self.events = Events()

    def send(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def until(self, *kinds):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            if self.events[-1]["type"] in kinds:
                return self.events[-1]
        raise AssertionError(f"no {kinds} in {self.events}")

    def finish(self):
        with self.process:
            self.process.stdin.close()
            self.events.extend(map(json.loads, self.process.stdout))
        return self.events


class Worker:
    def __init__(self, user, model):
        self.user, self.model = user, model
        self.name = user.use("worker", model)

    def start(self, *replies, task="Do it.", **launch):
        self.model.replies[:] = replies
        running = Running(self.user, Launch(model=self.name, **launch))
        running.send(**adapter.message("1", task))
        return running

    def __call__(self, *replies, **options):
        return self.start(*replies, **options).finish()


@pytest.fixture
def model():
    with scripted_model() as server:
        yield server


@pytest.fixture
def worker(meridian, model):
    """Call it with the model's replies; it runs one turn and returns the events."""
    return Worker(meridian, model)


@pytest.fixture
def sandboxed(meridian):
    if sys.platform == "linux":
        meridian.link(program("bwrap", system=True))


@pytest.fixture
def unsandboxed(meridian):
    if sys.platform != "linux":
        pytest.skip("Seatbelt is always there")
    meridian.script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    meridian.env["MERIDIAN_OS_SANDBOX"] = "bubblewrap"
