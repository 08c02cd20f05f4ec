import pytest

from support import runners


@pytest.fixture
def calculator(meridian):
    """A committed project with one passing test. Gives the flags that check it with the real pytest."""
    meridian.env |= runners.environment("pytest", meridian.env)
    project = runners.create(meridian.root, "pytest")
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "Add a calculator")
    return "--check", project.check


@pytest.fixture
def leaks(meridian):
    """Gives the places in which a text stands and an agent could come upon it: the project, its worktrees and git."""

    def leaks(text):
        files = [path for top in (meridian.root, *meridian.worktrees()) for path in top.rglob("*") if path.is_file()]
        files += meridian.home.glob("seen*")
        found = [str(path) for path in files if text.encode() in path.read_bytes()]
        return found + (["git"] if text in meridian.git("log", "--all", "--reflog", "-p") else [])

    return leaks
