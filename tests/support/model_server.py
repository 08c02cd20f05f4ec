"""The scripted model, as a process on loopback. mock_model.py lists its directives."""

import http.client
import json
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple


class ModelServer(NamedTuple):
    port: int
    log: Path

    def requests(self):
        """The body of each request so far."""
        return [json.loads(line)["body"] for line in self.log.read_text().splitlines()] if self.log.exists() else []

    def served(self):
        """The input and output tokens of all its replies so far."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", "/served")
            return tuple(json.load(connection.getresponse()).values())

    def limit(self, seconds, **fields):
        """Spend the quota, as `Limit` in mock_model.py describes. 0 seconds lifts it."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/limit", json.dumps({"seconds": seconds, **fields}))
            assert connection.getresponse().status == 200


@contextmanager
def running(folder, answers=None):
    """`answers` gives the directives for prompts that hold none: those of the first key that is in the prompt."""
    log = folder / "requests.jsonl"
    script = Path(__file__).with_name("mock_model.py")
    command = [sys.executable, script, "--log", log, "--answers", json.dumps(answers or {})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield ModelServer(int(server.stdout.readline()), log)
        finally:
            server.kill()
