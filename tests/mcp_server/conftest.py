import pytest


@pytest.fixture
def gated(meridian):
    """A model whose spawns end once the file `open` exists in the project."""
    return meridian.harness("gated", "until [ -e open ]; do sleep 0.1; done; echo The gate opened.")
