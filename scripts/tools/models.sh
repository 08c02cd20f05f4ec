#!/bin/sh
# The small model that the tests run, fetched and converted once.
set -eu
MERIDIAN_MODEL_CACHE="$TOOLS/models" "$PYTHON" -c '
from meridian.llm.weights import gguf_file
gguf_file("HuggingFaceTB/SmolLM2-135M-Instruct", None, lambda text, fraction=None: fraction is None and print(text))'
