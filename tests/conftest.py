import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from meridian.process import sandbox
from meridian.store.project import Project
from support.forges import _forge_folder, forge, gitea, gitea_server, github, gitlab  # noqa: F401
from support.model_server import running
from support.scripted_model import scripted_model
from support.user import User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# A shell starts its background jobs with INT ignored, and every command under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _forget_the_sandbox():
    """Whether there is one depends on PATH, which tests change."""
    sandbox.find.cache_clear()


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


@pytest.fixture
def model_server(tmp_path):
    with running(tmp_path) as server:
        yield server


@pytest.fixture
def model(meridian):
    """The user's default model: the worker, on a server that gives `model.replies` in order."""
    with scripted_model() as server:
        meridian.env["MERIDIAN_DEFAULT_MODEL"] = meridian.use("worker", server)
        yield server
