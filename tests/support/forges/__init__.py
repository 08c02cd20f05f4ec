"""Forges for tests: a real Gitea, and stand-ins for GitHub and GitLab. `driver.Driver` says what a test can do."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def gitea_server():
    from support.forges.gitea_server import running

    with running() as server:
        yield server


@pytest.fixture
def _forge_folder():
    with tempfile.TemporaryDirectory(prefix="forge-", dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def gitea(gitea_server, _forge_folder):
    from support.forges.gitea import Gitea

    with closing(Gitea(_forge_folder, gitea_server)) as driver:
        yield driver


@pytest.fixture
def github(_forge_folder, monkeypatch):
    from support.forges.github import GitHub

    monkeypatch.setattr("meridian.forge.github.WRITE_GAP", 0)
    with closing(GitHub(_forge_folder)) as driver:
        yield driver


@pytest.fixture
def gitlab(_forge_folder):
    from support.forges.gitlab import GitLab

    with closing(GitLab(_forge_folder)) as driver:
        yield driver


@pytest.fixture(params=["gitea", "github", "gitlab"])
def forge(request):
    """A new, public and empty repository with the label `meridian`, on each forge in turn."""
    return request.getfixturevalue(request.param)
