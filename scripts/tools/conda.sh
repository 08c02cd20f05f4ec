#!/bin/sh
# Ollama, Temporal's development server and, on Linux, bubblewrap.
set -eu
[ -x "$TOOLS/conda/bin/ollama" ] && [ -x "$TOOLS/conda/bin/temporal" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests that need Ollama, Temporal or bubblewrap may skip." >&2
    exit 0
fi
[ "$(uname)" = Linux ] && sandbox=bubblewrap || sandbox=
micromamba create --yes --quiet --prefix "$TOOLS/conda" --channel conda-forge 'ollama=*=cpu*' temporalio-cli $sandbox
