"""Real small models, shared between tests in spite of their scratch HOME."""

import os
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from meridian.errors import MeridianError
from meridian.llm import mlx_weights, weights
from support import TOOLS, need

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Good for plumbing only: its answers are well-formed, and mostly wrong."""


def variables():
    """What a cleared environment needs to find the shared models, and to fetch one that is not there."""
    passed_on = ("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    return {name: value for name, value in os.environ.items() if name.startswith(passed_on)} | {
        "MERIDIAN_MODEL_CACHE": str(TOOLS / "models"),
        "MERIDIAN_LOCAL_THREADS": "1",
    }


def gguf(repository=TINY) -> Path:
    """The model as a GGUF file, fetched and converted if this is its first use."""
    need(find_spec("xllamacpp"), "the `local` extra")
    return _shared(lambda notify: weights.gguf_file(repository, None, notify))


def checkpoint() -> Path:
    """The tiny model's folder of safetensors."""
    return _shared(lambda notify: mlx_weights.fetched(TINY, notify))


def embedded(user, repository=TINY):
    """Let a `meridian` user run the model; gives its name."""
    gguf(repository)
    user.env |= variables()
    return f"local:{repository}"


def _shared(fetch):
    with patch.dict(os.environ, variables()):
        try:
            return fetch(lambda *notice: None)
        except MeridianError as error:
            return need(None, f"a model from Hugging Face ({error.cause})")
