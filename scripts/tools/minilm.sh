#!/bin/sh
# The embedding model, in a cache that all tests share.
set -eu
"$PYTHON" - "$TOOLS/huggingface/hub" <<'PYTHON'
import sys

from huggingface_hub import hf_hub_download, try_to_load_from_cache

for file in ("onnx/model_quantized.onnx", "tokenizer.json"):
    if not try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", file, cache_dir=sys.argv[1]):
        hf_hub_download("Xenova/all-MiniLM-L6-v2", file, cache_dir=sys.argv[1], token=False)
PYTHON
