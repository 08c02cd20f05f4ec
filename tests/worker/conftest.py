import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from meridian.harness import worker as adapter
from meridian.harness.base import Launch
from support import program
from support.mock_model import Reply, chat_objects


class Scripted(ThreadingHTTPServer):
    """A stateful model. A reply is text, a (tool, arguments) pair, an HTTP error, or a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.replies, self.requests, self.sizes = self.server_port, [], [], []

    def results(self):
        """The tool results in the last request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(json.loads(raw))
        self.server.sizes.append(len(raw))
        reply = self.server.replies.pop(0) if self.server.replies else "The script has ended."
        reply = reply(self.server.requests[-1]) if callable(reply) else reply
        if isinstance(reply, dict):
            status, body = reply["status"], json.dumps({"error": {"message": reply["message"]}})
        else:
            reply = Reply(reply) if isinstance(reply, str) else Reply(tool=reply[0], args=reply[1])
            chunks = [*map(json.dumps, chat_objects(reply, "m", stream=True)), "[DONE]"]
            status, body = 200, "".join(f"data: {chunk}\n\n" for chunk in chunks)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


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
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def worker(meridian, model):
    """Call it with the model's replies; it runs one turn and returns the events."""
    return Worker(meridian, model)


@pytest.fixture
def sandboxed(meridian):
    meridian.link(program("bwrap", system=True)) if sys.platform == "linux" else None


@pytest.fixture
def unsandboxed(meridian):
    if sys.platform != "linux":
        pytest.skip("Seatbelt is always there")
    meridian.script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
