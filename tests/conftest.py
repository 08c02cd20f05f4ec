import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from meridian.store.project import Project
from support import REPOSITORY
from support.scripted_model import scripted_model
from support.user import User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def meridian():
    """Call it to run the real command. Its folder is outside /tmp, which Codex's sandbox leaves writable."""
    folder = Path(tempfile.mkdtemp(prefix="meridian-", dir="/var/tmp")).resolve()
    user = User(folder)
    yield user
    user.leave()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def project(meridian, monkeypatch):
    """The same user's project, for calls inside the test's own process."""
    monkeypatch.setenv("HOME", str(meridian.home))
    monkeypatch.chdir(meridian.root)
    return Project(meridian.root, meridian.state, meridian.root)


class ModelServer(NamedTuple):
    port: int
    log: Path

    def requests(self):
        """The body of each request so far."""
        return [json.loads(line)["body"] for line in self.log.read_text().splitlines()] if self.log.exists() else []


@pytest.fixture
def model_server(tmp_path):
    """The scripted model on loopback. support/mock_model.py lists its directives."""
    log = tmp_path / "requests.jsonl"
    command = [sys.executable, REPOSITORY / "tests/support/mock_model.py", "--log", log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield ModelServer(int(server.stdout.readline()), log)
        server.kill()


@pytest.fixture
def model(meridian):
    """The user's default model: the worker, on a server that gives `model.replies` in order."""
    with scripted_model() as server:
        meridian.env["MERIDIAN_DEFAULT_MODEL"] = meridian.use("worker", server)
        yield server
