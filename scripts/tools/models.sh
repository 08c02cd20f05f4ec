#!/bin/sh
# The small model that the tests run, fetched and converted once.
set -eu
MERIDIAN_MODEL_CACHE="$TOOLS/models" "$PYTHON" -c '
from meridian.llm import mlx_weights, weights

def notify(text, fraction=None):
    if fraction is None:
        print(text)

weights.gguf_file("HuggingFaceTB/SmolLM2-135M-Instruct", None, notify)
mlx_weights.fetched("HuggingFaceTB/SmolLM2-135M-Instruct", notify)'
